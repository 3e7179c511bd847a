"""All that one instance of Volcano asks of a job, under one of its plugins for queues."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from schedrift.checks.jobs.job import Obstacle
from schedrift.checks.jobs.room import Room
from schedrift.integrations.volcano.jobs.groups import GroupJob
from schedrift.integrations.volcano.jobs.ledger import Column
from schedrift.integrations.volcano.jobs.limits import Excess, Limits
from schedrift.integrations.volcano.jobs.quotas import Breach, Quotas
from schedrift.model import Reason


@dataclass
class Course:
    """What has happened on paper, beyond what the ledger and the snapshot hold."""

    ended: Collection[str] = ()
    admitted: set[str] = field(default_factory=set)
    with_pods: set[str] = field(default_factory=set)
    quota_changes: dict[str, Counter[str]] = field(default_factory=dict)

    def is_admitted(self, job: GroupJob) -> bool:
        return job.is_admitted or job.key in self.admitted

    def has_pods(self, job: GroupJob) -> bool:
        return bool(job.pods) or job.key in self.with_pods


@dataclass(frozen=True)
class Rules:
    limits: Limits
    quotas: Quotas
    room: Room
    # Some job waits for nothing but the resourcequota plugin, so that plugin is on.
    has_quota_plugin: bool = False

    def obstacles(self, job: GroupJob, course: Course) -> list[Obstacle]:
        """What an operator has set comes first, and last what only follows from a full cluster."""
        own, closure = job.obstacles(), self.limits.closure(job.queue)
        excesses = list(self._excesses(job, course)) if job.queue in self.limits.plugin.ledger.queues else []
        is_complete = all(each.reason is not Reason.GANG for each in own)
        breaches = self.breaches(job, course) if not (course.is_admitted(job) and is_complete) else ()
        found = [
            *filter(None, [closure]),
            *(each.obstacle() for each in excesses if each.is_stated),
            *(self.quotas.obstacle(job, each, course.ended) for each in breaches),
            *(each for each in own if each.reason is Reason.GANG),
            *(self.room.obstacles(job) if is_complete or (job.gang.members and not job.pods) else ()),
            *(each.obstacle() for each in excesses if not each.is_stated),
            *(each for each in own if each.reason is not Reason.GANG),
        ]
        return sorted(found, key=lambda each: each.reason is Reason.UNKNOWN)

    def admits(self, job: GroupJob, course: Course) -> bool:
        if self.limits.closure(job.queue) or any(self.limits.at_admission(job.queue, job.minimum)):
            return False
        return not (self.has_quota_plugin and any(self.breaches(job, course)))

    def breaches(self, job: GroupJob, course: Course) -> Iterator[Breach]:
        by_plugin = self.has_quota_plugin and not course.is_admitted(job)
        return self.quotas.breaches(job, course.quota_changes, by_plugin=by_plugin)

    def _excesses(self, job: GroupJob, course: Course) -> Iterator[Excess]:
        requests = job.gang.least_requests
        if not course.is_admitted(job):
            minimum = job.minimum
            yield from self.limits.at_admission(job.queue, minimum)
            # The limit of a resource is named once.
            requests = {name: amount for name, amount in requests.items() if amount > minimum.get(name, 0)}
            yield from self.limits.past_capability(job.queue, requests, Column.ALLOCATED)
        elif course.has_pods(job):
            yield from self.limits.at_allocation(job.queue, requests)
