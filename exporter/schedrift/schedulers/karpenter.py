"""Karpenter's cluster state, as far as its node gauges show it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from schedrift.model.cluster import Cluster
from schedrift.model.finding import Kind
from schedrift.model.launch import Command
from schedrift.model.problem import Problem
from schedrift.model.report import Aspect, CachedNode, CacheReport, Via
from schedrift.model.resources import from_base_units, resources
from schedrift.model.scheduler import Habits, Scope
from schedrift.model.values import Labels, shared_labels
from schedrift.schedulers.mixups import resemblance
from schedrift.schedulers.system import Lease, System
from schedrift.text.samples import Sample, is_exposition, samples
from schedrift.text.stream import Text, check_count

_NODE_POOL, _INSTANCE_TYPE = "karpenter.sh/nodepool", "node.kubernetes.io/instance-type"
# Providers add more, but a series does not say which node label such a one stands for.
_LABELS = {
    "arch": "kubernetes.io/arch",
    "capacity_type": "karpenter.sh/capacity-type",
    "instance_type": _INSTANCE_TYPE,
    "nodepool": _NODE_POOL,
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
    """Those of one node."""

    labels: set[Labels] = field(default_factory=set)
    amounts: dict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    repeats: bool = False

    def add(self, sample: Sample) -> None:
        resource = _resource_name(sample.labels.get("resource_type", ""))
        self.repeats |= resource in self.amounts[sample.name]
        self.amounts[sample.name][resource] = from_base_units(resource, sample.value)
        self.labels.add(
            shared_labels(
                {key: sample.labels[name] for name, key in _LABELS.items() if sample.labels.get(name)}
            )
        )

    def cached(self, name: str) -> CachedNode:
        if self.repeats or len(self.labels) > 1:
            return CachedNode(name)  # Caught in mid-refresh, with its old and its new series.
        allocatable, requested = (resources(self.amounts[family]) for family in (_ALLOCATABLE, _REQUESTS))
        return CachedNode(name, labels=next(iter(self.labels)), allocatable=allocatable, requested=requested)


def _parse(text: Text) -> CacheReport:
    foreign = Problem(f"holds no metrics of Karpenter{resemblance(text.head)}")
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
        Aspect.REQUESTED: not re.match(r"v?0\.", version),  # 0.x leaves out DaemonSet pods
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


def _skipped_nodes(cluster: Cluster) -> set[str]:
    """Its state is keyed by provider ID, and takes in its own nodes only once they say what they are."""
    skipped = set()
    by_provider_id = defaultdict(list)
    for node in cluster.nodes.values():
        by_provider_id[node.provider_id or node.name].append(node.name)
        described = node.labels.get(_INSTANCE_TYPE) or node.labels.get("karpenter.sh/initialized")
        is_early = node.labels.get(_NODE_POOL) and not (node.provider_id and described)
        # A node that offers nothing yet is held, but has no series.
        if is_early or not node.allocatable:
            skipped.add(node.name)
    return skipped.union(*(names for names in by_provider_id.values() if len(names) > 1))


def _most_unschedulable(cluster: Cluster) -> int:
    """What its simulation could have been given: refused pods, and those of nodes on their way out."""
    doomed = {claim.provider_id for claim in (cluster.node_claims or {}).values() if claim.deleting} - {""}
    displaced = [
        pod
        for node in cluster.nodes.values()
        if node.deleting
        or node.provider_id in doomed
        or any(each.key == "karpenter.sh/disrupted" for each in node.taints)
        for pod in cluster.residents.get(node.name, ())
    ]
    refused = [
        pod
        for pod in cluster.pods.values()
        if pod.status.refusal and pod.status.refusal.reason == "Unschedulable" and not pod.status.nominated
    ]
    return sum(not pod.spec.per_node for pod in (*displaced, *refused))


def _scope(command: Command) -> tuple[Scope, list[str]]:
    return Scope(has_virtual_pods="CapacityBuffer=true" in command.last("feature-gates")), []


def _lease(command: Command, namespace: str) -> Lease | None:
    name = command.last("leader-election-name", "karpenter-leader-election")
    lease = Lease(command.last("leader-election-namespace") or namespace, name)
    return None if command.is_on("disable-leader-election") else lease


KARPENTER = System(
    name="karpenter",
    namespace="karpenter",
    label=("app.kubernetes.io/name", "karpenter"),
    programs=(),
    habits=Habits(
        restart="delete the leader's pod",
        skipped_nodes=_skipped_nodes,
        most_unschedulable=_most_unschedulable,
    ),
    scope=_scope,
    lease=_lease,
    parse=_parse,
    deeper="--karpenter URL names an address at which the leader's metrics can be reached.",
    metrics_paths=("/metrics",),
    # It goes over every object each minute, and a simulation can take as long.
    graces={None: 70, Kind.GAUGE_STALE: 90},
)
