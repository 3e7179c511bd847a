"""A stand-in takes the name of an object that is gone, so that watches see its deletion again."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from schedrift.cluster.api import Api, Refused
from schedrift.cluster.api_resources import NODES, ApiResource, CustomResource
from schedrift.cluster.inert_pod import inert_pod
from schedrift.healing import undo
from schedrift.healing.limit_ranges import least_amounts
from schedrift.healing.objects import Found, LiveObjects, as_found
from schedrift.healing.writes import Action, NoWrite
from schedrift.model import Problem
from schedrift.model.marks import STAND_IN_LABEL, STAND_IN_SCHEDULER
from schedrift.model.words import kubectl, some

_OWNER = "schedrift-stand-in-owner-that-does-not-exist"


@dataclass
class StandIn:
    action: ClassVar = Action.STAND_IN
    resource: ApiResource
    key: str
    # A scheduler with a node selector ignores a node that lacks its label.
    labels: dict[str, str] = field(default_factory=dict)
    spec: Mapping[str, Any] = field(default_factory=dict)

    @property
    def words(self) -> str:
        return f"create and at once delete an unusable {self.resource.kind} named {self.key}"

    @property
    def kind(self) -> str:
        return _kind(self.resource)

    async def run(self, api: Api) -> None:
        manifest = await self._admitted_manifest(api)
        try:
            await api.write("create", self._collection, manifest)
        finally:
            await undo.retry(partial(_remove, api, self.resource, self.key), self.kind, _left(self))

    @property
    def _collection(self) -> str:
        return self.resource.path(self.key).rpartition("/")[0]

    async def _admitted_manifest(self, api: Api) -> dict[str, Any]:
        """A dry run shows what admission would make of the stand-in, before it holds anyone's name."""
        *preferred, manifest = await self._manifests(api)
        dry_run = partial(api.write, "create", self._collection, dryRun="All")
        for candidate in preferred:
            with suppress(Refused):
                return self._unless_changed(candidate, as_found(await dry_run(candidate)))
        return self._unless_changed(manifest, as_found(await dry_run(manifest)))

    def _unless_changed(self, manifest: dict[str, Any], admitted: Found) -> dict[str, Any]:
        if finalizers := admitted.metadata.finalizers:
            raise NoWrite(
                f"admission would add the finalizer {some(finalizers)} to a stand-in for {self.key}, "
                "which could then keep that name"
            )
        if not is_stand_in(admitted):
            raise NoWrite(f"admission would bind a stand-in for {self.key}, or change its label or its owner")
        return manifest

    async def _manifests(self, api: Api) -> list[dict[str, Any]]:
        # If we crash, the garbage collector deletes an object whose owner does not exist.
        owner = {"apiVersion": "v1", "kind": "Namespace", "name": _OWNER, "uid": str(uuid.uuid4())}
        resource, (namespace, _, name) = self.resource, self.key.rpartition("/")
        labels = self.labels | {STAND_IN_LABEL: "true"}
        metadata = {"name": name, "labels": labels, "ownerReferences": [owner]}
        if isinstance(resource, CustomResource):
            of_kind = {"apiVersion": f"{resource.group}/{resource.versions[0]}", "kind": resource.kind}
            return [of_kind | {"metadata": metadata, "spec": self.spec}]
        if resource == NODES:
            return [_roomless_node(metadata)]
        # A quota refuses a pod that states no amounts, and a LimitRange that we cannot read may refuse these.
        least = await least_amounts(namespace, LiveObjects(api))
        return [inert_pod(metadata, STAND_IN_SCHEDULER, least), inert_pod(metadata, STAND_IN_SCHEDULER)]


@dataclass
class RemoveStandIn:
    action: ClassVar = Action.STAND_IN
    kind: ClassVar = None
    resource: ApiResource
    key: str

    @property
    def words(self) -> str:
        return f"delete the stand-in {self.resource.kind} {self.key}, which an earlier heal left"

    async def run(self, api: Api) -> None:
        try:
            await _remove(api, self.resource, self.key)
        except Refused as refused:
            # A tenant can give a look-alike a finalizer, so only a refusal stops other namespaces' stand-ins.
            raise undo.NotUndone(_kind(self.resource), _left(self), refused) from None


def is_stand_in(found: Found) -> bool:
    owners = [owner.name for owner in found.metadata.owner_references]
    return STAND_IN_LABEL in found.labels and owners == [_OWNER] and not found.spec.node_name


async def _remove(api: Api, resource: ApiResource, key: str) -> None:
    objects = LiveObjects(api)
    if (found := await objects.find(resource, key)) is None or not is_stand_in(found):
        return
    await api.delete(resource.path(key), uid := found.metadata.uid)
    if (found := await objects.find(resource, key)) and found.metadata.uid == uid:
        namespace, _, name = key.rpartition("/")
        kind = f"{resource.plural}.{resource.group}".rstrip(".")
        patch = "--type=merge", '--patch={"metadata":{"finalizers":null}}'
        command = kubectl("patch", kind, name, *(["-n", namespace] if namespace else []), *patch)
        raise Problem(f"the finalizer {some(found.metadata.finalizers)} holds it, and {command} lets it go")


def _kind(resource: ApiResource) -> str:
    return f"stand-in for a {resource.kind}"


def _left(write: StandIn | RemoveStandIn) -> str:
    return f"the stand-in {write.resource.kind} {write.key} has not gone"


def _roomless_node(metadata: dict[str, Any]) -> dict[str, Any]:
    """The taint keeps most DaemonSets away. With NoExecute it would evict pods that still name the node."""
    spec = {"unschedulable": True, "taints": [{"key": STAND_IN_LABEL, "effect": "NoSchedule"}]}
    return {"apiVersion": "v1", "kind": NODES.kind, "metadata": metadata, "spec": spec}
