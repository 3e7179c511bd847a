"""How much all waiting work asks for, and how much free room is of no use to it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from schedrift.fit import NodeSet, Snapshot
from schedrift.fit.devices.claims import devices_asked
from schedrift.fit.devices.demand import TooCostly
from schedrift.fit.free_resource_index import FreeResourceIndex
from schedrift.fit.rules.node_affinity import selected
from schedrift.fit.rules.taint_toleration import repelled
from schedrift.model import Cluster, Pod, Waiting, WaitingJob, total_requests
from schedrift.model.resources import Resources, total, without_pod_slots
from schedrift.scheduling import SchedulersByName


class Waiter(NamedTuple):
    scheduler: str
    queue: str
    namespace: str


def demand(
    pods: Collection[Waiting], jobs: Iterable[WaitingJob], cluster: Cluster
) -> dict[Waiter, Resources]:
    """The pods of a waiting job count through their job, and through only one if they are in two."""
    listed_under = {pod.pod: pod.job for pod in pods}
    lone, parts = defaultdict(list), defaultdict[Waiter, list[Mapping[str, int]]](list)
    for waiting in (pod for pod in pods if not pod.job):
        pod = cluster.pods[waiting.pod]
        lone[waiting.scheduler, waiting.queue, pod.namespace].append(pod)
    for waiter, its_pods in lone.items():
        parts[Waiter(*waiter)].append(total_requests(its_pods))
        parts[Waiter(*waiter)] += (devices_asked(pod, cluster) for pod in its_pods if pod.spec.device_claims)
    counted = (job for job in jobs if all(listed_under.get(key, job.job) == job.job for key in job.pods[:1]))
    for job in counted:
        parts[Waiter(job.scheduler, job.queue, job.namespace)].append(job.requests)
    return {waiter: without_pod_slots(total(amounts)) for waiter, amounts in parts.items()}


def stranded(pods: Iterable[Pod], snapshot: Snapshot, schedulers: SchedulersByName) -> Resources:
    """What is free on nodes that waiting pods may use, in pieces smaller than any of those pods asks for."""
    index = snapshot.nodes
    usable: dict[object, NodeSet] = {}
    by_amount: dict[str, dict[int, NodeSet]] = defaultdict(lambda: defaultdict(int))
    for spec, pod in {pod.spec: pod for pod in pods}.items():
        if (rules := (spec.scheduler, spec.node_selector, spec.node_terms, spec.tolerations)) not in usable:
            allowed = schedulers.offered(spec.scheduler) & selected(spec, index)
            usable[rules] = allowed & ~repelled(spec, index) & ~index.cordoned
        for name, amount in (*spec.requests.items(), *devices_asked(pod, snapshot.cluster).items()):
            if name in index.resources or name in snapshot.cluster.class_resources:
                by_amount[name][amount] |= usable[rules]
    amounts = {}
    for name, wanted in by_amount.items():
        free, allocatable = _free_and_allocatable(name, snapshot)
        seen = too_small = 0
        for amount in sorted(wanted):
            if nodes := wanted[amount] & ~seen:
                # A pod that an empty node could not hold does not wait for that node's room.
                nodes &= ~allocatable.below(amount, nodes)
                seen, too_small = seen | nodes, too_small | free.below(amount, nodes)
        amounts[name] = free.total(too_small)
    return without_pod_slots(amounts)


def _free_and_allocatable(resource: str, snapshot: Snapshot) -> tuple[FreeResourceIndex, FreeResourceIndex]:
    if not (served := snapshot.served_by_claims(resource)):
        return snapshot.free_index(resource), snapshot.allocatable_index(resource)
    free = FreeResourceIndex(snapshot.nodes.grouped(lambda node: snapshot.free[node.name].get(resource, 0)))
    allocatable = FreeResourceIndex(snapshot.nodes.grouped(lambda node: node.allocatable.get(resource, 0)))
    with suppress(TooCostly):
        for nodes, unused, present in snapshot.devices.numbers(snapshot.cluster.class_resources[resource]):
            free.change(nodes & served, 0, unused)
            allocatable.change(nodes & served, 0, present)
    return free, allocatable
