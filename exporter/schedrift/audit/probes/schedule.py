"""Which expectations the next probe checks. Several queues take turns, so that none can starve another."""

from collections import deque
from collections.abc import Sequence

from schedrift.audit.probes.mixed_answers import MixedAnswers
from schedrift.audit.probes.queue import Batch, IsReady, Queue
from schedrift.checks.probes.expectations import Expectation, Expectations


class Schedule:
    def __init__(self) -> None:
        self.changed_nodes, self.changed_room = Queue(), Queue()
        self.unmet = Queue()
        # These hold what has had no answer of its own yet.
        self.unasked_nodes, self.unasked_room = Queue(), Queue()
        # This is served only when the caller says that its time has come.
        self.sweep = Queue()
        # Pods in mid-bind keep giving mixed answers about room, which must not hold up those about nodes.
        self._mixed_nodes, self._mixed_room = MixedAnswers(), MixedAnswers()
        self._mixed = deque([self._mixed_nodes, self._mixed_room])
        # Only nodes with equal room share a probe about it, so the queues that ask about room get two turns.
        twice = self.unmet, self.changed_room
        self._turns = deque([self.changed_nodes, self.unasked_nodes, *twice, self.unasked_room, *twice])
        self._was_narrowing = False

    @property
    def is_narrowing(self) -> bool:
        return any(self._mixed)

    def note(self, asked: Sequence[Expectation], wrong: int) -> list[Expectation]:
        """So many of those asked were not met. Returns those that must go back to a queue."""
        return (self._mixed_room if asked[0].topic.is_about_room else self._mixed_nodes).note(asked, wrong)

    def next(self, now: Expectations, is_ready: IsReady) -> Batch | None:
        """Every other probe narrows down a mixed answer, if there is one."""
        mixed: list[Queue | MixedAnswers] = [*self._mixed]
        turns: list[Queue | MixedAnswers] = [*self._turns]
        for source in dict.fromkeys(turns + mixed if self._was_narrowing else mixed + turns):
            if batch := source.take(now, is_ready):
                self._was_narrowing = source in mixed
                if self._was_narrowing:
                    self._mixed.rotate()
                else:
                    self._turns.rotate(-1 - turns.index(source))
                return batch
        return None
