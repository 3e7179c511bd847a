"""The record of one node or one job in Volcano's log dump.

Volcano prints some annotations as they are, line breaks included. Only a record's first line is free of them.
"""

import re
import sys
from dataclasses import dataclass
from functools import lru_cache

from schedrift.integrations.volcano.amounts import amounts
from schedrift.model import CachedNode, CachedPod, Taint
from schedrift.model.resources import Resources, minus, resources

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
_AMOUNT = re.compile(r"(?:^|, )(\S+) (-?\d{1,30}\.\d+)")
_TAINT = re.compile(r"\{([^\s{]*) (\S*) (NoSchedule|PreferNoSchedule|NoExecute) ")
_USUAL_AMOUNTS = 1000


@dataclass
class _Task:
    position: int
    uid: str
    key: str
    # Each is a status and a request. With more than one, we cannot tell which Volcano wrote.
    states: list[tuple[str, str]]

    def cached(self) -> CachedPod:
        if len(self.states) != 1:
            return CachedPod(self.key, self.uid)
        status, request = self.states[0]
        return CachedPod(self.key, self.uid, _amounts(request, pods=1), binding=status == "Binding")


class Record:
    def __init__(self) -> None:
        self.first_line = self._last_line = ""
        self.tasks: list[_Task] = []
        # A line is neither the first nor that of one whole task.
        self.has_odd_lines = False

    def add(self, line: str) -> None:
        self._last_line = line
        if not self.first_line:
            self.first_line = line
            return
        if task := TASK.match(line):
            self.tasks.append(_Task(int(task[1]), task[2], task[3], []))
        states = _STATE.findall(line)
        self.has_odd_lines |= not task or len(states) != 1 or ", budget " in line
        if self.tasks and len(self.tasks[-1].states) < 2:
            self.tasks[-1].states += states[:2]

    @property
    def is_within_a_task(self) -> bool:
        """Whether the record cannot end here, since its last task has no state yet."""
        return bool(self.tasks) and not self.tasks[-1].states and not self._last_line.endswith(("]", "]}"))

    @property
    def _is_in_order(self) -> bool:
        return all(task.position == position for position, task in enumerate(self.tasks))

    def node(self) -> CachedNode | None:
        """None if lines are lost. Annotations can only add tasks, and the total says how many there are."""
        if not (found := NODE.match(self.first_line)):
            return None
        name, allocatable, used, oversubscribed, taints = found.groups("")
        expected = _amounts(used).get("pods", len(self.tasks))
        is_listed = len(self.tasks) == expected and self._is_in_order
        if not (is_listed or len(self.tasks) > expected or self.has_odd_lines) or len(self.tasks) < expected:
            return None
        return CachedNode(
            sys.intern(name),
            taints=tuple(Taint(*parts) for parts in _TAINT.findall(taints)),
            allocatable=resources(minus(_amounts(allocatable), _amounts(oversubscribed))),
            requested=resources({**_amounts(used), "pods": expected}),
            pods=tuple(task.cached() for task in self.tasks) if is_listed else (),
            hides_pods=not is_listed,
        )

    @property
    def has_lost_first_task(self) -> bool:
        return bool(self.tasks) and self.tasks[0].position > 0 and not self.has_odd_lines

    def pending(self, namespace: str) -> list[CachedPod] | None:
        """A job's waiting pods, or None if we cannot tell which tasks Volcano wrote."""
        is_plain = all(len(task.states) == 1 and task.key.startswith(f"{namespace}/") for task in self.tasks)
        if not (is_plain and self._is_in_order):
            return None
        return [task.cached() for task in self.tasks if task.states[0][0] == "Pending"]


def _amounts(text: str, **fixed: int) -> Resources:
    return (_parse_usual if len(text) < _USUAL_AMOUNTS else _parse)(text, **fixed)


def _parse(text: str, **fixed: int) -> Resources:
    return amounts({name: float(amount) for name, amount in _AMOUNT.findall(text)}, **fixed)


_parse_usual = lru_cache(maxsize=4096)(_parse)
