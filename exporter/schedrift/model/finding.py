from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Any, NamedTuple

from schedrift.model.report import CachedNode
from schedrift.model.values import Value


class Level(StrEnum):
    ERROR = auto()
    WARNING = auto()
    INFO = auto()

    @property
    def rank(self) -> int:
        """0 for the gravest."""
        return _RANKS[self]


_RANKS = {level: rank for rank, level in enumerate(Level)}


class Check(StrEnum):
    CACHE = auto()
    PLACEMENT = auto()
    PENDING = auto()
    DATASET = auto()


class Kind(StrEnum):
    NODE_GHOST = auto()
    NODE_MISSING = auto()
    NODE_DESELECTED_IDLE = auto()
    NODE_DESELECTED_BUSY = auto()
    NODE_LABELS = auto()
    NODE_TAINTS = auto()
    NODE_ALLOCATABLE = auto()
    NODE_REQUESTED = auto()
    POD_GHOST = auto()
    POD_MISSING = auto()
    POD_WRONG_NODE = auto()
    QUEUE_GHOST = auto()
    QUEUE_MISSING = auto()
    NOMINATION_GHOST = auto()
    CACHE_SIZE = auto()
    CACHE_UNSYNCED = auto()
    GAUGE_STALE = auto()

    NODE_AFFINITY = auto()
    TAINT = auto()
    POD_AFFINITY = auto()
    POD_ANTI_AFFINITY = auto()
    TOPOLOGY_KEY = auto()
    OUTSIDE_SCOPE = auto()
    NODE_GONE = auto()
    NODE_OVERCOMMITTED = auto()

    POD_STARVED = auto()

    DATASET_LABEL_GHOST = auto()
    DATASET_LABEL_MISSING = auto()
    DATASET_COUNT = auto()

    @property
    def check(self) -> Check:
        if self in PLACEMENT_KINDS:
            return Check.PLACEMENT
        if self in DATASET_KINDS:
            return Check.DATASET
        return Check.PENDING if self is Kind.POD_STARVED else Check.CACHE


PLACEMENT_KINDS = frozenset(
    {
        Kind.NODE_AFFINITY,
        Kind.TAINT,
        Kind.POD_AFFINITY,
        Kind.POD_ANTI_AFFINITY,
        Kind.TOPOLOGY_KEY,
        Kind.OUTSIDE_SCOPE,
        Kind.NODE_GONE,
        Kind.NODE_OVERCOMMITTED,
    }
)
DATASET_KINDS = frozenset({Kind.DATASET_LABEL_GHOST, Kind.DATASET_LABEL_MISSING, Kind.DATASET_COUNT})


class Subject(StrEnum):
    NODE = auto()  # its existence, labels, taints and allocatable resources
    POD = auto()  # its identity, node, request and whether it has ended
    RESIDENTS = auto()  # the pods on a node
    COUNT = auto()  # how many objects of a sort there are


class Fact(NamedTuple):
    """A piece of live state that a finding rests on."""

    subject: Subject
    name: str
    # Of a node: `identity`, `taints`, `allocatable` or `label KEY`. Empty for the whole.
    part: str = ""


class Basis(Value, frozen=True):
    """What it takes to confirm a difference over time."""

    # These must not change from its first sighting on.
    steady: tuple[Fact, ...] = ()
    # These may change between reports, but not around one.
    quiet: tuple[Fact, ...] = ()
    # These may change, but a direct read must agree with our view of them.
    verified: tuple[Fact, ...] = ()
    # Every sighting must share one of these, or it is another difference that only looks the same.
    marks: frozenset[str] = frozenset({""})
    # It is normal for so many seconds. With any at all, a single instant proves nothing.
    normal_for: float = 0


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
    basis: Basis = Basis()
    # Room by node: positive where it is free but thought taken, negative where it is overpromised.
    misbooked: tuple[tuple[str, Mapping[str, float]], ...] = ()
    # The scheduler's copy of the node, where its labels or taints are what is wrong.
    stale_node: CachedNode | None = None

    @property
    def id(self) -> str:
        """The same for as long as the fault lasts, though a node turns idle or its newest pod changes."""
        kind = self.kind.removesuffix("_idle").removesuffix("_busy")
        owner = self.scheduler if self.kind.check is Check.CACHE else ""
        node = "" if self.node == self.object else self.node
        return ":".join(filter(None, (owner, kind, node, self.object, self.uid)))

    @property
    def pod(self) -> str:
        return self.object if self.object_kind == "Pod" else ""

    @property
    def order(self) -> tuple[int, str, str, str, str, str]:
        return self.level.rank, self.scheduler, self.kind, self.node, self.object, self.uid
