"""Expectations that wait for a probe, and which of them can share one."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from schedrift.checks.probes.expectations import Expectation, Expectations, Shape

IsReady = Callable[[Expectation], bool]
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

    def clear(self) -> None:
        self._waiting.clear()

    def take(self, now: Expectations, is_ready: IsReady, most_nodes: int = _MOST_NODES) -> Batch | None:
        """The first expectation that is ready, with those that can share its probe."""
        shape, taken, labels = None, dict[str, Expectation](), 0
        for expectation in list(islice(self._waiting, _LOOKAHEAD)):
            if (its_shape := now.shape(expectation)) is None:
                del self._waiting[expectation]
            elif shape in (None, its_shape) and expectation.node not in taken and is_ready(expectation):
                shape, taken[expectation.node] = its_shape, expectation
                del self._waiting[expectation]
                labels += len(now.label_keys(expectation))
                if len(taken) == most_nodes or labels >= _MOST_LABELS:
                    break
        return shape and Batch(shape, list(taken.values()))
