"""Findings, waiting jobs and waiting pods in groups, cut to a size that a browser can hold."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from schedrift.model import Finding, QueueUsage, Reason, Waiting, WaitingJob
from schedrift.outputs.job_words import urgency

_MOST_ROWS = 1000
_MOST_GROUPS = 100
_MOST_JOBS = _MOST_QUEUES = 300

Row = TypeVar("Row")


class Heading(NamedTuple):
    state: str
    title: str
    scheduler: str


@dataclass(frozen=True)
class Group(Generic[Row]):
    heading: Heading
    rows: Sequence[Row]
    total: int


@dataclass(frozen=True)
class Listing(Generic[Row]):
    groups: Sequence[Group[Row]]
    total: int

    @property
    def listed(self) -> int:
        return sum(len(group.rows) for group in self.groups)


def list_findings(findings: Iterable[Finding]) -> Listing[Finding]:
    groups: dict[Heading, list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[Heading(finding.level, finding.kind, finding.scheduler)].append(finding)
    return _bounded(groups)


def list_waiting(waiting: Iterable[Waiting]) -> Listing[Waiting]:
    """Starved pods first, then the largest groups. In each, the pod that has waited longest leads."""
    groups: dict[Heading, list[Waiting]] = defaultdict(list)
    for record in sorted(waiting, key=lambda pod: (pod.since or 0, pod.pod)):
        state = "error" if record.reason is Reason.STARVED else "waiting"
        groups[Heading(state, record.reason, record.scheduler)].append(record)
    order = sorted(groups, key=lambda heading: (heading.state != "error", -len(groups[heading]), heading))
    return _bounded({heading: groups[heading] for heading in order})


def list_jobs(jobs: Iterable[WaitingJob]) -> Listing[WaitingJob]:
    """Each queue is a group. The jobs that somebody must see to lead, and so do their queues."""
    groups: dict[Heading, list[WaitingJob]] = defaultdict(list)
    for job in sorted(jobs, key=urgency):
        groups[Heading("waiting", job.queue, job.scheduler)].append(job)
    return _bounded(groups, _MOST_JOBS)


def list_queues(queues: Iterable[QueueUsage]) -> list[QueueUsage]:
    """Those in which work waits come first, and idle ones last."""
    return sorted(queues, key=lambda queue: (not queue.waiting, not queue.used, queue.name))[:_MOST_QUEUES]


def _bounded(groups: Mapping[Heading, Sequence[Row]], room: int = _MOST_ROWS) -> Listing[Row]:
    """The groups share the rows evenly, so that a flood of one kind hides no other."""
    kept = list(groups)[:_MOST_GROUPS]
    shares = {}
    for position, heading in enumerate(sorted(kept, key=lambda heading: len(groups[heading]))):
        shares[heading] = min(len(groups[heading]), room // (len(kept) - position))
        room -= shares[heading]
    return Listing(
        [Group(heading, groups[heading][: shares[heading]], len(groups[heading])) for heading in kept],
        sum(map(len, groups.values())),
    )
