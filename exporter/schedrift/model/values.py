"""Immutable building blocks, small enough to hold 150,000 pods."""

import sys
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any, TypeVar, cast
from weakref import ref

import msgspec

V = TypeVar("V")
H = TypeVar("H", bound=Hashable)

# Times are seconds since 1970, up to the last that has a date: the end of the year 9999.
LAST_TIME = 253_402_300_799

_MOST_IN_USE = 43_000
_in_use: dict[ref[Any], ref[Any]] = {}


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


def share_while_in_use(value: H) -> H:
    """Like `share`, but for a value whose like may have come days ago, as a replica's does.

    It must allow weak references. Each costs 120 bytes, so only so many are held.
    """
    if (known := _in_use.get(ref(value))) and (found := known()) is not None:
        return cast(H, found)
    if len(_in_use) >= _MOST_IN_USE:
        return share(value)
    reference = ref(value, _forget)
    _in_use[reference] = reference
    return value


def _forget(reference: ref[Any]) -> None:
    _in_use.pop(reference, None)


def shared_labels(labels: Mapping[str, str]) -> Labels:
    """Where one label sets an object apart, its other strings are still shared."""
    return share(FrozenMap({sys.intern(key): sys.intern(value) for key, value in labels.items()}))
