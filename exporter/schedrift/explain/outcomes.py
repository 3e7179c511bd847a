"""What becomes of all that waits if nothing changes. No room is promised to two units."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from schedrift.explain.shares import Limits, Shares
from schedrift.explain.waiting_pods import WaitingPods
from schedrift.model import Pod, Reason, Ref, WaitingJob
from schedrift.model.fairness import in_turns
from schedrift.model.words import count
from schedrift.scheduling import AnyPolicy, Blocker, Choices, Unit, names
from schedrift.scheduling.engine import Engine
from schedrift.scheduling.simulation import LOSES_ITS_TURN, simulate, start_samples

TOO_COSTLY = Blocker(Reason.UNKNOWN, "it would take too long to evaluate among so many; ask about it alone")
_LIMITS = Limits(for_each=1500, pool=600_000, most_for_one=200_000, when_asked=600_000)
# A system's arenas share the first of these.
_STEPS_FOR_TURNS, _STEPS_FOR_ONE_TURN = 400_000, 300
# A blocker is quick to find, but is kept at about a kilobyte. So a job pays for each beyond a few.
_USUAL_BLOCKERS, _STEPS_FOR_ONE_BLOCKER = 8, 100
_OF_A_WHOLE_JOB = (Reason.QUEUE, Reason.QUOTA, Reason.STARVED, Reason.UNKNOWN)
_ONCE_OTHERS_START = "once the jobs ahead of it start, "


class Outcome(NamedTuple):
    """A job with no blockers would start."""

    blockers: tuple[Blocker, ...] = ()
    can_ever_start: bool | None = True


class Outcomes:
    def __init__(self, engine: Engine, first: Collection[Ref], known: Mapping[Unit, WaitingJob]) -> None:
        """The jobs in `first` get steps of their own. Those in `known` are not evaluated again."""
        self._world, self._first, self.known = engine.world, first, known
        self.pods = WaitingPods(engine.world)
        self.jobs: dict[Unit, Outcome] = {}
        # In this order, no arena, namespace or queue puts off another.
        self.fair_order: dict[AnyPolicy, list[Unit]] = {}
        self._had_turns: set[Unit] = set()
        hopeful = {policy: self._judge_alone(policy) for policy in engine.policies}
        self.with_turns = {unit for units in hopeful.values() for unit in units}
        with self._world.journal.trial():
            for policy, units in hopeful.items():
                self._give_turns(policy, units)
        for policy, jobs in self.fair_order.items():
            for job in jobs:
                self.jobs[job] = Outcome(self._final_blockers(policy, job), self.jobs[job].can_ever_start)

    def _judge_alone(self, policy: AnyPolicy) -> list[Unit]:
        """Finds what stops each unit if no other starts first, and returns those that get a turn."""
        placed_by_it = policy.units if policy.places_pods else ()
        with_free_pods = {unit for unit in placed_by_it if self.pods.judge(policy, unit)}
        jobs = sorted((unit for unit in policy.units if unit.is_job), key=lambda job: job.order[1:])
        jobs = in_turns(jobs, policy.arena, lambda job: job.ref.namespace, lambda job: job.queue)
        self.fair_order[policy] = sorted(jobs, key=lambda job: job.ref not in self._first)
        shares, alike = Shares(policy, jobs, self._first, _LIMITS), dict[object, Outcome]()
        for job in self.fair_order[policy]:
            if record := self.known.get(job):
                self.jobs[job] = Outcome((Blocker(record.reason, ""),), record.can_ever_start)
                continue
            if (key := policy.equivalence_key(job)) not in alike:
                alike[key] = Outcome((TOO_COSTLY,), None)
                with shares.limit(job):
                    alike[key] = self._outcome_alone(policy, job)
            self.jobs[job] = alike[key]

        def gets_a_turn(unit: Unit) -> bool:
            blockers = self.jobs[unit].blockers if unit.is_job else (TOO_COSTLY,)
            if blockers == (TOO_COSTLY,):
                return unit.is_admitted and unit in with_free_pods
            return not blockers and (policy.places_pods or not unit.is_admitted)

        return list(filter(gets_a_turn, policy.units))

    def _outcome_alone(self, policy: AnyPolicy, job: Unit) -> Outcome:
        if not (blockers := policy.blockers(job)):
            return Outcome((), True if job.gang.pod_sets or not job.is_admitted else None)
        world, can_ever_start = self._world, job.has_minimum or policy.can_ever_start(job)
        world.steps.spend(_STEPS_FOR_ONE_BLOCKER * len(blockers[_USUAL_BLOCKERS:]))
        offers = dict.fromkeys(filter(None, map(world.schedulers.provisioning, policy.without_nodes(job))))
        new_nodes = (
            Blocker(
                Reason.RESOURCES,
                offer.message,
                change=policy.to_get_pods(job) if offer.needs_pods else offer.change,
            )
            for offer in offers
        )
        blockers = [*blockers, *new_nodes]
        if can_ever_start is False:
            blockers = [blocker for blocker in blockers if blocker.reason is not Reason.UNKNOWN]
        return Outcome(tuple(blockers), can_ever_start)

    def _give_turns(self, policy: AnyPolicy, units: Sequence[Unit]) -> None:
        """The smallest arenas go first, and each leaves a fair part of the steps to the rest."""
        arenas, left = defaultdict[Hashable, list[Unit]](list), _STEPS_FOR_TURNS
        for unit in units:
            arenas[policy.arena(unit)].append(unit)
            if unit.is_job:
                self.jobs[unit] = self.jobs[unit]._replace(blockers=(TOO_COSTLY,))
        for position, rivals in enumerate(sorted(arenas.values(), key=len)):
            allowed = max(left, 0) // (len(arenas) - position) + _STEPS_FOR_ONE_TURN * len(rivals)
            with self._world.steps.limit(allowed) as spent:
                self._run(policy, rivals)
            left -= spent.steps
        # Pods that exist get their turn even if there were no steps left to follow their scheduler's order.
        for unit in units:
            if unit.is_admitted and unit not in self._had_turns:
                self._start(policy, unit, Choices())

    def _run(self, policy: AnyPolicy, units: Sequence[Unit]) -> None:
        jobs = {unit for unit in units if unit.is_job}
        for unit in simulate(self._world, {policy: units}, start=self._start):
            if unit in jobs:
                self._note_blockers(unit, policy.blockers(unit))
                jobs.remove(unit)
        for job in (unit for unit in units if unit in jobs):
            self._note_blockers(job, policy.blockers(job) or ([] if job.is_admitted else [LOSES_ITS_TURN]))

    def _note_blockers(self, job: Unit, blockers: Sequence[Blocker]) -> None:
        self.jobs[job] = Outcome(tuple(blocker.reworded(_ONCE_OTHERS_START) for blocker in blockers))

    def _start(self, policy: AnyPolicy, unit: Unit, choices: Choices) -> None:
        if not unit.is_admitted:
            start_samples(policy, unit, choices)
        elif unit not in self._had_turns:
            self._had_turns.add(unit)
            is_blocked = unit.is_job and self.jobs[unit].blockers not in ((), (TOO_COSTLY,))
            with self._world.steps.unbounded():
                (self.pods.judge if is_blocked else self.pods.start)(policy, unit)

    def _final_blockers(self, policy: AnyPolicy, job: Unit) -> tuple[Blocker, ...]:
        """A job that is admitted is starved exactly if one of its pods is."""
        blockers, pods = self.jobs[job].blockers, self.pods
        if not job.is_admitted:
            return blockers or tuple(filter(None, [policy.doubt(job)]))
        if any(pod.key in pods.starved for pod in job.pods):
            return ()
        held = ((pod, pods.blockers[pod.key]) for pod in job.pods if pod.key in pods.blockers)
        is_blocked = blockers not in ((), (TOO_COSTLY,))
        if is_blocked or not (shortfall := pods.shortfalls.get(job) or next(held, None)):
            return blockers or (LOSES_ITS_TURN,)
        pod, blocker = shortfall
        return (blocker._replace(phrase=(names(pod.ref), ": ", *blocker.parts)),)

    def of_pod(self, pod: Pod, unit: Unit) -> Blocker:
        """The reason is `starved` for a pod that would start, by itself or with its job."""
        own = self.pods.blockers.get(pod.key)
        if starved := self.pods.starved.get(pod.key):
            return Blocker(Reason.STARVED, f"fits {count(starved.fits.bit_count(), 'node')}")
        if own and (unit.is_admitted or own.reason is not Reason.QUEUE):
            return own
        blockers = self.jobs[unit].blockers if unit.is_job else (LOSES_ITS_TURN,)
        first = blockers[0] if blockers else Blocker(Reason.STARVED, "nothing explains its wait")
        if not unit.is_admitted:
            reason = first.reason if first.reason in _OF_A_WHOLE_JOB else Reason.QUEUE
            return first._replace(reason=reason).reworded("its job is not admitted: ")
        reason = first.reason if first.reason in _OF_A_WHOLE_JOB or len(unit.pods) == 1 else Reason.GANG
        return first._replace(reason=reason).reworded("its job cannot start: ")
