"""The policy of kube-scheduler, and of its build with scheduler-plugins. It has gangs, but no queues."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from weakref import proxy

from schedrift.cluster.api_resources import PREEMPTED
from schedrift.fit import NodeSet
from schedrift.integrations.kube_scheduler.pod_groups import (
    COSCHEDULING_GROUPS,
    PodGroup,
    PodGroups,
    gang_of,
    group_of,
)
from schedrift.integrations.kube_scheduler.preemption import DefaultPreemption
from schedrift.model import JobState, Pod, Preemption, Reason, Ref, Why, WordedCause, kinds, total_requests
from schedrift.model.resources import without_pod_slots
from schedrift.model.words import quoted
from schedrift.scheduling import Blocker, Choices, Gang, Policy, Unit, names
from schedrift.scheduling.preemption import Eviction

_OVER_ELASTIC_QUOTA = re.compile(r"ElasticQuota.* is more than (?:Max|min)")


class KubeSchedulerPolicy(Policy[Unit]):
    def jobs(self) -> list[Unit]:
        return list(self._gangs.values())

    def reserve(self) -> None:
        """A member that awaits the others keeps its room from all other pods."""
        for pod in (pod for gang in self.jobs() for pod in gang.pods if pod.status.nominated):
            self.world.reserve(pod, pod.status.nominated)

    def overriding_blocker(self, pod: Pod, fits: bool) -> Blocker | None:
        if fits or not self._awaiting or not (awaiting := self._awaiting.get(gang_of(pod))):
            return None
        if self.world.schedulers.verdict(pod, self.world.snapshot, heeds_nominees=False).reason:
            return None
        return Blocker(Reason.GANG, ("fits alone, but not beside ", names(*awaiting), " of its own gang"))

    def pod_blocker(self, pod: Pod) -> Blocker | None:
        refusal, gang = pod.refusal_message, self._gang_of(pod)
        if gang_of(pod) and isinstance(missing := group_of(pod, self.cluster), str):
            return Blocker(Reason.GANG, missing)
        if gang and gang.own_blockers:
            return gang.own_blockers[0]
        if _OVER_ELASTIC_QUOTA.search(refusal):
            return Blocker(Reason.QUOTA, f"its scheduler says: {quoted(refusal)}")
        if gang and refusal and gang.gang.missing > 1:
            # Its room may have gone to other members, on nodes that we cannot foresee.
            words = f"fits alone, but was refused with its gang: {quoted(refusal)}"
            return Blocker(Reason.GANG, words)
        assumed = self._perhaps_assumed.get(pod.spec.scheduler, 0) if refusal and not gang else 0
        if assumed and not self.world.schedulers.verdict(pod, self.world.snapshot).fits & ~assumed:
            return Blocker(Reason.UNKNOWN, "depends on the room that is kept for pods that await their gangs")
        return None

    @cached_property
    def may_preempt(self) -> bool:
        return self._preemption.has_unequal_priorities

    def preemption(self, unit: Unit) -> Preemption:
        return self._preemption.verdict(unit)

    def causes(self, unit: Unit) -> Iterator[WordedCause]:
        return self._preemption.causes(unit)

    def preemption_key(self, unit: Unit) -> object:
        """Replicas share their gang. A nominee does not count against itself."""
        pod = unit.pods[0]
        return unit if unit.is_job or pod.status.nominated else (id(unit.gang), pod.status.refusal)

    def evictions(self) -> Iterator[Eviction]:
        for event in PREEMPTED.about(kinds.POD, self.cluster):
            preemptor = Ref(event.related, kinds.POD) if event.related else None
            yield Eviction(event.about, event.key, "", Why.PRIORITY, event.at, preemptor)

    def choices(self, target: Unit, *, thorough: bool) -> Iterator[Choices]:
        for variant in range(1 if target.is_job or len(self.alike(self.units)) < 3 else 2):
            yield from (one._replace(variant=variant) for one in super().choices(target, thorough=thorough))

    def turns(self, units: Sequence[Unit], choices: Choices, *, is_settled: bool) -> Iterator[Unit]:
        is_for_a_lone_pod = choices.target and not choices.target.is_job
        if is_settled and (is_for_a_lone_pod or (choices.preempts and self.may_preempt)):
            return self._preemption.turns(units, choices)
        return super().turns(units, choices, is_settled=is_settled)

    @cached_property
    def _preemption(self) -> DefaultPreemption:
        return DefaultPreemption(proxy(self))  # A cycle would outlive the audit.

    def _gang_of(self, pod: Pod) -> Unit | None:
        return self._gangs.get(ref) if self._gangs and (ref := gang_of(pod)) else None

    @cached_property
    def _gangs(self) -> Mapping[Ref, Unit]:
        groups, waiting = PodGroups(self.cluster), defaultdict[Ref, list[Pod]](list)
        for pod in self.pods:
            if not pod.spec.gates and (ref := groups.job_of(pod)):
                waiting[ref].append(pod)
        return {ref: self._unit(ref, pods) for ref, pods in waiting.items()}

    def _unit(self, ref: Ref, pods: list[Pod]) -> Unit:
        group = group_of(pods[0], self.cluster)
        running = [pod for pod in self.world.holders.pods(ref) if pod.uses_room]
        assert isinstance(group, PodGroup)
        missing = group.min_count - len(running)
        return Unit(
            ref=ref,
            owner=group.owner,
            scheduler=pods[0].spec.scheduler,
            created=group.created or pods[0].created,
            priority=pods[0].spec.priority,
            state=JobState.PARTIAL if running else JobState.QUEUED,
            has_minimum=missing <= 0,
            gang=Gang(self.world.pod_sets(pods), max(missing, 1)),
            pods=pods,
            running=running,
            own_blockers=tuple(_own_blockers(ref, group, len(running) + len(pods))),
            requests=without_pod_slots(total_requests(pods)),
        )

    @cached_property
    def _awaiting(self) -> Mapping[Ref | None, list[Ref]]:
        """The members of each gang that have been given a node. A group that cannot be read may be a gang."""
        members = defaultdict[Ref | None, list[Ref]](list)
        for pod in self.pods:
            ref = gang_of(pod) if pod.status.nominated else None
            if ref and (ref in self._gangs or isinstance(group_of(pod, self.cluster), str)):
                members[ref].append(pod.ref)
        return members

    @cached_property
    def _perhaps_assumed(self) -> Mapping[str, NodeSet]:
        """By scheduler, the nodes where Coscheduling may have assumed members without saying so."""
        nodes = defaultdict[str, NodeSet](int)
        for ref, gang in self._gangs.items():
            is_coscheduled = ref.kind == COSCHEDULING_GROUPS.group_kind
            if is_coscheduled and gang.gang.missing > 1 and gang.gang.has_enough_pods:
                nodes[gang.scheduler] |= self.world.schedulers.verdict(gang.pods[0], self.world.snapshot).fits
        return nodes


def _own_blockers(ref: Ref, group: PodGroup, members: int) -> Iterator[Blocker]:
    if members < group.min_count:
        words = f"only {members} of the {group.min_count} pods of its group {ref.name} exist and have no gate"
        yield Blocker(Reason.GANG, words)
    if group.has_topology:
        yield Blocker(Reason.UNKNOWN, "depends on the topology constraint of its group")
