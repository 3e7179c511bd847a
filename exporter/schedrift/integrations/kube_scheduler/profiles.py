"""The scheduler names in a KubeSchedulerConfiguration."""

import msgspec

from schedrift.model import DEFAULT_SCHEDULER, Problem
from schedrift.text.stream import Text
from schedrift.text.yaml_cursor import YamlCursor


class _Profile(msgspec.Struct, rename="camel"):
    scheduler_name: str | None = None


class _Configuration(msgspec.Struct):
    profiles: list[_Profile] | None = None


def names(text: Text) -> list[str]:
    cursor = YamlCursor(text)
    try:
        configuration = msgspec.convert(cursor.value() if cursor.peek() else None, _Configuration)
    except msgspec.ValidationError as error:
        raise Problem(f"is not a scheduler's configuration: {error}") from None
    return [profile.scheduler_name or DEFAULT_SCHEDULER for profile in configuration.profiles or [_Profile()]]
