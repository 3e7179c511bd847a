"""The SIGUSR2 dump: one record a node (to 1.23), one indented value, or JSON."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import starmap
from typing import TypeVar

import msgspec

from schedrift.model import Aspect, CachedNode, CachedPod, CacheReport, PackedPods, Problem, Via
from schedrift.model.resources import Resources, resources
from schedrift.text.stream import check_count

T = TypeVar("T")
# Each pod of a list is a key and a UID.
_Listing = list[tuple[str, str]]

_START, _QUEUE, _END = "Dump of cached NodeInfo", "Dump of scheduling queue", ">"
# Elsewhere in a line, a title is a tenant's text that the scheduler quoted in an error.
_TITLE = re.compile(r'(?:[IWEF]\d{4} [^\]]*\] |[\w:.+-]* )?"?Dump of ')
_GAP = "lines in the middle of its dump are lost"
_POD = re.compile(r"name: (\S+), namespace: (\S+), uid: ([^\s,]+), phase: \w*, nominated node:")
_HEADING = re.compile(r"(Scheduled|Nominated) Pods\(number: (\d{1,9})\):")
_AMOUNT = re.compile(r"(?<![\w./-])([\w./-]+):(-?\d{1,20})")
_QUOTED = re.compile(r' (?:nodes|pods)=(".*")$')
_NAMES = {
    "MilliCPU": "cpu",
    "Memory": "memory",
    "EphemeralStorage": "ephemeral-storage",
    "AllowedPodNumber": "pods",
}
_ASPECTS = frozenset(
    {Aspect.NODES, Aspect.ALLOCATABLE, Aspect.REQUESTED, Aspect.PODS, Aspect.QUEUE, Aspect.NOMINATIONS}
)


def dumps(lines: Iterable[str], ends_mid_line: Callable[[], bool] = lambda: False) -> Iterator[CacheReport]:
    """Raises if the lines hold a part of a dump and no whole one."""
    dump: _Dump | None = None
    found, fault = False, ""
    for line in _plain(lines):
        if dump and (pod := _POD.match(line)):
            dump.add_pod(f"{pod[2]}/{pod[1]}", pod[3])
            continue
        if dump and dump.ends_at(line):
            if dump.is_whole:
                found = True
                yield dump.report()
            dump, fault = None, _GAP
        if _START in line and _TITLE.match(line):
            dump, fault = _Dump(line), "its dump ends before the end of the scheduling queue"
        elif dump:
            dump.read(line)
        elif line.startswith("Node name:") or _QUEUE in line:
            fault = "the start of its dump is lost, perhaps to log rotation"
    if dump and dump.queue is not None and not dump.has_end_mark:
        if ends_mid_line():
            fault = "its last line does not end"
        elif dump.is_whole:
            found = True
            yield dump.report()
        else:
            fault = _GAP
    if fault and not found:
        raise Problem(f"is cut off: {fault}")


def _plain(lines: Iterable[str]) -> Iterator[str]:
    """Spells the one-line layouts as the indented one."""
    for line in lines:
        if line.startswith("{") and ("Dump of " in line or "Node name: " in line):
            if record := _decoded(line, _Record):
                title, _, body = record.msg.partition("\n")
                yield from _spelled(f"{record.ts} {title}", record.nodes or record.pods or body)
        elif "Dump of " in line and line.endswith('"') and (quoted := _QUOTED.search(line)):
            if (value := _decoded(quoted[1], str)) is not None:
                yield from _spelled(line[: quoted.start()], value)
        elif not ("Dump of " in line and line.startswith("\t")):  # An indented line is part of a value.
            yield line.strip()


def _spelled(title: str, body: str) -> Iterator[str]:
    yield f"{title}=<"
    yield from (line[0] for line in re.finditer(".+", body))
    yield _END


def _decoded(text: str, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(text, type=shape)
    except (ValueError, RecursionError):
        return None


class _Record(msgspec.Struct):
    msg: str
    ts: float | str = ""
    nodes: str = ""
    pods: str = ""


@dataclass
class _Node:
    name: str
    deleted: bool = False
    requested: Resources | None = None
    allocatable: Resources | None = None
    lists: dict[str, _Listing] = field(default_factory=dict)
    announced: dict[str, int] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        described = None not in (self.requested, self.allocatable) and "Scheduled" in self.lists
        return described and all(len(pods) == self.announced[name] for name, pods in self.lists.items())


class _Dump:
    def __init__(self, stamp: str) -> None:
        self.queue: _Listing | None = None
        self.has_end_mark = False
        self._stamp = stamp
        self._nodes: dict[str, CachedNode] = {}
        self._node: _Node | None = None
        self._listing: _Listing = []
        self._objects = 0
        # Nodes on the title's own line are a one-line layout that could not be decoded.
        self._has_gap = "Node name:" in stamp

    def ends_at(self, line: str) -> bool:
        if self.queue is None:
            return False
        return line == _END if self.has_end_mark else bool(line == "" or re.match(r"[IWEF]\d{4} ", line))

    def add_pod(self, key: str, uid: str) -> None:
        self._listing.append((key, uid))
        self._objects += 1
        check_count(self._objects)

    def read(self, line: str) -> None:
        check_count(self._objects)
        if _QUEUE in line and _TITLE.match(line):
            # A line that was cut before its `=<` is in neither layout, and never ends.
            self.has_end_mark = not line.endswith(f"{_QUEUE}:")
            self._end_node()
            self.queue = self._listing = []
        elif line.startswith("Node name:"):
            self._end_node()
            self._node = _Node(sys.intern(line.removeprefix("Node name:").strip()))
            self._objects += 1
        elif self._node:
            self._describe(self._node, line)
        elif line.startswith("Requested Resources:"):
            self._has_gap = True

    def _describe(self, node: _Node, line: str) -> None:
        if line == "Deleted: true":
            node.deleted = True
        elif line.startswith("Requested Resources:"):
            self._has_gap |= node.requested is not None  # Else a node's name was lost.
            node.requested = _amounts(line)
        elif line.startswith("Allocatable Resources:"):
            node.allocatable = _amounts(line)
        elif heading := _HEADING.match(line):
            self._has_gap |= heading[1] in node.lists
            node.lists[heading[1]] = self._listing = []
            node.announced[heading[1]] = int(heading[2])

    def _end_node(self) -> None:
        node, self._node = self._node, None
        if node and not node.is_whole:
            self._has_gap = True
        elif node:
            self._nodes[node.name] = CachedNode(
                node.name,
                placeholder=node.deleted,
                allocatable=node.allocatable,
                requested=resources({**(node.requested or {}), "pods": len(node.lists["Scheduled"])}),
                pods=PackedPods(node.lists["Scheduled"]),
                nominated=tuple(starmap(CachedPod, node.lists.get("Nominated", ()))),
            )

    @property
    def is_whole(self) -> bool:
        return not self._has_gap

    def report(self) -> CacheReport:
        queue = tuple(starmap(CachedPod, self.queue or ()))
        return CacheReport(Via.LOG, _ASPECTS, self._nodes, queue, stamp=self._stamp[:200])


def _amounts(line: str) -> Resources:
    return resources({_NAMES.get(name, name): int(amount) for name, amount in _AMOUNT.findall(line)})
