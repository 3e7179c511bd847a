"""A finished audit: all that any output shows."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from schedrift.cluster.view import ApiStats
from schedrift.explain.demand import Waiter
from schedrift.model import (
    Check,
    FailedCheck,
    Finding,
    FrozenMap,
    Kind,
    Level,
    LostWork,
    QueueUsage,
    Reason,
    Value,
    Via,
    Waiting,
    WaitingJob,
)
from schedrift.model.resources import Resources
from schedrift.model.words import count

CLUSTER = "cluster"


@dataclass(frozen=True)
class SourceStatus:
    name: str
    system: str
    via: Via | None = None  # Only the cluster itself has None.
    error: str | None = None
    checked: frozenset[Kind] = frozenset()
    last_success: float | None = None
    notes: tuple[str, ...] = ()
    # The operator asked for this source, so an audit without it is incomplete.
    is_required: bool = False
    # The source has a way to be read, though it may not have been read yet.
    is_read: bool = True
    reads: int = 0
    failures: int = 0
    read_seconds: float | None = None
    # This counts the probes sent. It is None where probing is off.
    probes: int | None = None
    # This counts the refusals of users' pods that were read, by what came of them.
    refusals: Mapping[str, int] = field(default_factory=dict)
    # Refusals no longer show the drift of these nodes, but have not shown that it is gone.
    unproven: frozenset[str] = frozenset()

    @property
    def is_cluster(self) -> bool:
        return self.via is None

    @property
    def up(self) -> bool | None:
        """None means that the source is not read, or has not answered yet."""
        if not self.is_read or (self.error is None and self.last_success is None):
            return None
        return self.error is None


class SchedulerScope(Value, frozen=True):
    """A scheduler that the audit knew of, whether or not its cache was read."""

    name: str
    system: str
    scheduler_names: tuple[str, ...]
    # A node is in scope if it has one of these labels, or if there are none.
    node_labels: tuple[tuple[str, str], ...]


class Unreadable(NamedTuple):
    kind: str
    object: str
    cause: str


class Cleared(NamedTuple):
    # The finding's `blocks` holds the pods that it blocked at any time, and its level is the gravest it had.
    finding: Finding
    ended: float


class Leftover(NamedTuple):
    """An object that an interrupted `heal` has left marked."""

    kind: str
    object: str


class Omitted(NamedTuple):
    """What an audit lacks that was read from an exporter's bounded JSON."""

    nodes: int = 0
    findings: int = 0
    waiting: int = 0
    blocks: Mapping[str, int] = {}  # by the finding's id
    jobs: int = 0


class Healing(NamedTuple):
    """How `serve --heal` stands. All but `results` and `notes` are by scheduler."""

    # This counts findings by scheduler, action and result.
    results: Mapping[tuple[str, str, str], int] = {}
    paused: Mapping[str, bool] = {}
    unhealed: Mapping[str, int] = {}
    notes: tuple[str, ...] = ()


class Starving(NamedTuple):
    pods: set[str]
    jobs: set[str]

    @classmethod
    def of(cls, findings: Collection[Finding], jobs: Iterable[WaitingJob]) -> "Starving":
        """The pods of a starved job starve with it, and an admitted job starves with its pods."""
        pods = {finding.object for finding in findings if finding.kind is Kind.POD_STARVED}
        unadmitted = {finding.object for finding in findings if finding.kind is Kind.JOB_STARVED}
        unblocked = (
            job
            for job in jobs
            if job.reason is Reason.STARVED or (job.preemption and job.preemption.possible)
        )
        starved = [job for job in unblocked if job.job in unadmitted or not pods.isdisjoint(job.pods)]
        pods.update(pod for job in starved if job.job in unadmitted for pod in job.pods)
        return cls(pods, {job.job for job in starved})


@dataclass(frozen=True)
class Audit:
    sources: tuple[SourceStatus, ...]
    # The cluster was last audited at this time of the wall clock. None means never.
    finished_at: float | None = None
    # This equals `finished_at`, but for saved files it is the latest time in them.
    observed_at: float | None = None
    is_saved: bool = False
    findings: tuple[Finding, ...] = ()  # The gravest come first.
    # These are the ids of the findings that rest on one saved dump.
    unconfirmed: frozenset[str] = frozenset()
    waiting: tuple[Waiting, ...] = ()
    # These kinds were checked, by scheduler. A kind that is in doubt may not be called clean yet.
    checked: Mapping[str, frozenset[Kind]] = field(default_factory=dict)
    in_doubt: frozenset[tuple[str, Kind]] = frozenset()
    nodes: tuple[str, ...] = ()
    pod_count: int = 0
    resources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    activity: ApiStats = field(default_factory=ApiStats)
    unreadable: tuple[Unreadable, ...] = ()
    # Only an exporter has these. The latest come first.
    cleared: tuple[Cleared, ...] = ()
    schedulers: tuple[SchedulerScope, ...] = ()
    leftovers: tuple[Leftover, ...] = ()
    # The name and creation time of this node tell one cluster from another.
    oldest_node: tuple[str, int] | None = None
    # This is the time between audits, in seconds.
    interval: float | None = None
    omitted: Omitted = field(default_factory=Omitted)
    waiting_jobs: tuple[WaitingJob, ...] = ()
    queues: tuple[QueueUsage, ...] = ()
    # This is what all waiting work asks for, and what is free in pieces too small for it.
    demand: Mapping[Waiter, Resources] = field(default_factory=dict)
    stranded: Resources = field(default_factory=FrozenMap)
    failed_checks: tuple[FailedCheck, ...] = ()
    # A limit on work left so many of each without an answer.
    cut_short: Mapping[str, int] = field(default_factory=dict)
    lost_work: tuple[LostWork, ...] = ()
    healing: Healing = field(default_factory=Healing)
    namespaces: frozenset[str] = frozenset()
    # Each is a queue, and a namespace that uses it.
    queue_users: frozenset[tuple[str, str]] = frozenset()

    @property
    def node_count(self) -> int:
        return len(self.nodes) + self.omitted.nodes

    @property
    def queue_names(self) -> set[str]:
        """A parent need not be an object of its own."""
        return {name for queue in self.queues for name in (queue.name, queue.parent) if name}

    @property
    def cluster_error(self) -> str | None:
        return next((source.error for source in self.sources if source.is_cluster), None)

    def has_failed(self, scheduler: str, *kinds: Kind) -> bool:
        return any(check.covers(scheduler, kind) for check in self.failed_checks for kind in kinds)

    def schedulers_of(self, finding: Finding) -> list[SchedulerScope]:
        """Other findings than a cache's have a `schedulerName`, to which several instances may answer."""
        if finding.kind.check is Check.CACHE:
            return [scope for scope in self.schedulers if scope.name == finding.scheduler]
        return [
            scope for scope in self.schedulers if finding.scheduler in (scope.scheduler_names or [scope.name])
        ]

    @property
    def unaccepted(self) -> "Audit":
        """The audit without the accepted findings, and without the work whose starving is accepted."""
        starved = Starving.of([finding for finding in self.findings if finding.accepted], self.waiting_jobs)
        return replace(
            self,
            findings=tuple(finding for finding in self.findings if not finding.accepted),
            waiting=tuple(pod for pod in self.waiting if pod.pod not in starved.pods),
            waiting_jobs=tuple(job for job in self.waiting_jobs if job.job not in starved.jobs),
        )

    @property
    def tally(self) -> str:
        """The findings by level, as in `1 error, 2 warnings`."""
        levels = Counter(finding.level for finding in self.findings if not finding.accepted)
        nouns = {level: "info finding" if level is Level.INFO else level for level in Level if levels[level]}
        parts = [count(levels[level], noun) for level, noun in nouns.items()]
        if accepted := len(self.findings) - levels.total():
            parts.append(count(accepted, "accepted finding"))
        return ", ".join(parts) or "No findings"
