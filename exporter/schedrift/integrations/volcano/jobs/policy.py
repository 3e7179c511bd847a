"""Volcano's side of `JobPolicy`."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self, cast

from schedrift.checks.jobs.emptied import could_fit, emptied
from schedrift.checks.jobs.holders import Holders
from schedrift.checks.jobs.job import Job, Obstacle
from schedrift.checks.jobs.placer import Placer
from schedrift.checks.jobs.room import Room
from schedrift.checks.jobs.smallest_set import Ended, Outcome
from schedrift.checks.schedulers import Scheduler
from schedrift.integrations.volcano.hierarchy import with_ancestors
from schedrift.integrations.volcano.jobs.doubts import Doubts
from schedrift.integrations.volcano.jobs.groups import GroupJob, GroupReader
from schedrift.integrations.volcano.jobs.instance import Instance
from schedrift.integrations.volcano.jobs.ledger import Column, Ledger
from schedrift.integrations.volcano.jobs.quotas import Quotas
from schedrift.integrations.volcano.jobs.rules import Course, Rules
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES
from schedrift.integrations.volcano.uncounted import without
from schedrift.model import Fact, Pod, QueueUsage, Reason
from schedrift.model.resources import NOTHING, total, without_pod_slots


class VolcanoJobPolicy:
    def __init__(self, placer: Placer, schedulers: Sequence[Scheduler]) -> None:
        self._placer, self._cluster = placer, placer.snapshot.cluster
        self._groups, self._queues = (
            POD_GROUPS.objects(self._cluster) or {},
            QUEUES.objects(self._cluster) or {},
        )
        by_name = {name: each for each in reversed(schedulers) for name in each.scope.scheduler_names}
        self._names = [name for each in schedulers for name in each.scope.scheduler_names]
        reader = GroupReader(placer.snapshot, self._names)
        read = {key: reader.read(key, group) for key, group in self._groups.items()}
        self._with_waiting_pods = [job for _, job in read.values() if job]
        self.jobs: Sequence[Job] = [job for job in self._with_waiting_pods if not job.has_started]
        self.holders = Holders(placer, self._groups)
        self._ledger = Ledger(self._queues, {key: standing for key, (standing, _) in read.items()})
        quotas, room = Quotas(self._cluster, self.holders, placer.steps), Room(placer, self.holders)
        self._instances: dict[str, Instance] = {}
        for scheduler in schedulers:
            own = [job for job in self._with_waiting_pods if by_name[job.scheduler] is scheduler]
            instance = Instance(scheduler, own, self._ledger, quotas, room)
            self._instances |= {name: instance for name, each in by_name.items() if each is scheduler}
        self._doubts = {name: Doubts(each, placer.snapshot) for name, each in self._instances.items()}

    @classmethod
    def if_installed(cls, placer: Placer, schedulers: Sequence[Scheduler]) -> Self | None:
        cluster = placer.snapshot.cluster
        is_read = POD_GROUPS.objects(cluster) is not None or QUEUES.objects(cluster) is not None
        return cls(placer, schedulers) if is_read else None

    def is_terminating(self, holder: str) -> bool:
        return self.holders.is_terminating(holder)

    def has_worked_lately(self, scheduler: str) -> bool:
        return self._cluster.has_bound_lately(scheduler)

    def queues(self) -> Iterator[QueueUsage]:
        waiting = defaultdict[str, list[Mapping[str, int]]](list)
        for job in self._with_waiting_pods:
            for account in self._ledger.ancestry(job.queue) if job.queue in self._queues else ():
                waiting[account].append(job.requests)
        for name, queue in sorted(self._queues.items()):
            yield QueueUsage(
                name=name,
                scheduler=self._names[0],
                parent=queue.parent,
                is_open=queue.state == "Open",
                limit=without(queue.capability, ["pods"]),
                used=without_pod_slots(self._ledger.sum(Column.ALLOCATED, name)),
                reserved=without_pod_slots(self._ledger.sum(Column.RESERVED, name)),
                waiting=without_pod_slots(total(waiting[name])),
            )

    def queue_of(self, pod: Pod) -> str:
        group = (
            self._groups.get(pod.group_key) if pod.spec.group and pod.spec.scheduler in self._names else None
        )
        return group.queue if group else ""

    def likeness(self, job: Job) -> Hashable:
        job = cast(GroupJob, job)
        minimum = job.group.min_resources, job.group.quota_needs
        return job.scheduler, job.queue, job.is_admitted, bool(job.pods), job.gang, minimum, job.own_obstacles

    def obstacles(self, job: Job) -> list[Obstacle]:
        if any(QUEUES.is_unknown(self._cluster, name) for name in with_ancestors(job.queue, self._queues)):
            return [Obstacle(Reason.UNKNOWN, "it depends on its queue, which could not be read")]
        found = self._instances[job.scheduler].obstacles(cast(GroupJob, job))
        if not found and job.is_admitted and any(each.sample.spec.gates for each in job.gang.members):
            return [Obstacle(Reason.UNKNOWN, "it depends on whether Volcano lifts the gate of its queue")]
        return found

    def can_ever_start(self, job: Job) -> bool | None:
        job = cast(GroupJob, job)
        if QUEUES.is_unknown(self._cluster, job.queue):
            return None
        answers = {self._is_allowed_alone(job, each) for each in self._instances[job.scheduler].likely_rules}
        is_allowed = answers.pop() if len(answers) == 1 else None
        is_incomplete = any(reason is Reason.GANG for reason, _ in job.own_obstacles)
        if is_allowed is False or (is_incomplete and (job.pods or not job.gang.members)):
            return False if is_allowed is False else None
        fits = could_fit(job, self._emptied)
        if fits is False and self._placer.schedulers.may_add_a_node(job.gang.members[0].sample):
            return None
        return fits and (None if job.own_obstacles else is_allowed)

    def together(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, list[Obstacle]]]:
        for instance in dict.fromkeys(self._instances.values()):
            yield from instance.together(cast(Sequence[GroupJob], jobs))

    def attempt(self, job: Job, ended: Ended, thorough: bool) -> Outcome:
        return self._instances[job.scheduler].attempt(cast(GroupJob, job), ended, thorough)

    def doubt(self, job: Job) -> str | None:
        with self._placer.steps.unbounded():
            return self._doubts[job.scheduler].of(cast(GroupJob, job))

    def facts(self, job: Job) -> tuple[Fact, ...]:
        return POD_GROUPS.fact(job.key), QUEUES.fact(job.queue)

    def _is_allowed_alone(self, job: GroupJob, rules: Rules) -> bool | None:
        """Whether its queue and its quotas would let the job start, with every other job gone."""
        if closure := rules.limits.closure(job.queue):
            return None if closure.holders else False
        breaches = rules.breaches(job, Course()) if not job.is_admitted or job.own_obstacles else ()
        if any(each.is_for_good for each in breaches):
            return False
        minimum = NOTHING if job.is_admitted else job.minimum
        past_minimum = list(rules.limits.past_capability(job.queue, minimum, None))
        past_pods = list(rules.limits.past_capability(job.queue, job.gang.least_requests, None))
        sure = past_minimum + (past_pods if job.gang.has_one_minimum else [])
        # Only a limit that an operator has set holds once the cluster grows.
        may_grow = job.gang.members and self._placer.schedulers.may_add_a_node(job.gang.members[0].sample)
        if any(each.is_stated or not may_grow for each in sure):
            return False
        return None if past_minimum or past_pods else True

    @cached_property
    def _emptied(self) -> Room:
        return emptied(self._placer)
