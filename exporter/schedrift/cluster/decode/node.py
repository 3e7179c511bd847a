import sys
from datetime import datetime

import msgspec

from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.decode.wire import (
    Condition,
    Decoded,
    Metadata,
    Named,
    Quantities,
    Wire,
    condition,
    seconds,
)
from schedrift.model import Node, Taint, share, shared_labels
from schedrift.model.release import release_of
from schedrift.model.resources import in_scheduler_units, minus, resources


class WireTaint(Wire):
    key: str
    effect: str
    value: str = ""
    time_added: datetime | None = None


class _Spec(Wire):
    unschedulable: bool = False
    taints: list[WireTaint] | None = None
    provider_id: str = msgspec.field(default="", name="providerID")


class _NodeInfo(Wire):
    kubelet_version: str = ""


class _Status(Wire):
    allocatable: Quantities | None = None
    capacity: Quantities | None = None
    conditions: list[Condition] | None = None
    declared_features: tuple[str, ...] = ()
    node_info: _NodeInfo = msgspec.field(default_factory=_NodeInfo)


class _Node(Wire):
    metadata: Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def last_heartbeat(raw: bytes) -> int:
    """Nodes keep reporting, so this is about when a cluster was saved. It changes too often to be kept."""
    ready = condition(msgspec.json.decode(raw, type=_Node).status.conditions, "Ready") or Condition()
    return seconds(ready.last_heartbeat_time) or 0


def decode_node(conventions: Conventions, raw: bytes) -> Decoded:
    found = msgspec.json.decode(raw, type=_Node)
    metadata, spec, status = found.metadata, found.spec, found.status
    allocatable = in_scheduler_units(exact(status.allocatable))
    reserved = minus(in_scheduler_units(exact(status.capacity)), allocatable)
    taints = (
        Taint(taint.key, taint.value, taint.effect, seconds(taint.time_added)) for taint in spec.taints or ()
    )
    ready = condition(status.conditions, "Ready")
    value = Node(
        sys.intern(metadata.name),
        shared_labels(metadata.labels or {}),
        allocatable,
        share(tuple(sorted(taints, key=str))),
        cordoned=spec.unschedulable,
        ready=ready is None or ready.status == "True",
        deleting=metadata.deleting,
        provider_id=spec.provider_id,
        created=seconds(metadata.creation_timestamp),
        unusable=resources({name: amount for name, amount in reserved.items() if "/" in name and amount > 0})
        or None,
        withdrawn=tuple(
            sorted(name for name in status.allocatable or () if "/" in name and name not in allocatable)
        ),
        oversubscribed=tuple(
            name for name, key in conventions.oversubscription_annotations if metadata.annotation(key)
        ),
        marks=tuple(mark for derive in conventions.node_marks for mark in derive(metadata)),
        declared_features=share(status.declared_features),
        kubelet=share(release_of(status.node_info.kubelet_version)),
    )
    return Decoded(value.name, metadata.resource_version, value)


def decode_node_in_part(raw: bytes) -> Decoded:
    metadata = msgspec.json.decode(raw, type=Named).metadata
    node = Node(sys.intern(metadata.name), shared_labels({}), resources({}))
    return Decoded(node.name, metadata.resource_version, node)
