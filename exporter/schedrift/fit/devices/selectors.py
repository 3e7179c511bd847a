"""What a selector reads of a device, what it may cost, and whether it holds."""

import re
from functools import lru_cache
from typing import NamedTuple

from schedrift.fit.devices import cel
from schedrift.model.devices import Expression

# This is also Kubernetes' limit for one selector, though its units differ.
MOST_STEPS = 1_000_000
_STEPS_TO_START = 60
# A device has at most 32 attributes, and each of those at most 64 characters.
_LONGEST_LOOP = 64

_TEXT = r"""(?:'[\w./-]*'|"[\w./-]*")"""
_DOMAIN = rf"\bdevice\.(?:attributes|capacity)\[{_TEXT}\]"
_MEMBER = rf"(?:\.\??\w+\b(?!\s*\()|\[\??{_TEXT}\])"
_ALIAS = re.compile(rf"cel\.bind\(\s*(\w+)\s*,\s*{_DOMAIN}\s*,")
_REPEATS = re.compile(r"\b(?:all|exists|exists_one|map|filter|replace|join|format)\s*\(")
# A comment between two tokens could hide either from these patterns.
_COMMENT = re.compile(r"//.*\n\s*(?:\(|//|['\"][\w./-]*['\"] in)")
_BINDS = re.compile(r"\b(?:bind|optMap|optFlatMap)\s*\(")


class Device(NamedTuple):
    """What selectors can tell of a device."""

    driver: str
    cells: tuple[tuple[str, str], ...]


@lru_cache(maxsize=256)
def names_read(expression: Expression) -> frozenset[str] | None:
    """The attributes that the selector may read, or None if it may read any.

    Devices differ in their serial numbers. Without those, one evaluation serves thousands.
    """
    text = expression.decode()
    aliases = _ALIAS.findall(text)
    domain = "(?:{})".format("|".join([_DOMAIN, *(rf"\b{each}" for each in aliases[:4])]))
    reads = rf"{domain}{_MEMBER}|(?:^|[(&|,])\s*{_TEXT} in {domain}(?=\s*(?:[)&|]|$))|\bdevice\.driver\b"
    rest = set(re.findall(r"\w+", re.sub(reads, " ", _ALIAS.sub("(", text))))
    is_plain = not _COMMENT.search(text) and rest.isdisjoint(["device", *aliases])
    return frozenset(re.findall(r"\w+", text)) if is_plain else None


@lru_cache(maxsize=256)
def steps(expression: Expression) -> int:
    """An upper bound for one device. The library cannot be interrupted, so this goes by the text alone."""
    text = expression.decode()
    copies = 1 + text.count(",") + text.count("+")
    repeats, binds = len(_REPEATS.findall(text)), len(_BINDS.findall(text))
    if repeats + binds > 8 or _COMMENT.search(text):
        return MOST_STEPS + 1
    growth: int = max(copies, _LONGEST_LOOP) ** repeats * copies ** max(binds - 1, 0)
    return _STEPS_TO_START + len(text) * growth // 100


@lru_cache(maxsize=2048)
def evaluate(expression: Expression, device: Device) -> bool | str:
    """A string says why there is no answer."""
    try:
        return cel.matches(expression.decode(), device.driver, dict(device.cells))
    except cel.CelError as error:
        return f"a device selector that fails or is not modelled ({error})"
