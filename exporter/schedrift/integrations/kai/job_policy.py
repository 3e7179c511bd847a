"""KAI's side of `JobPolicy`. KAI admits nothing ahead of time, so a job is a PodGroup whose pods wait."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from math import ceil
from typing import Self

from schedrift.checks.jobs.emptied import could_fit, emptied
from schedrift.checks.jobs.job import Gang, Job, Members, Obstacle, covering
from schedrift.checks.jobs.placer import Placer
from schedrift.checks.jobs.room import Room
from schedrift.checks.jobs.smallest_set import Ended, Outcome
from schedrift.checks.schedulers import Scheduler
from schedrift.fit.anonymous_pods import AnonymousPods
from schedrift.integrations.kai.accounting import charged
from schedrift.integrations.kai.filters import as_kai_reads
from schedrift.integrations.kai.gangs import Gangs
from schedrift.integrations.kai.namesakes import merged_with
from schedrift.integrations.kai.queues import Account, Breach, holds_room
from schedrift.integrations.kai.resources import GPU, POD_GROUPS, QUEUES, awaited_node
from schedrift.integrations.kai.shared_gpus import KaiHolders
from schedrift.model import Fact, Pod, PodStatus, QueueUsage, Reason, total_requests
from schedrift.model.resources import without_pod_slots

_UNTRIED = PodStatus()


class KaiJobPolicy:
    def __init__(self, placer: Placer, schedulers: Sequence[Scheduler]) -> None:
        self._placer, self._cluster = placer, placer.snapshot.cluster
        self._names = [name for each in schedulers for name in each.names]
        self._gangs = Gangs(self._cluster, schedulers)
        self._queues, self._anonymous = self._gangs.queues, AnonymousPods(placer.snapshot)
        being_bound: dict[str, list[Pod]] = defaultdict(list)
        own = [pod for pod in self._cluster.pending if pod.spec.scheduler in self._names]
        for pod in own:
            # Such a pod has its room as surely as one that is bound, so it is never taken off again.
            if node := awaited_node(pod, self._cluster):
                being_bound[pod.own_group_key].append(placer.snapshot.assume_pod(pod, node))
        keys = dict.fromkeys(pod.own_group_key for pod in own if pod.own_group_key in self._queues.groups)
        self.jobs: Sequence[Job] = sorted(filter(None, map(self._job, keys)), key=self._order)
        self._charges = {job.key: _charge_of(job.gang) for job in self.jobs}
        self._holders = KaiHolders(placer, being_bound)
        self._room = Room(placer, self._holders)

    @classmethod
    def if_installed(cls, placer: Placer, schedulers: Sequence[Scheduler]) -> Self | None:
        cluster = placer.snapshot.cluster
        is_read = POD_GROUPS.objects(cluster) is not None or QUEUES.objects(cluster) is not None
        return cls(placer, schedulers) if is_read else None

    def is_terminating(self, holder: str) -> bool:
        return self._holders.is_terminating(holder)

    def has_worked_lately(self, scheduler: str) -> bool:
        return self._cluster.has_bound_lately(scheduler)

    def queues(self) -> Iterator[QueueUsage]:
        waiting, used = defaultdict[str, Counter[str]](Counter), defaultdict[str, dict[str, int]](dict)
        for job in self.jobs:
            for name in self._queues.ancestry(job.queue):
                waiting[name].update(job.requests)
        for account, amount in self._queues.used.items():
            if not account.is_of_quota:
                used[account.queue][account.resource] = (
                    ceil(amount / 100) if account.resource == GPU else amount
                )
        for name, queue in sorted(self._queues.by_name.items()):
            yield QueueUsage(
                name=name,
                scheduler=self._names[0],
                parent=queue.parent,
                is_open=True,
                limit=queue.limit,
                used=without_pod_slots(used[name]),
                reserved=without_pod_slots({}),
                waiting=without_pod_slots(waiting[name]),
            )

    def queue_of(self, pod: Pod) -> str:
        group = self._queues.groups.get(pod.own_group_key) if pod.spec.scheduler in self._names else None
        return group.queue if group else ""

    def likeness(self, job: Job) -> Hashable:
        gang = self._gangs[job.key]
        kind = gang.group.is_preemptible, gang.group.priority_class, self._gangs.doubt(gang)
        is_unique = gang.placed or self._gangs.namesakes.any(job.key)
        return job.queue, job.gang, kind, tuple(self._gangs.holds(job.key)), job.key if is_unique else None

    def obstacles(self, job: Job) -> list[Obstacle]:
        found = [Obstacle(*each) for each in self._gangs.holds(job.key)]
        self._placer.steps.spend(30)
        for breach in self._breaches(job):
            held = {} if breach.is_for_good else self._held(breach.account, job)
            found.append(
                Obstacle(breach.reason, breach.message, (*held,), partial(covering, breach.excess, held))
            )
        if job.gang.is_met([each.number for each in job.gang.members]):
            found += self._room.obstacles(job)
        if other := self._gangs.namesakes.waiting(job.key):
            found.append(Obstacle(Reason.GANG, merged_with(other)))
        return found

    def can_ever_start(self, job: Job) -> bool | None:
        reasons = {each.reason for each in self._gangs.holds(job.key)}
        is_merged = self._gangs.namesakes.any(job.key)
        if Reason.QUEUE in reasons or (
            job.gang.has_one_minimum and any(each.is_for_good for each in self._breaches(job))
        ):
            return None if is_merged else False
        if reasons:
            return None
        fits = could_fit(job, self._emptied)
        if fits is False:
            return None if self._placer.schedulers.may_add_a_node(job.gang.members[0].sample) else False
        return None if is_merged or self._gangs.doubt(self._gangs[job.key]) else fits

    def together(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, list[Obstacle]]]:
        with self._trial(frozenset()) as undo:
            for job in sorted(jobs, key=self._order):
                yield job, (obstacles := self.obstacles(job))
                if not obstacles:
                    self._start(job, undo)

    def attempt(self, job: Job, ended: Ended, thorough: bool) -> Outcome:
        """Fair shares order the queues, and we do not follow them. So every other queue goes first."""
        if doubt := self._gangs.doubt(self._gangs[job.key]):
            return Outcome.of([Obstacle(Reason.UNKNOWN, doubt)])
        with self._trial(ended) as undo:
            for rival in () if self.obstacles(job) else self.jobs:
                is_ahead = rival.queue != job.queue or self._order(rival)[:2] <= self._order(job)[:2]
                if rival is not job and rival.key not in ended and is_ahead and self._may_start(rival):
                    self._start(rival, undo, against=job)
            return Outcome.of(self.obstacles(job))

    def doubt(self, job: Job) -> str | None:
        return self._gangs.doubt(self._gangs[job.key])

    def facts(self, job: Job) -> tuple[Fact, ...]:
        return POD_GROUPS.fact(job.key), QUEUES.fact(job.queue)

    def _job(self, key: str) -> Job | None:
        gang = self._gangs[key]
        if gang.missing <= 0 or not (gang.waiting or gang.gated):
            return None
        pods = sorted(gang.waiting, key=lambda pod: (pod.created or 0, pod.key))
        # Subgroups have an order of their own.
        tried = pods if gang.group.unmodelled else gang.tried_first
        alike = Counter(self._anonymous.of(as_kai_reads(pod, self._cluster), _UNTRIED) for pod in tried)
        return Job(
            key=key,
            uid=gang.group.uid,
            kind=POD_GROUPS.kind,
            resource=f"{POD_GROUPS.plural}.{POD_GROUPS.group}",
            owner=gang.group.owner,
            scheduler=(gang.waiting or gang.gated)[0].spec.scheduler,
            queue=gang.group.queue,
            created=gang.group.created,
            is_admitted=True,
            has_been_answered=any(pod.status.refusal for pod in pods),
            gang=Gang(tuple(Members(*each) for each in alike.items()), gang.missing),
            pods=tuple(pod.key for pod in pods),
            requests=without_pod_slots(total_requests([*gang.waiting, *gang.gated])),
        )

    def _order(self, job: Job) -> tuple[int, int, str]:
        return -self._queues.priority(self._queues.groups[job.key]), job.created or 0, job.key

    def _breaches(self, job: Job) -> Iterator[Breach]:
        return self._queues.breaches(self._queues.groups[job.key], self._charges[job.key])

    def _held(self, account: Account, job: Job) -> dict[str, int]:
        held = self._queues.holders[account]
        self._placer.steps.spend(len(held))
        return {
            key: held[key]
            for key in sorted(held, key=lambda key: (-held[key], key))
            if held[key] and key != job.key
        }

    @contextmanager
    def _trial(self, ended: Ended) -> Iterator[ExitStack]:
        gone = [pod for holder in ended for pod in self._holders.pods(holder)]
        with self._placer.trial(gone), ExitStack() as undo:
            for key in ended & self._queues.groups.keys():
                pods = self._cluster.pods_by_own_group.get(key, ())
                held = charged((pod.spec, 1) for pod in pods if holds_room(pod, self._cluster))
                self._charge(key, held, -1, undo)
            yield undo

    def _may_start(self, job: Job) -> bool:
        self._placer.steps.spend(30)
        return not (self._gangs.holds(job.key) or any(self._breaches(job)) or self._placer.is_short(job.gang))

    def _start(self, job: Job, undo: ExitStack, against: Job | None = None) -> None:
        """Its pods go where they harm that other job the most."""
        others = [each.sample for each in against.gang.members[:3]] if against else []
        for members, number in zip(job.gang.members, job.gang.needed, strict=True):
            for _ in range(number):
                self._placer.place(members.sample, job.key, others)
        self._charge(job.key, self._charges[job.key], 1, undo)

    def _charge(self, key: str, requests: Mapping[str, int], sign: int, undo: ExitStack) -> None:
        self._queues.charge(key, requests, sign)
        undo.callback(self._queues.charge, key, requests, -sign)

    @cached_property
    def _emptied(self) -> Room:
        return emptied(self._placer)


def _charge_of(gang: Gang) -> Counter[str]:
    return charged(zip((members.sample.spec for members in gang.members), gang.needed, strict=True))
