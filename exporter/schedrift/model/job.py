"""Jobs that wait, and the queues that they wait in."""

from msgspec import field

from schedrift.model.resources import Resources
from schedrift.model.values import Value
from schedrift.model.waiting import Reason


class Owner(Value, frozen=True):
    kind: str
    name: str


class Blocker(Value, frozen=True):
    reason: Reason
    message: str
    # These jobs, or lone pods, hold or reserve what is lacking.
    holders: tuple[str, ...] = ()
    # Where no job's end would lift the blocker, this change would.
    change: str = ""


class WaitingJob(Value, frozen=True, kw_only=True):
    job: str  # namespace/name
    kind: str
    owner: Owner | None
    scheduler: str
    queue: str
    since: int | None
    requests: Resources
    reason: Reason
    blockers: tuple[Blocker, ...]
    # None means that we cannot tell.
    can_ever_start: bool | None
    starts_if_ended: tuple[str, ...] | None = None
    # Those of `starts_if_ended` that are terminating pods need only be waited for.
    terminating: tuple[str, ...] = ()
    pods: tuple[str, ...] = ()
    # These jobs would start now, but for what this one reserves.
    blocks: tuple[str, ...] = ()
    # The job has no pods yet and we see no template, so they are taken to be equal and to fit any node.
    is_presumed: bool = False

    @property
    def namespace(self) -> str:
        return self.job.partition("/")[0]

    @property
    def message(self) -> str:
        return self.blockers[0].message if self.blockers else "nothing explains its wait"

    @property
    def smallest_change(self) -> list[str]:
        """Every name is spelled out, since a part of the set would not be enough."""
        running = [each for each in self.starts_if_ended or () if each not in self.terminating]
        changes = {"end": running, "wait for the terminating": self.terminating}
        return [f"{verb} {', '.join(names)}" for verb, names in changes.items() if names]


class QueueUsage(Value, frozen=True, kw_only=True):
    name: str
    scheduler: str
    parent: str
    is_open: bool
    # A resource that is absent has no limit. The amounts of a parent include those of its children.
    limit: Resources
    used: Resources
    reserved: Resources
    waiting: Resources


class FairShares(Value, frozen=True):
    """How a scheduler says that it divides the cluster among its queues."""

    # This is the scheduler's own name for its way of dividing.
    policy: str
    by_queue: dict[str, dict[str, float]] = field(default_factory=dict)
