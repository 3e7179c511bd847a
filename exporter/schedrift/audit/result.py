"""A finished audit: all that any output shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from schedrift.cluster.view import Activity
from schedrift.model.finding import Finding, Kind
from schedrift.model.report import Via
from schedrift.model.waiting import Waiting

CLUSTER = "cluster"


@dataclass(frozen=True)
class SourceStatus:
    name: str
    system: str
    via: Via | None = None  # None for the cluster itself
    error: str | None = None
    checked: frozenset[Kind] = frozenset()
    last_success: float | None = None
    notes: tuple[str, ...] = ()
    # The operator asked for this source, so an audit without it is incomplete.
    is_required: bool = False
    # It has a way to be read, though it may not have been read yet.
    is_read: bool = True
    reads: int = 0
    failures: int = 0
    read_seconds: float | None = None

    @property
    def up(self) -> bool | None:
        """None where nothing is read, or nothing has come of it yet."""
        if not self.is_read or (self.error is None and self.last_success is None):
            return None
        return self.error is None


@dataclass(frozen=True)
class Audit:
    sources: tuple[SourceStatus, ...]
    # By the wall clock, when the cluster was last audited. None if it never was.
    finished_at: float | None = None
    # The same, but for saved files the latest time in them.
    observed_at: float | None = None
    is_saved: bool = False
    findings: tuple[Finding, ...] = ()  # the gravest first
    # Ids of the findings that rest on one saved dump.
    unconfirmed: frozenset[str] = frozenset()
    waiting: tuple[Waiting, ...] = ()
    # By scheduler, the kinds that were checked. Those in doubt may not be called clean yet.
    checked: Mapping[str, frozenset[Kind]] = field(default_factory=dict)
    in_doubt: frozenset[tuple[str, Kind]] = frozenset()
    nodes: tuple[str, ...] = ()
    pod_count: int = 0
    resources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    activity: Activity = field(default_factory=Activity)
