"""The room in a flavor that has a topology. There Kueue admits a pod set only if its pods fit the nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec.structs import replace

from schedrift.fit import NodeSet
from schedrift.fit.free_resource_index import FreeResourceIndex
from schedrift.fit.node_index import NodeIndex
from schedrift.fit.rules.node_affinity import selected
from schedrift.fit.rules.taint_toleration import repelled
from schedrift.integrations.kueue.queues import Flavor
from schedrift.integrations.kueue.workloads import Placement, PodSet
from schedrift.model import HOSTNAME, Ref, Selector
from schedrift.model.resources import Resources, resources
from schedrift.scheduling import Steps

_DOMAINS_LOOKED_AT, _SPARE_SLOTS_COMPARED = 32, 8
_MOST_PODS_FOLLOWED = 2000


class Topology:
    """A leaf is a domain of the lowest level. In a set of nodes, its first node stands for it."""

    def __init__(
        self, name: str, flavor: Flavor, levels: tuple[str, ...], nodes: NodeIndex, steps: Steps
    ) -> None:
        self.name, self.levels, self.is_by_host = name, levels, levels[-1] == HOSTNAME
        self.leaf_of: dict[str, str] = {}
        self.holders: dict[str, dict[Ref, Mapping[str, int]]] = defaultdict(dict)
        self._flavor, self._nodes, self._steps = flavor, nodes, steps
        self._bits: dict[str, NodeSet] = {}
        self._domains: dict[str, dict[tuple[str, ...], NodeSet]] = {
            level: defaultdict(int) for level in levels
        }
        self._free: dict[str, Counter[str]] = defaultdict(Counter)
        self._indexes: dict[str, FreeResourceIndex] = {}
        self._all = 0
        usable = nodes.matching(Selector.of(flavor.labels)) & ~nodes.cordoned & ~nodes.not_ready
        # Kueue ignores a node that lacks the label of any level.
        self.unlabelled = usable & nodes.lacking(levels)
        for node in nodes.members(usable & ~self.unlabelled):
            values = tuple(node.labels[level] for level in levels)
            leaf = self.leaf_of[node.name] = values[-1] if self.is_by_host else ",".join(values)
            self._free[leaf].update(node.allocatable)
            if leaf not in self._bits:
                self._bits[leaf] = bit = nodes.named([node.name])
                self._all |= bit
                for depth, level in enumerate(levels, start=1):
                    self._domains[level][values[:depth]] |= bit

    def __contains__(self, leaf: str) -> bool:
        return leaf in self._bits

    def use(self, leaf: str, holder: Ref | None, amounts: Mapping[str, int], sign: int) -> None:
        if leaf not in self._bits:
            return
        free = self._free[leaf]
        for name, amount in amounts.items():
            if name in self._indexes:
                self._indexes[name].change(self._bits[leaf], free[name], free[name] - sign * amount)
            free[name] -= sign * amount
        if holder and sign > 0:
            self.holders[leaf][holder] = amounts
        elif holder:
            self.holders[leaf].pop(holder, None)

    def room(self, pod_set: PodSet, count: int) -> int:
        """How many of so many pods fit, within one domain if the pod set requires that."""
        layers = self._layers(pod_set, count)
        return min(max((slots for slots, _ in self._slots(pod_set.required_level, layers)), default=0), count)

    def place(self, pod_set: PodSet, count: int) -> Placement | None:
        """Takes the tightest domain that will do. Kueue's own choice within it may differ."""
        layers = self._layers(pod_set, count + _SPARE_SLOTS_COMPARED)
        level = pod_set.required_level or pod_set.preferred_level
        fitting = [slot for slot in self._slots(level, layers) if slot[0] >= count]
        if not (fitting or pod_set.required_level):
            fitting = [slot for slot in self._slots("", layers) if slot[0] >= count]
        if count and not fitting:
            return None
        within, pods = min(fitting, default=(0, 0))[1], Counter[str]()
        while (left := count - pods.total()) > 0:
            # A request for a level packs its pods on few nodes, and any other fills the fullest nodes first.
            sizes = range(min(left, len(layers)), 0, -1) if level else (1,)
            fullest = ((size, layers[size - 1] & within) for size in sizes if layers[size - 1] & within)
            size, nodes = next(fullest)
            for deeper in layers[size:]:
                self._steps.spend(1)
                if nodes & ~deeper:
                    nodes &= ~deeper
                    break
                size += 1
            pods[self.leaf_of[self._nodes.first(nodes).name]] = min(size, left)
            within &= ~(nodes & -nodes)
            self._steps.spend(10)
        return Placement((self.name,), self.is_by_host, _requests(pod_set), tuple(pods.items()))

    def worst_placement(self, pod_set: PodSet) -> Placement:
        """Each pod takes the leaf that has the most left, which hinders other pods the most."""
        requests, leaves, pods = _requests(pod_set), self._allowed(pod_set), Counter[str]()
        scarce = max(requests, key=lambda name: ("/" in name, name == "cpu"))
        number = min(pod_set.count, _MOST_PODS_FOLLOWED) if leaves else 0
        self._steps.spend(30 * number)
        for _ in range(number):
            leaf = self.leaf_of[self._nodes.first(self._index(scarce).largest(leaves)).name]
            pods[leaf] += 1
            self.use(leaf, None, requests, 1)
        for leaf, placed in pods.items():
            self.use(leaf, None, requests, -placed)
        return Placement((self.name,), self.is_by_host, requests, tuple(pods.items()))

    def in_the_way(self, pod_set: PodSet, count: int) -> Iterator[Ref]:
        """The holders of what such pods lack, beginning with the domains that have the most room."""
        requests, allowed = _requests(pod_set), self._allowed(pod_set)
        by_domain = self._slots(pod_set.required_level, self._layers(pod_set, count))
        slots = {nodes: room for room, nodes in by_domain}
        domains = self._domains.get(pod_set.required_level, {(): self._all}).values()
        usable = (domain for domain in domains if domain & allowed)
        ranked = sorted(usable, key=lambda domain: -slots.get(domain, 0))
        leaves = (
            self.leaf_of[node.name] for domain in ranked for node in self._nodes.members(domain & allowed)
        )
        for leaf in islice(
            (leaf for leaf in leaves if self.holders.get(leaf)),
            _DOMAINS_LOOKED_AT + min(count, _MOST_PODS_FOLLOWED),
        ):
            lacking = {name for name, amount in requests.items() if self._free[leaf][name] < count * amount}
            self._steps.spend(5 + len(self.holders[leaf]))
            yield from (name for name, held in sorted(self.holders[leaf].items()) if lacking & held.keys())

    def _allowed(self, pod_set: PodSet) -> NodeSet:
        """Above the level of nodes, Kueue looks at neither taints nor affinity."""
        if not self.is_by_host:
            return self._all
        self._steps.spend(pod_set.steps_to_match)
        spec = replace(pod_set.spec, tolerations=(*pod_set.spec.tolerations, *self._flavor.tolerations))
        return self._all & selected(spec, self._nodes) & ~repelled(spec, self._nodes)

    def _layers(self, pod_set: PodSet, count: int) -> list[NodeSet]:
        """The leaves with room for one such pod, for two, and so on."""
        layers, leaves, requests = list[NodeSet](), self._allowed(pod_set), _requests(pod_set)
        while len(layers) < count:
            self._steps.spend(15 * len(requests))
            for name, amount in requests.items():
                leaves &= ~self._index(name).below((len(layers) + 1) * amount, leaves)
            if not leaves:
                break
            layers.append(leaves)
        return layers

    def _slots(self, level: str, layers: list[NodeSet]) -> Iterator[tuple[int, NodeSet]]:
        for domain in self._domains[level].values() if level in self._domains else (self._all,):
            if layers and domain & layers[0]:
                self._steps.spend(len(layers))
                yield sum((domain & layer).bit_count() for layer in layers), domain

    def _index(self, resource: str) -> FreeResourceIndex:
        if resource not in self._nodes.resources:
            return FreeResourceIndex({})
        if resource not in self._indexes:
            by_amount: dict[int, NodeSet] = defaultdict(int)
            for leaf, bit in self._bits.items():
                by_amount[self._free[leaf][resource]] |= bit
            self._indexes[resource] = FreeResourceIndex(by_amount)
        return self._indexes[resource]


def _requests(pod_set: PodSet) -> Resources:
    """What Kueue states includes defaults and overhead. It may have made up any extended resource, though."""
    stated = {name: amount for name, amount in pod_set.requests.items() if "/" not in name}
    return resources(pod_set.spec.requests | stated)
