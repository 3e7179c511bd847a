"""The labels of a pod, packed, since each pod of a StatefulSet or an indexed Job has a set of its own."""

from collections.abc import ItemsView, Iterator, Mapping
from functools import lru_cache

import msgspec

from schedrift.model.values import share


class PodLabels(Mapping[str, str]):
    """Pods with the same keys share them, and the values are one string of bytes."""

    __slots__ = ("_keys", "_narrowed", "_narrowed_to", "_values")

    def __init__(self, keys: tuple[str, ...], values: bytes) -> None:
        self._keys, self._values = keys, values
        self._narrowed: PodLabels | None = None
        self._narrowed_to: frozenset[str] | None = None

    @staticmethod
    def of(labels: Mapping[str, str]) -> "PodLabels":
        """Replicas get the same object."""
        keys = tuple(sorted(labels))
        return _shared(keys, msgspec.msgpack.encode([labels[key] for key in keys]))

    def only(self, keys: frozenset[str]) -> "PodLabels":
        """The answer is kept, since every audit asks each pod, and nearly always for the same keys."""
        if self._narrowed_to is not keys:
            narrowed = PodLabels.of({key: value for key, value in self.items() if key in keys})
            self._narrowed, self._narrowed_to = None if narrowed is self else narrowed, keys
        return self if self._narrowed is None else self._narrowed

    def __getitem__(self, key: str) -> str:
        if key not in self._keys:
            raise KeyError(key)
        value: str = msgspec.msgpack.decode(self._values)[self._keys.index(key)]
        return value

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def items(self) -> ItemsView[str, str]:
        return dict(zip(self._keys, msgspec.msgpack.decode(self._values), strict=True)).items()

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PodLabels) and (self._values, self._keys) == (other._values, other._keys)

    def __hash__(self) -> int:
        return hash(self._values)


@lru_cache(maxsize=8192)
def _shared(keys: tuple[str, ...], values: bytes) -> PodLabels:
    return PodLabels(share(keys), values)
