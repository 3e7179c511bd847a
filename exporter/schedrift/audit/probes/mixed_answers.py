"""Narrows down answers that say how many of the nodes asked are wrong, but not which.

On a quiet cluster this is a bisection. On a busy one, nodes that had equal room soon do not, so the halves
cannot be asked. But each node turns up in other probes: a right answer clears it, and a mixed one adds to
the suspicion on it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from schedrift.audit.probes.queue import Batch, IsReady, Queue
from schedrift.checks.probes.expectations import Expectation, Expectations

_MOST_ANSWERS = 100


@dataclass
class _Mixed:
    unsettled: dict[Expectation, None]
    wrong: int

    @property
    def suspicion(self) -> float:
        return min(self.wrong / len(self.unsettled), 1)


class MixedAnswers:
    """What is inferred here only sets the order of probes. No finding rests on it."""

    def __init__(self) -> None:
        self._answers: list[_Mixed] = []

    def __len__(self) -> int:
        return len(self._answers)

    def note(self, asked: Sequence[Expectation], wrong: int) -> list[Expectation]:
        """Takes any answer. Returns the expectations that are no longer suspected, but were never met."""
        is_mixed = 0 < wrong < len(asked)
        for earlier in self._answers:
            shared = [expectation for expectation in asked if expectation in earlier.unsettled]
            if not is_mixed or len(shared) == len(asked):
                earlier.wrong -= min(wrong, len(shared))
                for expectation in shared:
                    del earlier.unsettled[expectation]
        answers = self._answers + [_Mixed(dict.fromkeys(asked), wrong)] * is_mixed
        self._answers = [one for one in answers if one.unsettled and one.wrong > 0][-_MOST_ANSWERS:]
        kept = {*map(id, self._answers)}
        return [expectation for one in answers if id(one) not in kept for expectation in one.unsettled]

    def take(self, now: Expectations, is_ready: IsReady) -> Batch | None:
        """The most suspected expectation that is ready, with up to half of those it was asked with."""
        suspicion = defaultdict[Expectation, float](float)
        for answer in self._answers:
            for expectation in answer.unsettled:
                suspicion[expectation] += answer.suspicion
        ranked = sorted(suspicion, key=suspicion.__getitem__, reverse=True)
        for first in ranked:
            if now.shape(first) is None:
                self.note([first], 0)
            elif is_ready(first):
                naming = (answer for answer in self._answers if first in answer.unsettled)
                answer = max(naming, key=lambda answer: answer.suspicion)
                group = Queue([first, *(other for other in ranked if other in answer.unsettled)])
                return group.take(now, is_ready, len(group) if answer.suspicion == 1 else len(group) // 2)
        return None
