"""The votes of Volcano's plugins on which pods of a node may be evicted, and the order in which they go."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from schedrift.cluster.decode import pod_wire
from schedrift.integrations.volcano.configuration import PREEMPT, RECLAIM, SchedulerConf
from schedrift.integrations.volcano.jobs.groups import GroupUnit
from schedrift.integrations.volcano.jobs.ledger import Column
from schedrift.integrations.volcano.jobs.plugins import QueuePlugin
from schedrift.model import Pod, Ref
from schedrift.model.pod import SYSTEM_CRITICAL
from schedrift.model.resources import total

PREEMPTABLE, NOT_PREEMPTABLE = "volcano.sh/preemptable", "volcano-not-preemptable"
QUEUE_PLUGINS = ("proportion", "capacity")
_VOTERS = {
    PREEMPT: ("priority", "gang", "conformance", "drf"),
    RECLAIM: ("gang", "conformance", *QUEUE_PLUGINS),
}
_SHARE_DELTA = 1e-6


def pod_marks(pod: pod_wire.Pod) -> Iterator[str]:
    """Volcano takes a value that is no boolean for false."""
    stated = pod.metadata.annotation(PREEMPTABLE)
    if stated is None:
        stated = (pod.metadata.labels or {}).get(PREEMPTABLE, "true")
    if stated not in ("1", "t", "T", "true", "TRUE", "True"):
        yield NOT_PREEMPTABLE


class Member(NamedTuple):
    """A pod on a node, with its job."""

    pod: Pod
    job: Ref
    queue: str
    priority: int


class Votes:
    def __init__(self, conf: SchedulerConf, plugin: QueuePlugin) -> None:
        self._conf, self._plugin, self._ledger = conf, plugin, plugin.ledger
        self._voters = {
            action: [
                [one.name for one in tier if one.name in names and action not in one.abstains_in]
                for tier in conf.tiers
            ]
            for action, names in _VOTERS.items()
        }

    def at_most(self, action: str, job: GroupUnit, pod: Pod) -> Callable[[Sequence[Member]], list[Member]]:
        """A quick bound on a node's victims, while the accounts stay as they are.

        No plugin offers a pod beside others that it would not offer alone.
        """
        known, tiers = dict[tuple[str, Ref, int], bool](), [*filter(None, self._voters[action])]

        def is_offered(name: str, member: Member) -> bool:
            if (key := (name, member.job, id(member.pod.spec))) not in known:
                known[key] = any(self._offer(name, job, pod, [member]))
            return known[key]

        def bound(members: Sequence[Member]) -> list[Member]:
            heard = (
                tier for tier in tiers if all(any(is_offered(name, one) for one in members) for name in tier)
            )
            last = [tier[-1] for tier in heard]
            return [one for one in members if any(is_offered(name, one) for name in last)]

        return bound

    def count(
        self, action: str, job: GroupUnit, pod: Pod, members: Sequence[Member]
    ) -> tuple[list[Member], dict[str, list[Member]]]:
        """Returns the victims, and the offer of each plugin that was asked.

        The first tier with a victim decides. One with none is passed over, and so are its vetoes.
        """
        offers = {}
        for tier in self._voters[action]:
            victims: list[Member] = []
            for name in tier:
                offer = offers[name] = [*self._offer(name, job, pod, members)]
                offered = {id(member) for member in offer}
                # Where two offers have no pod in common, the next one starts afresh.
                victims = [member for member in victims if id(member) in offered] if victims else offer
                if not offer:
                    break
            if victims:
                return victims, offers
        return [], offers

    def in_order(self, members: Sequence[Member]) -> list[Member]:
        """This is the reverse of the order in which they would be placed."""
        queues = sorted({member.queue for member in members})
        queues = self._plugin.in_order(queues) if queues[1:] else queues

        def rank(member: Member) -> tuple[object, ...]:
            usage, index = self._ledger.usages[member.job], member.pod.key.rpartition("-")[2]
            share = self._plugin.dominant_share(usage.allocated) if self._conf.has("drf") else 0
            of_job = -member.priority, usage.placed_pods >= usage.group.min_member, share
            of_pod = (
                -member.pod.spec.priority,
                int(index) if index.isdecimal() else 0,
                member.pod.created or 0,
            )
            return queues.index(member.queue), *of_job, *of_pod, member.pod.uid

        return sorted(members, key=rank, reverse=True)

    def _offer(self, plugin: str, job: GroupUnit, pod: Pod, members: Sequence[Member]) -> Iterator[Member]:
        usages = self._ledger.usages
        if plugin == "priority":
            yield from (member for member in members if member.priority < job.priority)
        elif plugin == "conformance":
            yield from (
                one
                for one in members
                if one.pod.spec.priority < SYSTEM_CRITICAL and one.pod.namespace != "kube-system"
            )
        elif plugin == "gang":
            taken = Counter[Ref]()
            for member in members:
                taken[member.job] += 1
                if usages[member.job].placed_pods - taken[member.job] >= usages[member.job].group.min_member:
                    yield member
        elif plugin == "drf":
            own, left = (
                self._plugin.dominant_share(total((usages[job.ref].allocated, pod.spec.requests))),
                dict[Ref, Counter[str]](),
            )
            for member in members:
                left.setdefault(member.job, Counter(usages[member.job].allocated)).subtract(
                    member.pod.spec.requests
                )
                if own <= self._plugin.dominant_share(left[member.job]) + _SHARE_DELTA:
                    yield member
        else:
            yield from self._beyond_their_shares(pod, members)

    def _beyond_their_shares(self, pod: Pod, members: Sequence[Member]) -> Iterator[Member]:
        if "capacity" in self._plugin.name:
            wanted = pod.spec.requests.keys() - {"pods"}
            members = self.in_order(
                [member for member in members if wanted & member.pod.spec.requests.keys()]
            )
        left: dict[str, Counter[str]] = {}
        for member in members:
            allocated = left.setdefault(member.queue, self._ledger.sum(Column.ALLOCATED, member.queue).copy())
            if self._plugin.gives_up(member.queue, allocated, member.pod.spec.requests):
                allocated.subtract(member.pod.spec.requests)
                yield member
