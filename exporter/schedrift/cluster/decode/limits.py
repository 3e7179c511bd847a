"""How much of one object is kept. The API server accepts over a megabyte in almost any field."""

from typing import Any, TypeVar

import msgspec

from schedrift.model import FrozenMap
from schedrift.model.words import LONGEST_NAME, bounded

T = TypeVar("T")

# These are sizes in JSON of the fields that we keep. Only an administrator makes objects of no namespace.
NAMESPACED_BYTES = 32 << 10
CLUSTER_WIDE_BYTES = 256 << 10
POD_LABELS = 100
COMPONENT_SETTINGS = 100


class BeyondLimit(ValueError):  # noqa: N818
    """Kubernetes accepts the object, but we do not read it whole."""


def within_limits(value: T, most_bytes: int) -> T:
    """The value with its long strings cut. Raises if it is still too large."""
    encoded = msgspec.json.encode(value)
    # This finds every long string, in a tenth of the time that a regular expression takes.
    if max(map(len, encoded.replace(b'\\"', b"  ").split(b'"'))) > LONGEST_NAME:
        encoded = msgspec.json.encode(value := with_bounded_strings(value))
    if len(encoded) > most_bytes:
        raise BeyondLimit(f"what scheduling reads of it is above the limit of {most_bytes >> 10} KiB")
    return value


def with_bounded_strings(value: Any) -> Any:
    match value:
        case str():
            return bounded(value)
        case list() | tuple():
            return type(value)(map(with_bounded_strings, value))
        case dict():
            entries = {bounded(key): with_bounded_strings(item) for key, item in value.items()}
            return FrozenMap(entries) if isinstance(value, FrozenMap) else entries
        case msgspec.Struct():
            return msgspec.structs.replace(value, **with_bounded_strings(msgspec.structs.asdict(value)))
    return value
