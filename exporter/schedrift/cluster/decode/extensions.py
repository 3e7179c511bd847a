"""Namespaces, and the custom resources of Volcano, Karpenter and Fluid."""

from hashlib import blake2b
from typing import Any

import msgspec

from schedrift.cluster.decode.requests import exact
from schedrift.cluster.decode.wire import Metadata, Quantities, Wire
from schedrift.model.codec import encode
from schedrift.model.extensions import Dataset, NodeClaim, PodGroup, Queue, Runtime
from schedrift.model.resources import in_scheduler_units
from schedrift.model.values import FrozenMap, Labels, share, shared_labels


class NamespaceObject(Wire):
    metadata: Metadata

    def value(self) -> Labels:
        return shared_labels(self.metadata.labels or {})


class _Topology(Wire):
    mode: str = "hard"


class _GroupSpec(Wire):
    queue: str = ""
    min_member: int = 0
    min_task_member: dict[str, int] | None = None
    network_topology: _Topology | None = None
    sub_group_policy: list[msgspec.Raw] | None = None


class _Phase(Wire):
    phase: str = ""
    state: str = ""


class PodGroupObject(Wire):
    metadata: Metadata
    spec: _GroupSpec = msgspec.field(default_factory=_GroupSpec)
    status: _Phase = msgspec.field(default_factory=_Phase)

    def value(self) -> PodGroup:
        spec = self.spec
        rules = {
            "network topology": spec.network_topology and spec.network_topology.mode == "hard",
            "subgroup policies": spec.sub_group_policy,
        }
        group = PodGroup(
            spec.queue or "default",
            spec.min_member,
            FrozenMap(spec.min_task_member or {}),
            admitted=self.status.phase not in ("", "Pending"),
            unmodelled=tuple(name for name, applies in rules.items() if applies),
        )
        return share(group)


class _Guarantee(Wire):
    resource: Quantities | None = None


class _QueueSpec(Wire):
    guarantee: _Guarantee = msgspec.field(default_factory=_Guarantee)
    capability: Quantities | None = None
    parent: str = ""


class QueueObject(Wire):
    metadata: Metadata
    spec: _QueueSpec = msgspec.field(default_factory=_QueueSpec)
    status: _Phase = msgspec.field(default_factory=_Phase)

    def value(self) -> Queue:
        limits = exact(self.spec.capability)
        # Volcano reads zero CPU or memory as no limit.
        forbidden = {
            name: 0 for name, amount in limits.items() if not amount and name not in ("cpu", "memory")
        }
        return Queue(
            self.status.state,
            FrozenMap(sorted((forbidden | in_scheduler_units(limits)).items())),
            self.spec.parent,
            in_scheduler_units(exact(self.spec.guarantee.resource)) or None,
        )


class _Launched(Wire):
    provider_id: str = msgspec.field(default="", name="providerID")


class NodeClaimObject(Wire):
    metadata: Metadata
    status: _Launched = msgspec.field(default_factory=_Launched)

    def value(self) -> NodeClaim:
        return NodeClaim(self.status.provider_id, self.metadata.deleting)


class _Mount(Wire):
    mount_point: str = ""


class _Mounts(Wire):
    mounts: list[_Mount] | None = None


class DatasetObject(Wire):
    metadata: Metadata
    spec: _Mounts = msgspec.field(default_factory=_Mounts)

    def value(self) -> Dataset:
        is_reference = any(mount.mount_point.startswith("dataset://") for mount in self.spec.mounts or ())
        return Dataset(self.metadata.uid, is_reference, self.metadata.deleting)


class _RuntimeStatus(Wire):
    master_phase: str = ""
    worker_phase: str = ""
    cache_affinity: Any = None


class RuntimeObject(Wire):
    metadata: Metadata
    status: _RuntimeStatus = msgspec.field(default_factory=_RuntimeStatus)

    def value(self) -> Runtime:
        status = self.status
        phases = {"master": status.master_phase, "workers": status.worker_phase}
        return Runtime(
            self.metadata.uid,
            ", ".join(f"{part} {phase}" for part, phase in phases.items() if phase),
            self.metadata.deleting,
            _digest(status.cache_affinity),
            _digest(_unordered(status.cache_affinity)),
        )


def _unordered(affinity: Any) -> Any:
    """Every list in a node affinity is a set."""
    if isinstance(affinity, dict):
        return {key: _unordered(part) for key, part in affinity.items()}
    return sorted(map(_unordered, affinity), key=encode) if isinstance(affinity, list) else affinity


def _digest(value: Any) -> str:
    return blake2b(encode(value), digest_size=8).hexdigest()
