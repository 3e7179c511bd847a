"""The work that has room or quota: one job or pod, or all that hold a queue."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schedrift.explain.sight import OTHERS, Sight
from schedrift.explain.waiting_work import WaitingWork
from schedrift.explain.wanted import Wanted
from schedrift.model import Cluster, Holder, Owner, Pod, Problem, QueueUsage, Reason, Ref, Value, WaitingJob
from schedrift.model.resources import Resources, resources, total
from schedrift.model.words import nearest
from schedrift.scheduling import Scheduler, Scheduling
from schedrift.scheduling.holders import Holders

_MOST_LISTED = 1000


class InLine(Value, frozen=True):
    job: str
    owner: Owner | None
    position: int | None
    requests: Resources
    reason: Reason
    since: int | None
    starts_by: int | None


class QueueReport(NamedTuple):
    usage: QueueUsage
    holders: Sequence[Holder]
    waiting: Sequence[InLine]
    # So many more of each are not listed.
    omitted: tuple[int, int]


class Holdings:
    def __init__(self, cluster: Cluster, schedulers: Sequence[Scheduler]) -> None:
        names = {
            scheduler.role(Scheduling): scheduler.names[0]
            for scheduler in sorted(schedulers, key=lambda one: one.name, reverse=True)
        }
        self._cluster, self._systems = cluster, [(name, role.jobs(cluster)) for role, name in names.items()]
        # A system's queues stand under the first name of its first instance.
        self._first_names = {name: names[one.role(Scheduling)] for one in schedulers for name in one.names}
        self._holders = Holders(cluster, (jobs for _, jobs in self._systems))

    def running(self, wanted: Wanted) -> tuple[Holder, Sequence[Pod]] | None:
        """A job has its own name and that of its owner."""
        namespace, _, name = (wanted.name or "").partition("/")
        if not wanted.may_see(namespace):
            return None
        pod = self._cluster.pods.get(f"{namespace}/{name}")
        refs = [ref for _, jobs in self._systems for ref in jobs.holding() if ref.namespace == namespace]
        named = [
            ref
            for ref in refs
            if name in (ref.name, (self._holders.describe(ref).owner or Owner("", "")).name)
        ]
        of_pod = [pod.ref] if pod and pod.uses_room else []
        found = next(iter([*named, *of_pod] if wanted.is_job else [*of_pod, *named]), None)
        return (self._holders.in_full(found), self._holders.pods(found)) if found else None

    def queues(self, name: str | None, work: WaitingWork, sight: Sight) -> Iterator[QueueReport]:
        shown = [queue for queue in work.queues if sight.shows_queue(queue.name)]
        if name and all(queue.name != name for queue in shown):
            raise Problem(
                f"there is no queue {name}"
                + "".join(f"; the nearest is {one}" for one in nearest(name, [queue.name for queue in shown]))
            )
        holding, waiting = (
            defaultdict[tuple[str, str], list[Ref]](list),
            defaultdict[tuple[str, str], list[WaitingJob]](list),
        )
        for scheduler, jobs in self._systems:
            for ref in jobs.holding():
                holding[scheduler, self._holders.describe(ref).queue or ""].append(ref)
        for job in sorted(work.jobs.values(), key=lambda job: (job.position is None, job.position, job.job)):
            waiting[self._first_names.get(job.scheduler, ""), job.queue].append(job)
        for queue in (queue for queue in shown if name in (None, queue.name)):
            key = queue.scheduler, queue.name
            yield self._report(queue, holding[key], waiting[key], sight)

    def _report(
        self, queue: QueueUsage, refs: list[Ref], jobs: list[WaitingJob], sight: Sight
    ) -> QueueReport:
        """The largest holders come first. A tenant's own work is listed however long the line is."""
        describe = self._holders.describe
        own = sorted(
            (ref for ref in refs if sight.shows(ref.key)), key=lambda ref: (_size(describe(ref)), ref)
        )
        holders = [*map(self._holders.in_full, own[:_MOST_LISTED])]
        if others := [describe(ref) for ref in refs if not sight.shows(ref.key)]:
            requests, priority = (
                resources(total(one.requests for one in others)),
                max(one.priority for one in others),
            )
            holders.append(Holder(job=OTHERS, priority=priority, running=True, requests=requests))
        listed = {id(job) for job in sorted(jobs, key=lambda job: not sight.shows(job.job))[:_MOST_LISTED]}
        waiting = [
            InLine(job.job, job.owner, job.position, job.requests, job.reason, job.since, job.starts_by)
            for job in jobs
            if id(job) in listed
        ]
        return QueueReport(
            sight(queue), sight(holders), sight(waiting), (len(own[_MOST_LISTED:]), len(jobs) - len(waiting))
        )


def _size(holder: Holder) -> tuple[int, int]:
    return -sum(amount for name, amount in holder.requests.items() if "/" in name), -holder.requests.get(
        "cpu", 0
    )
