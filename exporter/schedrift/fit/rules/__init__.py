"""One filter rule a file. Each takes a pod and the snapshot, and yields rejections and unknowns."""

from collections.abc import Callable, Iterator

from schedrift.fit.rejection import Rejection, Unknown
from schedrift.fit.rules import (
    dynamic_resources,
    node_affinity,
    node_declared_features,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    pod_affinity,
    pod_anti_affinity,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
)
from schedrift.fit.snapshot import Snapshot
from schedrift.model import Pod, Reason

RULES: dict[Reason, Callable[[Pod, Snapshot], Iterator[Rejection | Unknown]]] = {
    Reason.CORDONED: node_unschedulable.filter_nodes,
    Reason.TAINT: taint_toleration.filter_nodes,
    Reason.NODE_AFFINITY: node_affinity.filter_nodes,
    Reason.NODE_FEATURES: node_declared_features.filter_nodes,
    Reason.HOST_PORT: node_ports.filter_nodes,
    Reason.RESOURCES: node_resources_fit.filter_nodes,
    Reason.VOLUME: volume_binding.filter_nodes,
    Reason.TOPOLOGY_SPREAD: pod_topology_spread.filter_nodes,
    Reason.POD_AFFINITY: pod_affinity.filter_nodes,
    Reason.POD_ANTI_AFFINITY: pod_anti_affinity.filter_nodes,
    Reason.DEVICES: dynamic_resources.filter_nodes,
}
