"""Holds a Queue's `status.allocated`, which Volcano writes from its cache, against the live pods."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from schedrift.checks.cache.comparison import has_unsure_requests, shown
from schedrift.checks.cache.slow_binds import may_bind_slowly
from schedrift.checks.candidates import lately_bound, lately_departed
from schedrift.integrations.volcano.hierarchy import ROOT
from schedrift.integrations.volcano.messages import room_awaited_on, room_found_on
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES, Queue
from schedrift.integrations.volcano.uncounted import uncounted
from schedrift.model import Cluster, ConfirmationRule, Departure, Finding, Kind, Pod
from schedrift.model.resources import describe_all
from schedrift.scheduling import Scheduler

# Volcano adds the use of shared devices and of attach limits to the status by rules of its own.
_UNRELIABLE = ("volcano.sh/", "count/")
_ROUNDING = {"memory": 4096, "ephemeral-storage": 4096}


@dataclass
class _Usage:
    """A sound status lies between `least` and `most`, since it trails the pods a little."""

    live: Counter[str] = field(default_factory=Counter)
    least: Counter[str] = field(default_factory=Counter)
    most: Counter[str] = field(default_factory=Counter)
    waiting: list[Pod] = field(default_factory=list)
    bound: list[Pod] = field(default_factory=list)
    departures: list[Departure] = field(default_factory=list)
    is_unsure: bool = False


def check(cluster: Cluster, _: Sequence[Pod], schedulers: Sequence[Scheduler]) -> list[Finding] | None:
    queues = QUEUES.objects(cluster) or {}
    # Each replica on a hash ring writes its own share over the others'.
    is_shared = any(scheduler.scope.shares_by_hash for scheduler in schedulers)
    is_written = any(queue.allocated is not None for queue in queues.values())
    if is_shared or not (is_written and schedulers) or POD_GROUPS.objects(cluster) is None:
        return None
    return list(_differences(cluster, queues, schedulers[0]))


def _differences(cluster: Cluster, queues: Mapping[str, Queue], scheduler: Scheduler) -> Iterator[Finding]:
    usages = _usages(cluster)
    offered = {name for node in cluster.nodes.values() for name in node.allocatable}
    offered -= {*uncounted(offered, offered)}
    # A parent's status only repeats the faults of its children.
    for name in queues.keys() - {ROOT, *(queue.parent for queue in queues.values())}:
        usage, reported = usages[name], queues[name].allocated
        if reported is None or usage.is_unsure:
            continue
        # Older releases do not count pods.
        counted = offered - ({"pods"} - reported.keys())
        compared = (resource for resource in counted if not resource.startswith(_UNRELIABLE))
        wrong = [
            resource
            for resource in compared
            if reported.get(resource, 0) < usage.least[resource] - _slack(resource, usage)
            or reported.get(resource, 0)
            > usage.most[resource] + usages[""].most[resource] + _slack(resource, usage)
        ]
        if wrong:
            usage.departures += usages[""].departures
            yield _finding(name, queues[name], sorted(wrong), usage, cluster, scheduler)


def _slack(resource: str, usage: _Usage) -> int:
    return _ROUNDING.get(resource, "kubernetes.io/" in resource) * max(usage.most["pods"], 1)


def _usages(cluster: Cluster) -> dict[str, _Usage]:
    """Under the empty name are the pods whose PodGroup is gone, which any queue may still be charged for."""
    groups, history = POD_GROUPS.objects(cluster) or {}, cluster.history
    usages: dict[str, _Usage] = defaultdict(_Usage)

    # A gang is counted for the members that have room while the others await a victim's, or have none.
    partly_counted = {key for key, group in groups.items() if group.has_booked_members}
    partly_counted |= {pod.group_key for pod in cluster.pending if room_awaited_on(pod)}

    def usage_of(group: str) -> _Usage:
        return usages[groups[group].queue if group in groups else ""]

    for pod in cluster.pods.values():
        if pod.status.finished or pod.status.terminating or pod.status.probe:
            continue
        if has_unsure_requests(pod) and pod.node and not pod.spec.group:
            usages[""].most.update(cluster.nodes[pod.node].allocatable if pod.node in cluster.nodes else {})
        if not pod.spec.group:
            continue
        usage, accountings = usage_of(pod.group_key), (pod.spec.requests, *pod.spec.older_requests)
        is_counted = pod.node or (pod.group_key in partly_counted and room_found_on(pod))
        if is_counted or may_bind_slowly(pod, cluster):
            usage.most.update(
                {name: max(accounting.get(name, 0) for accounting in accountings) for name in accountings[0]}
            )
        if not pod.node:
            usage.waiting.append(pod)
            continue
        usage.is_unsure |= pod.group_key in groups and (has_unsure_requests(pod) or pod.spec.resizing)
        usage.bound.append(pod)
        usage.live.update(pod.spec.requests)
        if not history.is_recent(pod.bound or pod.created):
            usage.least.update(
                {name: min(accounting.get(name, 0) for accounting in accountings) for name in accountings[0]}
            )
    for departure in (departure for departure in history.departures if departure.group):
        usage = usage_of(departure.group)
        if history.is_recent(departure.at):
            usage.most.update(departure.requests)
        else:
            usage.departures.append(departure)
    return usages


def _short_of_room(withheld: Mapping[str, int], cluster: Cluster) -> frozenset[str]:
    """The groups and pods of any queue that ask for more than Volcano takes the nodes to have free."""
    left = {
        name: sum(free.get(name, 0) for free in cluster.free.values()) - withheld[name] for name in withheld
    }

    def is_short(asked: Mapping[str, int]) -> bool:
        return any(asked.get(name, 0) > max(amount, 0) for name, amount in left.items())

    groups = (POD_GROUPS.objects(cluster) or {}).items()
    short = {key for key, group in groups if is_short(group.min_resources or {})}
    pods = (pod for pod in cluster.pending if pod.spec.group)
    return frozenset(
        {*short, *(pod.key for pod in pods if pod.group_key in short or is_short(pod.spec.requests))}
    )


def _finding(
    name: str, queue: Queue, wrong: list[str], usage: _Usage, cluster: Cluster, scheduler: Scheduler
) -> Finding:
    reported = {resource: queue.allocated.get(resource, 0) if queue.allocated else 0 for resource in wrong}
    live = {resource: usage.live[resource] for resource in wrong}
    untried = frozenset(pod.uid for pod in usage.waiting if not pod.status.refusal)

    def is_over_the_limit(pod: Pod) -> bool:
        return any(
            resource in pod.spec.requests
            and reported[resource] + pod.spec.requests[resource] > queue.capability[resource]
            for resource in reported.keys() & queue.capability.keys() - {"pods"}
        )

    withheld = {
        name: reported[name] - live[name] for name in wrong if reported[name] > live[name] and name != "pods"
    }
    return Finding(
        kind=Kind.QUOTA_USAGE,
        scheduler=scheduler.name,
        object_kind=QUEUES.kind,
        object=name,
        cached=shown(reported),
        live=shown(live),
        message=f"Queue {name} reports {describe_all(reported)} allocated, "
        f"but its pods request {describe_all(live)}.",
        remedy=f"Check that {scheduler.name} runs. A dump of its cache would show which pods it has wrong. "
        f"{scheduler.heal_or_restart}",
        candidates=lately_departed(usage.departures)
        if any(reported[resource] > live[resource] for resource in wrong)
        else lately_bound(usage.bound),
        blocks_if_starved=frozenset(pod.key for pod in usage.waiting if is_over_the_limit(pod))
        | _short_of_room(withheld, cluster),
        basis=ConfirmationRule(
            fingerprints=frozenset(f"{resource} {reported[resource] > live[resource]}" for resource in wrong),
            # Volcano counts a pod before its bind is sent.
            backlog=untried,
            is_normal_briefly=cluster.has_bound_lately(scheduler.name) and bool(untried),
        ),
    )
