"""We cannot foresee which node a scheduler gives a pod, so advice is tried under several ways to choose."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from schedrift.fit import NodeSet, Snapshot, union

NODES_COMPARED = 16
_MOST_WAYS_TRIED = 100

Requests = Mapping[str, int]


class Wanted(NamedTuple):
    """What a pod that comes later asks for, and where it fits now."""

    requests: Requests
    nodes: NodeSet


NodeChoice = Callable[[Snapshot, Requests, NodeSet, Sequence[Wanted]], str]


def slots_in(free: Requests, requests: Requests) -> int:
    return max(min(free.get(name, 0) // amount for name, amount in requests.items()), 0)


def worst(snapshot: Snapshot, requests: Requests, nodes: NodeSet, wanted: Sequence[Wanted]) -> str:
    """The node where the pod leaves the later ones least room."""

    def harm(node: str) -> tuple[int, float]:
        free, bit = snapshot.free[node], snapshot.nodes.named([node])
        left = {name: amount - requests.get(name, 0) for name, amount in free.items()}
        lost = (slots_in(free, asked) - slots_in(left, asked) for asked, fits in wanted if fits & bit)
        # Where no slot is lost yet, the next pod is likeliest to cost one where least is to spare.
        asked = next(asked for asked, fits in wanted if fits & bit)
        whole = slots_in(left, asked)
        return sum(lost), -min(left[name] / amount - whole for name, amount in asked.items())

    contested = union(later.nodes for later in wanted)
    return max(_some(snapshot, contested), key=harm) if contested else snapshot.nodes.first(nodes).name


def _by_room(sign: int, snapshot: Snapshot, requests: Requests, nodes: NodeSet, _: Sequence[Wanted]) -> str:
    return max(_some(snapshot, nodes), key=lambda node: sign * slots_in(snapshot.free[node], requests))


packing = partial(_by_room, -1)


def _by_chance(seed: int, snapshot: Snapshot, _: Requests, nodes: NodeSet, __: Sequence[Wanted]) -> str:
    """The same state always gives the same node."""
    names = _some(snapshot, nodes)
    state = [(seed, name, sum(snapshot.free[name].values())) for name in names]
    return names[crc32(repr(state).encode()) % len(names)]


def _some(snapshot: Snapshot, nodes: NodeSet) -> list[str]:
    return [node.name for node in islice(snapshot.nodes.members(nodes), NODES_COMPARED)]


class _Scripted:
    """Takes the nodes at the given positions, and after those the first."""

    def __init__(self, positions: Sequence[int] = ()) -> None:
        self._positions = [*positions]
        self.options: list[int] = []

    def __call__(self, snapshot: Snapshot, _: Requests, nodes: NodeSet, __: Sequence[Wanted]) -> str:
        names, turn = _some(snapshot, nodes), len(self.options)
        self.options.append(len(names))
        if turn == len(self._positions):
            self._positions.append(0)
        return names[self._positions[turn]]

    def successor(self) -> "_Scripted | None":
        """Counts up like a number whose last digit is the last choice."""
        for turn in reversed(range(len(self.options))):
            if self._positions[turn] + 1 < self.options[turn]:
                return _Scripted([*self._positions[:turn], self._positions[turn] + 1])
        return None


def ways_to_choose(*, thorough: bool) -> Iterator[NodeChoice]:
    """Use each before asking for the next. With `thorough`, all ways follow, if they are few."""
    options: list[int] = []

    def counted(snapshot: Snapshot, requests: Requests, nodes: NodeSet, wanted: Sequence[Wanted]) -> str:
        options.append(nodes.bit_count())
        return worst(snapshot, requests, nodes, wanted)

    yield counted
    if not options:
        return
    # A pod can also do harm by leaving room for a larger rival, so one way spreads and one packs.
    yield from (partial(_by_room, sign) for sign in (1, -1))
    yield from (partial(_by_chance, seed) for seed in range(3))
    if not thorough or math.prod(options) > _MOST_WAYS_TRIED or max(options) > NODES_COMPARED:
        return
    way: _Scripted | None = _Scripted()
    for _ in range(_MOST_WAYS_TRIED):
        if way is None:
            return
        yield way
        way = way.successor()
