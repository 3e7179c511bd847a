"""Amounts of resources in the scheduler's own units: millicores for CPU, whole units for the rest."""

import re
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from math import ceil

from schedrift.model.values import FrozenMap, share

Resources = FrozenMap[int]
NOTHING = Resources()
Rounding = Callable[[Fraction], int]

# Schedulers hold amounts in 64 bits.
LARGEST_AMOUNT = 2**63 - 1

_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,200}(?:\.\d{0,200})?|\.\d{1,200}))(?:[eE]([+-]?\d{1,3})|([KMGTPE]i|[numkMGTPE])?)"
)
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", start=1)}
_DECIMAL = {letter.strip(): Fraction(1000) ** power for power, letter in enumerate("num kMGTPE", start=-3)}


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> Fraction:
    if not (match := _QUANTITY.fullmatch(text.strip())):
        raise ValueError(f"{text[:40]!r} is not a quantity")
    number, exponent, suffix = match.groups("")
    scale = Fraction(10) ** int(exponent) if exponent else _BINARY.get(suffix) or _DECIMAL[suffix]
    return Fraction(number) * scale


def is_scheduled(name: str) -> bool:
    """Whether schedulers account for this resource. They derive attach limits from elsewhere."""
    return (
        name in ("cpu", "memory", "pods", "ephemeral-storage") or "/" in name or name.startswith("hugepages-")
    )


def in_scheduler_units(exact: Mapping[str, Fraction | int]) -> Resources:
    return resources(rounded_up(exact))


def rounded_up(exact: Mapping[str, Fraction | int]) -> dict[str, int]:
    """CPU in thousandths and the rest in whole units, with every name kept."""
    return {name: ceil(amount * 1000 if name == "cpu" else amount) for name, amount in exact.items()}


def resources(amounts: Mapping[str, int]) -> Resources:
    """The one form in which amounts are compared: sorted, with zero the same as absent."""
    counted = ((name, share(amount)) for name, amount in amounts.items() if amount and is_scheduled(name))
    return share(FrozenMap(sorted(counted)))


def total(parts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    summed: dict[str, int] = {}
    for part in parts:
        for name, amount in part.items():
            summed[name] = summed.get(name, 0) + amount
    return summed


def times(amounts: Mapping[str, int], factor: int) -> dict[str, int]:
    return {name: factor * amount for name, amount in amounts.items()}


def beyond(left: Mapping[str, int], right: Mapping[str, int]) -> dict[str, int]:
    """By how much each amount of `left` is the larger."""
    return {name: rest for name, amount in left.items() if (rest := amount - right.get(name, 0)) > 0}


def without_pod_slots(amounts: Mapping[str, int]) -> Resources:
    return resources({**amounts, "pods": 0})


def minus(left: Mapping[str, int], right: Mapping[str, int]) -> dict[str, int]:
    """The differences that are not zero."""
    differences = ((name, left.get(name, 0) - right.get(name, 0)) for name in sorted({*left, *right}))
    return {name: amount for name, amount in differences if amount}


def in_base_units(name: str, amount: float) -> float:
    """Returns cores rather than millicores, and an int where nothing is lost."""
    value = amount / 1000 if name == "cpu" else amount
    return int(value) if value == int(value) else value


def from_base_units(name: str, amount: float) -> int:
    return round(max(min(amount * 1000 if name == "cpu" else amount, LARGEST_AMOUNT), -LARGEST_AMOUNT))


def number(name: str, amount: int, rounding: Rounding = round) -> str:
    """Formats an amount, as in `2.5` for CPU and `1.5Gi` for bytes. Advice rounds to the side that works."""
    if name in ("memory", "ephemeral-storage") or name.startswith("hugepages-"):
        for suffix, size in reversed(_BINARY.items()):
            if abs(amount) >= size:
                return f"{rounding(Fraction(1000 * amount, size)) / 1000:.7g}{suffix}"
    return str(in_base_units(name, amount))


def describe(name: str, amount: int, rounding: Rounding = round) -> str:
    """Formats an amount with its resource, as in `3 CPUs` and `1Gi memory`."""
    figure = number(name, amount, rounding)
    noun = {"cpu": "CPU", "pods": "pod slot"}.get(name)
    return f"{figure} {noun}{'' if figure == '1' else 's'}" if noun else f"{figure} {name}"


def describe_all(amounts: Mapping[str, int], rounding: Rounding = round) -> str:
    return ", ".join(describe(name, amount, rounding) for name, amount in sorted(amounts.items()))
