"""The scheduler's own counts. They name no object, and errors in them can cancel out."""

from collections.abc import Iterator
from typing import Any

from schedrift.checks.cache.comparison import Comparison
from schedrift.model import ConfirmationRule, Fact, Finding, Kind, Subject
from schedrift.scheduling import Scheduler


def compare(sides: Comparison) -> Iterator[Finding]:
    cluster = sides.cluster
    for what, cached in sides.report.counts.items():
        if what == "nodes":
            # A node that was deleted ahead of its pods stays cached.
            live = len(cluster.nodes.keys() | cluster.pods_by_node.keys())
            agrees = len(cluster.nodes) <= cached <= live
        elif what == "pods":
            live = sum(map(len, cluster.pods_by_node.values()))
            agrees = cached == live
        else:
            # We do not know all the names that the scheduler serves, so only too many can be wrong.
            live = sum(not (pod.node or pod.status.finished) for pod in cluster.pods.values())
            agrees = cached <= live
        if not agrees:
            yield about_gauge(
                Kind.CACHE_SIZE,
                what,
                sides.scheduler,
                message=f"{sides.scheduler.name} counts {cached:,} {what.replace('_', ' ')} "
                f"where the cluster has {live:,}.",
                remedy=f"A dump of its cache would show what differs. {sides.scheduler.restart}",
                cached={what: cached},
                live={what: live},
                basis=ConfirmationRule(
                    unchanged_around_report=(Fact(Subject.COUNT, what),),
                    fingerprints=frozenset({str(cached - live)}),
                ),
            )


def about_gauge(kind: Kind, gauge: str, scheduler: Scheduler, **fields: Any) -> Finding:
    return Finding(kind=kind, scheduler=scheduler.name, object_kind="Gauge", object=gauge, **fields)
