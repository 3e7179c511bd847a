"""Who holds the room on nodes, and whose end would free enough of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from schedrift.fit import NodeSet
from schedrift.fit.until_changed import UntilChanged
from schedrift.model import Node, Pod, Reason, Ref
from schedrift.model.resources import beyond, times
from schedrift.scheduling.blocker import MOST_HOLDERS, Cost
from schedrift.scheduling.node_choices import slots_in
from schedrift.scheduling.unit import Unit
from schedrift.scheduling.world import World

_NODES_LOOKED_AT = 32
_LIFTED_BY_ENDING = (Reason.HOST_PORT, Reason.POD_ANTI_AFFINITY, Reason.DEVICES)
# A cost begins with so many ranks, which do not grow with the size of a holder.
_RANKS = 3


class _Option(NamedTuple):
    """Ending these holders gives one node room for so many more pods."""

    holders: list[Ref]
    slots: int


class NodeHolders:
    def __init__(self, world: World) -> None:
        self._world, self._snapshot = world, world.snapshot
        self._known: UntilChanged[tuple[str, NodeSet], tuple[Ref, ...]] = UntilChanged(self._snapshot)
        self._held: dict[str, tuple[Sequence[Pod], dict[Ref, Counter[str]]]] = {}

    def of(self, resource: str, nodes: NodeSet) -> tuple[Ref, ...]:
        """Some holders of the resource on those nodes: terminating pods, and then those beside most room."""
        if (resource, nodes) not in (known := self._known.current):
            found: dict[Ref, None] = {}
            held_on = filter(None, map(self._held_on, self._likeliest(resource, nodes)))
            for by_holder in islice(held_on, _NODES_LOOKED_AT):
                amounts = {holder: held[resource] for holder, held in by_holder.items()}
                ranked = sorted((-amount, holder) for holder, amount in amounts.items() if amount)
                found |= {holder: None for _, holder in ranked}
                if len(found) > MOST_HOLDERS:
                    break
            is_terminating = self._world.holders.is_terminating
            known[resource, nodes] = tuple(sorted(found, key=lambda holder: not is_terminating(holder)))
        return known[resource, nodes]

    def in_the_way(self, sample: Pod, nodes: NodeSet) -> tuple[Ref, ...]:
        """Some holders of anything that keeps one more such pod off those nodes."""
        found: list[Ref] = []
        for node in islice(filter(self._held_on, self._snapshot.nodes.members(nodes)), _NODES_LOOKED_AT):
            free, requests = self._snapshot.free[node.name], sample.spec.requests
            lacking = beyond(times(requests, slots_in(free, requests) + 1), free)
            found += self._conflicting(sample, node) or ()
            found += (holder for holder, held in self._held_on(node).items() if held.keys() & lacking.keys())
        return tuple(dict.fromkeys(found))

    def enough(
        self, sample: Pod, slots: int, resource: str, nodes: NodeSet, unit: Unit, cost: Cost
    ) -> list[Ref]:
        """Cheap holders whose end makes room for so many more such pods, or for as many as we can find."""
        options, offered = list[_Option](), 0
        in_use = filter(self._held_on, self._likeliest(resource, nodes))
        for node in islice(in_use, _NODES_LOOKED_AT + 2 * slots):
            if option := self._option(sample, node, unit, cost):
                options.append(option)
                offered += option.slots
            if offered >= 2 * slots and len(options) >= _NODES_LOOKED_AT:
                break
        # A holder that frees several nodes is worth more, up to the room that is needed.
        gain = Counter[Ref]()
        for option in options:
            gain.update(dict.fromkeys(option.holders, option.slots))

        def cost_per_slot(option: _Option) -> tuple[float, ...]:
            whole, worth = cost(option.holders), min(slots, *(gain[holder] for holder in option.holders))
            return *whole[:_RANKS], *(amount / worth for amount in whole[_RANKS:])

        chosen: list[Ref] = []
        for option in sorted(options, key=cost_per_slot):
            chosen += option.holders
            if (slots := slots - option.slots) <= 0:
                break
        return chosen

    def _option(self, sample: Pod, node: Node, unit: Unit, cost: Cost) -> _Option | None:
        held = {
            holder: amounts for holder, amounts in self._held_on(node).items() if not unit.is_part(holder)
        }
        if (ended := self._conflicting(sample, node)) is None or any(map(unit.is_part, ended)):
            return None
        free, requests = Counter(self._snapshot.free[node.name]), sample.spec.requests
        before = 0 if ended else slots_in(free, requests)
        for holder in ended:
            free.update(held.pop(holder, {}))
        while lacking := beyond(times(requests, before + 1), free):
            self._world.steps.spend(3 * len(held))
            useful = [
                (cost([holder])[:_RANKS], -_part(amounts, lacking), cost([holder]), holder)
                for holder, amounts in held.items()
                if amounts.keys() & lacking.keys()
            ]
            if not useful:
                return None
            ended.append(min(useful)[-1])
            free.update(held.pop(ended[-1]))
        return _Option(ended, slots_in(free, requests) - before)

    def _conflicting(self, sample: Pod, node: Node) -> list[Ref] | None:
        """The holders that keep the pod off the node by a rule, or None if the end of none would help."""
        holders: list[Ref | None] = []
        for reason, rejection in self._world.verdict(sample).failed_on(node, self._snapshot):
            if reason is not Reason.RESOURCES:
                gone = rejection.change(node).gone if reason in _LIFTED_BY_ENDING else ()
                holders += map(self._world.holder_of, gone) if gone else [None]
        return None if None in holders else sorted({*filter(None, holders)})

    def _held_on(self, node: Node) -> dict[Ref, Counter[str]]:
        pods, known = self._snapshot.pods_on(node.name), self._held.get(node.name)
        self._world.steps.spend(3)
        # The snapshot replaces a node's list of pods whenever it changes.
        if known and known[0] is pods:
            return known[1]
        self._world.steps.spend(5 * len(pods))
        held = defaultdict[Ref, Counter[str]](Counter)
        for pod in pods:
            if holder := self._world.holder_of(pod):
                held[holder].update(pod.spec.requests)
        self._held[node.name] = pods, held
        return held

    def _likeliest(self, resource: str, nodes: NodeSet) -> Iterator[Node]:
        """The nodes with terminating pods, and then those with the most free."""
        snapshot, free = self._snapshot, self._snapshot.free_index(resource)
        level = nodes & ~snapshot.free_soon_index(resource).below(1, nodes)
        while nodes:
            yield from snapshot.nodes.members(level)
            nodes &= ~level
            level = free.largest(nodes)


def _part(held: Mapping[str, int], lacking: Mapping[str, int]) -> float:
    return sum(min(held.get(name, 0) / amount, 1) for name, amount in lacking.items())
