"""What a scheduler says of its own cache, whatever form it said it in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import starmap
from typing import Any

import msgspec

from schedrift.model.launch import Command
from schedrift.model.node import Taint
from schedrift.model.resources import Resources
from schedrift.model.values import Labels, Value


class Aspect(StrEnum):
    """What a report can show. The cache check compares exactly these."""

    NODES = "nodes"
    LABELS = "labels"
    TAINTS = "taints"
    ALLOCATABLE = "allocatable"
    REQUESTED = "requested"
    PODS = "pods"
    QUEUE = "queue"
    JOBS = "jobs"
    NOMINATIONS = "nominations"
    COUNTS = "counts"
    UNSCHEDULABLE_GAUGE = "unschedulable_gauge"
    SYNCED = "synced"
    # A scheduler writes this in the status of its queues. A report may add the names of their jobs.
    QUOTAS = "quotas"


class Via(StrEnum):
    NONE = "none"
    METRICS = "metrics"
    LOG = "log"
    JSON = "json"
    PROBE = "probe"
    REFUSALS = "refusals"
    STATUS = "status"


class CachedPod(Value, frozen=True, array_like=True):
    key: str
    # The UID is empty where the source names pods without it.
    uid: str = ""
    requests: Resources | None = None
    binding: bool = False
    # This is the key of its gang: empty if it has none, and None where the report cannot show it.
    group: str | None = None


_PACKED = msgspec.msgpack.Decoder(list[tuple[str, str]])


class PackedPods(Sequence[CachedPod]):
    """Cached pods with no requests, in a third of the memory that as many objects take."""

    __slots__ = ("_packed",)

    def __init__(self, keys_and_uids: Iterable[tuple[str, str]]) -> None:
        self._packed = msgspec.msgpack.encode(list(keys_and_uids))

    def __iter__(self) -> Iterator[CachedPod]:
        return starmap(CachedPod, _PACKED.decode(self._packed))

    def __getitem__(self, position: Any) -> Any:
        return list(self)[position]

    def __len__(self) -> int:
        return len(_PACKED.decode(self._packed))


class CachedNode(Value, frozen=True):
    """A field is None where the report cannot show it."""

    name: str
    # The entry only holds the pods of a node that the scheduler does not know.
    placeholder: bool = False
    labels: Labels | None = None
    taints: tuple[Taint, ...] | None = None
    cordoned: bool | None = None
    allocatable: Resources | None = None
    requested: Resources | None = None
    pods: Sequence[CachedPod] = ()
    nominated: tuple[CachedPod, ...] = ()
    # Text from a pod hides which pods the node holds, so `pods` is empty. Its total can still be compared.
    hides_pods: bool = False
    # A system that only admits jobs keeps the room that other pods leave, and what its jobs have of it.
    left_by_others: Resources | None = None
    held_by_jobs: Resources | None = None


class CachedJob(Value, frozen=True):
    key: str
    # This is a name or, for a queue that belongs to a namespace, namespace/name.
    queue: str
    has_quota: bool = False
    # Its queue keeps this much for it.
    reserved: Resources | None = None


class CacheReport(Value, frozen=True):
    via: Via
    aspects: frozenset[Aspect]
    nodes: Mapping[str, CachedNode] = msgspec.field(default_factory=dict)
    queue: tuple[CachedPod, ...] = ()
    counts: Mapping[str, int] = msgspec.field(default_factory=dict)
    unschedulable: int | None = None
    unsynced_for: float | None = None
    # The report shows only these node labels. None means that it shows all.
    label_keys: tuple[str, ...] | None = None
    # Some versions leave out the resources whose names begin like one of these globs.
    unreliable_resources: tuple[str, ...] = ()
    # Pods are known by name, and only those that request something are listed.
    by_name: bool = False
    hides_unready_nodes: bool = False
    hides_placeholders: bool = False
    # The report lists waiting pods by group, and lists these groups.
    groups: frozenset[str] | None = None
    # By design, the report can trail the cluster by this many seconds.
    lag: float = 0
    # This tells one dump in a log from another.
    stamp: str = ""
    # This tells one run of the scheduler from another.
    run: str = ""
    # We cannot tell whether the scheduler holds these nodes, nor which pods of these groups it has queued.
    unsure_nodes: frozenset[str] = frozenset()
    unsure_groups: frozenset[str] = frozenset()
    # The report names these UIDs, but we cannot tell under which node or group.
    unsure_pods: frozenset[str] = frozenset()
    # A log can hold a tenant's text. It then has further records of some nodes, and lines that seem lost.
    rival_nodes: tuple[CachedNode, ...] = ()
    has_forged_lines: bool = False
    has_lost_lines: bool = False
    jobs: tuple[CachedJob, ...] = ()
    job_counts: Mapping[str, Mapping[str, int]] = msgspec.field(default_factory=dict)  # by queue, then state
    # These are the scheduler's flags, where its report states them.
    command: Command | None = None

    @property
    def is_empty(self) -> bool:
        has_objects = self.nodes or self.queue or any(self.counts.values())
        return not (has_objects or Aspect.QUOTAS in self.aspects)
