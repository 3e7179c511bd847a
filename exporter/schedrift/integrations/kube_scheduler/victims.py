"""The victims that the DefaultPreemption plugin would choose on each node, and the node that it picks."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from schedrift.fit import NodeSet, union
from schedrift.fit.anonymous_pods import is_independent
from schedrift.fit.free_resource_index import FreeResourceIndex
from schedrift.model import LAST_TIME, Pod, Reason
from schedrift.scheduling import World

# It takes the best of a random sample of the nodes that would do, and the sample has at least so many.
LEAST_SAMPLE = 100
_LIFTED_BY_EVICTION = (
    Reason.HOST_PORT,
    Reason.RESOURCES,
    Reason.VOLUME,
    Reason.TOPOLOGY_SPREAD,
    Reason.POD_ANTI_AFFINITY,
)
_NODES_TRIED_UNINDEXED = 16


class Candidate(NamedTuple):
    node: str
    # The most important comes first.
    victims: list[Pod]
    violations: int
    # A victim ties with a pod that is spared, so either may go.
    has_ties: bool

    @property
    def rank(self) -> tuple[int, ...]:
        """The least is picked."""
        top, priorities = self.victims[0], (pod.spec.priority + (1 << 31) for pod in self.victims)
        return self.violations, top.spec.priority, sum(priorities), len(self.victims), -_importance(top)[1]


def best(candidates: Sequence[Candidate]) -> list[Candidate]:
    least = min((candidate.rank for candidate in candidates), default=None)
    return [candidate for candidate in candidates if candidate.rank == least]


class Victims:
    def __init__(self, world: World) -> None:
        self._world, self._snapshot = world, world.snapshot
        self._indexes: dict[tuple[int, str], FreeResourceIndex] = {}

    @cached_property
    def priorities(self) -> list[int]:
        """Those of the pods that run."""
        return sorted({sample.spec.priority for sample, _ in self._world.cluster.equivalence_classes})

    def usable_nodes(self, pod: Pod) -> NodeSet:
        """The nodes that refuse the pod only for what other pods do there."""
        failed = self._world.verdict(self._world.sample(pod)).failed
        hopeless = union(rejection.nodes for reason, rejection in failed if reason not in _LIFTED_BY_EVICTION)
        nodes = self._world.schedulers.offered(pod.spec.scheduler) & ~hopeless
        for name, amount in pod.spec.requests.items():
            served = self._snapshot.served_by_claims(name)
            nodes &= ~self._snapshot.allocatable_index(name).below(amount, nodes & ~served)
        return nodes

    def may_exist(self, priority: int) -> bool:
        """Whether a pod of lower priority runs, or may have been assumed."""
        return bool(bisect_left(self.priorities, priority) or self._snapshot.changed_nodes)

    def candidates(self, pod: Pod, priority: int) -> Iterator[Candidate]:
        """As if the pod had that priority. Nothing may change while they are being taken."""
        if not self.may_exist(priority):
            return
        snapshot, band = self._snapshot, bisect_left(self.priorities, priority)
        nodes = self.usable_nodes(pod) & (-1 if band else snapshot.changed_nodes)
        # A node is often found at once. Only if not is it worth indexing what all nodes could free.
        first = [node.name for node in islice(snapshot.nodes.members(nodes), _NODES_TRIED_UNINDEXED)]
        yield from filter(None, (self._on(name, pod, priority) for name in first))
        rest = nodes & ~snapshot.nodes.named(first)
        for name, amount in pod.spec.requests.items() if rest else ():
            unchanged = rest & ~snapshot.changed_nodes & ~snapshot.served_by_claims(name)
            rest &= ~self._free_without_lower(band, name).below(amount, unchanged)
        yield from filter(None, (self._on(node.name, pod, priority) for node in snapshot.nodes.members(rest)))

    def _on(self, node: str, pod: Pod, priority: int) -> Candidate | None:
        """All pods of lower priority go, and then each comes back if the pod still fits beside it."""
        present = self._snapshot.pods_on(node)
        self._world.steps.spend(5 + len(present))
        lower = sorted((other for other in present if other.spec.priority < priority), key=_importance)
        if not (lower and self._fits_without(lower, node, pod)):
            return None
        guarded = {id(other) for other in self._beyond_their_budgets(lower)}
        victims, spared = lower, set()
        for other in sorted(lower, key=lambda other: id(other) not in guarded):
            if self._fits_without(fewer := [one for one in victims if one is not other], node, pod):
                victims = fewer
                spared.add(_importance(other))
        has_ties = any(_importance(victim) in spared for victim in victims)
        violations = sum(id(victim) in guarded for victim in victims)
        return Candidate(node, victims, violations, has_ties) if victims else None

    def _fits_without(self, gone: list[Pod], node: str, pod: Pod) -> bool:
        snapshot = self._snapshot
        if (
            not is_independent(pod)
            or any(snapshot.pods.repelling(pod))
            or snapshot.cluster.needs_devices(pod)
        ):
            self._world.steps.spend(100 + 160 * len(gone))
            with snapshot.without(gone):
                return not self._world.schedulers.verdict(pod, snapshot, snapshot.nodes.named([node])).reason
        self._world.steps.spend(3 + len(gone))
        ahead = snapshot.nominations.ahead_of(pod, node) if snapshot.nominations.nodes else ()
        return all(
            amount + sum(other.spec.requests.get(name, 0) for other in ahead)
            <= snapshot.free[node].get(name, 0) + sum(other.spec.requests.get(name, 0) for other in gone)
            for name, amount in pod.spec.requests.items()
        )

    def _beyond_their_budgets(self, pods: Sequence[Pod]) -> Iterator[Pod]:
        taken = Counter[str]()
        for pod in pods:
            budgets = self._world.holders.budgets(pod.namespace)
            self._world.steps.spend(len(budgets))
            # Unlike the eviction API, the scheduler takes an empty selector to cover no pod.
            covering = {
                key: budget.allowed
                for key, budget in budgets
                if budget.selector.requirements and budget.selector.matches(pod.labels)
                if pod.labels and pod.name not in budget.disrupted
            }
            taken.update(covering.keys())
            if any(taken[key] > allowed for key, allowed in covering.items()):
                yield pod

    def _free_without_lower(self, band: int, resource: str) -> FreeResourceIndex:
        """What each node of the real cluster has free without the pods of the first so many priorities."""
        if (band, resource) not in self._indexes:
            cluster, freed = self._world.cluster, defaultdict[str, int](int)
            for sample, pods in cluster.equivalence_classes if band else ():
                amount = sample.spec.requests.get(resource, 0)
                for pod in pods if amount and sample.spec.priority <= self.priorities[band - 1] else ():
                    freed[pod.node] += amount
            self._world.steps.spend(len(cluster.nodes))
            self._indexes[band, resource] = FreeResourceIndex(
                self._snapshot.nodes.grouped(
                    lambda node: cluster.free[node.name].get(resource, 0) + freed[node.name]
                )
            )
        return self._indexes[band, resource]


def _importance(pod: Pod) -> tuple[int, int]:
    """The least is the most important. A pod that has not started counts as the newest."""
    return -pod.spec.priority, pod.started or LAST_TIME
