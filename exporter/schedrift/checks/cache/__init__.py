"""The one cache check: it compares whatever aspects a report can show."""

from collections.abc import Iterator

from schedrift.checks.cache import gauges, nodes, pods, queue
from schedrift.checks.cache.comparison import Comparison
from schedrift.model.cluster import Cluster
from schedrift.model.finding import Finding, Kind
from schedrift.model.report import Aspect, CacheReport
from schedrift.model.scheduler import Scheduler

_KINDS = {
    Aspect.NODES: {Kind.NODE_GHOST, Kind.NODE_MISSING, Kind.NODE_DESELECTED_IDLE, Kind.NODE_DESELECTED_BUSY},
    Aspect.LABELS: {Kind.NODE_LABELS},
    Aspect.TAINTS: {Kind.NODE_TAINTS},
    Aspect.ALLOCATABLE: {Kind.NODE_ALLOCATABLE},
    Aspect.REQUESTED: {Kind.NODE_REQUESTED},
    Aspect.PODS: {Kind.POD_GHOST, Kind.POD_MISSING, Kind.POD_WRONG_NODE},
    Aspect.QUEUE: {Kind.QUEUE_GHOST, Kind.QUEUE_MISSING},
    Aspect.NOMINATIONS: {Kind.NOMINATION_GHOST},
    Aspect.COUNTS: {Kind.CACHE_SIZE},
    Aspect.UNSCHEDULABLE_GAUGE: {Kind.GAUGE_STALE},
    Aspect.SYNCED: {Kind.CACHE_UNSYNCED},
}


def checked_kinds(report: CacheReport, scheduler: Scheduler) -> frozenset[Kind]:
    kinds = {kind for aspect in report.aspects for kind in _KINDS[aspect]}
    if not scheduler.habits.has_node_selector:
        kinds -= {Kind.NODE_DESELECTED_IDLE, Kind.NODE_DESELECTED_BUSY}
    if scheduler.scope.shares_by_hash:
        kinds -= {Kind.NODE_MISSING, Kind.QUEUE_MISSING}
    if scheduler.scope.has_virtual_pods:
        kinds -= {Kind.GAUGE_STALE}
    return frozenset(kinds)


def check_cache(cluster: Cluster, report: CacheReport, scheduler: Scheduler) -> Iterator[Finding]:
    sides, kinds = Comparison(cluster, report, scheduler), checked_kinds(report, scheduler)
    parts = (nodes.compare, pods.compare, queue.compare, gauges.compare)
    return (finding for compare in parts for finding in compare(sides) if finding.kind in kinds)
