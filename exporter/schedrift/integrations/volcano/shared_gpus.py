"""Volcano's vGPUs: each that a container asks for must be on a card of its own, with room there.

Card types, sharing modes and MIG are not modelled, so a pod that this rule lets through stays unknown.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from schedrift.cluster.decode import pod_wire
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.decode.wire import Metadata
from schedrift.fit import Change, Effort, Rejection, Snapshot
from schedrift.integrations.volcano import uncounted
from schedrift.integrations.volcano.dumps import SHARED_DEVICES
from schedrift.model import Node, Pod
from schedrift.model.words import count

_NUMBER = "volcano.sh/vgpu-number"
_AMOUNTS = (_NUMBER, "volcano.sh/vgpu-memory", "volcano.sh/vgpu-memory-percentage", "volcano.sh/vgpu-cores")
_REGISTERED = re.compile(r"(?:^|:)([\w-]{1,64}),(\d{1,9}),(\d{1,9}),")
_ASSIGNED = re.compile(r"(?:^|[:;])([\w-]{1,64}),[^,:;]*,(\d{1,9}),(\d{1,9})")
_MOST_CARDS = 32
_STEPS_PER_POD = 5


class _Wanted(NamedTuple):
    """What one container asks of each of its cards."""

    cards: int
    memory: int
    percent: int
    cores: int


def _node_marks(metadata: Metadata) -> Iterator[str]:
    cards = _REGISTERED.finditer(metadata.whole_annotation("volcano.sh/node-vgpu-register"))
    return (f"vgpu-card {' '.join(card.groups())}" for card in islice(cards, _MOST_CARDS))


def _pod_marks(pod: pod_wire.Pod) -> Iterator[str]:
    containers = pod.spec.containers[:_MOST_CARDS]
    requests = (container.resources.requests or {} for container in containers if container.resources)
    wanted = [exact(request) for request in requests if _NUMBER in request]
    for amounts in wanted:
        yield f"vgpu-wanted {' '.join(str(int(amounts.get(name, 0))) for name in _AMOUNTS)}"
    if wanted:
        assigned = _ASSIGNED.finditer(pod.metadata.whole_annotation("volcano.sh/vgpu-ids-new"))
        yield from (f"vgpu-assigned {' '.join(card.groups())}" for card in islice(assigned, _MOST_CARDS))


CONVENTIONS = Conventions(
    pod_marks=(_pod_marks,),
    node_marks=(_node_marks,),
    shared_devices=((SHARED_DEVICES, uncounted.SHARED_DEVICES),),
)


def rejections(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    for words in dict.fromkeys(_marked("vgpu-wanted", pod.spec.marks)):
        sharing = snapshot.nodes.all & ~snapshot.allocatable_index(_NUMBER).below(1, snapshot.nodes.all)
        nodes = [node for node in snapshot.nodes.members(sharing) if node.marks]
        if snapshot.budget.spend(pod.namespace, _STEPS_PER_POD * sum(len(node.marks) for node in nodes)):
            yield _rejection(_Wanted(*map(int, words)), nodes, snapshot)


def _rejection(wanted: _Wanted, nodes: list[Node], snapshot: Snapshot) -> Rejection:
    def users(node: Node) -> list[Pod]:
        return [pod for pod in snapshot.pods_on(node.name) if _marked("vgpu-assigned", pod.spec.marks)]

    def problem(node: Node) -> str:
        cards, usable = len(_marked("vgpu-card", node.marks)), _cards_with_room(wanted, node, users(node))
        has = f"it has {cards}" if cards < wanted.cards else f"{usable} of its {cards} have room"
        return f"needs {count(wanted.cards, 'vGPU')} on as many cards in one container, and {has}"

    def change(node: Node) -> Change:
        gone, left = [], users(node)
        while left and _cards_with_room(wanted, node, left) < wanted.cards:
            gone.append(left.pop())
        if _cards_with_room(wanted, node, left) < wanted.cards:
            return Change(("ask for fewer or smaller vGPUs in one container",))
        return Change((f"move {', '.join(sorted(pod.key for pod in gone))}",), gone=(*gone,))

    short = [node for node in nodes if _cards_with_room(wanted, node, users(node)) < wanted.cards]
    too_few = (node.name for node in short if _cards_with_room(wanted, node, []) < wanted.cards)
    small = snapshot.nodes.named(too_few)
    rejected = snapshot.nodes.named(node.name for node in short)
    return Rejection(rejected, problem, change, other_efforts=lambda: [(Effort.LARGE, small)])


def _cards_with_room(wanted: _Wanted, node: Node, users: list[Pod]) -> int:
    shares, memory, cores = Counter[str](), Counter[str](), Counter[str]()
    assigned = (mark for pod in users for mark in _marked("vgpu-assigned", pod.spec.marks))
    for card, its_memory, its_cores in assigned:
        shares[card] += 1
        memory[card] += int(its_memory)
        cores[card] += int(its_cores)

    def has_room(card: str, most_shares: int, size: int) -> bool:
        needed = size * wanted.percent // 100 if wanted.percent else wanted.memory or size
        is_exclusive = (wanted.cores == 100 and shares[card]) or cores[card] == 100
        fits = memory[card] + needed <= size and cores[card] + wanted.cores <= 100
        return shares[card] < most_shares and fits and not is_exclusive

    return sum(has_room(card, int(most), int(size)) for card, most, size in _marked("vgpu-card", node.marks))


@lru_cache(maxsize=4096)
def _marked(sort: str, marks: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(mark.split()[1:]) for mark in marks if mark.startswith(f"{sort} "))
