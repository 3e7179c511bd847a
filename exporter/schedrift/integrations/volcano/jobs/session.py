"""Volcano's cycles on paper: it admits groups, their owners create pods, and it places those."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from schedrift.checks.jobs.node_choices import NodeChoice, worst
from schedrift.integrations.volcano.jobs.groups import GroupJob
from schedrift.integrations.volcano.jobs.ledger import Amounts
from schedrift.integrations.volcano.jobs.rules import Course, Rules
from schedrift.model import Pod, Reason
from schedrift.model.resources import NOTHING, beyond, times, total

_STEPS_TO_BOOK = 80
# A job's pods may exist in the first cycle, be created for the second, or come last, for the third.
_CYCLES = 3


class Session:
    """Run it inside a trial of the ledger and of the placer."""

    def __init__(
        self,
        rules: Rules,
        course: Course,
        jobs: Sequence[GroupJob],
        target: GroupJob | None = None,
        choose: NodeChoice = worst,
    ) -> None:
        """`jobs` are in Volcano's order. Where chance decides, it goes against `target`."""
        self._rules, self._course, self._target, self._choose = rules, course, target, choose
        self._limits, self._ledger, self._placer = rules.limits, rules.limits.plugin.ledger, rules.room.placer
        self._placer.steps.spend(2 * len(jobs))
        self._lines: dict[str, list[GroupJob]] = defaultdict(list)
        for job in jobs:
            if job.key in self._ledger.standings:
                self._lines[job.queue].append(job)
        self._rivalled: list[Pod] = [each.sample for each in target.gang.members[:3]] if target else []
        self._placed: dict[GroupJob, list[int]] = {}

    def turns(self) -> Iterator[GroupJob]:
        """Yields a job when it has been refused admission, and just before its pods are tried."""
        for cycle in range(_CYCLES):
            yield from self._enqueue()
            yield from self._allocate()
            jobs = (job for line in self._lines.values() for job in line)
            awaited = [
                job for job in jobs if job.key in self._course.admitted and not self._course.has_pods(job)
            ]
            if not awaited:
                return
            rivals = [job for job in awaited if job is not self._target]
            for job in rivals if rivals and not cycle else awaited:
                if any(self._rules.breaches(job, self._course)):
                    yield job
                else:
                    self._create_pods(job)

    def place_lone_pods(self, pods: Sequence[tuple[Pod, Sequence[str]]]) -> None:
        """Other schedulers take free room at once. Each sample comes with the keys of the pods like it."""
        for sample, keys in pods:
            self._placer.steps.spend(2)
            for key in keys:
                if key not in self._course.ended and not self._place_pod(sample, key):
                    break

    def _enqueue(self) -> Iterator[GroupJob]:
        for queue in self._limits.plugin.in_order([*self._lines]):
            for job in [job for job in self._lines[queue] if not self._course.is_admitted(job)]:
                if self._rules.admits(job, self._course):
                    self._course.admitted.add(job.key)
                    self._book(job, phase="Inqueue")
                else:
                    self._lines[queue].remove(job)
                    yield job

    def _create_pods(self, job: GroupJob) -> None:
        self._course.with_pods.add(job.key)
        self._course.quota_changes.setdefault(job.namespace, Counter()).update(
            job.group.quota_needs or NOTHING
        )
        self._book(
            job, unplaced=total(times(each.sample.spec.requests, each.number) for each in job.gang.members)
        )

    def _allocate(self) -> Iterator[GroupJob]:
        lines = {
            queue: sorted(
                (self._rank(job), job)
                for job in jobs
                if self._course.is_admitted(job) and self._course.has_pods(job)
            )
            for queue, jobs in self._lines.items()
            if not self._limits.closure(queue)
        }
        # The queue that uses least of its share goes next, so the order is new after each success.
        while lines := {queue: line for queue, line in lines.items() if line}:
            for line in (lines[queue] for queue in self._limits.plugin.in_order([*lines])):
                if (yield from self._start_one(line)):
                    break

    def _start_one(self, line: list[tuple[tuple[object, ...], GroupJob]]) -> Generator[GroupJob, None, bool]:
        while line:
            _, job = heapq.heappop(line)
            if not self._has_started(job):
                yield job
            if self._place(job):
                heapq.heappush(line, (self._rank(job), job))
                return True
        return False

    def _place(self, job: GroupJob) -> bool:
        """Places the job's minimum or, once it has that, one more pod."""
        gang, placer, kept = job.gang, self._placer, len(self._placer.assumed)
        placer.steps.spend(5)
        is_incomplete = any(reason is Reason.GANG for reason, _ in job.own_obstacles)
        if not self._has_started(job) and (is_incomplete or placer.is_short(gang)):
            return False
        placed, taken = list(self._placed.get(job) or [0] * len(gang.members)), dict[str, int]()
        for position, (sample, number, _) in enumerate(gang.members):
            while placed[position] < number:
                with_it = total((taken, sample.spec.requests))
                asked = {name: with_it[name] for name in sample.spec.requests}
                if any(self._limits.at_allocation(job.queue, asked)) or not self._place_pod(sample, job.key):
                    break
                placed[position], taken = placed[position] + 1, with_it
                if gang.is_met(placed):
                    self._placed[job] = placed
                    self._book_allocation(job, taken)
                    return True
        placer.take_back(kept)
        return False

    def _place_pod(self, sample: Pod, holder: str) -> bool:
        return self._placer.place(sample, holder, self._rivalled, self._choose)

    def _book_allocation(self, job: GroupJob, taken: Amounts) -> None:
        before = self._ledger.standings[job.key]
        self._book(
            job,
            phase="Running",
            allocated=total((before.allocated, taken)),
            placed_pods=before.placed_pods + taken["pods"],
            unplaced=beyond(before.unplaced, taken),
        )

    def _book(self, job: GroupJob, **changes: Any) -> None:
        self._placer.steps.spend(_STEPS_TO_BOOK)
        self._ledger.change(job.key, self._ledger.standings[job.key]._replace(**changes))

    def _has_started(self, job: GroupJob) -> bool:
        return job.has_started or job in self._placed

    def _rank(self, job: GroupJob) -> tuple[object, ...]:
        priority, created, key = job.order
        return priority, self._has_started(job), created, key
