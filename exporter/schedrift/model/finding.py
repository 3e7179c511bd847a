from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Any, NamedTuple, Self

from schedrift.model.pod import Pod
from schedrift.model.report import Aspect, CachedNode, CachedPod
from schedrift.model.values import Value


class Level(StrEnum):
    ERROR = auto()
    WARNING = auto()
    INFO = auto()

    @property
    def rank(self) -> int:
        """The gravest level has rank 0."""
        return _RANKS[self]


_RANKS = {level: rank for rank, level in enumerate(Level)}


class Check(StrEnum):
    CACHE = auto()
    PLACEMENT = auto()
    PENDING = auto()
    DATASET = auto()


class Kind(StrEnum):
    """Every kind of finding, with its check and what a report must show for the kind to be looked for.

    Metrics, alerts and the manual share these names, so they stand in one list.
    """

    check: Check
    aspect: Aspect | None

    def __new__(cls, name: str, check: Check, aspect: Aspect | None = None) -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.check, kind.aspect = name, check, aspect
        return kind

    NODE_GHOST = "node_ghost", Check.CACHE, Aspect.NODES
    NODE_MISSING = "node_missing", Check.CACHE, Aspect.NODES
    NODE_DESELECTED_IDLE = "node_deselected_idle", Check.CACHE, Aspect.NODES
    NODE_DESELECTED_BUSY = "node_deselected_busy", Check.CACHE, Aspect.NODES
    NODE_LABELS = "node_labels", Check.CACHE, Aspect.LABELS
    NODE_TAINTS = "node_taints", Check.CACHE, Aspect.TAINTS
    NODE_ALLOCATABLE = "node_allocatable", Check.CACHE, Aspect.ALLOCATABLE
    NODE_REQUESTED = "node_requested", Check.CACHE, Aspect.REQUESTED
    POD_GHOST = "pod_ghost", Check.CACHE, Aspect.PODS
    POD_MISSING = "pod_missing", Check.CACHE, Aspect.PODS
    POD_WRONG_NODE = "pod_wrong_node", Check.CACHE, Aspect.PODS
    QUEUE_GHOST = "queue_ghost", Check.CACHE, Aspect.QUEUE
    QUEUE_MISSING = "queue_missing", Check.CACHE, Aspect.QUEUE
    JOB_GHOST = "job_ghost", Check.CACHE, Aspect.JOBS
    NOMINATION_GHOST = "nomination_ghost", Check.CACHE, Aspect.NOMINATIONS
    CACHE_SIZE = "cache_size", Check.CACHE, Aspect.COUNTS
    CACHE_UNSYNCED = "cache_unsynced", Check.CACHE, Aspect.SYNCED
    GAUGE_STALE = "gauge_stale", Check.CACHE, Aspect.UNSCHEDULABLE_GAUGE
    QUOTA_USAGE = "quota_usage", Check.CACHE, Aspect.QUOTAS
    QUOTA_ORPHAN = "quota_orphan", Check.CACHE, Aspect.QUOTAS

    NODE_AFFINITY = "node_affinity", Check.PLACEMENT
    TAINT = "taint", Check.PLACEMENT
    POD_AFFINITY = "pod_affinity", Check.PLACEMENT
    POD_ANTI_AFFINITY = "pod_anti_affinity", Check.PLACEMENT
    TOPOLOGY_KEY = "topology_key", Check.PLACEMENT
    OUTSIDE_SCOPE = "outside_scope", Check.PLACEMENT
    NODE_GONE = "node_gone", Check.PLACEMENT
    NODE_OVERCOMMITTED = "node_overcommitted", Check.PLACEMENT
    STALE_BIND = "stale_bind", Check.PLACEMENT
    CLAIM_ORPHAN = "claim_orphan", Check.PLACEMENT

    POD_STARVED = "pod_starved", Check.PENDING
    JOB_STARVED = "job_starved", Check.PENDING

    DATASET_LABEL_GHOST = "dataset_label_ghost", Check.DATASET
    DATASET_LABEL_MISSING = "dataset_label_missing", Check.DATASET
    DATASET_COUNT = "dataset_count", Check.DATASET


# These kinds say that a node does not match its scheduler's selector.
DESELECTED_KINDS = frozenset({Kind.NODE_DESELECTED_IDLE, Kind.NODE_DESELECTED_BUSY, Kind.OUTSIDE_SCOPE})


def kinds_of(*checks: Check) -> frozenset[Kind]:
    return frozenset(kind for kind in Kind if kind.check in checks)


class Subject(StrEnum):
    NODE = auto()  # a node's existence, labels, taints and allocatable resources
    POD = auto()  # a pod's identity, node, request and whether it has ended
    PODS_ON_NODE = auto()
    COUNT = auto()  # the number of nodes, bound pods or waiting pods
    KIND = auto()  # every object of a custom kind
    OBJECT = auto()  # one object of a custom kind, named as `Kind.group key`


# This part of a node or a pod changes with an event that changes nothing we compare, such as a touch.
ANY_EVENT = "event"


class Fact(NamedTuple):
    """A piece of live state that a finding rests on."""

    subject: Subject
    name: str
    # For a node, this is `identity`, `taints`, `allocatable` or `label KEY`. Empty means the whole object.
    part: str = ""


class ConfirmationRule(Value, frozen=True):
    """What must hold before a difference becomes a finding."""

    # These facts must not change from the first report that shows the difference.
    unchanged_throughout: tuple[Fact, ...] = ()
    # These facts may change between reports, but a report counts only if they did not change around it.
    unchanged_around_report: tuple[Fact, ...] = ()
    # These facts may change, but a direct read must agree with our view of them.
    verified: tuple[Fact, ...] = ()
    # All reports must share one fingerprint. Otherwise they show two differences that only look the same.
    fingerprints: frozenset[str] = frozenset({""})
    # The scheduler works through these objects in turn. Each time that one from the first report leaves
    # this set, the scheduler has made progress, and the grace starts again.
    backlog: frozenset[str] = frozenset()
    # A healthy scheduler also shows this difference for a while, so saved files cannot confirm it.
    is_normal_briefly: bool = False
    # The difference must last this many seconds beyond the grace.
    extra_grace: float = 0
    # So many reports in a row must show it.
    least_reports: int = 2


class Acceptance(Value, frozen=True):
    """Why the operator lives with a finding, and until when."""

    reason: str
    until: float | None


class Candidates(Value, frozen=True):
    """Where the evidence is a total and names no pod, these are its likely causes."""

    departed: tuple[str, ...] = ()
    bound: tuple[str, ...] = ()
    # Each pair is the kind and the key of another such object. They are mended in this order.
    objects: tuple[tuple[str, str], ...] = ()
    # These are the keys of the queues that those objects were in.
    queues: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()


class Finding(Value, frozen=True, kw_only=True):
    kind: Kind
    scheduler: str
    level: Level = Level.WARNING
    object_kind: str
    object: str
    node: str = ""
    uid: str = ""
    cached: Any = None
    live: Any = None
    message: str
    remedy: str
    blocks: tuple[str, ...] = ()
    since: float | None = None
    basis: ConfirmationRule = ConfirmationRule()
    # This is room by node: positive where it is free but thought taken, negative where overpromised.
    excess_by_node: tuple[tuple[str, Mapping[str, float]], ...] = ()
    # This queue is charged for the miscounted pod. It is empty for none, and None if we cannot tell.
    queue: str | None = None
    # This is the scheduler's copy of the node, if its labels or taints are what is wrong.
    stale_node: CachedNode | None = None
    # Drift of unknown size blocks the starved pods on its node whose refusal has such words.
    blocks_refused_with: tuple[str, ...] = ()
    # If the drift is on no node, it blocks those of these pods and jobs that starve.
    blocks_if_starved: frozenset[str] = frozenset()
    candidates: Candidates | None = None
    # A tenant could have forged all its evidence, so it pages nobody and causes no write.
    is_from_one_namespace: bool = False
    accepted: Acceptance | None = None

    @classmethod
    def of_node(cls, kind: Kind, scheduler: str, name: str, **fields: Any) -> Self:
        return cls(kind=kind, scheduler=scheduler, object_kind="Node", object=name, node=name, **fields)

    @classmethod
    def of_pod(cls, kind: Kind, scheduler: str, pod: Pod | CachedPod, **fields: Any) -> Self:
        return cls(kind=kind, scheduler=scheduler, object_kind="Pod", object=pod.key, uid=pod.uid, **fields)

    @property
    def id(self) -> str:
        """The id stays the same while the fault lasts, though a node turns idle or its newest pod changes."""
        kind = self.kind.removesuffix("_idle").removesuffix("_busy")
        owner = self.scheduler if self.kind.check is Check.CACHE else ""
        node = "" if self.node == self.object else self.node
        return ":".join(filter(None, (owner, kind, node, self.object, self.uid)))

    @property
    def is_fenced(self) -> bool:
        """Whether this is a deselected node that is cached as fenced or cordoned, and so gets no new pod."""
        return self.level is Level.INFO and self.kind in DESELECTED_KINDS

    @property
    def pod(self) -> str:
        return self.object if self.object_kind == "Pod" else ""

    @property
    def order(self) -> tuple[int, str, str, str, str, str]:
        return self.level.rank, self.scheduler, self.kind, self.node, self.object, self.uid
