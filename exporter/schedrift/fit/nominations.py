"""The waiting pods for which room is kept on a node: they preempted others, or their volume is being made."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from schedrift.fit.free_resource_index import FreeResourceIndex
from schedrift.fit.node_index import NodeIndex, NodeSet
from schedrift.fit.work_budget import WorkBudget
from schedrift.model import Pod
from schedrift.model.resources import total


@dataclass
class _RoomLeft:
    """What is free beside the nominees that one sort of pod must yield to."""

    nodes: NodeSet = 0
    by_node: dict[str, dict[str, int]] = field(default_factory=dict)
    indexes: dict[str, FreeResourceIndex] = field(default_factory=dict)
    # It reflects this many entries of the list of changed nodes.
    changes_seen: int = 0


class Nominations:
    def __init__(self, nodes: NodeIndex, free: Mapping[str, Mapping[str, int]], budget: WorkBudget) -> None:
        self.nodes: NodeSet = 0
        self.node_of: dict[str, str] = {}
        self._index, self._free, self._budget = nodes, free, budget
        self._by_node: dict[str, dict[str, Pod]] = defaultdict(dict)
        # Not even a pod with a higher priority gets the room of these nominees.
        self._reserved: set[str] = set()
        self._priorities: list[int] = []
        self._schedulers: set[str] = set()
        self._changed: list[str] = []
        self._rooms: dict[tuple[int, str | None], _RoomLeft] = {}

    def add(self, pod: Pod, node: str, *, is_reserved: bool) -> None:
        self.remove(pod)
        self._by_node[node][pod.key], self.node_of[pod.key] = pod, node
        self.nodes |= self._index.named([node])
        self._schedulers.add(pod.spec.scheduler)
        if is_reserved:
            self._reserved.add(pod.key)
        elif pod.spec.priority not in self._priorities:
            self._priorities = sorted([*self._priorities, pod.spec.priority])
            self._rooms.clear()
        self.note_change(node)

    def remove(self, pod: Pod) -> None:
        if node := self.node_of.pop(pod.key, None):
            del self._by_node[node][pod.key]
            self._reserved.discard(pod.key)
            self.note_change(node)

    def is_reserved(self, pod: Pod) -> bool:
        return pod.key in self._reserved

    def note_change(self, node: str) -> None:
        if node in self._by_node:
            self._changed.append(node)

    def ahead_of(self, pod: Pod, node: str) -> list[Pod]:
        """The nominees of a node whose room the pod may not take."""
        return [other for other in self._outranking(pod.spec.priority, node) if other.key != pod.key]

    def short_for(self, pod: Pod, exempt: Callable[[str], NodeSet], *, own_only: bool) -> NodeSet | None:
        """The nodes with too little room beside their nominees, or None if the pod's namespace cannot pay.

        `own_only` counts only the nominees of the pod's own scheduler. The pod itself counts like any other.
        `exempt` gives the nodes on which a resource is not counted this way.
        """
        scheduler = pod.spec.scheduler if own_only else None
        if own_only and scheduler not in self._schedulers:
            return 0
        # Pods whose priorities lie between the same two of the nominees' see the same room.
        band = bisect_left(self._priorities, pod.spec.priority)
        room = self._rooms.setdefault((band, scheduler), _RoomLeft())
        changed = dict.fromkeys(self._changed[room.changes_seen :])
        steps = len(self._changed) - room.changes_seen + sum(3 + len(self._by_node[node]) for node in changed)
        if not self._budget.spend(pod.namespace, steps):
            return None
        room.changes_seen = len(self._changed)
        for node in changed:
            ahead = self._outranking(pod.spec.priority, node)
            self._update(room, node, [pod for pod in ahead if scheduler in (None, pod.spec.scheduler)])
        short = 0
        for resource, amount in pod.spec.requests.items():
            counted = room.nodes & ~exempt(resource)
            short |= room.indexes[resource].below(amount, counted) if resource in room.indexes else counted
        return short

    def _outranking(self, priority: int, node: str) -> list[Pod]:
        nominees = self._by_node[node].values()
        return [pod for pod in nominees if pod.spec.priority >= priority or pod.key in self._reserved]

    def _update(self, room: _RoomLeft, node: str, nominees: list[Pod]) -> None:
        bit, kept = self._index.named([node]), total(pod.spec.requests for pod in nominees)
        before = room.by_node.get(node, {})
        left = room.by_node[node] = {
            name: free - kept.get(name, 0) for name, free in self._free[node].items()
        }
        for name, amount in left.items():
            room.indexes.setdefault(name, FreeResourceIndex({})).change(bit, before.get(name, 0), amount)
        room.nodes = room.nodes | bit if nominees else room.nodes & ~bit
