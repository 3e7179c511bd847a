"""A fence shows a scheduler a deselected node once more, as cordoned, and that copy is what it then keeps."""

import asyncio
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, ClassVar

import msgspec

from schedrift.cluster.api import Api, Refused
from schedrift.cluster.api_resources import NODES
from schedrift.healing.objects import Found, LiveObjects
from schedrift.healing.writes import Action, unchanged
from schedrift.model import CORDON, Problem
from schedrift.model.marks import FENCE

# A scheduler that queues its node events must get to the first before the second replaces it.
_HOLD_SECONDS = 1
_ATTEMPTS = 10


class _Undo(msgspec.Struct):
    """This is kept on the node, so that any later heal can finish the fence."""

    label: str
    value: str
    earlier_value: str | None
    was_cordoned: bool


@dataclass
class Fence:
    action: ClassVar = Action.FENCE
    name: str
    found: Found
    label: tuple[str, str]

    @property
    def words(self) -> str:
        return f"cordon Node {self.name} and label it {'='.join(self.label)} for a second, then undo both"

    async def run(self, api: Api) -> None:
        (key, value), spec = self.label, self.found.spec
        undo = _Undo(key, value, self.found.labels.get(key), spec.unschedulable)
        marks = {
            "labels": {key: value, FENCE: "true"},
            "annotations": {FENCE: msgspec.json.encode(undo).decode()},
        }
        # Some dumps show a cordon only by its taint, which a controller would add a moment later.
        taints = [*_other_taints(self.found), {"key": CORDON.key, "effect": CORDON.effect}]
        fenced = {} if spec.unschedulable else {"unschedulable": True, "taints": taints}
        patch = {"metadata": unchanged(self.found) | marks, "spec": fenced}
        try:
            await api.write("patch", NODES.path(self.name), patch)
            await asyncio.sleep(_HOLD_SECONDS)
        finally:
            # The patch may have been stored though its answer was lost.
            await FinishFence(self.name).run(api)


@dataclass
class FinishFence:
    action: ClassVar = Action.FENCE
    name: str

    @property
    def words(self) -> str:
        return f"finish the interrupted fence of Node {self.name}, which restores its label and its cordon"

    async def run(self, api: Api) -> None:
        for _ in range(_ATTEMPTS):
            found = await LiveObjects(api).find(NODES, self.name)
            if found is None or FENCE not in found.labels:
                return
            try:
                await api.write("patch", NODES.path(self.name), _restoring(found))
            except Refused as refused:
                if refused.status != HTTPStatus.CONFLICT:
                    raise
        raise Problem(
            f"{self.name} keeps changing, so it is still cordoned: run `schedrift heal --apply` again"
        )


def _restoring(found: Found) -> dict[str, Any]:
    try:
        undo = msgspec.json.decode(_annotation(found), type=_Undo)
    except ValueError:
        raise Problem(
            f"the annotation {FENCE} of {found.metadata.name} does not say what to restore"
        ) from None
    # If someone has changed the label since, their value stays.
    label = {undo.label: undo.earlier_value} if found.labels.get(undo.label) == undo.value else {}
    marks = {"labels": label | {FENCE: None}, "annotations": {FENCE: None}}
    spec = {} if undo.was_cordoned else {"unschedulable": None, "taints": _other_taints(found) or None}
    return {"metadata": unchanged(found) | marks, "spec": spec}


def _annotation(found: Found) -> str:
    return msgspec.json.decode((found.metadata.annotations or {}).get(FENCE, b'""'), type=str)


def _other_taints(found: Found) -> list[dict[str, Any]]:
    return [
        each for each in found.spec.taints if (each["key"], each["effect"]) != (CORDON.key, CORDON.effect)
    ]
