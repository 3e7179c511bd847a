"""Volcano's policy. A job is a PodGroup, which is first admitted to its queue and then placed."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from schedrift.integrations.volcano import messages
from schedrift.integrations.volcano.hierarchy import with_ancestors
from schedrift.integrations.volcano.jobs import groups, preemption
from schedrift.integrations.volcano.jobs.actions import Actions
from schedrift.integrations.volcano.jobs.causes import Causes
from schedrift.integrations.volcano.jobs.doubts import Doubts
from schedrift.integrations.volcano.jobs.groups import GroupReader, GroupUnit, PodGroups
from schedrift.integrations.volcano.jobs.instance import Instance
from schedrift.integrations.volcano.jobs.ledger import Column, Ledger, PodGroupUsage
from schedrift.integrations.volcano.jobs.pod_blockers import PodBlockers
from schedrift.integrations.volcano.jobs.quotas import Quotas
from schedrift.integrations.volcano.jobs.session import STEPS_TO_CHARGE, Session, rank
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES
from schedrift.integrations.volcano.uncounted import without
from schedrift.model import Fact, Pod, Preemption, QueueUsage, Reason, Ref, WordedCause
from schedrift.model.resources import times, total, without_pod_slots
from schedrift.scheduling import Blocker, Choices, Policy, Scheduler, Taken, Unit, World, ways_to_choose
from schedrift.scheduling.lending import flavor_usages
from schedrift.scheduling.policy import by_queue
from schedrift.scheduling.preemption import IN_NO_GROUP, NO_PREEMPTION, Eviction, unknown


class VolcanoPolicy(Policy[GroupUnit]):
    known_refusals = messages.KNOWN_REFUSALS
    clears_nominations = False

    def __init__(self, world: World, schedulers: Sequence[Scheduler], pods: Sequence[Pod]) -> None:
        super().__init__(world, schedulers, pods)
        self.has_queues = any(kind.objects(self.cluster) is not None for kind in (POD_GROUPS, QUEUES))
        self._queues, self._quotas = QUEUES.objects(self.cluster) or {}, Quotas(world)
        self._names = [name for scheduler in schedulers for name in scheduler.scope.scheduler_names]

    def jobs(self) -> list[GroupUnit]:
        return sorted((job for _, job in self._groups.values() if job), key=lambda job: job.order)

    def as_scheduled(self, pod: Pod) -> Pod:
        return groups.as_scheduled(pod, self.world)

    def reserve(self) -> None:
        for instance in dict.fromkeys(self._instances.values()):
            for job in instance.jobs:
                self._pod_blockers.reserve(job)

    def queues(self) -> Iterator[QueueUsage]:
        waiting = defaultdict[str, list[Mapping[str, int]]](list)
        for job in self.jobs():
            for account in self._ledger.ancestry(job.queue) if job.queue in self._queues else ():
                waiting[account].append(job.requests)
        flavors = flavor_usages(self._instances[self._names[0]].stakes() if self._queues else ())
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
                flavors=flavors[name],
            )

    def blockers(self, job: GroupUnit, variant: int | None = None) -> list[Blocker]:
        if any(QUEUES.is_unknown(self.cluster, name) for name in with_ancestors(job.queue, self._queues)):
            return [Blocker(Reason.UNKNOWN, "it depends on its queue, which could not be read")]
        instance = self._instances[job.scheduler]
        if variant is not None:
            return self._past_a_quota(job) or instance.variants[variant][0].blockers(job)
        found = instance.blockers(job)
        if not found and job.is_admitted and any(pod.spec.gates for pod in job.pods):
            return [Blocker(Reason.UNKNOWN, "it depends on whether Volcano lifts the gate of its queue")]
        return found

    def equivalence_key(self, job: GroupUnit) -> Hashable:
        minimum = job.group.min_resources, job.group.quota_needs
        quotas = job.ref if job.ref.namespace in self._quotas.by_namespace and job.pods else None
        return (
            super().equivalence_key(job),
            job.scheduler,
            job.queue,
            job.is_admitted,
            job.has_minimum,
            minimum,
            quotas,
        )

    def can_ever_start(self, job: GroupUnit) -> bool | None:
        if QUEUES.is_unknown(self.cluster, job.queue):
            return None
        answers = {rules.allows_alone(job) for rules in self._instances[job.scheduler].likely_rules}
        is_allowed = answers.pop() if len(answers) == 1 else None
        if is_allowed is False or any(blocker.change for blocker in job.own_blockers):
            return False
        if job.lacks_pods and (job.pods or not job.gang.pod_sets):
            return None
        return self.emptied.could_fit(job) and (None if job.own_blockers else is_allowed)

    def to_get_pods(self, job: GroupUnit) -> str:
        ways = (
            "take enqueue out of Volcano's actions, or give its PodGroup a minResources that the cluster has"
        )
        return "" if job.is_admitted else ways

    def doubt(self, job: GroupUnit) -> Blocker | None:
        return self._doubts[job.scheduler].of(job)

    def evidence(self, job: GroupUnit) -> tuple[Fact, ...]:
        return POD_GROUPS.fact(job.ref.key), QUEUES.fact(job.queue)

    def is_only_behind(self, job: GroupUnit) -> bool:
        return not job.group.phase and self.cluster.has_bound_lately(job.scheduler)

    def overriding_blocker(self, pod: Pod, fits: bool) -> Blocker | None:
        return self._pod_blockers.overriding(pod, fits=fits)

    def pod_blocker(self, pod: Pod) -> Blocker | None:
        return self._pod_blockers.of(pod, self._job_of(pod))

    def chosen_node(self, pod: Pod) -> str | None:
        return messages.given_node(pod)

    @cached_property
    def may_preempt(self) -> bool:
        confs = (
            conf for instance in self._instances.values() if instance.jobs for conf in instance.likely_confs
        )
        ranks = {
            (usage.group.queue, self._pod_groups.priority(ref)) for ref, usage in self._ledger.usages.items()
        }
        is_read = any(instance.conf for instance in self._instances.values())
        return any(conf.evicting_actions for conf in confs) and (is_read or len(ranks) > 1)

    def preemption(self, unit: Unit) -> Preemption:
        if not isinstance(unit, GroupUnit):
            return unknown("it depends on its PodGroup") if self._is_group_unknown(unit) else NO_PREEMPTION
        return preemption.verdict(unit, self._instances[unit.scheduler], self._pod_groups)

    def causes(self, unit: Unit) -> Iterable[WordedCause]:
        if not isinstance(unit, GroupUnit):
            return [IN_NO_GROUP]
        return Causes(unit, self._instances[unit.scheduler], self._pod_groups)

    def preemption_key(self, unit: Unit) -> object:
        if not isinstance(unit, GroupUnit):
            return self._is_group_unknown(unit)
        is_nominated = any(pod.status.nominated for pod in unit.pods)
        return unit if is_nominated else (self.equivalence_key(unit), unit.priority)

    def evictions(self) -> Iterable[Eviction]:
        return preemption.evictions(self._pod_groups)

    def lines(self) -> Iterator[Sequence[Unit]]:
        for instance in dict.fromkeys(self._instances.values()):
            if jobs := [job for job in instance.jobs if job.ref in self._ledger.usages]:
                yield from by_queue(sorted(jobs, key=partial(rank, *instance.variants[0])))

    def may_start_before(self, other: Unit, job: GroupUnit) -> bool:
        return not job.is_ahead_of_its_like(other)

    def choices(self, target: GroupUnit, *, thorough: bool) -> Iterator[Choices]:
        instance = self._instances[target.scheduler]
        for variant in range(len(instance.variants if self.may_preempt else instance.likely_rules)):
            yield from (Choices(target, node, variant) for node in ways_to_choose(thorough=thorough))

    def turns(self, units: Sequence[Unit], choices: Choices, *, is_settled: bool) -> Iterator[Unit]:
        target, chosen = choices.target, None if units is self.units else set(units)
        own = self._instances[target.scheduler] if isinstance(target, GroupUnit) else None
        # Advice must also hold if the resourcequota plugin is on and has not shown itself.
        if isinstance(target, GroupUnit) and self._past_a_quota(target):
            return
        distinct = dict.fromkeys(self._instances.values())
        instances = (instance for instance in distinct if instance.jobs and is_settled)
        for instance in sorted(instances, key=lambda instance: instance is own):
            # Where another system's job is the target, the variant that evicts most is taken.
            rules, conf = instance.variants[
                choices.variant if instance is own else -len(instance.likely_rules)
            ]
            jobs = (job for job in instance.jobs if chosen is None or job in chosen)
            yield from Session(rules, jobs, choices, Actions(rules, conf, self._pod_groups)).turns()

    def allows(self, unit: Unit, taken: Taken, variant: int) -> bool:
        likely = self._instances[unit.scheduler].likely_rules
        rules = likely[variant % len(likely)]
        is_due = isinstance(unit, GroupUnit) and unit.ref in self._ledger.usages and rules.has_pods(unit)
        return is_due and not any(rules.limits.at_allocation(unit.queue, _requests(taken)))

    def charge(self, unit: Unit, taken: Taken) -> None:
        self.world.steps.spend(STEPS_TO_CHARGE)
        self._ledger.place(unit.ref, _requests(taken), sum(taken.values()))

    def release(self, holder: Ref) -> None:
        if holder in self._ledger.usages:
            self._ledger.change(holder, None)
        self._quotas.release(holder)

    def _past_a_quota(self, job: GroupUnit) -> list[Blocker]:
        is_admitted = job.is_admitted or job in self.world.admitted
        breaches = () if is_admitted else self._quotas.breaches(job, by_plugin=True)
        return [self._quotas.blocker(job, breach) for breach in breaches]

    def _is_group_unknown(self, lone: Unit) -> bool:
        return POD_GROUPS.is_unknown(self.cluster, lone.pods[0].group_key)

    @cached_property
    def _pod_groups(self) -> PodGroups:
        return PodGroups(self.cluster)

    def _job_of(self, pod: Pod) -> GroupUnit | None:
        return self._groups.get(POD_GROUPS.ref(pod.group_key), (None, None))[1]

    @cached_property
    def _groups(self) -> Mapping[Ref, tuple[PodGroupUsage, GroupUnit | None]]:
        reader, by_key = GroupReader(self.world, self._names), POD_GROUPS.objects(self.cluster) or {}
        return {POD_GROUPS.ref(key): reader.read(POD_GROUPS.ref(key), group) for key, group in by_key.items()}

    @cached_property
    def _ledger(self) -> Ledger:
        usages = {ref: usage for ref, (usage, _) in self._groups.items()}
        return Ledger(self._queues, usages, self.world.journal)

    @cached_property
    def _instances(self) -> Mapping[str, Instance]:
        """The first instance that answers to each `schedulerName`."""
        instances, jobs = dict[str, Instance](), self.jobs()
        for scheduler in self.schedulers:
            if names := set(scheduler.scope.scheduler_names) - instances.keys():
                own = [job for job in jobs if job.scheduler in names]
                instance = Instance(scheduler, own, self._ledger, self._quotas, self.gang_fit)
                instances |= dict.fromkeys(names, instance)
        return instances

    @cached_property
    def _doubts(self) -> Mapping[str, Doubts]:
        return {name: Doubts(instance) for name, instance in self._instances.items()}

    @cached_property
    def _pod_blockers(self) -> PodBlockers:
        return PodBlockers(self.world, self._ledger)


def _requests(taken: Taken) -> dict[str, int]:
    return total(times(spec.requests, number) for spec, number in taken.items())
