"""Takes off what kubectl, colorizers, container runtimes and journald put around a program's own lines."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from schedrift.model import Problem
from schedrift.text import limits

_WRAPPING = re.compile(
    r"(?:\[pod/[^\]]*\] ?)?"  # kubectl logs --prefix
    r"(?:\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d) ?"  # --timestamps
    r"(?:std(?:out|err) ([FP])(?: |$)|\S+ [\w.-]+\[\d+\]: ?)?"  # the CRI's file, journalctl -o short-iso
    r"|[A-Z][a-z]{2} [ \d]\d [\d:.]+ \S+ [\w.-]+\[\d+\]: ?)?"  # journalctl
)
_COLOR = re.compile(r"\x1b\[[\d;]*[mK]")


class _DockerLine(msgspec.Struct):
    log: str


def unwrapped(lines: Iterable[str]) -> Iterator[str]:
    """Joins the lines that a runtime split."""
    begun: list[str] = []
    length = 0
    for wrapped in lines:
        is_bare = wrapped.startswith("\t") and "\x1b" not in wrapped  # Nearly all of a dump is bare.
        line, ended = (wrapped, True) if is_bare else _unwrap(wrapped)
        if not ended:
            begun.append(line)
            if (length := length + len(line)) > limits.LINE_CHARACTERS:
                raise Problem(f"has a line above the limit of {limits.LINE_CHARACTERS // limits.MIB} MiB")
        elif begun:
            yield "".join([*begun, line])
            begun, length = [], 0
        else:
            yield line


def _unwrap(line: str) -> tuple[str, bool]:
    if "\x1b" in line:
        line = _COLOR.sub("", line)
    if line.startswith('{"log":"'):
        try:
            own = msgspec.json.decode(line, type=_DockerLine).log
        except (ValueError, RecursionError):
            return "", False
        return own.rstrip("\r\n"), own.endswith("\n")
    wrapping = _WRAPPING.match(line)
    return (line[wrapping.end() :], wrapping[1] != "P") if wrapping else (line, True)
