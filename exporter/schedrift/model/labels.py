"""The labels of a pod, packed, since each pod of a StatefulSet or an indexed Job has a set of its own."""

from collections.abc import ItemsView, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec

from schedrift.model.values import share

# Kubernetes' controllers give these labels another value on each replica.
_PER_REPLICA = frozenset(
    {
        "apps.kubernetes.io/pod-index",
        "batch.kubernetes.io/job-completion-index",
        "statefulset.kubernetes.io/pod-name",
    }
)


class _Common(NamedTuple):
    """What replicas share: all keys, with those of `_PER_REPLICA` last, and the values of the others."""

    keys: tuple[str, ...]
    values: bytes


class PodLabels(Mapping[str, str]):
    __slots__ = ("_common", "_narrowed", "_narrowed_to", "_own_values")

    def __init__(self, common: _Common, own_values: bytes) -> None:
        self._common, self._own_values = common, own_values
        self._narrowed: PodLabels | None = None
        self._narrowed_to: frozenset[str] | None = None

    @staticmethod
    def of(labels: Mapping[str, str]) -> "PodLabels":
        """Equal labels give the same object."""
        common, own = sorted(labels.keys() - _PER_REPLICA), sorted(labels.keys() & _PER_REPLICA)
        return _shared((*common, *own), _packed(labels, common), _packed(labels, own))

    def only(self, keys: frozenset[str]) -> "PodLabels":
        """The answer is kept, since every audit asks each pod, and nearly always for the same keys."""
        if self._narrowed_to is not keys:
            narrowed = PodLabels.of({key: value for key, value in self.items() if key in keys})
            self._narrowed, self._narrowed_to = None if narrowed is self else narrowed, keys
        return self if self._narrowed is None else self._narrowed

    def __getitem__(self, key: str) -> str:
        if key not in self._common.keys:
            raise KeyError(key)
        return self._unpacked()[self._common.keys.index(key)]

    def __contains__(self, key: object) -> bool:
        return key in self._common.keys

    def items(self) -> ItemsView[str, str]:
        return dict(zip(self._common.keys, self._unpacked(), strict=True)).items()

    def __iter__(self) -> Iterator[str]:
        return iter(self._common.keys)

    def __len__(self) -> int:
        return len(self._common.keys)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, PodLabels)
            and self._common == other._common
            and self._own_values == other._own_values
        )

    def __hash__(self) -> int:
        return hash((self._common.values, self._own_values))

    def _unpacked(self) -> list[str]:
        return [*msgspec.msgpack.decode(self._common.values), *msgspec.msgpack.decode(self._own_values)]


def _packed(labels: Mapping[str, str], keys: list[str]) -> bytes:
    return msgspec.msgpack.encode([labels[key] for key in keys])


@lru_cache(maxsize=8192)
def _shared(keys: tuple[str, ...], common_values: bytes, own_values: bytes) -> PodLabels:
    return PodLabels(share(_Common(share(keys), common_values)), own_values)
