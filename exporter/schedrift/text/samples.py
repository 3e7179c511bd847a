"""Picks a few families out of Prometheus' text format, ten times faster than a parser of them all."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from schedrift.model import Problem
from schedrift.model.resources import LARGEST_AMOUNT
from schedrift.model.words import bounded
from schedrift.text.stream import Text

_SAMPLE = re.compile(r"([\w:]+)(?:\{(.*)\})? +(\S+)(?: .*)?")
_WHOLE_LAST_LINE = re.compile(r'# EOF|[\w:]+(?:\{.*"\})? (?:[\d.e+-]*\d|NaN|[+-]Inf)(?: \d+)?')
_LABEL = re.compile(r'\b(\w+)="([^"\\]*+(?:\\.[^"\\]*+)*+)"')
_EXPOSITION = re.compile(r'^(?:# (?:HELP|TYPE) |[a-z]+_\w+(?:\{\w+="| [\d.e+-]+$))', re.MULTILINE)
# A label can hold a pod's schedulerName, which only the size of the pod limits.
_LONGEST_SAMPLE = 8 << 20


class Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


def is_exposition(text: Text) -> bool:
    return _EXPOSITION.search(text.head) is not None


def samples(text: Text, prefixes: tuple[str, ...]) -> Iterator[Sample]:
    for line in text.lines(is_log=False):
        # A shell's `$(...)`, and some editors, drop the last line break.
        if text.ends_mid_line and not _WHOLE_LAST_LINE.fullmatch(line[:_LONGEST_SAMPLE]):
            raise Problem("is cut off: its last line does not end")
        if line.startswith(prefixes):
            yield _sample(line)


def _sample(line: str) -> Sample:
    try:
        if len(line) < _LONGEST_SAMPLE and (parts := _SAMPLE.fullmatch(line)):
            name, labels, number = parts.groups("")
            if not math.isnan(value := float(number)):
                # A pod's request can be any number, even one that is printed as infinity.
                value = max(min(value, LARGEST_AMOUNT), -LARGEST_AMOUNT)
                return Sample(name, {key: bounded(text) for key, text in _LABEL.findall(labels)}, value)
    except ValueError:
        pass
    raise Problem(f"has a line that is not a sample: {line[:80]!r}")
