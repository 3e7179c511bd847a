"""The counts that a sound cache would give a pod, and how each event that it may have missed moves them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from schedrift.checks.cache.comparison import has_unsure_requests
from schedrift.fit import NodeSet, Snapshot
from schedrift.fit.free_resource_index import FreeResourceIndex
from schedrift.model import CORDON, Node, Pod, Reason, RoomChange
from schedrift.model.probe import NODES
from schedrift.model.resources import Resources


class Range(NamedTuple):
    least: int = 0
    most: int = 0


Counts = Mapping[str, Range]
_ONE = Range(1, 1)


class Missed(NamedTuple):
    """An event that a cache may have missed. Until then the node was `earlier`, or else a pod moved."""

    node: str
    at: int
    earlier: Node | None = None
    move: RoomChange | None = None

    @property
    def key(self) -> tuple[str, int, str]:
        return self.node, self.at, self.move.pod if self.move else ""


class SoundCounts:
    """A cache may or may not have what changed from `since` on, so each count is a range."""

    def __init__(self, snapshot: Snapshot, since: int) -> None:
        self._snapshot, self._cluster, self._nodes = snapshot, snapshot.cluster, snapshot.nodes
        history = self._cluster.history
        self._versions = defaultdict[str, list[Node | None]](list)
        for name, node, _ in (state for state in history.earlier_nodes if state.until >= since):
            self._versions[name].append(node)
        self._moved = {has_left: defaultdict[str, Counter[str]](Counter) for has_left in (False, True)}
        for move in (move for move in history.room_changes if move.at >= since):
            self._moved[move.has_left][move.node].update(move.requests)
        last_moves = {move.pod: move for move in history.room_changes}.values()
        self.settled = [
            *(Missed(name, until, node) for name, node, until in history.earlier_nodes if until < since),
            *(Missed(move.node, move.at, move=move) for move in last_moves if move.at < since),
        ]
        self._free: dict[tuple[str, bool], FreeResourceIndex] = {}
        self._relabelled: dict[tuple[str, int, str], set[str] | None] = {}

    def of(self, pod: Pod) -> Counts:
        spec, nodes = pod.spec, self._nodes
        steady = nodes.all & ~nodes.named(self._versions)
        cordoned = steady & nodes.cordoned if spec.untolerated([CORDON]) else 0
        tainted = steady & ~cordoned & nodes.taints.repelling(spec.tolerations)
        matching = nodes.matching(spec.node_selector)
        matching &= nodes.all if spec.node_terms is None else nodes.matching_any(spec.node_terms)
        passing = steady & ~cordoned & ~tainted & matching
        sets = {NODES: steady, Reason.CORDONED: cordoned, Reason.TAINT: tainted}
        sets[Reason.NODE_AFFINITY] = steady & ~cordoned & ~tainted & ~matching
        least = Counter({name: members.bit_count() for name, members in sets.items()})
        most = least.copy()
        for name, amount in self._asked(pod):
            least[name] = self._index(name, at_most=True).below(amount, passing & ~self._unsure).bit_count()
            lacking = self._index(name, at_most=False).below(amount, passing) | passing & self._unsure
            most[name] = lacking.bit_count() + sum(name in one for one in self._perhaps_assumed)
        for node in self._versions:
            for name, (low, high) in self._of_node(pod, node).items():
                least[name], most[name] = least[name] + low, most[name] + high
        return {name: Range(least[name], most[name]) for name in most}

    def shift(self, missed: Missed, pod: Pod) -> Counts:
        """How the counts move if the event was missed. Only those that surely apply to its node are given."""
        if not self._may_matter(missed, pod):
            return {}
        live, move = self._cluster.nodes.get(missed.node), missed.move
        stale = self._of_version(pod, live if move else missed.earlier, move)
        sound = self._of_node(pod, missed.node)
        pairs = ((name, stale.get(name, Range()), sound.get(name, Range())) for name in {*stale, *sound})
        return {
            name: Range(was.least - now.least, was.most - now.least)
            for name, was, now in pairs
            if now.least == now.most and was != now
        }

    def _may_matter(self, missed: Missed, pod: Pod) -> bool:
        """This is quick, since most events matter to no pod."""
        live = self._cluster.nodes.get(missed.node)
        if move := missed.move:
            free, asked = self._cluster.free.get(move.node, {}), pod.spec.requests
            return any(
                name != "pods" and name in asked and abs(asked[name] - free.get(name, 0)) <= amount
                for name, amount in move.requests.items()
            )
        if missed.key not in self._relabelled:
            old = missed.earlier
            is_alike = old and live and _all_but_labels(old) == _all_but_labels(live)
            differing = old.labels.items() ^ live.labels.items() if old and live else ()
            self._relabelled[missed.key] = {key for key, _ in differing} if is_alike else None
        keys = self._relabelled[missed.key]
        return keys is None or not keys.isdisjoint(pod.spec.node_keys)

    def _of_node(self, pod: Pod, name: str) -> Counts:
        versions = (self._cluster.nodes.get(name), *self._versions.get(name, ()))
        each = [self._of_version(pod, node) for node in versions]
        ranges = {key: [one.get(key, Range()) for one in each] for one in each for key in one}
        return {key: Range(min(own)[0], max(one.most for one in own)) for key, own in ranges.items()}

    def _of_version(self, pod: Pod, node: Node | None, missed: RoomChange | None = None) -> Counts:
        if node is None:
            return {}
        if node.cordoned and pod.spec.untolerated([CORDON]):
            return {NODES: _ONE, Reason.CORDONED: _ONE}
        if pod.spec.untolerated(node.taints):
            return {NODES: _ONE, Reason.TAINT: _ONE}
        if not pod.spec.selects(node.name, node.labels):
            return {NODES: _ONE, Reason.NODE_AFFINITY: _ONE}
        counts, live = {NODES: _ONE}, self._cluster.nodes.get(node.name)
        is_sure = live and not self._nodes.named([node.name]) & self._unsure
        for name, amount in self._asked(pod):
            needed = amount + (missed.requests.get(name, 0) * (1 if missed.has_left else -1) if missed else 0)
            needed -= node.allocatable.get(name, 0) - (live.allocatable.get(name, 0) if live else 0)
            lacks = (int(needed > self._free_on(node.name, name, at_most)) for at_most in (True, False))
            counts[name] = Range(*lacks) if is_sure else Range(int(amount > node.allocatable.get(name, 0)), 1)
        return counts

    def _asked(self, pod: Pod) -> Iterator[tuple[str, int]]:
        """The filter of ports comes before that of resources, and a device class is asked after it."""
        spec, served = pod.spec, self._cluster.class_resources
        for name, amount in () if spec.host_ports or _is_unsure(pod) else spec.requests.items():
            if amount and name != "pods" and name not in served:
                yield name, amount

    def _free_on(self, node: str, resource: str, at_most: bool) -> int:
        moved = own[resource] if (own := self._moved[not at_most].get(node)) else 0
        return self._cluster.free.get(node, {}).get(resource, 0) + (moved if at_most else -moved)

    def _index(self, resource: str, *, at_most: bool) -> FreeResourceIndex:
        if resource not in self._nodes.resources:
            return FreeResourceIndex({})
        if (resource, at_most) not in self._free:
            by_amount = self._nodes.grouped(lambda node: self._free_on(node.name, resource, at_most))
            self._free[resource, at_most] = FreeResourceIndex(by_amount)
        return self._free[resource, at_most]

    @cached_property
    def _unsure(self) -> NodeSet:
        """A sound scheduler may reckon the room of these nodes otherwise than we do."""
        classes, snapshot = self._cluster.equivalence_classes, self._snapshot
        unsure = snapshot.nodes_of(pod for sample, pods in classes if _is_unsure(sample) for pod in pods)
        nominated = self._nodes.named(pod.status.nominated for pod in self._cluster.pending)
        return unsure | nominated | snapshot.with_unreadable_pods

    @cached_property
    def _perhaps_assumed(self) -> list[Resources]:
        """The requests of the pods that may have a node in the cache, and not yet be bound."""
        pods = (pod for pod in self._cluster.pending if not pod.status.refusal or may_be_held_back(pod))
        asked = Counter(pod.spec.requests for pod in pods if not pod.spec.gates)
        return [requests for requests in asked if self._could_fit(requests) for _ in range(asked[requests])]

    def _could_fit(self, requests: Resources) -> bool:
        nodes, served = self._nodes.all, self._cluster.class_resources
        for name in requests.keys() - served.keys():
            nodes &= ~self._index(name, at_most=True).below(requests[name], nodes)
        return bool(nodes)


def may_be_held_back(pod: Pod) -> bool:
    """A scheduler may wait for such a pod's claims or for its gang, before or after it tries the pod."""
    spec = pod.spec
    return bool(pod.claims or spec.device_claims or spec.group or spec.own_group or spec.unmodelled)


def _is_unsure(pod: Pod) -> bool:
    return has_unsure_requests(pod) or bool(pod.spec.older_requests or pod.spec.resizing)


def _all_but_labels(node: Node) -> tuple[object, ...]:
    return node.taints, node.cordoned, node.allocatable
