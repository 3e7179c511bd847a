"""What the preemption of all systems has in common."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from schedrift.model import Cause, Preemption, Ref, Why, WordedCause
from schedrift.model.pod import SYSTEM_CRITICAL
from schedrift.model.words import some

NO_PREEMPTION = Preemption(False)
NEVER_PREEMPTS = WordedCause(
    Cause.OFF,
    "its preemptionPolicy is Never",
    "give it a priority class whose preemptionPolicy is PreemptLowerPriority",
)
IN_NO_GROUP = WordedCause(Cause.NOT_ADMITTED, "it is in no PodGroup")
# No priority class that an administrator can make goes above this.
_HIGHEST_PRIORITY = SYSTEM_CRITICAL // 2


class Eviction(NamedTuple):
    """A system says that it has preempted a pod or a job."""

    victim: Ref
    # This is the key of the pod or the Workload that was told to leave, if it is known.
    part: str
    queue: str
    why: Why
    at: int
    preemptor: Ref | None = None


def unknown(why: str) -> Preemption:
    return Preemption(None, None, unknown=why)


def evicts(victims: Iterable[Ref] | None) -> Preemption:
    return Preemption(True, None if victims is None else tuple(sorted({victim.key for victim in victims})))


def listed(holders: Collection[Ref]) -> str:
    return some({holder.key for holder in holders})


def least_priority(priorities: Iterable[int], is_enough: Callable[[int], object]) -> int | None:
    """The lowest priority that is enough, among those just above the given ones."""
    above = sorted({priority + 1 for priority in priorities if priority < _HIGHEST_PRIORITY})
    if not (above and is_enough(above[-1])):
        return None
    return above[bisect_left(above, True, hi=len(above) - 1, key=lambda priority: bool(is_enough(priority)))]


def outranked(priority: int, holders: Collection[Ref], enough: int | None, where: str) -> WordedCause:
    """`where` names the field that sets the priority."""
    message = f"its priority of {priority} is not above that of {listed(holders)}"
    change = f"give it a priority of {enough} or more, through {where}"
    return WordedCause(Cause.PRIORITY, message, None if enough is None else change)


def not_enough(victims: Collection[Ref]) -> WordedCause:
    if victims:
        return WordedCause(
            Cause.NOT_ENOUGH, f"evicting all that it may, {listed(victims)}, would not make it fit"
        )
    return WordedCause(Cause.NOT_ENOUGH, "no eviction that its scheduler can make would let it fit")
