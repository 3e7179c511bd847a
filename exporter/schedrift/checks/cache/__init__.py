"""The one cache check: it compares whatever aspects a report can show."""

from collections.abc import Iterator
from itertools import chain

from schedrift.checks.cache import counts, nodes, pods, queue
from schedrift.checks.cache.comparison import Comparison
from schedrift.checks.cache.rules import NodeWatch, ReportChecks
from schedrift.model import CacheReport, Cluster, Finding, Kind
from schedrift.scheduling import Scheduler


def checked_kinds(report: CacheReport, scheduler: Scheduler) -> frozenset[Kind]:
    kinds = {kind for kind in Kind if kind.aspect in report.aspects}
    if not scheduler.role(NodeWatch).has_selector:
        kinds -= {Kind.NODE_DESELECTED_IDLE, Kind.NODE_DESELECTED_BUSY}
    if scheduler.scope.shares_by_hash:
        kinds -= {Kind.NODE_MISSING, Kind.QUEUE_MISSING}
    if scheduler.scope.has_virtual_pods:
        kinds -= {Kind.GAUGE_STALE}
    return frozenset(kinds)


def check_cache(cluster: Cluster, report: CacheReport, scheduler: Scheduler) -> Iterator[Finding]:
    """Raises at once if the report is no evidence at all."""
    genuine_part = scheduler.role(ReportChecks).untrusted_parts(cluster, report).genuine_part
    return _differences(cluster, genuine_part(scheduler.scope) if genuine_part else report, scheduler)


def _differences(cluster: Cluster, report: CacheReport, scheduler: Scheduler) -> Iterator[Finding]:
    sides, kinds = Comparison(cluster, report, scheduler), checked_kinds(report, scheduler)
    common = (finding for part in (nodes, pods, queue, counts) for finding in part.compare(sides))
    own = scheduler.role(ReportChecks).own(cluster, report, scheduler)
    for finding in chain(common, own):
        is_about_unreadable_node = finding.object_kind == "Node" and cluster.is_unreadable(
            "Node", finding.node
        )
        if finding.kind in kinds and not is_about_unreadable_node:
            yield finding
