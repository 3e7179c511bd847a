"""Jobs that wait, and the queues that they wait in."""

from collections.abc import Collection
from enum import StrEnum, auto

from msgspec import field

from schedrift.model.preemption import Owner, PreemptedBy, Preemption
from schedrift.model.resources import NOTHING, Resources
from schedrift.model.values import Value
from schedrift.model.waiting import Reason


class JobState(StrEnum):
    QUEUED = auto()
    # Its queue has admitted it, and none of its pods has a node.
    ADMITTED = auto()
    # It runs with fewer pods than it asks for.
    PARTIAL = auto()
    # It is suspended, and no queue knows of it.
    SUSPENDED = auto()


class Prospect(StrEnum):
    """What becomes of a job if nothing else changes."""

    STARTS = auto()
    PREEMPTS = auto()
    UNKNOWN = auto()
    WAITS = auto()
    NEVER = auto()

    @property
    def is_good(self) -> bool:
        return self in (Prospect.STARTS, Prospect.PREEMPTS)

    @property
    def rank(self) -> int:
        """Several parts together have the prospect of the highest."""
        return list(Prospect).index(self)

    @classmethod
    def of(cls, reasons: Collection[Reason], preemption: Preemption | None) -> "Prospect":
        if preemption and preemption.possible:
            return cls.PREEMPTS
        if not {*reasons} - {Reason.STARVED}:
            return cls.STARTS
        may_preempt = preemption and preemption.victims is None
        return cls.UNKNOWN if may_preempt or {*reasons} == {Reason.UNKNOWN} else cls.WAITS


class BatchJob(Value, frozen=True):
    """A Job of Kubernetes that has a deadline, or that is suspended until a queue admits it."""

    uid: str
    local_queue: str = ""
    created: int | None = None
    requests: Resources = NOTHING
    # It fails so many seconds after it has started.
    deadline: int | None = None
    started: int | None = None


class Holder(Value, frozen=True, kw_only=True):
    """A job or a lone pod that could be ended, and what would be lost with it."""

    job: str
    owner: Owner | None = None
    queue: str | None = None
    priority: int
    running: bool
    requests: Resources
    disruption_budget: str | None = None
    ends_by: int | None = None


class WordedBlocker(Value, frozen=True):
    reason: Reason
    message: str
    # These jobs, or lone pods, hold or reserve what is lacking.
    holders: tuple[str, ...] = ()
    # Where no job's end would lift the blocker, this change would.
    change: str | None = None


class WaitingJob(Value, frozen=True, kw_only=True):
    job: str  # namespace/name
    kind: str
    owner: Owner | None
    scheduler: str
    queue: str
    since: int | None
    requests: Resources
    reason: Reason
    blockers: tuple[WordedBlocker, ...]
    # None means that we cannot tell.
    can_ever_start: bool | None
    state: JobState = JobState.QUEUED
    starts_if_ended: tuple[str, ...] | None = None
    ending: tuple[Holder, ...] | None = None
    # Those of `starts_if_ended` that are terminating pods need only be waited for.
    terminating: tuple[str, ...] = ()
    pods: tuple[str, ...] = ()
    running_pods: int = 0
    waiting_pods: int = 0
    # The job runs the least number of pods that it needs, so the advice is for one more pod.
    has_minimum: bool = False
    # These jobs would start now, but for what this one reserves.
    blocks: tuple[str, ...] = ()
    # The job has no pods yet and we see no template, so they are taken to be equal and to fit any node.
    presumed: bool = False
    scheduler_said: str | None = None
    preemption: Preemption | None = None
    preempted_by: PreemptedBy | None = None
    outcome: Prospect = Prospect.UNKNOWN
    position: int | None = None
    starts_by: int | None = None
    # It has no `starts_by`, since these have no deadline.
    without_deadline: tuple[str, ...] = ()

    @property
    def namespace(self) -> str:
        return self.job.partition("/")[0]

    @property
    def message(self) -> str:
        return self.blockers[0].message if self.blockers else "nothing explains its wait"

    @property
    def smallest_change(self) -> list[str]:
        """Every name is spelled out, since a part of the set would not be enough."""
        terminating = set(self.terminating)
        running = [name for name in self.starts_if_ended or () if name not in terminating]
        changes = {"end": running, "wait for the terminating": self.terminating}
        return [f"{verb} {', '.join(names)}" for verb, names in changes.items() if names]


class FlavorUsage(Value, frozen=True, kw_only=True):
    # This is None in a system that has no flavors.
    flavor: str | None
    quota: Resources
    used: Resources
    borrowed: Resources
    lent: Resources


class QueueUsage(Value, frozen=True, kw_only=True):
    name: str
    scheduler: str
    parent: str = ""
    is_open: bool = field(name="open")
    # A resource that is absent has no limit. The amounts of a parent include those of its children.
    limit: Resources
    used: Resources
    reserved: Resources
    waiting: Resources
    flavors: tuple[FlavorUsage, ...] = ()


class FairShares(Value, frozen=True):
    """How a scheduler says that it divides the cluster among its queues."""

    # This is the scheduler's own name for its way of dividing.
    policy: str
    by_queue: dict[str, dict[str, float]] = field(default_factory=dict)
