"""The one loop. It applies changes to the world, and then gives each unit its turn."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from schedrift.model import Reason, Ref
from schedrift.scheduling.blocker import Blocker
from schedrift.scheduling.policy import AnyPolicy, Choices, Taken, with_one_more
from schedrift.scheduling.unit import Unit
from schedrift.scheduling.world import World

LOSES_ITS_TURN = Blocker(Reason.QUEUE, "other jobs claim the room or the quota at its turn")
# The pods of the target's first few pod sets are enough to tell a harmful choice of node.
_POD_SETS_RIVALLED = 3

# Each policy is listed with the units that get a turn. They take their turns in this order.
Rivals = Mapping[AnyPolicy, Sequence[Unit]]


class Change(Protocol):
    """A question is a list of these."""

    def apply(self, world: World, policies: Sequence[AnyPolicy]) -> None: ...


class End(NamedTuple):
    holder: Ref

    def apply(self, world: World, policies: Sequence[AnyPolicy]) -> None:
        if self.holder not in world.ended:
            world.journal.add(world.ended, self.holder)
            if any(policy.places_pods for policy in policies):
                world.remove(self.holder)
            for policy in policies:
                policy.release(self.holder)


def start_samples(policy: AnyPolicy, unit: Unit, choices: Choices) -> None:
    """Places the unit's minimum, whole or not at all. Once it has that, this places one more pod."""
    world, gang, target = policy.world, unit.gang, choices.target
    world.steps.spend(5)
    if unit not in world.placed and world.is_short(gang):
        return
    placed = list(world.placed.get(unit) or [0] * len(gang.pod_sets))
    taken: Taken = {}
    rivals = [pod_set.sample for pod_set in target.gang.pod_sets[:_POD_SETS_RIVALLED]] if target else []
    with world.journal.trial() as trial:
        for position, (sample, replicas, _) in enumerate(gang.pod_sets):
            while placed[position] < replicas:
                more = with_one_more(taken, sample)
                is_allowed = policy.allows(unit, more, choices.variant)
                if not (is_allowed and world.place(unit, position, rivals, choices.node)):
                    break
                placed[position], taken = placed[position] + 1, more
                if gang.is_met(placed):
                    world.journal.put(world.placed, unit, tuple(placed))
                    policy.charge(unit, taken)
                    trial.keep()
                    return


def simulate(
    world: World,
    rivals: Rivals,
    changes: Sequence[Change] = (),
    choices: Choices = Choices(),  # noqa: B008
    start: Callable[[AnyPolicy, Unit, Choices], None] = start_samples,
) -> Iterator[Unit]:
    """Yields each unit at its turn, and then tries to start it. Run it inside a trial.

    The last policy is that of the target, so that all others take free room first.
    """
    policies = list(rivals)

    def turns(*, is_settled: bool) -> Iterator[Unit]:
        for policy, units in rivals.items():
            own = choices if policy is policies[-1] else choices._replace(variant=0)
            for unit in policy.turns(units, own, is_settled=is_settled):
                yield unit
                if unit.is_admitted or unit in world.admitted:
                    start(policy, unit, own)

    for change in changes[:: choices.direction or 1]:
        change.apply(world, policies)
        if choices.direction:
            yield from turns(is_settled=False)
    yield from turns(is_settled=True)


def blockers_after(changes: Sequence[Change], rivals: Rivals, choices: Choices) -> list[Blocker]:
    """What stops the target at its turn or, with preemption, once all has settled.

    Run it inside a trial, and read the blockers before that ends.
    """
    *_, policy = rivals
    assert choices.target
    target, turns = choices.target, simulate(policy.world, rivals, changes, choices)
    has_its_turn = not choices.preempts and target in turns
    for _ in (unit for unit in turns if unit is target) if choices.preempts else ():
        # What we cannot evaluate is taken to fit, so a start would prove nothing.
        if doubts := [
            one for one in policy.blockers(target, choices.variant) if one.reason is Reason.UNKNOWN
        ]:
            return doubts
    if preemptors := [unit.ref for unit, victims in policy.world.victims.items() if target.ref in victims]:
        return [Blocker(Reason.QUEUE, "it would start, and then be preempted", preemptors)]
    if choices.preempts and policy.runs(target):
        return []
    if (blockers := policy.blockers(target, choices.variant)) or has_its_turn:
        return blockers
    arena, ended = policy.arena(target), policy.world.ended
    jobs = (unit for unit in rivals[policy] if unit.is_job and unit.ref not in ended)
    policy.world.steps.spend(len(rivals[policy]))
    return [LOSES_ITS_TURN._replace(holders=[job.ref for job in jobs if policy.arena(job) == arena])]
