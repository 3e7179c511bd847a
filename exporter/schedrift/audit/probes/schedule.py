"""Which expectations the next probe checks. Several queues take turns, so that none can starve another."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from schedrift.checks.probes.expectations import Expectation, Expectations, Shape

# A probe is stored in etcd and sent to every watcher of pods, so its size is bounded.
_MOST_NODES, _MOST_LABELS = 200, 1000
# The search for expectations that can share a probe goes this far into a queue.
_LOOKAHEAD = 2000


class Batch(NamedTuple):
    shape: Shape
    expectations: list[Expectation]


class Queue:
    def __init__(self, expectations: Iterable[Expectation] = ()) -> None:
        self._waiting = dict.fromkeys(expectations)

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, expectations: Iterable[Expectation]) -> None:
        self._waiting.update(dict.fromkeys(expectations))

    def add_first(self, expectations: Iterable[Expectation]) -> None:
        self._waiting = dict.fromkeys(expectations) | self._waiting

    def discard(self, expectations: Iterable[Expectation]) -> None:
        for expectation in expectations:
            self._waiting.pop(expectation, None)

    def clear(self) -> None:
        self._waiting.clear()

    def take(self, now: Expectations, is_ready: Callable[[Expectation], bool]) -> Batch | None:
        """The first expectation that is ready, with those that can share its probe."""
        shape, taken, labels = None, dict[str, Expectation](), 0
        for expectation in list(islice(self._waiting, _LOOKAHEAD)):
            if (its_shape := now.shape(expectation)) is None:
                del self._waiting[expectation]
            elif shape in (None, its_shape) and expectation.node not in taken and is_ready(expectation):
                shape, taken[expectation.node] = its_shape, expectation
                del self._waiting[expectation]
                labels += len(now.label_keys(expectation))
                if len(taken) == _MOST_NODES or labels >= _MOST_LABELS:
                    break
        return shape and Batch(shape, list(taken.values()))


class Schedule:
    def __init__(self) -> None:
        self.changed_nodes, self.changed_room = Queue(), Queue()
        self.unmet = Queue()
        # These hold what was never asked since our start.
        self.unasked_nodes, self.unasked_room = Queue(), Queue()
        # This is served only when the caller says that its time has come.
        self.sweep = Queue()
        # Pods in mid-bind keep starting bisections about room, which must not hold up those about nodes.
        self._node_halves: list[Queue] = []
        self._room_halves: list[Queue] = []
        self._bisections = deque([self._node_halves, self._room_halves])
        # Only nodes with equal room share a probe about it, so the queues that ask about room get two turns.
        twice = self.unmet, self.changed_room
        self._turns = deque([self.changed_nodes, self.unasked_nodes, *twice, self.unasked_room, *twice])
        self._was_bisecting = False

    @property
    def is_bisecting(self) -> bool:
        return any(self._node_halves) or any(self._room_halves)

    def bisect(self, *halves: Sequence[Expectation]) -> None:
        """An expectation is only ever in its newest half, so the halves cannot pile up."""
        for half in filter(None, halves):
            stack = self._room_halves if half[0].topic.is_about_room else self._node_halves
            for older in stack:
                older.discard(half)
            stack[:] = (*filter(None, stack), Queue(half))

    def next(self, now: Expectations, is_ready: Callable[[Expectation], bool]) -> Batch | None:
        """Every other probe goes to a bisection, if one is under way."""
        halves = [half for stack in self._bisections for half in reversed(stack) if half]
        turns = list(self._turns)
        for queue in dict.fromkeys((*turns, *halves) if self._was_bisecting else (*halves, *turns)):
            if batch := queue.take(now, is_ready):
                self._was_bisecting = queue not in turns
                if self._was_bisecting:
                    self._bisections.rotate()
                else:
                    self._turns.rotate(-1 - turns.index(queue))
                return batch
        return None
