"""What a selector reads of a device, what it may cost, and whether it holds."""

import re
from collections import defaultdict
from typing import NamedTuple

from schedrift.fit.devices import cel, cel_cost

_STEPS_TO_START = 60

_TEXT = r"""(?:'[\w./-]*'|"[\w./-]*")"""
_DOMAIN = rf"\bdevice\.(?:attributes|capacity)\[{_TEXT}\]"
_MEMBER = rf"(?:\.\??\w+\b(?!\s*\()|\[\??{_TEXT}\])"
_ALIAS = re.compile(rf"cel\.bind\(\s*(\w+)\s*,\s*{_DOMAIN}\s*,")
_COMPARISON = re.compile(rf"(?:^|[(&|])\s*{_DOMAIN}\.(\w+)\s*[=!]=\s*({_TEXT})(?=\s*(?:[)&|]|$))")
# A comment between two tokens could hide either from these patterns.
_COMMENT = re.compile(r"^(?>.*?//).*+\n\s*+(?:\(|//|['\"][\w./-]*['\"] in)", re.MULTILINE)


class Device(NamedTuple):
    """What selectors can tell of a device."""

    driver: str
    cells: tuple[tuple[str, str], ...]


class DeviceSelector:
    """It lives no longer than a snapshot, since a compiled selector can take megabytes."""

    def __init__(self, text: str) -> None:
        self.names_read = _names_read(text)
        self.only_compared = _only_compared(text)
        # A string says why there is no answer.
        self.results: dict[Device, bool | str] = {}
        self._program = cel.Program(text)
        self.steps = _STEPS_TO_START + cel_cost.steps(text)

    def evaluate(self, device: Device) -> None:
        try:
            self.results[device] = self._program.matches(device.driver, dict(device.cells))
        except cel.CelError as error:
            self.results[device] = f"a device selector that fails or is not modelled ({error})"


def _names_read(text: str) -> frozenset[str] | None:
    """The attributes that the selector may read, or None if it may read any.

    Devices differ in their serial numbers. Without those, one evaluation serves thousands.
    """
    aliases = _ALIAS.findall(text)
    domain = "(?:{})".format("|".join([_DOMAIN, *(rf"\b{alias}" for alias in aliases[:4])]))
    reads = rf"{domain}{_MEMBER}|(?:^|[(&|,])\s*{_TEXT} in {domain}(?=\s*(?:[)&|]|$))|\bdevice\.driver\b"
    rest = set(re.findall(r"\w+", re.sub(reads, " ", _ALIAS.sub("(", text))))
    is_plain = not _COMMENT.search(text) and rest.isdisjoint(["device", *aliases])
    return frozenset(re.findall(r"\w+", text)) if is_plain else None


def _only_compared(text: str) -> dict[str, set[str]]:
    """The attributes that the selector only compares with some strings, and so can tell no others apart."""
    found, rest = defaultdict(set), {*re.findall(r"\w+", _COMPARISON.sub(" ", text))}
    for name, quoted in _COMPARISON.findall(text) if "//" not in text else ():
        found[name].add(quoted[1:-1])
    return {name: strings for name, strings in found.items() if name not in rest}
