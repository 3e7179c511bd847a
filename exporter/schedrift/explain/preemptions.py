"""For which of the units that wait their schedulers would evict others, and for which they are doing so."""

from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from schedrift.explain.job_records import Depth
from schedrift.explain.outcomes import Outcomes
from schedrift.explain.shares import Limits, Shares
from schedrift.model import Cause, Preemption, Ref, WordedCause
from schedrift.model.fairness import in_turns
from schedrift.scheduling import AnyPolicy, Blocker, Choices, Unit
from schedrift.scheduling.engine import Engine
from schedrift.scheduling.preemption import NO_PREEMPTION, evicts, unknown
from schedrift.scheduling.simulation import End, simulate

CUT_SHORT = unknown("it would take too long to work out among so many; ask about it alone")
_LIMITS = Limits(for_each=2000, pool=300_000, most_for_one=100_000, when_asked=5_000_000)
WITHOUT_CAUSES = replace(
    NO_PREEMPTION, unknown="its causes are not worked out among so many; ask about it alone"
)
_OTHERS_FIRST = WordedCause(Cause.NOT_ENOUGH, "what it could evict goes to work that is ahead of it")
_Victims = dict[Unit, frozenset[Ref]]


class Preemptions:
    def __init__(
        self, engine: Engine, outcomes: Outcomes, first: Collection[Ref], depths: Mapping[AnyPolicy, Depth]
    ) -> None:
        """The units in `first` were asked about. They get steps of their own, and no other is judged."""
        self._world, self._outcomes, self._first, self._depths = engine.world, outcomes, first, depths
        self.of: dict[Unit, Preemption] = {}
        self.under_way: dict[Unit, Blocker] = {}
        # The scheduler should evict some of these for each unit, and has not begun to.
        self.due: dict[Unit, frozenset[Ref]] = {}
        for policy in engine.policies:
            units = in_turns(policy.units, policy.arena, lambda unit: unit.ref.namespace)
            self.of |= dict.fromkeys(units, CUT_SHORT)
            idle = (unit for unit in units if not self._note_under_way(unit))
            wanted = [unit for unit in idle if not first or self._is_asked(unit)]
            self._judge_alone(policy, wanted if depths[policy].with_preemption else [])
            arenas = defaultdict[Hashable, list[Unit]](list)
            for unit in policy.units:
                arenas[policy.arena(unit)].append(unit)
            is_contested = partial(self._contests, policy)
            contested = [rivals for rivals in arenas.values() if any(map(is_contested, rivals))]
            for rivals in contested:
                self._give_turns(policy, rivals, _LIMITS.pool // len(contested))

    def _note_under_way(self, unit: Unit) -> bool:
        of_pods = filter(None, (self._outcomes.pods.blockers.get(pod.key) for pod in unit.pods))
        own = self._outcomes.jobs[unit].blockers if unit.is_job else ()
        if not (waits := [blocker for blocker in (*own, *of_pods) if blocker.victims]):
            return False
        victims = {self._holder(victim) for blocker in waits for victim in blocker.victims}
        self.of[unit], self.under_way[unit] = evicts(victims), max(waits, key=lambda one: bool(one.stuck))
        return True

    def _holder(self, victim: Ref) -> Ref:
        pod = self._world.cluster.pods.get(victim.key) if self._world.holders.is_terminating(victim) else None
        return (pod and self._world.holders.job_of(pod)) or victim

    def _judge_alone(self, policy: AnyPolicy, units: Sequence[Unit]) -> None:
        """Each gets a verdict before any gets its causes."""
        alike, known = defaultdict[object, list[Unit]](list), self._outcomes.known
        for unit in units:
            if unit in known:
                self.of[unit] = WITHOUT_CAUSES
            else:
                alike[unit if unit.ref in self._first else policy.preemption_key(unit)].append(unit)
        verdicts = {line[0]: CUT_SHORT for line in alike.values()}
        shares = Shares(policy, units, self._first, _LIMITS)
        for unit in verdicts:
            with shares.limit(unit):
                verdicts[unit] = policy.preemption(unit)
        shares = Shares(policy, verdicts, self._first, _LIMITS._replace(for_each=0))
        for unit in [unit for unit, verdict in verdicts.items() if verdict == NO_PREEMPTION]:
            verdicts[unit] = WITHOUT_CAUSES
            if self._depths[policy].with_causes:
                with shares.limit(unit):
                    self._world.steps.spend(10)
                    verdicts[unit] = Preemption(False, causes=tuple(policy.causes(unit)))
        for line in alike.values():
            self.of.update(dict.fromkeys(line, verdicts[line[0]]))

    def _is_asked(self, unit: Unit) -> bool:
        return unit.ref in self._first or unit.ref.is_new

    def _contests(self, policy: AnyPolicy, unit: Unit) -> bool:
        may_evict = self.of[unit].possible or (self._is_late(unit) and policy.may_preempt)
        return bool(may_evict) and unit not in self.under_way

    def _is_late(self, unit: Unit) -> bool:
        """New work that fits alone may have to preempt once its first parts have started."""
        outcomes = self._outcomes
        is_blocked = outcomes.jobs[unit].blockers if unit.is_job else unit.ref.key in outcomes.pods.blockers
        return unit.ref.is_new and bool(is_blocked) and self.of[unit] == NO_PREEMPTION

    def _give_turns(self, policy: AnyPolicy, units: list[Unit], steps: int) -> None:
        """No victim is promised to two units."""
        runs, started, outrun = list[_Victims](), {*units}, set[Unit]()
        leader, is_whole = next(unit for unit in units if self._contests(policy, unit)), False
        is_asked = any(map(self._is_asked, units))
        with self._world.steps.limit(_LIMITS.when_asked if is_asked else steps):
            for choices in policy.choices(leader, thorough=False):
                run, running = self._settle(policy, units, choices)
                runs.append(run)
                started &= running
                # Victims leave together, and their room may then be enough for work that is ahead.
                new = {unit for unit in run if unit.ref.is_new}
                if (leaving := sorted({victim for unit in new for victim in run[unit]}))[1:]:
                    running &= self._settle(policy, units, choices, leaving)[1]
                outrun |= new - running
            is_whole = True
        for unit in (unit for unit in units if unit not in self.under_way):
            victims = [run.get(unit, frozenset()) for run in runs]
            is_concerned = self.of[unit].possible or any(victims) or (unit in started and self._is_late(unit))
            if unit in outrun:
                self.of[unit] = unknown("work that is ahead of it may take the room that it frees")
            elif self.of[unit].possible is not None and is_concerned:
                self.of[unit] = self._in_turn(unit, victims, unit in started) if is_whole else CUT_SHORT

    def _settle(
        self, policy: AnyPolicy, units: list[Unit], choices: Choices, ended: Sequence[Ref] = ()
    ) -> tuple[_Victims, set[Unit]]:
        """Returns whom each unit evicts, and the units that run in the end."""
        world, choices = self._world, choices._replace(target=None, preempts=True, direction=0)
        with world.journal.trial():
            deque(simulate(world, {policy: units}, [*map(End, ended)], choices), 0)
            return dict(world.victims), {*filter(policy.runs, units)}

    def _in_turn(self, unit: Unit, victims: list[frozenset[Ref]], starts: bool) -> Preemption:
        alone = self.of[unit]
        if not any(victims) and not starts:
            return Preemption(False, causes=(_OTHERS_FIRST,))
        if not any(victims) and unit.ref.is_new:
            return evicts(())  # Its other parts preempt, and leave it room.
        if not all(victims):
            return unknown("it depends on what its scheduler chooses for other work")
        if alone.possible:
            self.due[unit] = frozenset().union(*victims)
        chosen = evicts(victims[0])
        # Whether it has to preempt a second time depends on who is quicker to take the freed room.
        preempts_again = alone.victims and {*alone.victims} < {*(chosen.victims or ())}
        is_foreseen = chosen == alone or (
            unit.ref.is_new and alone.victims is not None and not preempts_again
        )
        return chosen if is_foreseen and len({*victims}) == 1 else evicts(None)
