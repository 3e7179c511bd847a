"""Bound pods whose hard rules no longer hold. None of this need be a scheduler's fault."""

from collections.abc import Callable, Iterable
from functools import partial

from schedrift.checks.isolation import Isolation
from schedrift.checks.placement import (
    inter_pod_affinity,
    node_constraints,
    orphaned_claims,
    overcommit,
    stale_binds,
)
from schedrift.fit import Snapshot
from schedrift.model import Finding, Kind
from schedrift.scheduling import SchedulersByName

_Check = Callable[[Snapshot], Iterable[Finding]]
_CHANGE_WITH_TIME = {Kind.TAINT, Kind.OUTSIDE_SCOPE, Kind.STALE_BIND}


def check_placements(
    isolation: Isolation, schedulers: SchedulersByName, shared_devices: tuple[str, ...]
) -> list[Finding]:
    cluster = isolation.snapshot.cluster
    checks: dict[str, tuple[_Check, set[Kind]]] = {
        "pods against their nodes": (
            lambda snapshot: node_constraints.check(snapshot, schedulers),
            {Kind.NODE_AFFINITY, Kind.TAINT, Kind.OUTSIDE_SCOPE, Kind.NODE_GONE},
        ),
        "binds": (lambda _: stale_binds.check(cluster, schedulers), {Kind.STALE_BIND}),
        "affinity between pods": (
            inter_pod_affinity.check,
            {Kind.POD_AFFINITY, Kind.POD_ANTI_AFFINITY, Kind.TOPOLOGY_KEY},
        ),
        "overcommit": (lambda _: overcommit.check(cluster, shared_devices), {Kind.NODE_OVERCOMMITTED}),
        "resource claims": (
            lambda snapshot: orphaned_claims.check(snapshot, schedulers),
            {Kind.CLAIM_ORPHAN},
        ),
    }
    found: list[Finding] = []
    for name, (check, kinds) in checks.items():
        run = isolation.run if kinds & _CHANGE_WITH_TIME else isolation.run_once
        found += run(name, partial(_on_readable_nodes, check), kinds) or ()
    return found


def _on_readable_nodes(check: _Check, snapshot: Snapshot) -> list[Finding]:
    return [found for found in check(snapshot) if not snapshot.cluster.is_unreadable("Node", found.node)]
