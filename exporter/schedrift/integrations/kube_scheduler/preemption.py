"""Whether kube-scheduler preempts for a pod, why not, and what follows when it does."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count, islice

from schedrift.integrations.kube_scheduler.victims import LEAST_SAMPLE, Victims, best
from schedrift.model import Cause, Pod, Preemption, Ref, WordedCause
from schedrift.scheduling import AnyPolicy, Choices, Unit
from schedrift.scheduling.node_choices import NODES_COMPARED
from schedrift.scheduling.preemption import (
    NEVER_PREEMPTS,
    NO_PREEMPTION,
    evicts,
    least_priority,
    not_enough,
    outranked,
    unknown,
)

# From this release on, each refusal says what the plugin found, if it is on.
_REFUSALS_TELL_FROM = (1, 24)
_PLUGIN_OFF = WordedCause(
    Cause.OFF,
    "its scheduler's refusals show that the DefaultPreemption plugin is off",
    "enable DefaultPreemption under postFilter in its scheduler's profile",
)


class DefaultPreemption:
    def __init__(self, policy: AnyPolicy) -> None:
        self._policy, self._world, self._victims = policy, policy.world, Victims(policy.world)

    @cached_property
    def has_unequal_priorities(self) -> bool:
        waiting = [pod.spec.priority for pod in self._policy.pods]
        return bool(waiting) and max(waiting) > min(self._victims.priorities[:1] + waiting)

    def verdict(self, unit: Unit) -> Preemption:
        pod, world = unit.pods[0], self._world
        if not (self._may_preempt(unit) and self._victims.may_exist(pod.spec.priority)):
            return NO_PREEMPTION
        fit = world.schedulers.verdict(pod, world.snapshot)
        # For a pod that fits, the search for victims could try every node in vain.
        if (fit.fits and not unit.is_job) or not any(self._victims.candidates(pod, pod.spec.priority)):
            return NO_PREEMPTION
        if doubt := next(self._doubts(unit, fit.unknowns), None):
            return unknown(doubt)
        candidates = [*islice(self._victims.candidates(pod, pod.spec.priority), LEAST_SAMPLE + 1)]
        first, *others = best(candidates)
        has_ties = any(one.has_ties and one.rank[1] <= first.rank[1] for one in candidates)
        holders = [self._holders(one.victims) for one in (first, *others)]
        is_random = has_ties or len(candidates) > LEAST_SAMPLE or any(one != holders[0] for one in holders)
        return evicts(None if is_random else holders[0])

    def causes(self, unit: Unit) -> Iterator[WordedCause]:
        pod, victims, world = unit.pods[0], self._victims, self._world
        if not (world.is_short(unit.gang) or world.schedulers.verdict(pod, world.snapshot).reason):
            return
        yield from [NEVER_PREEMPTS] * pod.spec.never_preempts + [_PLUGIN_OFF] * (
            self._is_on.get(unit.scheduler) is False
        )
        if any(victims.candidates(pod, pod.spec.priority)):
            return
        higher = (priority for priority in victims.priorities if priority >= pod.spec.priority)
        if (
            enough := least_priority(higher, lambda priority: any(victims.candidates(pod, priority)))
        ) is None:
            yield not_enough(())
            return
        nearest = [*islice(victims.candidates(pod, enough), NODES_COMPARED)]
        in_the_way = [
            victim for one in nearest for victim in one.victims if victim.spec.priority >= pod.spec.priority
        ]
        yield outranked(pod.spec.priority, self._holders(in_the_way), enough, "its priorityClassName")
        usable = islice(world.snapshot.nodes.members(victims.usable_nodes(pod)), NODES_COMPARED)
        present = (other for node in usable for other in world.snapshot.pods_on(node.name))
        if lower := [other for other in present if other.spec.priority < pod.spec.priority]:
            yield not_enough(self._holders(lower))

    def turns(self, units: Sequence[Unit], choices: Choices) -> Iterator[Unit]:
        """A pod that outranks a preemptor may take the room that it has freed, so all then try again."""
        world, target, serial = self._world, choices.target, count()
        lines = [*self._policy.alike(units)]
        lines += [[target]] if target and target in units else []
        heads = sorted((self._rank(line[0], choices), next(serial), line, 0) for line in lines)
        refused = heads[:0]
        world.steps.spend(3 * len(heads))
        for pod in (pod for pod in self._policy.pods if pod.status.nominated):
            world.reserve(pod, None)
        while heads:
            head = _, _, line, index = heapq.heappop(heads)
            unit = line[index]
            world.steps.spend(2)
            is_left_out = unit.ref in world.ended or (target and unit.ref in target.own_parts)
            if not (is_left_out or world.runs(unit) or (unit is target and len(line) > 1)):
                if (evicted := self._make_room(unit, choices)) is not None:
                    again = ((self._rank(victim, choices), next(serial), [victim], 0) for victim in evicted)
                    heads, refused = sorted([*heads, *refused, head, *again]), []
                    world.steps.spend(len(heads))
                    continue
                yield unit
                if not world.runs(unit):
                    refused.append(head)
                    continue
            if index + 1 < len(line):
                heapq.heappush(heads, (self._rank(line[index + 1], choices), next(serial), line, index + 1))

    def _rank(self, unit: Unit, choices: Choices) -> tuple[object, ...]:
        """A failed try sends a pod to the back, so a lone target may come after any that it cannot evict.

        For the same cause, pods of one priority come in any order. The variant 1 takes the largest first.
        """
        requests = unit.gang.least_requests.items() if choices.variant else ()
        size = sorted((("/" not in name, name, -amount) for name, amount in requests))
        is_last = unit is choices.target and not unit.is_job
        is_nominated = any(pod.status.nominated for pod in unit.pods[:1])
        return (
            is_last and not self._may_preempt(unit),
            -unit.priority,
            is_last,
            not is_nominated,
            size,
            unit.order,
        )

    def _make_room(self, unit: Unit, choices: Choices) -> list[Unit] | None:
        """Returns the units of this scheduler that wait again, or None if nothing was evicted."""
        world = self._world
        if unit.is_job or not (self._may_preempt(unit) and world.is_short(unit.gang)):
            return None
        pod = unit.gang.pod_sets[0].sample
        candidates = best([*islice(self._victims.candidates(pod, unit.priority), LEAST_SAMPLE)])
        # Advice must not rest on a preemption that may not come.
        if not candidates or (unit is choices.target and any(self._doubts(unit, ()))):
            return None
        by_node = {candidate.node: candidate.victims for candidate in candidates}
        nodes, evicted = world.snapshot.nodes.named(by_node), list[Unit]()
        for victim in by_node[choices.node(world.snapshot, pod.spec.requests, nodes, ())]:
            is_remade = victim.spec.scheduler == unit.scheduler and not victim.status.terminating
            if is_remade and not world.unit_of(victim):
                world.adopt(self._policy.lone_unit(victim))
            evicted += filter(None, [world.unit_of(victim)] if is_remade else ())
            world.evict(victim, unit)
        return evicted

    def _may_preempt(self, unit: Unit) -> bool:
        return not unit.pods[0].spec.never_preempts and self._is_on.get(unit.scheduler, True)

    def _doubts(self, unit: Unit, unknowns: Sequence[str]) -> Iterator[str]:
        pod, cluster, snapshot = unit.pods[0], self._world.cluster, self._world.snapshot
        if not self._world.schedulers.serving(unit.scheduler):
            yield f"the rules of {unit.scheduler} are not modelled"
        if unit.is_job or self._policy.pod_blocker(pod):
            yield "preemption for gangs and under elastic quotas is not modelled"
        if pod.status.refusal and unit.scheduler not in self._is_on:
            yield "its scheduler's refusals do not show whether preemption is on"
        unmodelled = self._policy.known_refusals.unmodelled(pod)
        yield from (f"it depends on {rule}" for rule in (*unknowns, *pod.spec.unmodelled, unmodelled) if rule)
        if pod.claims or cluster.needs_devices(pod):
            yield "it depends on when volumes and device claims are released"
        if self._victims.usable_nodes(pod) & (snapshot.with_unreadable_pods | snapshot.unreadable_nodes):
            yield "it depends on a pod or a node that could not be read"

    @cached_property
    def _is_on(self) -> Mapping[str, bool]:
        """By `schedulerName`, where refusals tell. The plugin is on by default."""
        refused = [pod for pod in self._policy.pods if " nodes are available" in pod.refusal_message]
        tells = self._world.cluster.least_release >= _REFUSALS_TELL_FROM
        off = {pod.spec.scheduler: False for pod in refused if tells and not pod.status.nominated}
        return off | {pod.spec.scheduler: True for pod in refused if "preemption: " in pod.refusal_message}

    def _holders(self, pods: Sequence[Pod]) -> set[Ref]:
        return {self._world.holders.job_of(pod) or pod.ref for pod in pods}
