"""We cannot foresee which node a scheduler gives a pod, so advice is tried under several ways to choose."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from schedrift.fit import NodeSet, Snapshot, union

NODES_COMPARED = 16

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

    contested = union(each.nodes for each in wanted)
    return max(_some(snapshot, contested), key=harm) if contested else snapshot.nodes.first(nodes).name


def _by_room(sign: int, snapshot: Snapshot, requests: Requests, nodes: NodeSet, _: Sequence[Wanted]) -> str:
    return max(_some(snapshot, nodes), key=lambda node: sign * slots_in(snapshot.free[node], requests))


def _by_chance(seed: int, snapshot: Snapshot, _: Requests, nodes: NodeSet, __: Sequence[Wanted]) -> str:
    """The same state always gives the same node."""
    names = _some(snapshot, nodes)
    state = [(seed, name, sum(snapshot.free[name].values())) for name in names]
    return names[crc32(repr(state).encode()) % len(names)]


def _some(snapshot: Snapshot, nodes: NodeSet) -> list[str]:
    return [each.name for each in islice(snapshot.nodes.members(nodes), NODES_COMPARED)]


# A pod can also do harm by leaving room for a larger rival. The second choice spreads, and the third packs.
CHOICES: Sequence[NodeChoice] = (
    worst,
    partial(_by_room, 1),
    partial(_by_room, -1),
    *(partial(_by_chance, seed) for seed in range(3)),
)
