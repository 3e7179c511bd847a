"""How much all waiting work asks for, and how much free room is of no use to it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from schedrift.checks.schedulers import SchedulersByName
from schedrift.fit import NodeSet, Snapshot
from schedrift.fit.rules.node_affinity import selected
from schedrift.fit.rules.taint_toleration import repelled
from schedrift.model import Cluster, PodSpec, Waiting, WaitingJob, total_requests
from schedrift.model.resources import Resources, total, without_pod_slots


class Waiter(NamedTuple):
    scheduler: str
    queue: str
    namespace: str


def demand(pods: Iterable[Waiting], jobs: Iterable[WaitingJob], cluster: Cluster) -> dict[Waiter, Resources]:
    """The pods of a waiting job count through their job."""
    lone, parts = defaultdict(list), defaultdict[Waiter, list[Mapping[str, int]]](list)
    for each in (each for each in pods if not each.job):
        pod = cluster.pods[each.pod]
        lone[each.scheduler, each.queue, pod.namespace].append(pod)
    for waiter, its_pods in lone.items():
        parts[Waiter(*waiter)].append(total_requests(its_pods))
    for job in jobs:
        parts[Waiter(job.scheduler, job.queue, job.namespace)].append(job.requests)
    return {waiter: without_pod_slots(total(amounts)) for waiter, amounts in parts.items()}


def stranded(specs: Iterable[PodSpec], snapshot: Snapshot, schedulers: SchedulersByName) -> Resources:
    """What is free on nodes that waiting pods may use, in pieces smaller than any of those pods asks for."""
    index = snapshot.nodes
    usable: dict[object, NodeSet] = {}
    by_amount: dict[str, dict[int, NodeSet]] = defaultdict(lambda: defaultdict(int))
    for spec in specs:
        if (rules := (spec.scheduler, spec.node_selector, spec.node_terms, spec.tolerations)) not in usable:
            allowed = schedulers.offered(spec.scheduler) & selected(spec, index)
            usable[rules] = allowed & ~repelled(spec, index) & ~index.cordoned
        for name in spec.requests.keys() & index.resources:
            by_amount[name][spec.requests[name]] |= usable[rules]
    amounts = {}
    for name, wanted in by_amount.items():
        free, allocatable = snapshot.free_index(name), snapshot.allocatable_index(name)
        seen = too_small = 0
        for amount in sorted(wanted):
            if nodes := wanted[amount] & ~seen:
                # A pod that an empty node could not hold does not wait for that node's room.
                nodes &= ~allocatable.below(amount, nodes)
                seen, too_small = seen | nodes, too_small | free.below(amount, nodes)
        amounts[name] = free.total(too_small)
    return without_pod_slots(amounts)
