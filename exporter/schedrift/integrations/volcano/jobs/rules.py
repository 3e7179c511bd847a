"""All that one instance of Volcano asks of a job, under one of its plugins for queues."""

from collections.abc import Iterator
from dataclasses import dataclass

from schedrift.integrations.volcano.jobs.groups import GroupUnit
from schedrift.integrations.volcano.jobs.ledger import Column
from schedrift.integrations.volcano.jobs.limits import Excess, Limits
from schedrift.integrations.volcano.jobs.quotas import Breach, Quotas
from schedrift.model import Reason, total_requests
from schedrift.model.resources import NOTHING, total
from schedrift.scheduling import Blocker
from schedrift.scheduling.emptied import may_get_nodes
from schedrift.scheduling.gang_fit import GangFit


@dataclass(frozen=True)
class Rules:
    limits: Limits
    quotas: Quotas
    gang_fit: GangFit
    # Some job waits for nothing but the resourcequota plugin, so that plugin is on.
    has_quota_plugin: bool = False

    def is_admitted(self, job: GroupUnit) -> bool:
        return job.is_admitted or job in self.gang_fit.world.admitted

    def has_pods(self, job: GroupUnit) -> bool:
        return bool(job.pods) or job.ref in self.limits.plugin.ledger.with_new_pods

    def blockers(self, job: GroupUnit) -> list[Blocker]:
        """What an operator has set comes first, and last what only follows from a full cluster."""
        own, closure = job.own_blockers, self.limits.closure(job.queue)
        excesses = list(self._excesses(job)) if job.queue in self.limits.plugin.ledger.queues else []
        may_breach = job.lacks_pods or not self.is_admitted(job) or not self.has_pods(job)
        breaches = self.breaches(job) if may_breach else ()
        found = [
            *filter(None, [closure]),
            *(excess.blocker() for excess in excesses if excess.is_stated),
            *(self.quotas.blocker(job, breach) for breach in breaches),
            *(blocker for blocker in own if blocker.reason is Reason.GANG),
            *(
                self.gang_fit.blockers(job)
                if not job.lacks_pods or (job.gang.pod_sets and not job.pods)
                else ()
            ),
            *(excess.blocker() for excess in excesses if not excess.is_stated),
            *(blocker for blocker in own if blocker.reason is not Reason.GANG),
        ]
        return sorted(found, key=lambda blocker: blocker.reason is Reason.UNKNOWN)

    def admits(self, job: GroupUnit) -> bool:
        if self.limits.closure(job.queue) or any(self.limits.at_admission(job.queue, job.minimum)):
            return False
        return not (self.has_quota_plugin and any(self.breaches(job)))

    def breaches(self, job: GroupUnit) -> Iterator[Breach]:
        return self.quotas.breaches(job, by_plugin=self.has_quota_plugin and not self.is_admitted(job))

    def allows_alone(self, job: GroupUnit) -> bool | None:
        """Whether its queue and its quotas would let the job start, with every other job gone."""
        if closure := self.limits.closure(job.queue):
            return None if closure.holders else False
        breaches = self.breaches(job) if not job.is_admitted or job.own_blockers else ()
        if any(breach.exceeds_limit_alone for breach in breaches):
            return False
        with_running = total((job.gang.least_requests, total_requests(job.running)))
        minimum = NOTHING if job.is_admitted else job.minimum
        past_minimum = list(self.limits.past_capability(job.queue, minimum, None))
        past_pods = list(self.limits.past_capability(job.queue, with_running, None))
        sure = past_minimum + (past_pods if job.gang.has_one_minimum else [])
        # Only a limit that an operator has set holds once the cluster grows.
        if any(excess.is_stated or not may_get_nodes(job.gang, self.gang_fit.world) for excess in sure):
            return False
        return None if past_minimum or past_pods else True

    def _excesses(self, job: GroupUnit) -> Iterator[Excess]:
        requests = job.gang.least_requests
        if not self.is_admitted(job):
            yield from self.limits.at_admission(job.queue, job.minimum)
            # The limit of a resource is named once.
            requests = {
                name: amount for name, amount in requests.items() if amount > job.minimum.get(name, 0)
            }
            yield from self.limits.past_capability(job.queue, requests, Column.ALLOCATED)
        elif self.has_pods(job):
            yield from self.limits.at_allocation(job.queue, requests)
