"""The writes that make an informer replace what it holds. Each is undone before it returns."""

import secrets
import uuid
from dataclasses import dataclass
from enum import StrEnum, auto
from http import HTTPStatus
from typing import Any, ClassVar, Protocol

from schedrift.cluster.api import Api, Refused
from schedrift.cluster.api_resources import NODES, PODS, ApiResource, CustomResource
from schedrift.cluster.inert_pod import inert_pod
from schedrift.healing.objects import Found
from schedrift.model.marks import STAND_IN_LABEL, STAND_IN_SCHEDULER, TOUCH_ANNOTATION

STAND_IN_OWNER = "schedrift-stand-in-owner-that-does-not-exist"


class Action(StrEnum):
    """These are in order of how much they disturb."""

    NONE = auto()
    TOUCH = auto()
    STAND_IN = auto()
    FENCE = auto()


class Write(Protocol):
    action: ClassVar[Action]

    @property
    def words(self) -> str:
        """What the write does, as an order. Two writes with the same words are one."""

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

    async def run(self, api: Api) -> None:
        path, marked = self.resource.path(self.key), {TOUCH_ANNOTATION: secrets.token_hex(4)}
        await api.write("patch", path, {"metadata": unchanged(self.found) | {"annotations": marked}})
        unmarked = {"uid": self.found.metadata.uid, "annotations": {TOUCH_ANNOTATION: None}}
        try:
            await api.write("patch", path, {"metadata": unmarked})
        except Refused as refused:
            # If the object was deleted or replaced meanwhile, our annotation went with it.
            if refused.status not in (
                HTTPStatus.NOT_FOUND,
                HTTPStatus.CONFLICT,
                HTTPStatus.UNPROCESSABLE_ENTITY,
            ):
                raise


@dataclass
class StandIn:
    action: ClassVar = Action.STAND_IN
    resource: ApiResource
    key: str
    # A scheduler with a node selector ignores a node that lacks its label.
    labels: dict[str, str]

    @property
    def words(self) -> str:
        return f"create and at once delete an unusable {self.resource.kind} named {self.key}"

    async def run(self, api: Api) -> None:
        path = self.resource.path(self.key)
        # If we crash, the garbage collector deletes an object whose owner does not exist.
        owner = {"apiVersion": "v1", "kind": "Namespace", "name": STAND_IN_OWNER, "uid": str(uuid.uuid4())}
        metadata = {
            "name": self.key.rpartition("/")[2],
            "labels": self.labels | {STAND_IN_LABEL: "true"},
            "ownerReferences": [owner],
        }
        created = await api.write("create", path.rpartition("/")[0], self._manifest(metadata))
        await api.delete(path, created["metadata"]["uid"])

    def _manifest(self, metadata: dict[str, Any]) -> dict[str, Any]:
        resource = self.resource
        if not isinstance(resource, CustomResource):
            return inert_pod(metadata, STAND_IN_SCHEDULER) if resource == PODS else _roomless_node(metadata)
        of_kind = {"apiVersion": f"{resource.group}/{resource.versions[0]}", "kind": resource.kind}
        return of_kind | {"metadata": metadata, "spec": resource.stand_in_spec}


@dataclass
class RemoveStandIn:
    action: ClassVar = Action.STAND_IN
    resource: ApiResource
    key: str
    found: Found

    @property
    def words(self) -> str:
        return f"delete the stand-in {self.resource.kind} {self.key}, which an earlier heal left"

    async def run(self, api: Api) -> None:
        await api.delete(self.resource.path(self.key), self.found.metadata.uid)


def is_stand_in(found: Found) -> bool:
    owners = [each.name for each in found.metadata.owner_references]
    return STAND_IN_LABEL in found.labels and owners == [STAND_IN_OWNER] and not found.spec.node_name


def _roomless_node(metadata: dict[str, Any]) -> dict[str, Any]:
    """The taint keeps most DaemonSets away. With NoExecute it would evict pods that still name the node."""
    spec = {"unschedulable": True, "taints": [{"key": STAND_IN_LABEL, "effect": "NoSchedule"}]}
    return {"apiVersion": "v1", "kind": NODES.kind, "metadata": metadata, "spec": spec}
