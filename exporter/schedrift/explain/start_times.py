"""When a job starts at the latest, by the deadlines of other work.

Work can end before its deadline, and in any order. So this is a bound, and not a simulated timetable. Once
some holders have ended, the job can only be kept out by work that waits today, and only while that runs.
"""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from math import ceil
from typing import NamedTuple

from schedrift.explain.outcomes import Outcome
from schedrift.model import LAST_TIME, Ref
from schedrift.scheduling import AnyPolicy, Blocker, Unit
from schedrift.scheduling.blocker import MOST_HOLDERS
from schedrift.scheduling.engine import Engine
from schedrift.scheduling.simulation import End, blockers_after

# Controllers and schedulers take a moment to act on each end.
_REACTION_SECONDS = 10
_MOST_TIMES_TRIED = 8


class StartTime(NamedTuple):
    at: int | None = None
    without_deadline: Sequence[Ref] = ()


class StartTimes:
    def __init__(self, engine: Engine, outcomes: Mapping[Unit, Outcome]) -> None:
        self._engine, self._world, self._outcomes = engine, engine.world, outcomes
        self._ends: dict[Ref, int | None] = {}

    def of(self, policy: AnyPolicy, job: Unit) -> StartTime:
        blockers: Sequence[Blocker] = self._outcomes[job].blockers
        if not (blockers and all(blocker.holders for blocker in blockers)):
            return StartTime()
        holders = self._holders(job, blockers)
        if not (ends := self._deadlines(holders)):
            return StartTime(None, self._endless(holders))
        # The first holders may hide others.
        while blockers := self._blockers_after(policy, job, ends):
            holders = [holder for holder in self._holders(job, blockers) if holder not in ends]
            if not (more := self._deadlines(holders)):
                return StartTime(None, self._endless(holders))
            ends |= more
        times = sorted({*ends.values()})

        def ended_by(time: int) -> list[Ref]:
            return [holder for holder, end in ends.items() if end <= time]

        def is_enough(time: int) -> bool:
            return not self._blockers_after(policy, job, ended_by(time))

        times = times[bisect_left(times, True, hi=len(times) - 1, key=is_enough) :]
        tried = {*times[:: ceil(len(times) / _MOST_TIMES_TRIED)], times[-1]}
        bounds = [self._bound(policy, job, time, ended_by(time)) for time in sorted(tried)]
        return min(bounds, key=lambda bound: bound.at or LAST_TIME)

    def _holders(self, job: Unit, blockers: Sequence[Blocker]) -> list[Ref]:
        found = dict.fromkeys(holder for blocker in blockers for holder in blocker.holders)
        self._world.steps.spend(len(found))
        return [holder for holder in found if not job.is_part(holder)]

    def _deadlines(self, holders: Collection[Ref]) -> dict[Ref, int]:
        for holder in (holder for holder in holders if holder not in self._ends):
            self._world.steps.spend(10)
            self._ends[holder] = self._world.holders.ends_by(holder)
        return {holder: end for holder in holders if (end := self._ends[holder])}

    def _endless(self, holders: Sequence[Ref]) -> list[Ref]:
        """A holder that only waits ahead is named if its own run has no limit."""
        return [*islice((one for one in holders if self._world.holders.lasts(one) is None), MOST_HOLDERS)]

    def _blockers_after(self, policy: AnyPolicy, job: Unit, ended: Collection[Ref]) -> list[Blocker]:
        """What stops the job once these have ended, and all else that then starts has ended too."""
        world, rivals = self._world, self._engine.rivals(policy, job)
        for choices in policy.choices(job, thorough=False):
            with world.journal.trial():
                ending = [*ended]
                while blockers := blockers_after([*map(End, ending)], rivals, choices):
                    world.steps.spend(len(world.admitted) + len(world.placed))
                    started = (unit for unit in (*world.admitted, *world.placed) if unit is not job)
                    runs = (unit.ref for unit in started if unit in world.placed or policy.runs(unit))
                    if not (ending := sorted({*runs} - world.ended)):
                        return [blocker._replace(holders=[*blocker.holders]) for blocker in blockers]
        return []

    def _bound(self, policy: AnyPolicy, job: Unit, time: int, ended: Sequence[Ref]) -> StartTime:
        world, rivals = self._world, self._engine.rivals(policy, job)
        others = [
            unit
            for units in rivals.values()
            for unit in units
            if unit.ref not in ended and self._competes(unit, policy, job)
        ]
        world.steps.spend(10 * sum(map(len, rivals.values())))
        with world.journal.trial():
            for holder in ended:
                End(holder).apply(world, list(rivals))
            shares, taken = policy.room_beside(job, others)
        runs = [
            (unit.ref, world.holders.lasts(unit.ref), share)
            for unit, share in zip(others, taken, strict=True)
        ]
        # A holder that one of them preempts runs again later.
        runs += (
            (ref, world.holders.lasts(ref), shares) for ref in ended if self._is_exposed(ref, others, policy)
        )
        endless = [(ref, share) for ref, seconds, share in runs if seconds is None and share]
        if (left := shares - sum(share for _, share in endless)) <= 0:
            return StartTime(None, [ref for ref, _ in endless[:MOST_HOLDERS]])
        bounded = [(seconds + _REACTION_SECONDS, share) for _, seconds, share in runs if seconds is not None]
        can_fill = sum(share for _, share in bounded) >= left
        delay = ceil(sum(seconds * min(share, left) for seconds, share in bounded) / left) if can_fill else 0
        at = (world.cluster.read_clock() if world.cluster.is_past(time) else time) + delay + _REACTION_SECONDS
        return StartTime(at if at < LAST_TIME else None)

    def _competes(self, other: Unit, policy: AnyPolicy, job: Unit) -> bool:
        outcome = self._outcomes.get(other)
        if job.is_part(other.ref) or (outcome and outcome.can_ever_start is False):
            return False
        if other.gang.pod_sets and job.gang.pod_sets:
            samples = (pod_set.sample for pod_set in other.gang.pod_sets)
            return any(map(policy.emptied.takes, samples)) and policy.may_start_before(other, job)
        return policy.arena(other) == policy.arena(job) and policy.may_start_before(other, job)

    def _is_exposed(self, holder: Ref, others: Sequence[Unit], policy: AnyPolicy) -> bool:
        if not (others and policy.may_preempt) or self._world.holders.is_terminating(holder):
            return False
        held = self._world.holders.describe(holder)
        self._world.steps.spend(len(others))
        return any(other.priority > held.priority or other.queue != (held.queue or "") for other in others)
