"""Which job each pod belongs to, and what the end of a job or a lone pod would cost."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

from msgspec.structs import replace

from schedrift.model import LAST_TIME, Cluster, GroupKind, Holder, Owner, Pod, Ref, kinds, total_requests
from schedrift.model.resources import without_pod_slots
from schedrift.scheduling import deadlines
from schedrift.scheduling.nominees import STUCK_AFTER_SECONDS

# A tenant can make any number of either, so only so many are matched for one holder.
_MOST_PODS_MATCHED, _MOST_BUDGETS_MATCHED = 20, 200


class Jobs:
    """Tells which pods make up each of one system's jobs."""

    kinds: ClassVar[Collection[GroupKind]] = ()
    # Its jobs contain those of the scheduler that places their pods, if that has any.
    is_outer: ClassVar[bool] = False
    # Several jobs need each of these pods, so nobody is told to end one.
    shared_pods: Container[str] = ()

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    def job_of(self, pod: Pod) -> Ref | None:
        return None

    def pods_of(self, job: Ref) -> Sequence[Pod]:
        return ()

    def holder(self, job: Ref) -> Holder:
        return holder_of_pods(job, self.pods_of(job))

    def holding(self) -> Iterable[Ref]:
        """Its jobs that have room or quota."""
        objects = self.cluster.custom_objects
        jobs = (Ref(key, kind) for kind in self.kinds for key in objects.get(kind, ()))
        return (job for job in jobs if any(pod.uses_room for pod in self.pods_of(job)))

    def queue_users(self) -> Iterable[tuple[str, str]]:
        """Each is a queue, and a namespace that uses it."""
        objects = (pair for kind in self.kinds for pair in self.cluster.custom_objects.get(kind, {}).items())
        return ((getattr(job, "queue", ""), key.partition("/")[0]) for key, job in objects)

    def ends_by(self, job: Ref) -> int | None:
        return deadlines.ends_by(_alive(self.pods_of(job)), self.cluster)

    def lasts(self, job: Ref) -> int | None:
        """For how many seconds it can run at most, once it has started."""
        return deadlines.lasts(_alive(self.pods_of(job)), self.cluster)


def _alive(pods: Iterable[Pod]) -> list[Pod]:
    return [pod for pod in pods if not pod.status.finished]


def holder_of_pods(
    ref: Ref, pods: Iterable[Pod], owner: Owner | None = None, queue: str = "", priority: int | None = None
) -> Holder:
    alive = _alive(pods)
    return Holder(
        job=ref.key,
        owner=owner,
        queue=queue or None,
        priority=max((pod.spec.priority for pod in alive), default=0) if priority is None else priority,
        running=any(pod.node and not pod.status.terminating for pod in alive),
        requests=without_pod_slots(total_requests(alive)),
    )


class Holders:
    def __init__(self, cluster: Cluster, systems: Iterable[Jobs]) -> None:
        self._cluster, self._systems = cluster, sorted(systems, key=lambda jobs: jobs.is_outer)
        self._by_kind = {kind: jobs for jobs in self._systems for kind in jobs.kinds}
        self._described: dict[Ref, Holder] = {}

    def of(self, pod: Pod) -> Ref | None:
        """None stands for a pod that nobody should be told to end."""
        if pod.status.terminating:
            return pod.ref
        for jobs in self._systems:
            if pod.key in jobs.shared_pods:
                return None
            if job := jobs.job_of(pod):
                return job if pod.may_be_ended else None
        return pod.ref if pod.may_be_ended else None

    def job_of(self, pod: Pod) -> Ref | None:
        return next(filter(None, (jobs.job_of(pod) for jobs in self._systems)), None)

    def queue_users(self) -> set[tuple[str, str]]:
        return {pair for jobs in self._systems for pair in jobs.queue_users()}

    def exists(self, holder: Ref) -> bool:
        objects = (
            self._cluster.pods if holder.kind == kinds.POD else self._cluster.custom_objects.get(holder.kind)
        )
        return holder.key in (objects or ())

    def pods(self, holder: Ref) -> Sequence[Pod]:
        if holder.kind == kinds.POD:
            return [self._cluster.pods[holder.key]]
        return self._by_kind[holder.kind].pods_of(holder)

    def is_terminating(self, holder: Ref) -> bool:
        return holder.kind == kinds.POD and self._cluster.pods[holder.key].status.terminating

    def describe(self, holder: Ref) -> Holder:
        if holder not in self._described:
            jobs = self._by_kind.get(holder.kind)
            self._described[holder] = (
                jobs.holder(holder) if jobs else holder_of_pods(holder, self.pods(holder))
            )
        return self._described[holder]

    def ends_by(self, holder: Ref) -> int | None:
        """A deadline that has long passed is not being enforced, and so is none."""
        if jobs := self._by_kind.get(holder.kind):
            end = jobs.ends_by(holder)
        else:
            (pod,) = self.pods(holder)
            end = pod.status.grace_end or deadlines.ends_by([pod], self._cluster)
        return (
            end if end and end < LAST_TIME and not self._cluster.is_past(end + STUCK_AFTER_SECONDS) else None
        )

    def lasts(self, holder: Ref) -> int | None:
        jobs = self._by_kind.get(holder.kind)
        return jobs.lasts(holder) if jobs else deadlines.lasts(self.pods(holder), self._cluster)

    def cost(self, queue: str, ended: Collection[Ref], as_running: Container[Ref] = ()) -> tuple[int, ...]:
        """The harm of ending these for a job of that queue. Work that runs counts before any that waits."""
        refs = [ref for ref in ended if not self.is_terminating(ref)]
        holders = [*map(self.describe, refs)]
        running = [
            holder for ref, holder in zip(refs, holders, strict=True) if holder.running or ref in as_running
        ]
        return *_harm(running, queue), *_harm(holders, queue), len(holders), len(ended)

    def in_full(self, holder: Ref) -> Holder:
        """The holder, with its deadline and the key of a PodDisruptionBudget that covers one of its pods."""
        budgets = self.budgets(holder.namespace)
        pods = [pod for pod in self.pods(holder) if budgets and pod.uses_room][:_MOST_PODS_MATCHED]
        covering = (key for key, budget in budgets for pod in pods if budget.selector.matches(pod.labels))
        budget, end = next(covering, None), self.ends_by(holder)
        return replace(self.describe(holder), disruption_budget=budget, ends_by=end)

    def budgets(self, namespace: str) -> list[tuple[str, Any]]:
        """The PodDisruptionBudgets that have a selector, with their keys."""
        return self._budgets.get(namespace, [])[:_MOST_BUDGETS_MATCHED]

    @cached_property
    def _budgets(self) -> Mapping[str, list[tuple[str, Any]]]:
        by_namespace = defaultdict(list)
        for key, budget in sorted(self._cluster.custom_objects.get(kinds.DISRUPTION_BUDGET, {}).items()):
            if budget.selector is not None:
                by_namespace[key.partition("/")[0]].append((key, budget))
        return by_namespace


def _harm(holders: Sequence[Holder], queue: str) -> tuple[int, ...]:
    """Whether there are any, whether any is in another queue, their highest priority, and their room."""
    devices = cpu = memory = 0
    for requests in (holder.requests for holder in holders):
        devices += sum(amount for name, amount in requests.items() if "/" in name)
        cpu, memory = cpu + requests.get("cpu", 0), memory + requests.get("memory", 0)
    priority = max((holder.priority for holder in holders), default=0)
    is_elsewhere = any(holder.queue != (queue or None) for holder in holders)
    return bool(holders), is_elsewhere, priority, devices, cpu, memory
