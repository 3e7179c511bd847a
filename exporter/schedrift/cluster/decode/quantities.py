"""Quantities as schedulers read them, which is in 64 bits."""

import re
from fractions import Fraction
from functools import lru_cache

from schedrift.cluster.decode.limits import BeyondLimit
from schedrift.cluster.decode.wire import Quantities
from schedrift.model.resources import LARGEST_AMOUNT, parse_quantity
from schedrift.model.words import LONGEST_NAME

# A whole amount is an int, which is many times as fast to add and compare.
Exact = dict[str, Fraction | int]

_ANY_QUANTITY = re.compile(r"[+-]?[\d.]+(?:[eE][+-]?\d+|[KMGTPE]i|[numkMGTPE]|…\w+)?")
_MANY_ZEROS = re.compile(r"[+-]?\d+[eE]\+?(?:6[4-9]|[7-9]\d|[1-9]\d\d+)")


def exact(quantities: Quantities | None) -> Exact:
    return {
        name: _read(str(amount)[:LONGEST_NAME], name == "cpu") for name, amount in (quantities or {}).items()
    }


def overflows(amount: object) -> bool:
    """From 1e64 on, an amount is a multiple of 2^64. However a scheduler adds it up, it gets 0."""
    return _MANY_ZEROS.fullmatch(str(amount)) is not None


@lru_cache(maxsize=4096)
def _read(text: str, in_thousandths: bool) -> Fraction | int:
    if overflows(text):
        return 0
    try:
        amount = parse_quantity(text)
    except ValueError:
        if not _ANY_QUANTITY.fullmatch(text):
            raise
        raise BeyondLimit(f"the quantity {text[:40]} has too many digits") from None
    if text.endswith("i"):  # Kubernetes caps an amount only if it has a binary suffix.
        amount = min(amount, Fraction(LARGEST_AMOUNT))
    if abs(amount) * (1000 if in_thousandths else 1) > LARGEST_AMOUNT:
        raise BeyondLimit(f"the quantity {text[:40]} overflows 64 bits, each scheduler in its own way")
    return amount.numerator if amount.denominator == 1 else amount
