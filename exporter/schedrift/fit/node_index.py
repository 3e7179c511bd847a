"""Sets of nodes as the bits of an int, so that a rule filters 5,000 nodes in a few operations."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from operator import or_
from typing import TypeVar

from schedrift.fit.taint_index import TaintIndex
from schedrift.model import Cluster, Node, NodeTerm, Requirement, Selector
from schedrift.model.selectors import INTEGER

NodeSet = int
K = TypeVar("K", bound=Hashable)


class NodeIndex:
    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._nodes = [nodes[name] for name in sorted(nodes)]
        self.all: NodeSet = (1 << len(nodes)) - 1
        self._position = {node.name: position for position, node in enumerate(self._nodes)}
        self._by_label: dict[str, dict[str | None, NodeSet]] = {}
        self._by_number: dict[str, tuple[list[str], list[NodeSet]]] = {}
        self._by_allocatable: dict[str, dict[int, NodeSet]] = {}
        self.taints = TaintIndex(self._nodes)
        self.cordoned = self.where(lambda node: node.cordoned)

    @classmethod
    def of(cls, cluster: Cluster) -> "NodeIndex":
        index: NodeIndex = cluster.of_nodes.get(cls) or cls(cluster.nodes)
        cluster.of_nodes[cls] = index
        return index

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes)

    def __getitem__(self, name: str) -> Node:
        return self._nodes[self._position[name]]

    def named(self, names: Iterable[str]) -> NodeSet:
        found = 0
        for name in names:
            if name in self._position:
                found |= 1 << self._position[name]
        return found

    def members(self, nodes: NodeSet) -> Iterator[Node]:
        """The nodes of a set, in the order of their names."""
        while nodes:
            lowest = nodes & -nodes
            yield self._nodes[lowest.bit_length() - 1]
            nodes ^= lowest

    def first(self, nodes: NodeSet) -> Node:
        return next(self.members(nodes))

    def grouped(self, trait: Callable[[Node], K]) -> dict[K, NodeSet]:
        groups: dict[K, NodeSet] = defaultdict(int)
        for position, node in enumerate(self._nodes):
            groups[trait(node)] |= 1 << position
        return dict(groups)

    def where(self, holds: Callable[[Node], bool]) -> NodeSet:
        return self.grouped(holds).get(True, 0)

    def by_label(self, key: str) -> dict[str | None, NodeSet]:
        """The nodes with each value of a label, and under None those without it."""
        if key not in self._label_keys:
            return {None: self.all}
        if key not in self._by_label:
            self._by_label[key] = self.grouped(lambda node: node.labels.get(key))
        return self._by_label[key]

    def by_allocatable(self, resource: str) -> dict[int, NodeSet]:
        if resource not in self._by_allocatable:
            self._by_allocatable[resource] = self.grouped(lambda node: node.allocatable.get(resource, 0))
        return self._by_allocatable[resource]

    def lacking(self, keys: Iterable[str]) -> NodeSet:
        return union(self.by_label(key).get(None, 0) for key in keys)

    def matching(self, selector: Selector) -> NodeSet:
        matched = self.all
        for requirement in selector.requirements:
            matched &= self._meeting(requirement)
        return matched

    def _meeting(self, requirement: Requirement) -> NodeSet:
        groups = self.by_label(requirement.key)
        if requirement.operator in ("Gt", "Lt"):
            numbers, among_first = self._in_numeric_order(requirement.key)
            if requirement.operator == "Gt":
                return among_first[-1] ^ among_first[bisect_left(numbers, True, key=requirement.accepts)]
            return among_first[bisect_left(numbers, True, key=lambda value: not requirement.accepts(value))]
        listed, absent = union(groups.get(value, 0) for value in requirement.values), groups.get(None, 0)
        by_operator = {"In": listed, "NotIn": ~listed, "Exists": ~absent, "DoesNotExist": absent}
        return by_operator.get(requirement.operator, 0)

    def _in_numeric_order(self, key: str) -> tuple[list[str], list[NodeSet]]:
        """A label's values that are numbers, and the nodes that have one of the first 0, 1, 2... of them."""
        if key not in self._by_number:
            groups = self.by_label(key)
            numbers = sorted((value for value in groups if value and INTEGER.fullmatch(value)), key=int)
            self._by_number[key] = numbers, [*accumulate(map(groups.__getitem__, numbers), or_, initial=0)]
        return self._by_number[key]

    @cached_property
    def not_ready(self) -> NodeSet:
        return self.where(lambda node: not node.ready)

    @cached_property
    def oversubscribed(self) -> NodeSet:
        return self.where(lambda node: bool(node.oversubscribed))

    @cached_property
    def by_declared_features(self) -> dict[tuple[str, ...], NodeSet]:
        return self.grouped(lambda node: node.declared_features)

    @cached_property
    def _label_keys(self) -> set[str]:
        return {key for node in self._nodes for key in node.labels}

    @cached_property
    def resources(self) -> set[str]:
        """The resources that any node offers."""
        return {name for node in self._nodes for name in node.allocatable}

    def matching_any(self, terms: Iterable[NodeTerm]) -> NodeSet:
        return union(self._matching_term(term) for term in terms if not term.is_empty)

    def _matching_term(self, term: NodeTerm) -> NodeSet:
        matched = self.matching(term.labels)
        for name in term.fields.requirements:
            matched &= self.named(name.values) if name.operator == "In" else ~self.named(name.values)
        return matched


def union(sets: Iterable[NodeSet]) -> NodeSet:
    joined = 0
    for nodes in sets:
        joined |= nodes
    return joined
