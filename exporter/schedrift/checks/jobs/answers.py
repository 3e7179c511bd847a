"""Puts one system's waiting jobs through its policy, within a bound on the work."""

import contextlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from schedrift.checks.jobs.job import MOST_HOLDERS, Job, KnownBy, Obstacle
from schedrift.checks.jobs.placer import Placer
from schedrift.checks.jobs.policy import JobPolicy
from schedrift.checks.jobs.smallest_set import Search
from schedrift.checks.jobs.steps import OutOfSteps
from schedrift.fit.devices.claims import devices_asked
from schedrift.model import Blocker, Reason, Waiting, WaitingJob
from schedrift.model.fairness import in_turns
from schedrift.model.resources import Resources, resources, times, total

_TOO_COSTLY = Blocker(Reason.UNKNOWN, "it would take too long to evaluate among so many; ask about it alone")
# No job can take more steps than the first of these. The second is shared by namespaces in turn.
_STEPS_FOR_ONE, _STEPS_FOR_ALL = 200_000, 600_000
_STEPS_TO_START_ALL = 400_000


class Depth(NamedTuple):
    """How many steps the search for `starts_if_ended` may take, for one job and for all."""

    each: int
    in_all: int


class _Standing(NamedTuple):
    blockers: tuple[Blocker, ...]
    can_ever_start: bool | None = None
    reservers: frozenset[str] = frozenset()


class Answers:
    def __init__(self, policy: JobPolicy, placer: Placer, pods: Mapping[str, Waiting]) -> None:
        self._policy, self._placer, self._pods = policy, placer, pods
        oldest_first = sorted(policy.jobs, key=lambda job: (job.created or 0, job.key))
        self._jobs = in_turns(oldest_first, lambda job: job.key.partition("/")[0], lambda job: job.queue)
        self._standings: dict[Job, _Standing] = {}

    @property
    def starved(self) -> list[Job]:
        return [job for job, each in self._standings.items() if not (each.blockers or job.is_admitted)]

    def of_all(self, depth: Depth, only: str | None = None) -> list[WaitingJob]:
        """With `only`, no other job gets a search, and that one is evaluated first."""
        self._jobs.sort(key=lambda job: job.key != only)
        self._evaluate_alone()
        self._evaluate_together()
        searches = self._search([job for job in self._jobs if only in (None, job.key)], depth)
        blocked = defaultdict(list)
        for job, standing in self._standings.items():
            for reserver in standing.reservers:
                blocked[reserver].append(job.key)
        return [self._record(job, searches.get(job), blocked.get(job.key, [])) for job in self._jobs]

    def _evaluate_alone(self) -> None:
        steps, left = self._placer.steps, _STEPS_FOR_ALL
        known: dict[Hashable, _Standing] = {}
        for job in self._jobs:
            if (likeness := self._policy.likeness(job)) not in known:
                steps.allow(allowed := min(left, _STEPS_FOR_ONE))
                try:
                    known[likeness] = self._standing(job, self._policy.obstacles(job))
                except OutOfSteps:
                    known[likeness] = _Standing((_TOO_COSTLY,))
                left -= allowed - max(steps.left, 0)
            self._standings[job] = known[likeness]

    def _evaluate_together(self) -> None:
        """No two jobs are promised the same room."""
        unblocked = [job for job in self._jobs if not self._standings[job].blockers]
        self._standings |= dict.fromkeys(unblocked, _Standing((_TOO_COSTLY,), can_ever_start=True))
        self._placer.steps.allow(_STEPS_TO_START_ALL)
        starting = []
        with contextlib.suppress(OutOfSteps):
            for job, obstacles in self._policy.together(unblocked) if unblocked else ():
                lead = "once the jobs ahead of it start, "
                blockers = (_blocker(each._replace(message=lead + each.message)) for each in obstacles)
                self._standings[job] = _Standing((*blockers,), can_ever_start=True)
                starting += [] if obstacles else [job]
        self._placer.steps.allow(_STEPS_TO_START_ALL)
        for job in starting:
            self._standings[job] = _Standing(tuple(self._unseen(job)), can_ever_start=True)

    def _unseen(self, job: Job) -> Iterator[Blocker]:
        """What may hold a job that we find no obstacle to."""
        if not job.is_admitted and (doubt := self._policy.doubt(job)):
            yield Blocker(Reason.UNKNOWN, doubt)
        pods = [self._pods[key] for key in job.pods if job.is_admitted and key in self._pods]
        if pods and not any(each.reason is Reason.STARVED for each in pods):
            yield Blocker(pods[0].reason, f"{pods[0].pod}: {pods[0].message}")

    def _standing(self, job: Job, obstacles: list[Obstacle]) -> _Standing:
        if not obstacles:
            return _Standing((), can_ever_start=True)
        can_ever_start, blockers = self._policy.can_ever_start(job), [*map(_blocker, obstacles)]
        lacks_room = job.gang.members and self._placer.is_short(job.gang)
        if lacks_room and (provisioning := self._placer.schedulers.provisioning(job.gang.members[0].sample)):
            blockers.append(Blocker(Reason.RESOURCES, provisioning.message, change=provisioning.change))
        if can_ever_start is False:
            blockers = [each for each in blockers if each.reason is not Reason.UNKNOWN]
        is_only_reserved = all(each.reservers for each in obstacles)
        reservers = frozenset(name for each in obstacles if is_only_reserved for name in each.reservers)
        return _Standing((*blockers,), can_ever_start, reservers)

    def _search(self, jobs: list[Job], depth: Depth) -> dict[Job, Search]:
        """Each job gets some set before any gets a smaller one."""
        steps, left, policy = self._placer.steps, depth.in_all, self._policy
        searches = {
            job: Search(partial(policy.attempt, job), policy.is_terminating)
            for job in jobs
            if (standing := self._standings[job]).can_ever_start is not False
            and standing.blockers
            and all(each.holders for each in standing.blockers if each.reason is not Reason.RESOURCES)
        }
        for phase in (Search.find_one, Search.find_smallest, Search.make_sure):
            for search in searches.values():
                if left <= 0:
                    return searches
                if phase is Search.find_one or search.best:
                    steps.allow(allowed := min(left, depth.each))
                    with contextlib.suppress(OutOfSteps):
                        phase(search)
                    left -= allowed - max(steps.left, 0)
        return searches

    def _record(self, job: Job, search: Search | None, blocks: list[str]) -> WaitingJob:
        blockers, can_ever_start, _ = self._standings[job]
        ended = tuple(sorted(search.best)) if search and search.best else None
        if ended or any(job.key in each.holders for each in blockers):
            blockers = tuple(
                replace(each, holders=_ranked(each.holders, job, ended or ())) for each in blockers
            )
        return WaitingJob(
            job=job.key,
            kind=job.kind,
            owner=job.owner,
            scheduler=job.scheduler,
            queue=job.queue,
            since=job.created,
            requests=self._with_devices(job),
            reason=blockers[0].reason if blockers else Reason.STARVED,
            blockers=blockers,
            can_ever_start=True if ended else can_ever_start,
            starts_if_ended=ended,
            terminating=tuple(filter(self._policy.is_terminating, ended or ())),
            pods=job.pods,
            blocks=tuple(sorted(blocks)),
            is_presumed=job.gang.known_by is KnownBy.TOTAL,
        )

    def _with_devices(self, job: Job) -> Resources:
        cluster = self._placer.snapshot.cluster
        claimed = [
            times(devices_asked(sample, cluster), number)
            for sample, number, _ in job.gang.members
            if sample.spec.device_claims
        ]
        return resources(total([job.requests, *claimed])) if claimed else job.requests


def _blocker(obstacle: Obstacle) -> Blocker:
    return Blocker(obstacle.reason, obstacle.message, obstacle.holders[:MOST_HOLDERS], obstacle.change)


def _ranked(holders: tuple[str, ...], job: Job, ended: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted((each for each in holders if each != job.key), key=lambda each: each not in ended))
