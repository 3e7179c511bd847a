"""Bound pods whose hard rules no longer hold. None of this need be a scheduler's fault."""

from schedrift.checks.placement import (
    inter_pod_affinity,
    node_constraints,
    orphaned_claims,
    overcommit,
    stale_binds,
)
from schedrift.checks.schedulers import SchedulersByName
from schedrift.fit import Snapshot
from schedrift.model import Finding


def check_placements(
    snapshot: Snapshot, schedulers: SchedulersByName, shared_devices: tuple[str, ...]
) -> list[Finding]:
    found = [
        *node_constraints.check(snapshot, schedulers),
        *stale_binds.check(snapshot.cluster, schedulers),
        *inter_pod_affinity.check(snapshot),
        *overcommit.check(snapshot.cluster, shared_devices),
        *orphaned_claims.check(snapshot, schedulers),
    ]
    return [each for each in found if not snapshot.cluster.is_unreadable("Node", each.node)]
