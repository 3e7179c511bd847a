"""What a scheduler of jobs tells the core."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Protocol

from schedrift.checks.jobs.job import Job, Obstacle
from schedrift.checks.jobs.placer import Placer
from schedrift.checks.jobs.smallest_set import Ended, Outcome
from schedrift.checks.schedulers import Scheduler
from schedrift.model import Fact, Pod, QueueUsage


class JobPolicy(Protocol):
    """One object serves all instances of a system, for one instant. Its work spends the placer's steps."""

    # These are the jobs that wait.
    jobs: Sequence[Job]

    def is_terminating(self, holder: str) -> bool:
        """Such a holder need only be waited for."""

    def has_worked_lately(self, scheduler: str) -> bool:
        """Whether the scheduler has just started some work, and so may be about to start more."""

    def queues(self) -> Iterator[QueueUsage]: ...

    def queue_of(self, pod: Pod) -> str:
        """The answer is empty for a pod that is in none of this system's queues."""

    def likeness(self, job: Job) -> Hashable:
        """Jobs with the same answer have the same obstacles and prospects."""

    def obstacles(self, job: Job) -> list[Obstacle]:
        """All that keeps the job from starting now, if no other job starts first."""

    def can_ever_start(self, job: Job) -> bool | None: ...

    def together(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, list[Obstacle]]]:
        """Starts these jobs in the scheduler's order, and gives the obstacles that each meets at its turn."""

    def attempt(self, job: Job, ended: Ended, thorough: bool) -> Outcome:
        """What becomes of the job, among all that wait, once those holders have ended.

        With `thorough`, more of the scheduler's choices of nodes are tried.
        """

    def doubt(self, job: Job) -> str | None:
        """How a setting that we cannot see could keep out a job that has no obstacle."""

    def facts(self, job: Job) -> tuple[Fact, ...]:
        """The objects that must be read directly before the job is called starved."""


# This returns None if the system has no jobs or queues here.
MakeJobPolicy = Callable[[Placer, Sequence[Scheduler]], JobPolicy | None]
