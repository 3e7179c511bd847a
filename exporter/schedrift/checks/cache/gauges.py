"""The scheduler's own counts. They name no object, and errors in them can cancel out."""

from collections.abc import Iterator
from typing import Any

from schedrift.checks.cache.comparison import Comparison
from schedrift.model.finding import Basis, Fact, Finding, Kind, Level, Subject
from schedrift.model.words import count

_LAUNCH_SECONDS = 70


def compare(sides: Comparison) -> Iterator[Finding]:
    yield from _sizes(sides)
    yield from _unschedulable(sides)
    yield from _unsynced(sides)


def _sizes(sides: Comparison) -> Iterator[Finding]:
    cluster = sides.cluster
    for what, cached in sides.report.counts.items():
        if what == "nodes":
            # A node that was deleted ahead of its pods stays cached.
            live = len(cluster.nodes.keys() | cluster.residents.keys())
            agrees = len(cluster.nodes) <= cached <= live
        elif what == "pods":
            live = sum(map(len, cluster.residents.values()))
            agrees = cached == live
        else:
            # We do not know all the names that it serves, so only too many can be wrong.
            live = sum(not (pod.node or pod.status.finished) for pod in cluster.pods.values())
            agrees = cached <= live
        if not agrees:
            yield _about_itself(
                Kind.CACHE_SIZE,
                what,
                sides,
                message=f"It counts {cached:,} {what.replace('_', ' ')} where the cluster has {live:,}.",
                remedy=f"A dump would name them. {sides.restart}",
                cached={what: cached},
                live={what: live},
                basis=Basis(quiet=(Fact(Subject.COUNT, what),), marks=frozenset({str(cached - live)})),
            )


def _unschedulable(sides: Comparison) -> Iterator[Finding]:
    gauge = sides.report.unschedulable
    if gauge and gauge > (most := sides.scheduler.habits.most_unschedulable(sides.cluster)):
        yield _about_itself(
            Kind.GAUGE_STALE,
            "unschedulable_pods",
            sides,
            level=Level.INFO,
            message=f"Its own gauge says {count(gauge, 'unschedulable pod')}, "
            f"but there can be at most {most}.",
            remedy="Alert on schedrift_unschedulable_pods instead. "
            "The gauge is rewritten when a pod next waits.",
            cached={"unschedulable": gauge},
            live={"unschedulable": most},
            basis=Basis(marks=frozenset({str(gauge)})),
        )


def _unsynced(sides: Comparison) -> Iterator[Finding]:
    seconds, claims = sides.report.unsynced_for, sides.cluster.node_claims
    if seconds is not None and all(claim.provider_id for claim in (claims or {}).values()):
        launches = "(its NodeClaims could not be read)" if claims is None else "though no launch is under way"
        yield _about_itself(
            Kind.CACHE_UNSYNCED,
            "synced",
            sides,
            message=f"It calls its own state unsynced {launches}, so it provisions nothing.",
            remedy=f"Look in its log for an object that fails to load. {sides.restart}",
            cached={"synced": False},
            live=None if claims is None else {"launching": 0},
            basis=Basis(steady=(Fact(Subject.COUNT, "launches"),), normal_for=0 < seconds < _LAUNCH_SECONDS),
        )


def _about_itself(kind: Kind, gauge: str, sides: Comparison, **fields: Any) -> Finding:
    return Finding(kind=kind, scheduler=sides.scheduler.name, object_kind="Gauge", object=gauge, **fields)
