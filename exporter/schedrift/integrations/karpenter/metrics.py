"""Karpenter's cluster state, as far as its node gauges show it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from schedrift.integrations.karpenter.resources import NODE_POOL
from schedrift.model import Aspect, CachedNode, CacheReport, Labels, Problem, Via, shared_labels
from schedrift.model.resources import from_base_units, resources
from schedrift.text.samples import Sample, is_exposition, samples
from schedrift.text.sniff import WrongFormat
from schedrift.text.stream import Text, check_count

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
# Providers add more, but a series does not say which node label such a one stands for.
_LABELS = {
    "arch": "kubernetes.io/arch",
    "capacity_type": "karpenter.sh/capacity-type",
    "instance_type": INSTANCE_TYPE,
    "nodepool": NODE_POOL,
    "os": "kubernetes.io/os",
    "region": "topology.kubernetes.io/region",
    "zone": "topology.kubernetes.io/zone",
}
_ALLOCATABLE, _REQUESTS, _LIMITS = (
    f"karpenter_nodes_{name}" for name in ("allocatable", "total_pod_requests", "total_pod_limits")
)
_UNSCHEDULABLE = "karpenter_scheduler_unschedulable_pods_count"
_SYNCED, _UNSYNCED_FOR = "karpenter_cluster_state_synced", "karpenter_cluster_state_unsynced_time_seconds"
_REFRESH_SECONDS = 5


@dataclass
class _Series:
    """The series of one node."""

    labels: set[Labels] = field(default_factory=set)
    amounts: dict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    repeats: bool = False

    def add(self, sample: Sample) -> None:
        resource = _resource_name(sample.labels.get("resource_type", ""))
        self.repeats |= resource in self.amounts[sample.name]
        self.amounts[sample.name][resource] = from_base_units(resource, sample.value)
        labels = {key: sample.labels[name] for name, key in _LABELS.items() if sample.labels.get(name)}
        self.labels.add(shared_labels(labels))

    def cached(self, name: str) -> CachedNode:
        if self.repeats or len(self.labels) > 1:
            return CachedNode(name)  # Karpenter was in mid-refresh, so old and new series mix.
        allocatable, requested = (resources(self.amounts[family]) for family in (_ALLOCATABLE, _REQUESTS))
        return CachedNode(name, labels=next(iter(self.labels)), allocatable=allocatable, requested=requested)


def parse(text: Text) -> CacheReport:
    foreign = WrongFormat("holds no metrics of Karpenter")
    if not is_exposition(text):
        raise foreign
    nodes: dict[str, _Series] = defaultdict(_Series)
    gauges: dict[str, float] = {}
    shown: set[str] = set()
    version = last = ""
    for sample in samples(text, ("karpenter_", "process_start_time_seconds")):
        last = sample.name
        if last in (_ALLOCATABLE, _REQUESTS, _LIMITS):
            nodes[sample.labels.get("node_name", "")].add(sample)
            shown = shown or _LABELS.keys() & sample.labels.keys()
            check_count(len(nodes))
        elif last == "karpenter_build_info":
            version = sample.labels.get("version", "")
        elif last in (_UNSCHEDULABLE, _SYNCED, _UNSYNCED_FOR, "process_start_time_seconds"):
            gauges[last] = sample.value

    if not (nodes or version or _SYNCED in gauges):
        raise foreign
    if not nodes:
        raise Problem(
            "has no node series: it is cut off, from a standby, or has cluster state observability off"
        )
    if last.startswith("karpenter_nodes_") and _lacks_totals(list(nodes.values())):
        raise Problem("is cut off: it ends before the last of karpenter_nodes_total_pod_requests")

    aspects = {
        Aspect.NODES: True,
        Aspect.LABELS: True,
        Aspect.ALLOCATABLE: True,
        Aspect.REQUESTED: _counts_daemon_sets(version, gauges),
        Aspect.UNSCHEDULABLE_GAUGE: _UNSCHEDULABLE in gauges,
        Aspect.SYNCED: _SYNCED in gauges,
    }
    return CacheReport(
        Via.METRICS,
        frozenset(aspect for aspect, is_shown in aspects.items() if is_shown),
        {name: series.cached(name) for name, series in nodes.items() if series.amounts[_ALLOCATABLE]},
        unschedulable=int(gauges[_UNSCHEDULABLE]) if _UNSCHEDULABLE in gauges else None,
        unsynced_for=gauges.get(_UNSYNCED_FOR, 0) if gauges.get(_SYNCED) == 0 else None,
        label_keys=tuple(_LABELS[name] for name in sorted(shown)),
        lag=_REFRESH_SECONDS,
        run=str(gauges.get("process_start_time_seconds", "")),
    )


def _counts_daemon_sets(version: str, gauges: Mapping[str, float]) -> bool:
    """Releases 0.x leave their pods out, and the oldest give no version. These two gauges came with 1.1."""
    if numbered := re.match(r"v?(\d+)\.", version):
        return int(numbered[1]) > 0
    return _UNSYNCED_FOR in gauges or _UNSCHEDULABLE in gauges


def _lacks_totals(nodes: list[_Series]) -> bool:
    """Requests are the last node family, and each node that has limits has requests."""
    none_at_all = not any(node.amounts[_REQUESTS] for node in nodes)
    return none_at_all or any(
        "pods" in node.amounts[_LIMITS] and "pods" not in node.amounts[_REQUESTS] for node in nodes
    )


def _resource_name(label: str) -> str:
    if size := re.fullmatch(r"hugepages_(\d+)(\w*)", label):
        return f"hugepages-{size[1]}{size[2].capitalize()}"
    return "ephemeral-storage" if label == "ephemeral_storage" else label
