"""KAI's policy. KAI admits nothing ahead of time, so a job is a PodGroup whose pods wait."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from math import ceil
from weakref import proxy

from schedrift.integrations.kai.accounting import charged
from schedrift.integrations.kai.actions import requests_of
from schedrift.integrations.kai.filters import as_kai_reads
from schedrift.integrations.kai.gangs import Gangs, GroupPods
from schedrift.integrations.kai.namesakes import merged_with
from schedrift.integrations.kai.pod_blockers import PodBlockers
from schedrift.integrations.kai.preemption import KaiPreemption, evictions
from schedrift.integrations.kai.queues import Breach, holds_room
from schedrift.integrations.kai.resources import GPU, POD_GROUPS, QUEUES, awaited_node, priority_of
from schedrift.model import JobState, Pod, Preemption, QueueUsage, Reason, Ref, WordedCause, total_requests
from schedrift.model.resources import NOTHING, without_pod_slots
from schedrift.scheduling import Blocker, Choices, Gang, Policy, Scheduler, Taken, Unit, World, covering
from schedrift.scheduling.lending import Stake, flavor_usages, with_the_rest
from schedrift.scheduling.policy import by_queue
from schedrift.scheduling.preemption import IN_NO_GROUP, NO_PREEMPTION, Eviction, unknown
from schedrift.scheduling.refusal_messages import KnownRefusals


class KaiPolicy(Policy[Unit]):
    # KAI's refusals are read for a whole gang at once, among its doubts.
    known_refusals = KnownRefusals(cause="", message="")

    def __init__(self, world: World, schedulers: Sequence[Scheduler], pods: Sequence[Pod]) -> None:
        super().__init__(world, schedulers, pods)
        self.has_queues = any(kind.objects(self.cluster) is not None for kind in (POD_GROUPS, QUEUES))

    def jobs(self) -> Iterator[Unit]:
        keys = dict.fromkeys(pod.own_group_key for pod in self.pods)
        groups = (self._gangs[key] for key in keys if key in self._gangs.queues.groups)
        return (self._job(group) for group in groups if group.waiting or group.gated)

    def as_scheduled(self, pod: Pod) -> Pod:
        return as_kai_reads(pod, self.cluster)

    def reserve(self) -> None:
        """A pod that KAI has sent to its binder has its room as surely as one that is bound."""
        for pod in self.pods:
            if node := awaited_node(pod, self.cluster):
                self.world.reserve(pod, None)
                self.world.assume(pod, node, self.world.holders.of(pod))

    def queues(self) -> Iterator[QueueUsage]:
        queues = self._gangs.queues
        waiting, used = defaultdict[str, Counter[str]](Counter), defaultdict[str, dict[str, int]](dict)
        for job in self.units:
            for name in queues.ancestry(job.queue):
                waiting[name].update(job.requests)
        for (name, resource, is_of_quota), amount in queues.used.items():
            if not is_of_quota:
                used[name][resource] = ceil(amount / 100) if resource == GPU else amount
        leaves = queues.by_name.keys() - {queue.parent for queue in queues.by_name.values()}
        stakes = [
            Stake(name, resource, quota, used[name].get(resource, 0))
            for name in sorted(leaves)
            for resource, quota in queues.by_name[name].quota.items()
        ]
        snapshot = self.world.snapshot
        whole = {
            name: snapshot.allocatable_index(name).total(snapshot.nodes.all)
            for name in {stake.resource for stake in stakes}
        }
        flavors = flavor_usages(with_the_rest(stakes, whole))
        for name, queue in sorted(queues.by_name.items()):
            yield QueueUsage(
                name=name,
                scheduler=self.schedulers[0].names[0],
                parent=queue.parent,
                is_open=True,
                limit=queue.limit,
                used=without_pod_slots(used[name]),
                reserved=NOTHING,
                waiting=without_pod_slots(waiting[name]),
                flavors=flavors[name],
            )

    def blockers(self, job: Unit, variant: int | None = None) -> list[Blocker]:
        self.world.steps.spend(30)
        found = [*job.own_blockers, *(self._past_a_bound(breach, job) for breach in self._breaches(job))]
        if job.gang.has_enough_pods:
            found += self.gang_fit.blockers(job)
        if other := self._gangs.namesakes.waiting(job.ref.key):
            found.append(Blocker(Reason.GANG, merged_with(other)))
        if variant is not None and (doubt := self._gangs.doubt(self._gangs[job.ref.key])):
            found.append(Blocker(Reason.UNKNOWN, doubt))
        return found

    def equivalence_key(self, job: Unit) -> Hashable:
        pods = self._gangs[job.ref.key]
        kind = pods.group.is_preemptible, pods.group.priority_class, self._gangs.doubt(pods)
        is_merged = self._gangs.namesakes.any(job.ref.key)
        return job if is_merged else (super().equivalence_key(job), job.queue, kind)

    def can_ever_start(self, job: Unit) -> bool | None:
        reasons = {blocker.reason for blocker in job.own_blockers}
        is_merged = self._gangs.namesakes.any(job.ref.key)
        is_too_large = job.gang.has_one_minimum and any(
            one.exceeds_limit_alone for one in self._breaches(job)
        )
        if Reason.QUEUE in reasons or is_too_large:
            return None if is_merged else False
        fits = super().can_ever_start(job)
        return None if fits and (is_merged or self._gangs.doubt(self._gangs[job.ref.key])) else fits

    def overriding_blocker(self, pod: Pod, fits: bool) -> Blocker | None:
        return self._pod_blockers.binding(pod) or (None if fits else self._pod_blockers.preempting(pod))

    def pod_blocker(self, pod: Pod) -> Blocker | None:
        return self._pod_blockers.of(pod)

    def chosen_node(self, pod: Pod) -> str | None:
        return self._pod_blockers.surest_node(pod)

    def turns(self, units: Sequence[Unit], choices: Choices, *, is_settled: bool) -> Iterator[Unit]:
        """Fair shares order the queues, and we do not follow them. So every other queue goes first."""
        is_own = choices.target and choices.target.ref.kind == POD_GROUPS.group_kind
        target = choices.target if is_own else None
        if target and choices.variant >= len(self._preemption.variants):
            units = sorted(units, key=lambda unit: -requests_of(unit)[GPU] * (unit.queue != target.queue))
        # Others can only take more away from a target that is blocked already, and that evicts nothing.
        for unit in (
            units if is_settled and (choices.preempts or not (target and self.blockers(target, 0))) else ()
        ):
            self.world.steps.spend(5)
            is_ahead = not target or unit.queue != target.queue or _rank(unit) <= _rank(target)
            if (
                is_ahead
                and unit.is_job
                and not (unit is target or unit.own_blockers or unit.ref in self.world.ended)
            ):
                yield unit
                if (
                    target
                    and unit in self.world.placed
                    and (unit.queue != target.queue or unit.priority > target.priority)
                ):
                    self._preemption.grow(unit, self._preemption.variants[0])
        yield from filter(None, [target])
        if is_settled and choices.preempts:
            self._preemption.evict_for_all(units, choices.variant if target else -1, target)

    @cached_property
    def may_preempt(self) -> bool:
        return bool(self.pods and self._preemption.variants[-1].settings.actions)

    def preemption(self, unit: Unit) -> Preemption:
        if unit.is_job:
            return self._preemption.verdict(unit)
        is_unknown = POD_GROUPS.is_unknown(self.cluster, unit.pods[0].own_group_key)
        return unknown("it depends on its PodGroup, which could not be read") if is_unknown else NO_PREEMPTION

    def causes(self, unit: Unit) -> Iterable[WordedCause]:
        return self._preemption.causes(unit) if unit.is_job else [IN_NO_GROUP]

    def preemption_key(self, unit: Unit) -> object:
        is_plain = unit.is_job and not self._gangs.queues.groups[unit.ref.key].preemption_delay
        return super().preemption_key(unit) if is_plain else unit

    def evictions(self) -> Iterable[Eviction]:
        return evictions(self.cluster)

    def lines(self) -> Iterable[Sequence[Unit]]:
        return by_queue(sorted((unit for unit in self.units if unit.is_job), key=_rank))

    def may_start_before(self, other: Unit, job: Unit) -> bool:
        return not job.is_ahead_of_its_like(other)

    def choices(self, target: Unit, *, thorough: bool) -> Iterator[Choices]:
        """In the later variants, the largest gangs of other queues go first."""
        has_other_queues = any(unit.queue != target.queue for unit in self.units)
        for variant in range(len(self._preemption.variants) * (3 if has_other_queues else 1)):
            yield from (one._replace(variant=variant) for one in super().choices(target, thorough=thorough))

    def allows(self, unit: Unit, taken: Taken, variant: int) -> bool:
        queues = self._gangs.queues
        return not any(queues.breaches(queues.groups[unit.ref.key], charged(taken.items())))

    def charge(self, unit: Unit, taken: Taken) -> None:
        self._preemption.variants[0].charge(unit.ref, charged(taken.items()), 1)

    def release(self, holder: Ref) -> None:
        if holder.kind == POD_GROUPS.group_kind:
            pods = self.cluster.pods_by_own_group.get(holder.key, ())
            held = ((pod.spec, 1) for pod in pods if holds_room(pod, self.cluster))
            self._preemption.variants[0].charge(holder, charged(held), -1)

    def _job(self, pods: GroupPods) -> Unit:
        group, missing = pods.group, max(pods.missing, 1)
        waiting = {pod.key: self.as_scheduled(pod) for pod in pods.in_order}
        # KAI places the first pods or none, and tries no other before that. Subgroups have their own order.
        tried = list(waiting.values())[: None if group.unmodelled else missing]
        return Unit(
            ref=POD_GROUPS.ref(pods.key),
            uid=group.uid,
            owner=group.owner,
            scheduler=(pods.waiting or pods.gated)[0].spec.scheduler,
            queue=group.queue,
            created=group.created,
            priority=priority_of(group, self.cluster),
            state=JobState.PARTIAL if pods.placed else JobState.QUEUED,
            has_minimum=pods.missing <= 0,
            gang=Gang(self.world.pod_sets(tried), missing),
            pods=list(waiting.values()),
            running=pods.placed,
            own_blockers=tuple(self._gangs.blockers(pods.key)),
            requests=without_pod_slots(total_requests([*pods.waiting, *pods.gated])),
        )

    def _breaches(self, job: Unit) -> Iterator[Breach]:
        return self._gangs.queues.breaches(self._gangs.queues.groups[job.ref.key], requests_of(job))

    def _past_a_bound(self, breach: Breach, job: Unit) -> Blocker:
        amounts = Counter[str]() if breach.exceeds_limit_alone else self._gangs.queues.holders[breach.account]
        self.world.steps.spend(len(amounts))
        ranked = sorted(+amounts, key=lambda key: (-amounts[key], key))
        held = {POD_GROUPS.ref(key): amounts[key] for key in ranked if key != job.ref.key}
        return Blocker(breach.reason, breach.message, held, partial(covering, breach.excess, held))

    @cached_property
    def _preemption(self) -> KaiPreemption:
        return KaiPreemption(proxy(self), self._gangs)  # A cycle would outlive the audit.

    @cached_property
    def _gangs(self) -> Gangs:
        return Gangs(self.cluster, self.schedulers)

    @cached_property
    def _pod_blockers(self) -> PodBlockers:
        return PodBlockers(self.world, self._gangs)


def _rank(job: Unit) -> tuple[int, bool, int]:
    """Within a queue, a gang that lacks its minimum goes before the spare pods of its equals."""
    return -job.priority, job.has_minimum, job.created or 0
