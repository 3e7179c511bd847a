"""The labels of a pod, packed, since each pod of a StatefulSet or an indexed Job has a set of its own."""

from collections.abc import ItemsView, Iterator, Mapping
from functools import lru_cache

import msgspec

from schedrift.model.values import share, share_while_in_use

# Kubernetes' controllers give these labels another value on each replica.
_PER_REPLICA = frozenset(
    {
        "apps.kubernetes.io/pod-index",
        "batch.kubernetes.io/job-completion-index",
        "statefulset.kubernetes.io/pod-name",
    }
)
_ENCODER = msgspec.msgpack.Encoder(order="sorted")


class PodLabels(Mapping[str, str]):
    __slots__ = ("__weakref__", "_common", "_keys", "_narrowed", "_narrowed_to", "_values")

    def __init__(self, keys: tuple[str, ...], values: bytes, common: "PodLabels | None" = None) -> None:
        """`common` has the first keys, and is shared by replicas. `values` are those of the other keys."""
        self._keys, self._values, self._common = keys, values, common
        self._narrowed: PodLabels | None = None
        self._narrowed_to: frozenset[str] | None = None

    @staticmethod
    def of(labels: dict[str, str]) -> "PodLabels":
        if not (own := sorted(_PER_REPLICA.intersection(labels))):
            return _shared(_ENCODER.encode(labels))
        common = PodLabels.of({key: value for key, value in labels.items() if key not in own})
        return PodLabels(share((*common, *own)), _ENCODER.encode([labels[key] for key in own]), common)

    def only(self, keys: frozenset[str]) -> "PodLabels":
        """The answer is kept, since every audit asks each pod, and nearly always for the same keys."""
        if self._common is not None and _PER_REPLICA.isdisjoint(keys):
            return self._common.only(keys)
        if self._narrowed_to is not keys:
            narrowed = PodLabels.of({key: value for key, value in self.items() if key in keys})
            self._narrowed, self._narrowed_to = None if narrowed == self else narrowed, keys
        return self if self._narrowed is None else self._narrowed

    def __getitem__(self, key: str) -> str:
        if key not in self._keys:
            raise KeyError(key)
        return self._unpacked()[self._keys.index(key)]

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def items(self) -> ItemsView[str, str]:
        return dict(zip(self._keys, self._unpacked(), strict=True)).items()

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, PodLabels)
            and self._values == other._values
            and (self._keys, self._common) == (other._keys, other._common)
        )

    def __hash__(self) -> int:
        return hash((self._keys, self._values, self._common))

    def _unpacked(self) -> list[str]:
        values: list[str] = msgspec.msgpack.decode(self._values)
        return values if self._common is None else self._common._unpacked() + values


@lru_cache(maxsize=256)
def _shared(encoded: bytes) -> PodLabels:
    labels = msgspec.msgpack.decode(encoded)
    return share_while_in_use(PodLabels(share(tuple(labels)), _ENCODER.encode([*labels.values()])))
