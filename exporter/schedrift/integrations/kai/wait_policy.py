"""How KAI departs from the default scheduler when it leaves a pod waiting."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from schedrift.checks.refusal_messages import KnownRefusals
from schedrift.checks.schedulers import SchedulersByName
from schedrift.checks.wait_policy import Hold, WaitPolicy
from schedrift.fit import Snapshot
from schedrift.integrations.kai.accounting import ExtraBookings, charged
from schedrift.integrations.kai.filters import as_kai_reads
from schedrift.integrations.kai.gangs import Gang, Gangs
from schedrift.integrations.kai.resources import BIND_REQUESTS, POD_GROUPS, awaited_node
from schedrift.model import Pod, Reason
from schedrift.model.resources import total

_MOST_RIVALS = _MOST_NODES = 50


class KaiWaitPolicy(WaitPolicy):
    # `hold` reads KAI's refusals, for a whole gang at once.
    known_refusals = KnownRefusals(cause="", message="")

    def __init__(self, snapshot: Snapshot, schedulers: SchedulersByName) -> None:
        super().__init__(snapshot, schedulers)
        own = [each for each in schedulers.all if each.traits.wait_policy is type(self)]
        self._cluster = snapshot.cluster
        self._gangs = Gangs(self._cluster, own)
        self._doubts: dict[str, Hold | None] = {}

    def as_scheduled(self, pod: Pod) -> Pod:
        return as_kai_reads(pod, self._cluster)

    def gang(self, pod: Pod) -> str | None:
        return pod.own_group_key if pod.spec.own_group else None

    def reserve(self, gang: Sequence[Pod]) -> None:
        for pod in gang:
            if node := awaited_node(pod, self._cluster):
                self.snapshot.reserve(pod, node)

    def binding(self, pod: Pod) -> Hold | None:
        if (request := (BIND_REQUESTS.objects(self._cluster) or {}).get(pod.key)) and request.failures:
            return Hold(
                Reason.SCHEDULER_ERROR, f"KAI's binder failed to bind it to {request.node}: {request.reason}"
            )
        node = awaited_node(pod, self._cluster)
        return Hold(Reason.BINDING, f"has room on {node}, and waits for KAI's binder") if node else None

    def hold(self, pod: Pod) -> Hold | None:
        key, queues = pod.own_group_key, self._gangs.queues
        if not pod.spec.own_group:
            return Hold(Reason.GANG, "names no PodGroup, so KAI's pod-grouper has not made one")
        if POD_GROUPS.is_unknown(self._cluster, key):
            return Hold(Reason.UNKNOWN, "depends on its PodGroup, which could not be read")
        if key not in queues.groups:
            return Hold(Reason.GANG, f"its PodGroup {pod.spec.own_group} does not exist")
        if holds := self._gangs.holds(key):
            return holds[0]
        if breach := next(queues.breaches(queues.groups[key], charged([(pod.spec, 1)])), None):
            return Hold(breach.reason, breach.message)
        if key not in self._doubts:
            self._doubts[key] = self._doubt(self._gangs[key])
        if doubt := self._doubts[key] or self._booked_for_more(pod):
            return doubt
        return self._kept_for_another(pod) if pod.status.refusal and self._awaiting_room else None

    def chosen_node(self, pod: Pod) -> str | None:
        """A gang must not seem to fit thanks to a node that KAI takes to be fuller."""
        fuller = self._extra.nodes(pod)
        sure = fuller and self.schedulers.verdict(pod, self.snapshot).fits & ~fuller
        return self.snapshot.nodes.first(sure).name if sure else None

    def assume_pod(self, pod: Pod) -> None:
        self._gangs.queues.charge(pod.own_group_key, charged([(pod.spec, 1)]), 1)

    def forget_pod(self, pod: Pod) -> None:
        self._gangs.queues.charge(pod.own_group_key, charged([(pod.spec, 1)]), -1)

    def shortfall(self, placed: Sequence[Pod]) -> str | None:
        gang = self._gangs[placed[0].own_group_key]
        if len(placed) < gang.missing:
            started = len(gang.placed) + len(placed)
            return f"its group needs {gang.group.min_member} pods at once, and only {started} can be placed"
        # Replicas stand for each other.
        places = Counter(self._cluster.pods[pod.key].spec for pod in placed)
        for pod in gang.tried_first:
            places[pod.spec] -= 1
            if places[pod.spec] < 0:
                return f"KAI tries the pods of a group in order, and {pod.key} comes first but cannot start"
        return None

    def _doubt(self, gang: Gang) -> Hold | None:
        doubt = self._gangs.doubt(gang)
        if merger := self._gangs.merger(gang):
            return merger._replace(message=merger.message + f"; it may also depend on {doubt}" * bool(doubt))
        return Hold(Reason.UNKNOWN, f"depends on {doubt}") if doubt else None

    def _booked_for_more(self, pod: Pod) -> Hold | None:
        fuller = self._extra.nodes(pod)
        if not (fits := fuller and self.schedulers.verdict(pod, self.snapshot).fits) or fits & ~fuller:
            return None
        node = self.snapshot.nodes.first(fits).name
        return Hold(Reason.RESOURCES, f"KAI finds no room on {node}, where it books {self._extra.on(node)}")

    @cached_property
    def _extra(self) -> ExtraBookings:
        return ExtraBookings(self._cluster, self.snapshot.nodes)

    def _kept_for_another(self, pod: Pod) -> Hold | None:
        """KAI keeps idle room, too, for a gang that will fit once terminating pods have left."""
        others = [each for each in self._awaiting_room if each.key != pod.own_group_key]
        nodes = self.schedulers.verdict(pod, self.snapshot).fits.bit_count()
        if nodes > sum(len(each.waiting) for each in others):
            return None
        key = others[0].key if others else pod.own_group_key
        return Hold(Reason.PREEMPTING, f"its room may be kept for {key}, which waits for pods to leave")

    @cached_property
    def _awaiting_room(self) -> list[Gang]:
        cluster, leaving = self._cluster, dict[str, dict[str, int]]()
        for pod in cluster.terminating:
            leaving[pod.node] = total([leaving.get(pod.node, cluster.free[pod.node]), pod.spec.requests])
        nodes = [(cluster.nodes[name], leaving[name]) for name in sorted(leaving)[:_MOST_NODES]]
        keys = dict.fromkeys(pod.own_group_key for pod in cluster.pending if nodes and pod.spec.own_group)
        gangs = (
            self._gangs[key]
            for key in keys
            if key in self._gangs.queues.groups and not self._gangs.holds(key)
        )
        found = (
            gang
            for gang in gangs
            if gang.waiting
            and any(
                cluster.could_take(node, gang.waiting[0], soon)
                and (
                    gang.waiting[1:] or not cluster.could_take(node, gang.waiting[0], cluster.free[node.name])
                )
                for node, soon in nodes
            )
        )
        return list(islice(found, _MOST_RIVALS))
