"""Immutable building blocks, small enough to hold 150,000 pods."""

import sys
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import TypeVar, cast

import msgspec

V = TypeVar("V")
H = TypeVar("H", bound=Hashable)

# Times are seconds since 1970, up to the last that has a date: the end of the year 9999.
LAST_TIME = 253_402_300_799


class Value(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """Values form no cycles, so the garbage collector need not walk them.

    Captures and relays store them by field name: add fields with defaults, and rename none.
    """


class FrozenMap(dict[str, V]):
    """A dict that is never changed once built, and so can be hashed and shared."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


Labels = FrozenMap[str]


@lru_cache(maxsize=8192, typed=True)
def _first_seen(value: Hashable) -> Hashable:
    return value


def share(value: H) -> H:
    """Returns an equal value met lately, or else this one. The cache is bounded, so churn cannot grow it."""
    return cast(H, _first_seen(value))


def shared_labels(labels: Mapping[str, str]) -> Labels:
    """Where one label sets an object apart, its other strings are still shared."""
    return share(FrozenMap({sys.intern(key): sys.intern(value) for key, value in labels.items()}))
