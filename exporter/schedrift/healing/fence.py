"""A fence shows a scheduler a deselected node once more, with a taint, and it then keeps that copy."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import msgspec

from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import NODES
from schedrift.healing import undo
from schedrift.healing.objects import Found, LiveObjects
from schedrift.healing.writes import Action, unchanged
from schedrift.model import CORDON, Problem, Taint
from schedrift.model.marks import FENCE, FENCE_TAINT

# A scheduler that queues its node events must get to the first before the second replaces it.
_HOLD_SECONDS = 1


class _Undo(msgspec.Struct, omit_defaults=True):
    """This is kept on the node, so that any later heal can finish the fence."""

    label: str
    value: str
    earlier_value: str | None
    # Release 0.1.0 fenced with a cordon, and stored False where that cordon was its own.
    was_cordoned: bool | None = None


@dataclass
class Fence:
    action: ClassVar = Action.FENCE
    kind: ClassVar = "fence"
    resource: ClassVar = NODES
    found: Found
    label: tuple[str, str]

    @property
    def key(self) -> str:
        return self.found.metadata.name

    @property
    def labels(self) -> dict[str, str]:
        """The labels that the node has during the fence."""
        return self.found.labels | dict([self.label]) | {FENCE: "true"}

    @property
    def words(self) -> str:
        label = "=".join(self.label)
        return f"taint Node {self.key} and label it {label} for a second, then undo both"

    async def run(self, api: Api) -> None:
        (key, value), found = self.label, self.found
        record = msgspec.json.encode(_Undo(key, value, found.labels.get(key))).decode()
        taints = [*_taints_but(found, FENCE_TAINT), {"key": FENCE_TAINT.key, "effect": FENCE_TAINT.effect}]
        metadata = unchanged(found) | {"labels": self.labels, "annotations": {FENCE: record}}
        try:
            patch = {"metadata": metadata, "spec": {"taints": taints}}
            await api.write("patch", NODES.path(self.key), patch)
            await asyncio.sleep(_HOLD_SECONDS)
        finally:
            await FinishFence(self.key).run(api)


@dataclass
class FinishFence:
    action: ClassVar = Action.FENCE
    kind: ClassVar = None
    resource: ClassVar = NODES
    key: str

    @property
    def words(self) -> str:
        return f"finish the interrupted fence of Node {self.key}, which restores its label and its taints"

    async def run(self, api: Api) -> None:
        left = (
            f"Node {self.key} may keep the label and the taint of its fence, and take no pods, "
            "until `schedrift heal --apply` is run again"
        )
        await undo.retry(partial(self._restore, api), Fence.kind, left)

    async def _restore(self, api: Api) -> None:
        if (found := await LiveObjects(api).find(NODES, self.key)) and is_in_mid_fence(found):
            await api.write("patch", NODES.path(self.key), _restoring(found))


def is_in_mid_fence(node: Found) -> bool:
    return FENCE in node.labels or any(taint["key"] == FENCE_TAINT.key for taint in node.spec.taints)


def _restoring(found: Found) -> dict[str, Any]:
    labels: dict[str, str | None] = {FENCE: None}
    spec: dict[str, Any] = {"taints": _taints_but(found, FENCE_TAINT) or None}
    if stored := found.metadata.whole_annotation(FENCE):
        try:
            record = msgspec.json.decode(stored, type=_Undo)
        except ValueError:
            raise Problem(f"its annotation {FENCE} does not say what to restore") from None
        # If someone has changed the label since, their value stays.
        if found.labels.get(record.label) == record.value:
            labels[record.label] = record.earlier_value
        if record.was_cordoned is False:
            spec = {"unschedulable": None, "taints": _taints_but(found, CORDON) or None}
    return {"metadata": unchanged(found) | {"labels": labels, "annotations": {FENCE: None}}, "spec": spec}


def _taints_but(found: Found, unwanted: Taint) -> list[dict[str, Any]]:
    return [taint for taint in found.spec.taints if taint["key"] != unwanted.key]
