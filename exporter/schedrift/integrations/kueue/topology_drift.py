"""Holds the room that a dump shows on the nodes of a topology against their pods and Workloads."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from schedrift.checks import candidates
from schedrift.checks.cache.comparison import has_unsure_requests, shown
from schedrift.integrations.kueue.pods import IN_TOPOLOGY, is_counted_in_unknown_way
from schedrift.integrations.kueue.workloads import WORKLOADS
from schedrift.model import (
    HOSTNAME,
    CacheReport,
    Cluster,
    ConfirmationRule,
    Fact,
    Finding,
    Kind,
    Level,
    Subject,
    total_requests,
)
from schedrift.model.resources import NOTHING, beyond, describe_all, minus, without_pod_slots
from schedrift.scheduling import Scheduler

_ROUNDING = {"memory": 4096, "ephemeral-storage": 4096}


class RoomDifference(NamedTuple):
    node: str
    domain: str
    # Kueue counts this much more than it should, or less where an amount is negative.
    excess: Mapping[str, int]
    live: Mapping[str, int]


def differences(cluster: Cluster, report: CacheReport, *, compares_jobs: bool) -> Iterator[RoomDifference]:
    """Only a topology that goes down to single nodes is compared."""
    assigned, hosts = Counter[str](), Counter(node.labels.get(HOSTNAME) for node in cluster.nodes.values())
    for workload in (WORKLOADS.objects(cluster) or {}).values():
        for placement in workload.held.placements if workload.held else ():
            assigned.update(dict(placement.pods_by_domain))
    for node in cluster.nodes.values():
        host = node.labels.get(HOSTNAME, "")
        cached = report.nodes.get(host)
        pods = cluster.pods_by_node.get(node.name, ())
        others = [pod for pod in pods if IN_TOPOLOGY not in pod.spec.marks]
        is_unsure = (
            hosts[host] > 1
            or any(map(is_counted_in_unknown_way, pods))
            or any(has_unsure_requests(pod) or pod.spec.older_requests for pod in others)
        )
        if cached is None or cached.left_by_others is None or is_unsure:
            continue
        live = total_requests(others)
        left = minus(beyond(node.allocatable, live), cached.left_by_others)
        excess = {
            name: amount
            for name, amount in left.items()
            if name in node.allocatable and abs(amount) > _ROUNDING.get(name, 0)
        }
        # Kueue adds defaults to the requests of a Workload, so only the number of its pods is compared.
        held = cached.held_by_jobs or NOTHING
        if compares_jobs and not excess and (ghosts := held.get("pods", 0) - assigned[host]) > 0:
            excess, live = {name: amount * ghosts // held["pods"] for name, amount in held.items()}, {}
        if excess:
            yield RoomDifference(node.name, host, excess, {name: live.get(name, 0) for name in excess})


def finding(room: RoomDifference, blocks: tuple[str, ...], cluster: Cluster, scheduler: Scheduler) -> Finding:
    name, counts_too_much = room.node, max(room.excess.values()) > 0
    amounts = {
        resource: abs(amount) for resource, amount in room.excess.items() if (amount > 0) == counts_too_much
    }
    size, side = describe_all(without_pod_slots(amounts) or amounts), "more" if counts_too_much else "less"
    return Finding.of_node(
        Kind.NODE_REQUESTED,
        scheduler.name,
        name,
        level=Level.ERROR if blocks else Level.WARNING,
        cached=shown({resource: room.live[resource] + amount for resource, amount in room.excess.items()}),
        live=shown(room.live),
        message=f"Kueue's topology counts {size} {side} on {name} than is in use there.",
        remedy=scheduler.heal_or_restart,
        blocks=blocks,
        excess_by_node=((name, room.excess),),
        candidates=candidates.on_node(cluster, name, counts_too_much=counts_too_much),
        basis=ConfirmationRule(
            unchanged_around_report=(Fact(Subject.PODS_ON_NODE, name),),
            fingerprints=frozenset({str(room.excess)}),
        ),
    )
