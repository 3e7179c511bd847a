"""The SIGUSR2 dump: a record for each node and job. It has no labels, and no cordon but by its taint."""

import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from schedrift.integrations.volcano.amounts import UNRELIABLE, amounts
from schedrift.model import Aspect, CachedNode, CachedPod, CacheReport, Problem, Taint, Via
from schedrift.model.resources import Resources, minus, resources
from schedrift.text.stream import check_count

_NODES, _JOBS, _HYPER_NODES = (
    f"Dump of {what} info in scheduler cache" for what in ("nodes", "jobs", "hyperNodes")
)
_END = "volcano scheduler memory stat"
_NODE = re.compile(
    r"Node \(([^)]+)\): allocatable<([^>]*)> idle <[^>]*>, used <([^>]*)>, releasing <[^>]*>"
    r"(?:, oversubscribution <([^>]*)>)?+(?>.*?taints <)(\[.*?\])>"
)
_JOB = re.compile(r"Job \(([^)]+)\): namespace ")
_TASK = re.compile(
    r"(\d{1,9}): Task \(([^:)]+):([^)]+)\): (?>.*?status (\w+), pri -?\d+, ?resreq )(.*?), preemptable"
)
_AMOUNT = re.compile(r"(?:^|, )(\S+) (-?\d{1,30}\.\d+)")
_TAINT = re.compile(r"\{([^\s{]*) (\S*) (NoSchedule|PreferNoSchedule|NoExecute) ")
_ASPECTS = frozenset({Aspect.NODES, Aspect.TAINTS, Aspect.ALLOCATABLE, Aspect.REQUESTED, Aspect.PODS})


def dumps(lines: Iterable[str]) -> Iterator[CacheReport]:
    """Raises if the lines hold a part of a dump and no whole one."""
    dump: _Dump | None = None
    found, fault = False, ""
    for line in map(str.strip, lines):
        if _NODES in line:
            dump, fault = _Dump(line), "its dump ends before the closing `memory stat` line"
        elif dump is None:
            if _JOBS in line:
                fault = "the start of its dump is lost, perhaps to log rotation"
        elif _END in line:
            if dump.is_whole:
                found = True
                yield dump.report()
            dump, fault = None, "lines in the middle of its dump are lost"
        else:
            dump.read(line)
    if dump and dump.may_lack_closing_line and dump.is_whole:
        # Without the closing line, nothing says that the list of jobs is complete.
        yield replace(dump.report(), aspects=_ASPECTS)
    elif fault and not found:
        raise Problem(f"is cut off: {fault}")


class _Dump:
    def __init__(self, stamp: str) -> None:
        self._stamp = stamp
        self._nodes: list[tuple[CachedNode, list[CachedPod]]] = []
        self._jobs: set[str] = set()
        self._queue: list[CachedPod] = []
        self._section = _NODES
        self._objects = self._next_task = 0
        self._has_gap = self._is_old = False

    def read(self, line: str) -> None:
        if task := _TASK.match(line):
            self._add_task(*task.groups())
            self._is_old = "taskSpec" not in line
        elif node := _NODE.match(line):
            self._add_node(*node.groups(""))
        elif job := _JOB.match(line):
            self._jobs.add(job[1])
            self._next_task = 0
        elif line.startswith("Node ("):
            self._has_gap = True
        else:
            self._section = next(
                (section for section in (_JOBS, _HYPER_NODES) if section in line), self._section
            )
            return
        self._objects += 1
        check_count(self._objects)

    def _add_node(self, name: str, allocatable: str, used: str, oversubscribed: str, taints: str) -> None:
        node = CachedNode(
            sys.intern(name),
            taints=tuple(Taint(*parts) for parts in _TAINT.findall(taints)),
            allocatable=resources(minus(_amounts(allocatable), _amounts(oversubscribed))),
            requested=_amounts(used),
        )
        self._nodes.append((node, []))
        self._next_task = 0

    def _add_task(self, position: str, uid: str, key: str, status: str, request: str) -> None:
        self._has_gap |= int(position) != self._next_task
        self._next_task += 1
        pod = CachedPod(key, uid, _amounts(request, pods=1), binding=status == "Binding")
        if self._section == _NODES and self._nodes:
            self._nodes[-1][1].append(pod)
        elif status == "Pending":
            self._queue.append(pod)

    @property
    def may_lack_closing_line(self) -> bool:
        """Volcano v1.8.0 writes no closing line."""
        return self._is_old and self._section == _JOBS

    @property
    def is_whole(self) -> bool:
        # Totals are worked out from the tasks for each dump, so they tell how many there should be.
        listed = all(
            dict(node.requested or {}).get("pods", len(pods)) == len(pods) for node, pods in self._nodes
        )
        return listed and self._section != _NODES and not self._has_gap

    def report(self) -> CacheReport:
        nodes = {
            node.name: replace(
                node, pods=tuple(pods), requested=resources({**(node.requested or {}), "pods": len(pods)})
            )
            for node, pods in self._nodes
        }
        # Old versions keep the pod limit out of their totals.
        counts_pods = any("pods" in (node.allocatable or {}) for node in nodes.values())
        return CacheReport(
            Via.LOG,
            _ASPECTS | {Aspect.QUEUE},
            nodes,
            tuple(self._queue),
            unreliable_resources=UNRELIABLE if counts_pods else (*UNRELIABLE, "pods"),
            hides_unready_nodes=self._section != _HYPER_NODES,
            hides_placeholders=True,
            groups=frozenset(self._jobs),
            stamp=self._stamp[:200],
        )


@lru_cache(maxsize=4096)
def _amounts(text: str, **fixed: int) -> Resources:
    return amounts({name: float(amount) for name, amount in _AMOUNT.findall(text)}, **fixed)
