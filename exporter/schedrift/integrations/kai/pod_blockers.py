"""Why KAI leaves one pod waiting, as far as its own words on the pod, and its BindRequest, tell."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import islice

from schedrift.integrations.kai.accounting import ExtraRequests, charged
from schedrift.integrations.kai.gangs import Gangs, GroupPods
from schedrift.integrations.kai.preemption import evictions
from schedrift.integrations.kai.resources import BIND_REQUESTS, POD_GROUPS, awaited_node
from schedrift.model import Pod, Reason
from schedrift.model.resources import total
from schedrift.model.words import quoted
from schedrift.scheduling import Blocker, World, names
from schedrift.scheduling.nominees import awaiting

_MOST_RIVALS = _MOST_NODES = 50


class PodBlockers:
    def __init__(self, world: World, gangs: Gangs) -> None:
        self._cluster, self._snapshot, self._schedulers = world.cluster, world.snapshot, world.schedulers
        self._gangs, self._doubts = gangs, dict[str, Blocker | None]()

    def binding(self, pod: Pod) -> Blocker | None:
        if (request := (BIND_REQUESTS.objects(self._cluster) or {}).get(pod.key)) and request.failures:
            failure = f"KAI's binder failed to bind it to {request.node}: {quoted(request.reason)}"
            return Blocker(Reason.SCHEDULER_ERROR, failure)
        node = awaited_node(pod, self._cluster)
        return Blocker(Reason.BINDING, f"has room on {node}, and waits for KAI's binder") if node else None

    def preempting(self, pod: Pod) -> Blocker | None:
        victims = self._victims.get(pod.own_group_key)
        return awaiting("waits for its victims to leave", victims, self._cluster) if victims else None

    def of(self, pod: Pod) -> Blocker | None:
        key, queues = pod.own_group_key, self._gangs.queues
        if not pod.spec.own_group:
            return Blocker(Reason.GANG, "names no PodGroup, so KAI's pod-grouper has not made one")
        if POD_GROUPS.is_unknown(self._cluster, key):
            return Blocker(Reason.UNKNOWN, "depends on its PodGroup, which could not be read")
        if key not in queues.groups:
            return Blocker(Reason.GANG, f"its PodGroup {pod.spec.own_group} does not exist")
        if own := self._gangs.blockers(key):
            return own[0]
        if breach := next(queues.breaches(queues.groups[key], charged([(pod.spec, 1)])), None):
            return Blocker(breach.reason, breach.message)
        if key not in self._doubts:
            self._doubts[key] = self._doubt(self._gangs[key])
        if doubt := self._doubts[key] or self._counted_fuller(pod):
            return doubt
        return self._kept_for_another(pod) if pod.status.refusal and self._awaiting_room else None

    def surest_node(self, pod: Pod) -> str | None:
        """A gang must not seem to fit thanks to a node that KAI takes to be fuller."""
        fuller = self._extra.nodes(pod)
        sure = fuller and self._schedulers.verdict(pod, self._snapshot).fits & ~fuller
        return self._snapshot.nodes.first(sure).name if sure else None

    def _doubt(self, gang: GroupPods) -> Blocker | None:
        doubt = self._gangs.doubt(gang)
        if merger := self._gangs.merger(gang):
            return merger.reworded(after=f"; it may also depend on {doubt}" if doubt else "")
        return Blocker(Reason.UNKNOWN, f"depends on {doubt}") if doubt else None

    def _counted_fuller(self, pod: Pod) -> Blocker | None:
        fuller = self._extra.nodes(pod)
        if not (fits := fuller and self._schedulers.verdict(pod, self._snapshot).fits) or fits & ~fuller:
            return None
        node = self._snapshot.nodes.first(fits).name
        words = f"KAI finds no room on {node}, where it counts {self._extra.on(node)}"
        return Blocker(Reason.RESOURCES, words)

    @cached_property
    def _extra(self) -> ExtraRequests:
        return ExtraRequests(self._cluster, self._snapshot.nodes)

    def _kept_for_another(self, pod: Pod) -> Blocker | None:
        """KAI keeps idle room, too, for a gang that will fit once terminating pods have left."""
        others = [gang for gang in self._awaiting_room if gang.key != pod.own_group_key]
        nodes = self._schedulers.verdict(pod, self._snapshot).fits.bit_count()
        if nodes > sum(len(gang.waiting) for gang in others):
            return None
        gang = names(POD_GROUPS.ref(others[0].key if others else pod.own_group_key))
        return Blocker(
            Reason.PREEMPTING, ("its room may be kept for ", gang, ", which waits for pods to leave")
        )

    @cached_property
    def _victims(self) -> Mapping[str, list[Pod]]:
        """An Event says for whom a pod leaves, and is believed only if the gang would then have room."""
        leaving, victims = {pod.key: pod for pod in self._cluster.terminating}, defaultdict(list)
        keys = {gang.key for gang in self._awaiting_room}
        for eviction in evictions(self._cluster) if keys else ():
            if eviction.preemptor and eviction.preemptor.key in keys and eviction.part in leaving:
                victims[eviction.preemptor.key].append(leaving.pop(eviction.part))
        return victims

    @cached_property
    def _awaiting_room(self) -> list[GroupPods]:
        cluster, leaving = self._cluster, dict[str, dict[str, int]]()
        for pod in cluster.terminating:
            leaving[pod.node] = total([leaving.get(pod.node, cluster.free[pod.node]), pod.spec.requests])
        nodes = [(cluster.nodes[name], leaving[name]) for name in sorted(leaving)[:_MOST_NODES]]
        keys = dict.fromkeys(pod.own_group_key for pod in cluster.pending if nodes and pod.spec.own_group)
        gangs = (
            self._gangs[key]
            for key in keys
            if key in self._gangs.queues.groups and not self._gangs.blockers(key)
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
