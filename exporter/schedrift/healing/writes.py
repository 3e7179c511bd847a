"""What every write has in common, and the least of them. Each is undone before it returns."""

import secrets
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import partial
from typing import Any, ClassVar, Protocol

from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import ApiResource
from schedrift.healing import undo
from schedrift.healing.objects import Found, LiveObjects
from schedrift.model import Problem
from schedrift.model.marks import TOUCH_ANNOTATION


class Action(StrEnum):
    """These are in order of how much they disturb."""

    NONE = auto()
    TOUCH = auto()
    STAND_IN = auto()
    FENCE = auto()


class NoWrite(Problem):
    """No write is both safe and of use. The message says why."""


class Write(Protocol):
    action: ClassVar[Action]

    @property
    def words(self) -> str:
        """What the write does, as an order. Two writes with the same words are one."""

    @property
    def kind(self) -> str | None:
        """Writes of a kind stop once one of them is not undone. A write that only cleans up has None."""

    @property
    def resource(self) -> ApiResource: ...

    @property
    def key(self) -> str: ...

    async def run(self, api: Api) -> None: ...


def unchanged(found: Found) -> dict[str, Any]:
    """With this metadata, a patch fails if the object has changed since we read it."""
    return {"uid": found.metadata.uid, "resourceVersion": found.metadata.resource_version}


@dataclass
class Touch:
    action: ClassVar = Action.TOUCH
    resource: ApiResource
    key: str
    found: Found

    @property
    def words(self) -> str:
        return f"annotate {self.resource.kind} {self.key} for a moment"

    @property
    def kind(self) -> str:
        return f"touch of a {self.resource.kind}"

    async def run(self, api: Api) -> None:
        marked = unchanged(self.found) | {"annotations": {TOUCH_ANNOTATION: secrets.token_hex(4)}}
        try:
            await api.write("patch", self.resource.path(self.key), {"metadata": marked})
        finally:
            left = f"{self.resource.kind} {self.key} may keep the annotation {TOUCH_ANNOTATION}"
            await undo.retry(partial(unmark, api, self.resource, self.key), self.kind, left)


async def unmark(api: Api, resource: ApiResource, key: str) -> None:
    found = await LiveObjects(api).find(resource, key)
    if found and found.metadata.annotation(TOUCH_ANNOTATION):
        unmarked = {"uid": found.metadata.uid, "annotations": {TOUCH_ANNOTATION: None}}
        await api.write("patch", resource.path(key), {"metadata": unmarked})
