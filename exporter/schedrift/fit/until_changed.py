from typing import Generic, TypeVar

from schedrift.fit.snapshot import Snapshot

Key = TypeVar("Key")
Result = TypeVar("Result")


class UntilChanged(Generic[Key, Result]):
    """Results that hold until a pod is added to the snapshot or taken from it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._generation = snapshot, snapshot.generation
        self._results: dict[Key, Result] = {}

    @property
    def current(self) -> dict[Key, Result]:
        if self._generation != self._snapshot.generation:
            self._generation, self._results = self._snapshot.generation, {}
        return self._results
