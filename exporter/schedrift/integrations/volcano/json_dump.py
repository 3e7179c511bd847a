"""The SIGUSR1 dump: JSON documents, the first of nodes and the last of jobs. Read a node at a time."""

import re
import sys
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from schedrift.cluster.decode.node import WireTaint
from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.decode.wire import Quantities
from schedrift.integrations.volcano.amounts import UNRELIABLE, amounts
from schedrift.model import (
    Aspect,
    CachedJob,
    CachedNode,
    CachedPod,
    CacheReport,
    Problem,
    Taint,
    Via,
    shared_labels,
)
from schedrift.model.resources import Resources, in_scheduler_units
from schedrift.text.json_cursor import JsonCursor
from schedrift.text.stream import Text, check_count

T = TypeVar("T")

_OPENING = re.compile(r'\{\s*(?:\}|"[^"]*"\s*:\s*\{\s*"[A-Z]|(?:"[^"]*(?:"\s*(?::\s*\{?\s*"?)?)?)?$)')
_PENDING, _BINDING = 1, 8
_ASPECTS = frozenset(
    {Aspect.NODES, Aspect.LABELS, Aspect.TAINTS, Aspect.ALLOCATABLE, Aspect.REQUESTED, Aspect.PODS}
)


class _Resource(msgspec.Struct, rename="pascal"):
    milli_cpu: float = msgspec.field(default=0, name="MilliCPU")
    memory: float = 0
    scalar_resources: dict[str, float] | None = None

    def with_pods(self, pods: int) -> Resources:
        return amounts(
            {"cpu": self.milli_cpu, "memory": self.memory} | (self.scalar_resources or {}), pods=pods
        )


class _Task(msgspec.Struct, rename="pascal"):
    name: str
    namespace: str
    status: int
    resreq: _Resource
    uid: str = msgspec.field(name="UID")
    job: str | None = None
    job_allocated_hyper_node: str | None = None  # Volcano writes this from v1.12.

    def cached(self) -> CachedPod:
        key, group = f"{self.namespace}/{self.name}", self.job and sys.intern(self.job)
        return CachedPod(key, self.uid, self.resreq.with_pods(1), self.status == _BINDING, group)


class _Part(msgspec.Struct):
    """What we need of a Node's metadata, spec or status."""

    labels: dict[str, str] = {}
    taints: list[WireTaint] = []
    unschedulable: bool = False
    allocatable: Quantities = {}


class _Node(msgspec.Struct):
    metadata: _Part
    spec: _Part
    status: _Part


class _GroupPart(msgspec.Struct, rename="camel"):
    """What we need of a PodGroup's spec or status."""

    queue: str = ""
    min_resources: Quantities | None = None
    phase: str = ""


class _Group(msgspec.Struct):
    spec: _GroupPart
    status: _GroupPart = msgspec.field(default_factory=_GroupPart)

    def cached(self, key: str) -> CachedJob:
        # A group that runs holds its room through its pods.
        is_admitted = self.status.phase == "Inqueue"
        least = in_scheduler_units(exact(self.spec.min_resources or {})) if is_admitted else None
        return CachedJob(key, self.spec.queue, is_admitted, least)


class _Entry(msgspec.Struct, rename="pascal"):
    node: _Node
    used: _Resource
    tasks: dict[str, _Task] | None = None
    bind_generation: int | None = None  # Volcano writes this from v1.14.


def is_one(text: Text) -> bool:
    return _OPENING.match(text.head) is not None


def parse(text: Text) -> CacheReport:
    try:
        report = _Dump(JsonCursor(text)).read()
        # The standard decoder lets half a surrogate pair through, which no output could hold.
        for part in (*report.nodes.values(), *report.queue, report.groups, report.jobs):
            msgspec.json.encode(part)
    except (ValueError, OverflowError) as error:
        raise Problem(f"is not a Volcano dump that we know: {error}") from None
    except RecursionError:
        raise Problem("is nested past the limit of about 1,000 levels") from None
    return report


class _Dump:
    def __init__(self, cursor: JsonCursor) -> None:
        self._cursor = cursor
        self._queue: list[CachedPod] = []
        self._jobs: set[str] = set()
        self._groups: list[CachedJob] = []
        self._objects = 0
        # The file has no version, but some fields say how many documents its producer writes.
        self._documents_due = 1

    def read(self) -> CacheReport:
        nodes = {name: self._node(name) for name in self._cursor.members()}
        sizes: list[int | None] = [len(nodes)]
        while self._cursor.peek() and len(sizes) <= 6:
            sizes.append(self._later_document())
        from_agent_scheduler = sizes[1:] == [0, None]
        has_jobs = len(sizes) in (5, 6)
        if len(sizes) > 6:
            raise Problem("holds more than one dump")
        if not from_agent_scheduler and (
            len(sizes) < self._documents_due
            or len(sizes) in (2, 3, 4)
            or (sizes[-1] and has_jobs and not self._jobs)
        ):
            raise Problem("is cut off: it ends before its list of jobs")
        return CacheReport(
            Via.JSON,
            _ASPECTS | {Aspect.QUEUE, Aspect.JOBS} if has_jobs else _ASPECTS,
            nodes,
            tuple(self._queue),
            hides_unready_nodes=len(sizes) == 1,
            hides_placeholders=True,
            unreliable_resources=UNRELIABLE,
            groups=frozenset(self._jobs),
            jobs=tuple(self._groups),
        )

    def _node(self, name: str) -> CachedNode:
        entry = self._next(_Entry)
        node, tasks = entry.node, list((entry.tasks or {}).values())
        if entry.bind_generation is not None:
            self._documents_due = 6
        elif tasks and tasks[0].job_allocated_hyper_node is not None:
            self._documents_due = 5
        self._objects += len(tasks)
        return CachedNode(
            name,
            labels=shared_labels(node.metadata.labels),
            taints=tuple(Taint(taint.key, taint.value, taint.effect) for taint in node.spec.taints),
            cordoned=node.spec.unschedulable,
            # Volcano's own figure includes what the node is oversubscribed by.
            allocatable=in_scheduler_units(exact(node.status.allocatable)),
            requested=entry.used.with_pods(len(tasks)),
            pods=tuple(task.cached() for task in tasks),
        )

    def _later_document(self) -> int | None:
        """Returns the document's number of entries, or None for `null`. Entries with tasks are jobs."""
        cursor = self._cursor
        if cursor.peek() != "{":
            cursor.skip()
            return None
        size = 0
        for name in cursor.members():
            size += 1
            if cursor.peek() == "{":
                self._entry(name)
            else:
                cursor.skip()
        return size

    def _entry(self, name: str) -> None:
        for field in self._cursor.members():
            if field == "Tasks":
                self._jobs.add(name)
                check_count(len(self._jobs))
            if field == "Tasks" and self._cursor.peek() == "{":
                tasks = (self._next(_Task) for _ in self._cursor.members())
                self._queue += (task.cached() for task in tasks if task.status == _PENDING)
            elif field == "PodGroup" and self._cursor.peek() == "{":
                # A tenant's odd PodGroup must not make the whole dump unreadable.
                with suppress(msgspec.ValidationError, ArithmeticError):
                    self._groups.append(self._next(_Group).cached(name))
            else:
                self._cursor.skip()

    def _next(self, shape: type[T]) -> T:
        self._objects += 1
        check_count(self._objects)
        # A node's entry holds all its pods whole, and each can be over a megabyte.
        value: Any = self._cursor.value_without("Pod")
        return msgspec.convert(value, shape)
