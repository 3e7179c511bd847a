"""A set of placed pods, counted by topology domain and kept current as pods are assumed and forgotten."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from schedrift.fit.node_index import NodeIndex, NodeSet, union
from schedrift.model import Pod


class DomainCounts:
    """How many of the pods run in each domain of one topology key. Only pods on `counted` nodes count."""

    def __init__(self, nodes: NodeIndex, key: str, counted: NodeSet) -> None:
        self.by_domain: Counter[str] = Counter()
        self.occupied_domains = 0
        # All nodes of a domain stand under its count, unless that is 0.
        self.nodes_by_count: dict[int, NodeSet] = {}
        self._nodes, self._key, self._counted = nodes, key, counted

    @property
    def occupied(self) -> NodeSet:
        return union(self.nodes_by_count.values())

    def change(self, node: str, step: int) -> None:
        domain = self._nodes[node].labels.get(self._key)
        if domain is None or not self._nodes.named([node]) & self._counted:
            return
        members, before = self._nodes.by_label(self._key)[domain], self.by_domain[domain]
        self.by_domain[domain] += step
        self.occupied_domains += bool(before + step) - bool(before)
        for number in filter(None, (before, before + step)):
            if nodes := self.nodes_by_count.pop(number, 0) ^ members:
                self.nodes_by_count[number] = nodes


class PlacedPods:
    def __init__(self, nodes: NodeIndex, pods: Iterable[Pod] = ()) -> None:
        self.by_node: dict[str, list[Pod]] = defaultdict(list)
        self._nodes = nodes
        self._domains: dict[tuple[str, NodeSet], DomainCounts] = {}
        for pod in pods:
            self.by_node[pod.node].append(pod)

    def steps_to_count(self, key: str, counted: NodeSet) -> int:
        """What `domains` would cost now, and what it adds to each later change."""
        return 0 if (key, counted) in self._domains else 3 * len(self.by_node) + 10 * len(self._domains)

    def domains(self, key: str, counted: NodeSet) -> DomainCounts:
        if (key, counted) not in self._domains:
            counts = self._domains[key, counted] = DomainCounts(self._nodes, key, counted)
            for node, pods in self.by_node.items():
                counts.change(node, len(pods))
        return self._domains[key, counted]

    def around(self, key: str) -> NodeSet:
        """Every node that shares a topology domain with one of the pods."""
        return self.domains(key, self._nodes.all).occupied if self.by_node else 0

    def one_near(self, node: str, key: str) -> str | None:
        """The key of a pod in that node's domain, and on the node itself if there is one."""
        domain = self._nodes.by_label(key)[self._nodes[node].labels[key]]
        names = (node.name for node in self._nodes.members(domain))
        found = node if node in self.by_node else next(filter(self.by_node.__contains__, names), None)
        return found and min(pod.key for pod in self.by_node[found])

    def all_near(self, node: str, key: str) -> list[Pod]:
        domain = self._nodes.by_label(key)[self._nodes[node].labels[key]]
        return [pod for node in self._nodes.members(domain) for pod in self.by_node.get(node.name, ())]

    def change(self, pod: Pod, step: int) -> None:
        """Adds the pod for a step of 1, and removes it for -1."""
        if step > 0:
            self.by_node[pod.node].append(pod)
        else:
            self.by_node[pod.node].remove(pod)
            if not self.by_node[pod.node]:
                del self.by_node[pod.node]
        for counts in self._domains.values():
            counts.change(pod.node, step)
