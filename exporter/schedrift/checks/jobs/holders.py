"""Who holds the room on nodes: jobs, lone pods, and pods that are terminating."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from schedrift.checks.jobs.job import MOST_HOLDERS
from schedrift.checks.jobs.node_choices import slots_in
from schedrift.checks.jobs.placer import Placer
from schedrift.fit import NodeSet
from schedrift.fit.until_changed import UntilChanged
from schedrift.model import Node, Pod, Reason
from schedrift.model.resources import beyond, times

_NODES_LOOKED_AT = 32
_LIFTED_BY_ENDING = (Reason.HOST_PORT, Reason.POD_ANTI_AFFINITY, Reason.DEVICES)


class _Option(NamedTuple):
    holders: list[str]
    slots: int


class Membership(NamedTuple):
    """Which pods make up each of a system's jobs."""

    job_of: Callable[[Pod], str]
    pods_of: Callable[[str], Sequence[Pod]]


class Holders:
    def __init__(self, placer: Placer, jobs: Collection[str], membership: Membership | None = None) -> None:
        self._placer, self._snapshot, self._jobs = placer, placer.snapshot, jobs
        self._membership = membership or Membership(
            lambda pod: pod.group_key, lambda job: placer.snapshot.cluster.pods_by_group.get(job, ())
        )
        self._known: UntilChanged[tuple[str, NodeSet], tuple[str, ...]] = UntilChanged(self._snapshot)

    def name(self, pod: Pod) -> str | None:
        """None stands for a pod that nobody should be told to end."""
        if pod.status.terminating:
            return pod.key
        if not pod.may_be_ended:
            return None
        return job if (job := self._membership.job_of(pod)) in self._jobs else pod.key

    def pods(self, holder: str) -> Sequence[Pod]:
        cluster = self._snapshot.cluster
        if holder in self._jobs:
            return self._membership.pods_of(holder)
        return [cluster.pods[holder]] if holder in cluster.pods else []

    def is_terminating(self, holder: str) -> bool:
        pod = self._snapshot.cluster.pods.get(holder)
        return bool(pod and pod.status.terminating) and holder not in self._jobs

    def of(self, resource: str, nodes: NodeSet) -> tuple[str, ...]:
        """Some holders of the resource on those nodes: terminating pods, and then those beside most room."""
        if (resource, nodes) not in (known := self._known.current):
            found: dict[str, None] = {}
            for node in islice(self._likeliest(resource, nodes), _NODES_LOOKED_AT):
                held = self._held_on(node)
                amounts = {name: each[resource] for name, each in held.items() if each[resource]}
                found |= dict.fromkeys(sorted(amounts, key=lambda name: (-amounts[name], name)))
                if len(found) > MOST_HOLDERS:
                    break
            known[resource, nodes] = tuple(sorted(found, key=lambda name: not self.is_terminating(name)))
        return known[resource, nodes]

    def in_the_way(self, sample: Pod, nodes: NodeSet) -> tuple[str, ...]:
        """Some holders of anything that keeps one more such pod off those nodes."""
        found: list[str] = []
        for node in islice(self._snapshot.nodes.members(nodes), _NODES_LOOKED_AT):
            lacking = self._lacking(sample, node)
            found += self._conflicting(sample, node) or ()
            found += (name for name, held in self._held_on(node).items() if held.keys() & lacking.keys())
        return tuple(dict.fromkeys(found))

    def enough(self, sample: Pod, slots: int, resource: str, nodes: NodeSet, own: str) -> list[str]:
        """Few holders whose end makes room for so many more such pods, or for as many as we can find."""
        looked_at = islice(self._likeliest(resource, nodes), _NODES_LOOKED_AT + 2 * slots)
        options = [option for node in looked_at if (option := self._option(sample, node, own))]
        # A holder that frees several nodes is worth more.
        uses = Counter(name for option in options for name in option.holders)

        def cost(option: _Option) -> float:
            running = (name for name in option.holders if not self.is_terminating(name))
            return sum(1 / uses[name] for name in running) / min(option.slots, slots)

        chosen: list[str] = []
        for option in sorted(options, key=cost):
            chosen += option.holders
            if (slots := slots - option.slots) <= 0:
                break
        return chosen

    def _option(self, sample: Pod, node: Node, own: str) -> _Option | None:
        """The holders to end so that the node takes one more such pod."""
        held = {name: amounts for name, amounts in self._held_on(node).items() if name != own}
        if (ended := self._conflicting(sample, node)) is None or own in ended:
            return None
        free, requests = Counter(self._snapshot.free[node.name]), sample.spec.requests
        before = 0 if ended else slots_in(free, requests)
        for name in ended:
            free.update(held.pop(name, {}))
        while lacking := beyond(times(requests, before + 1), free):
            self._placer.steps.spend(3 * len(held))
            useful = [name for name in sorted(held) if held[name].keys() & lacking.keys()]
            if not useful:
                return None
            ended.append(
                max(useful, key=lambda name: (self.is_terminating(name), _part(held[name], lacking)))
            )
            free.update(held.pop(ended[-1]))
        return _Option(ended, slots_in(free, requests) - before)

    def _lacking(self, sample: Pod, node: Node) -> dict[str, int]:
        free, requests = self._snapshot.free[node.name], sample.spec.requests
        return beyond(times(requests, slots_in(free, requests) + 1), free)

    def _conflicting(self, sample: Pod, node: Node) -> list[str] | None:
        """The holders that keep the pod off the node by a rule, or None if the end of none would help."""
        names: list[str | None] = []
        for reason, rejection in self._placer.verdict(sample).failed_on(node, self._snapshot):
            if reason is not Reason.RESOURCES:
                gone = rejection.change(node).gone if reason in _LIFTED_BY_ENDING else ()
                names += map(self.name, gone) if gone else [None]
        return None if None in names else sorted({*filter(None, names)})

    def _held_on(self, node: Node) -> dict[str, Counter[str]]:
        pods, held = self._snapshot.pods_on(node.name), defaultdict[str, Counter[str]](Counter)
        self._placer.steps.spend(5 + 5 * len(pods))
        for pod in pods:
            if name := self.name(pod):
                held[name].update(pod.spec.requests)
        return held

    def _likeliest(self, resource: str, nodes: NodeSet) -> Iterator[Node]:
        """The nodes with terminating pods, and then those with the most free."""
        snapshot = self._snapshot
        level = nodes & ~snapshot.free_soon_index(resource).below(1, nodes)
        while nodes:
            yield from snapshot.nodes.members(level)
            nodes &= ~level
            level = snapshot.free_index(resource).largest(nodes)


def _part(held: Mapping[str, int], lacking: Mapping[str, int]) -> float:
    return sum(min(held.get(name, 0) / amount, 1) for name, amount in lacking.items())
