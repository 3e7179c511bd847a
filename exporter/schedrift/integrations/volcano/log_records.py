"""The record of one node or one job in Volcano's log dump.

Volcano prints some annotations as they are, line breaks included. Only a record's first line is free of them.
"""

import re
import sys
from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import replace

from schedrift.integrations.volcano.amounts import amounts
from schedrift.model import CachedNode, CachedPod, Taint
from schedrift.model.resources import Resources, minus, resources
from schedrift.text.stream import check_count

NODE = re.compile(
    r"Node \(([^)]{1,253})\): allocatable<([^>]*)> idle <[^>]*>, used <([^>]*)>, releasing <[^>]*>"
    r"(?:, oversubscribution <([^>]*)>)?+(?>.*?taints <)(\[.*?\])>"
)
JOB = re.compile(r"Job \(([^)]{1,317})\): namespace ")
TASK = re.compile(r"(\d{1,9}): Task \(([^:)]{1,64}):([^)]{1,317})\): ")
# A pod's annotations stand both before and after this part of its line.
_STATE = re.compile(
    r"status (\w+), pri -?\d+, ?resreq (cpu \S+, memory [^\s,]+(?:, \S+ [-\d.]+|, \S+ max\w+)*+), preemptable"
)
_GROUP = re.compile(r"(?:taskSpec [\w.-]*, )?job ([\w./-]{0,317}), ")
_AMOUNT = re.compile(r"(?:^|, )(\S+) (-?\d{1,30}\.\d+)")
_TAINT = re.compile(r"\{([^\s{]*) (\S*) (NoSchedule|PreferNoSchedule|NoExecute) ")
_USUAL_AMOUNTS = 1000


@dataclass
class _Task:
    position: int
    uid: str
    key: str
    group: str | None
    # Each is a status and a request. With more than one, we cannot tell which Volcano wrote.
    states: list[tuple[str, str]]

    def cached(self) -> CachedPod:
        if len(self.states) != 1:
            return CachedPod(self.key, self.uid)
        status, request = self.states[0]
        return CachedPod(self.key, self.uid, _amounts(request, pods=1), status == "Binding", self.group)


class Record:
    def __init__(self) -> None:
        self.first_line = ""
        self.tasks: list[_Task] = []
        # A line is neither the first nor that of one whole task.
        self.has_odd_lines = False
        # An annotation holds the first line of each of these nodes, or its header is lost.
        self.stray_nodes: list[str] = []
        self.lacks_task_specs = self._is_interrupted = self._has_later_tasks = False

    def interrupt(self) -> None:
        """A header has come that begins no record. Either the record has ended, or the header is text."""
        self._is_interrupted = True

    def add(self, line: str) -> None:
        if not self.first_line:
            self.first_line = "" if self._is_interrupted else line
            return
        if task := TASK.match(line):
            group = _GROUP.match(line, task.end())
            self.tasks.append(_Task(int(task[1]), task[2], task[3], group and sys.intern(group[1]), []))
            self._has_later_tasks |= self._is_interrupted
            self.lacks_task_specs = "taskSpec" not in line
        elif node := NODE.match(line):
            self.stray_nodes.append(node[1])
        elif self._is_interrupted:
            return
        check_count(len(self.tasks) + len(self.stray_nodes))
        states = _STATE.findall(line)
        self.has_odd_lines |= not task or len(states) != 1 or ", budget " in line
        if self.tasks and len(self.tasks[-1].states) < 2:
            self.tasks[-1].states += states[:2]

    @property
    def _is_in_order(self) -> bool:
        in_order = all(task.position == position for position, task in enumerate(self.tasks))
        return in_order and not self._has_later_tasks

    @property
    def has_lost_lines(self) -> bool:
        if found := NODE.match(self.first_line):
            return len(self.tasks) < _amounts(found[3]).get("pods", 0) or self._has_lost_first_task
        return not JOB.match(self.first_line) or self._has_lost_first_task

    def node(self) -> CachedNode | None:
        """Annotations can add tasks, but the total says how many there are."""
        if not (found := NODE.match(self.first_line)):
            return None
        name, allocatable, used, oversubscribed, taints = found.groups("")
        expected = _amounts(used).get("pods", len(self.tasks))
        is_listed = len(self.tasks) == expected and self._is_in_order
        return CachedNode(
            sys.intern(name),
            taints=tuple(Taint(*parts) for parts in _TAINT.findall(taints)),
            allocatable=resources(minus(_amounts(allocatable), _amounts(oversubscribed))),
            requested=resources({**_amounts(used), "pods": expected}),
            pods=tuple(task.cached() for task in self.tasks) if is_listed else (),
            hides_pods=not is_listed,
        )

    @property
    def _has_lost_first_task(self) -> bool:
        return bool(self.tasks) and self.tasks[0].position > 0 and not self.has_odd_lines

    def pending(self, job: str) -> list[CachedPod] | None:
        """A job's waiting pods, or None if we cannot tell which tasks Volcano wrote."""
        prefix = f"{job.partition('/')[0]}/"
        is_plain = all(len(task.states) == 1 and task.key.startswith(prefix) for task in self.tasks)
        if not (is_plain and self._is_in_order):
            return None
        return [replace(task.cached(), group=job) for task in self.tasks if task.states[0][0] == "Pending"]


def _amounts(text: str, **fixed: int) -> Resources:
    return (_parse_usual if len(text) < _USUAL_AMOUNTS else _parse)(text, **fixed)


def _parse(text: str, **fixed: int) -> Resources:
    return amounts({name: float(amount) for name, amount in _AMOUNT.findall(text)}, **fixed)


_parse_usual = lru_cache(maxsize=4096)(_parse)
