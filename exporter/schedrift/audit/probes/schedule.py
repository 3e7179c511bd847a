"""Which expectations the next probe checks. Several queues take turns, so that none can starve another."""

from collections import deque
from collections.abc import Sequence

from schedrift.audit.probes.mixed_answers import MixedAnswers
from schedrift.audit.probes.queue import Batch, IsReady, Queue
from schedrift.checks.probes.expectations import Expectation, Expectations


class _Turns:
    def __init__(self, *sources: "Queue | MixedAnswers | _Turns") -> None:
        self._sources = deque(sources)

    def take(self, now: Expectations, is_ready: IsReady) -> Batch | None:
        for _ in range(len(self._sources)):
            self._sources.rotate(-1)
            if batch := self._sources[-1].take(now, is_ready):
                return batch
        return None


class Schedule:
    def __init__(self) -> None:
        self.changed_nodes, self.changed_room = Queue(), Queue()
        self.unmet = Queue()
        # The answer to each of these is likely to confirm a finding, or to clear one.
        self.urgent = Queue()
        # These hold what has had no answer of its own yet.
        self.unasked_nodes, self.unasked_room = Queue(), Queue()
        # This is served only when the caller says that its time has come.
        self.sweep = Queue()
        # Pods in mid-bind keep giving mixed answers about room, which must not hold up those about nodes.
        self._mixed_nodes, self._mixed_room = MixedAnswers(), MixedAnswers()
        # Only nodes with equal room share a probe about it, so it gets two turns.
        asked_in_turn = self.changed_nodes, self.unasked_nodes, self.changed_room, self.unmet
        routine = _Turns(*asked_in_turn, self.unasked_room, self.changed_room)
        self._turns = _Turns(self.urgent, _Turns(self._mixed_nodes, self._mixed_room), routine)

    @property
    def is_narrowing(self) -> bool:
        return bool(self._mixed_nodes or self._mixed_room)

    def note(self, asked: Sequence[Expectation], wrong: int) -> list[Expectation]:
        """So many of those asked were not met. Returns those that must go back to a queue."""
        return (self._mixed_room if asked[0].topic.is_about_room else self._mixed_nodes).note(asked, wrong)

    def next(self, now: Expectations, is_ready: IsReady) -> Batch | None:
        return self._turns.take(now, is_ready)
