"""Every change to the simulated cluster is written down here, so that any trial can be undone."""

from collections.abc import Callable, MutableMapping
from functools import partial
from typing import Self, TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")
Undo = Callable[[], object]


class Trial:
    """When its block ends, even by an exception, the changes made in it are undone unless they were kept."""

    def __init__(self, undos: list[Undo]) -> None:
        self._undos, self._start = undos, len(undos)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while len(self._undos) > self._start:
            self._undos.pop()()

    def keep(self) -> None:
        """The changes so far now last until the trial around this one ends."""
        self._start = len(self._undos)


class Journal:
    def __init__(self) -> None:
        self._undos: list[Undo] = []

    def trial(self) -> Trial:
        return Trial(self._undos)

    def record(self, undo: Undo) -> None:
        self._undos.append(undo)

    def put(self, mapping: MutableMapping[Key, Item], key: Key, item: Item) -> None:
        is_replaced = key in mapping
        self.record(
            partial(mapping.__setitem__, key, mapping[key]) if is_replaced else partial(mapping.pop, key)
        )
        mapping[key] = item

    def add(self, members: set[Key], key: Key) -> None:
        if key not in members:
            members.add(key)
            self.record(partial(members.remove, key))
