"""What Karpenter leaves out of its state on purpose, and the checks of its own gauges."""

from collections import defaultdict
from collections.abc import Iterator

from schedrift.checks.cache.counts import about_gauge
from schedrift.integrations.karpenter.metrics import INSTANCE_TYPE
from schedrift.integrations.karpenter.resources import NODE_CLAIMS, NODE_POOL
from schedrift.model import CacheReport, Cluster, ConfirmationRule, Fact, Finding, Kind, Level, Subject
from schedrift.model.words import count
from schedrift.scheduling import Scheduler

# Karpenter calls itself unsynced for up to this long after a launch.
_LAUNCH_SECONDS = 70


def check_gauges(cluster: Cluster, report: CacheReport, scheduler: Scheduler) -> Iterator[Finding]:
    if (gauge := report.unschedulable) and gauge > (most := _most_unschedulable(cluster)):
        yield about_gauge(
            Kind.GAUGE_STALE,
            "unschedulable_pods",
            scheduler,
            level=Level.INFO,
            message=f"The gauge of {scheduler.name} says {count(gauge, 'unschedulable pod')}, "
            f"but there can be at most {most}.",
            remedy="Alert on schedrift_unschedulable_pods instead. "
            "The gauge is rewritten when a pod next waits.",
            cached={"unschedulable": gauge},
            live={"unschedulable": most},
            basis=ConfirmationRule(fingerprints=frozenset({str(gauge)})),
        )
    seconds, claims = report.unsynced_for, NODE_CLAIMS.objects(cluster)
    if seconds is not None and all(claim.provider_id for claim in (claims or {}).values()):
        launches = "(its NodeClaims could not be read)" if claims is None else "though no launch is under way"
        yield about_gauge(
            Kind.CACHE_UNSYNCED,
            "synced",
            scheduler,
            message=f"{scheduler.name} calls its own state unsynced {launches}, so it provisions nothing.",
            remedy=f"Look in its log for an object that fails to load. {scheduler.restart}",
            cached={"synced": False},
            live=None if claims is None else {"launching": 0},
            basis=ConfirmationRule(
                unchanged_throughout=(Fact(Subject.KIND, str(NODE_CLAIMS.group_kind)),),
                is_normal_briefly=0 < seconds < _LAUNCH_SECONDS,
            ),
        )


def skipped_nodes(cluster: Cluster) -> set[str]:
    """Karpenter keys its state by provider ID, and adds its own nodes only once they have their labels."""
    skipped = set()
    by_provider_id = defaultdict(list)
    for node in cluster.nodes.values():
        by_provider_id[node.provider_id or node.name].append(node.name)
        described = node.labels.get(INSTANCE_TYPE) or node.labels.get("karpenter.sh/initialized")
        is_early = node.labels.get(NODE_POOL) and not (node.provider_id and described)
        # A node that offers nothing yet is held, but has no series.
        if is_early or not node.allocatable:
            skipped.add(node.name)
    return skipped.union(*(names for names in by_provider_id.values() if len(names) > 1))


def _most_unschedulable(cluster: Cluster) -> int:
    """The pods that Karpenter could have simulated: refused ones, and those of nodes being deleted."""
    claims = NODE_CLAIMS.objects(cluster) or {}
    deleting = {claim.provider_id for claim in claims.values() if claim.deleting} - {""}
    displaced = [
        pod
        for node in cluster.nodes.values()
        if node.deleting
        or node.provider_id in deleting
        or any(taint.key == "karpenter.sh/disrupted" for taint in node.taints)
        for pod in cluster.pods_by_node.get(node.name, ())
    ]
    refused = [
        pod
        for pod in cluster.pods.values()
        if pod.status.refusal and pod.status.refusal.reason == "Unschedulable" and not pod.status.nominated
    ]
    return sum(not pod.spec.per_node for pod in (*displaced, *refused))
