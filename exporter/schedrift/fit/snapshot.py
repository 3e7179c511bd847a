"""The cluster as the rules see it, on which pods can be assumed and forgotten again."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from schedrift.fit.free_resource_index import FreeResourceIndex
from schedrift.fit.node_index import NodeIndex, NodeSet
from schedrift.fit.pod_index import PodIndex
from schedrift.model import Cluster, HostPort, Pod


class Snapshot:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.nodes = NodeIndex(cluster.nodes)
        self.pods = PodIndex(cluster)
        self.free = {name: defaultdict(int, free) for name, free in cluster.free.items()}
        self.port_users: dict[HostPort, list[Pod]] = defaultdict(list)
        self.claim_users: dict[str, list[Pod]] = defaultdict(list)
        self.claims_on: dict[str, int] = defaultdict(int)
        # Room is kept for these waiting pods: they preempted others, or their volume is being made.
        self.nominees: dict[str, list[Pod]] = defaultdict(list)
        # Not even a pod with a higher priority gets the room of these nominees.
        self.booked: set[str] = set()
        self.generation = 0
        self._free_indexes: dict[str, FreeResourceIndex] = {}
        self._overcommitted: dict[str, NodeSet] = {}
        for alike in cluster.equivalence_classes:
            spec = alike.sample.spec
            if spec.host_ports or spec.claims or spec.ephemeral_volumes:
                for pod in alike.pods:
                    self._hold(pod, 1)
        for pod in cluster.pending:
            if selected := self._selected_node(pod):
                self.reserve(pod, selected)
            elif pod.status.nominated in cluster.nodes:
                self.nominees[pod.status.nominated].append(pod)

    def free_index(self, resource: str) -> FreeResourceIndex:
        """How much of the resource is free on each node."""
        if resource not in self._free_indexes:
            self._free_indexes[resource] = FreeResourceIndex(
                self.nodes.grouped(lambda node: self.free[node.name][resource])
            )
        return self._free_indexes[resource]

    def overcommitted(self, resource: str) -> NodeSet:
        """The nodes whose bound pods request more than they offer. Assumed pods do not count."""
        if resource not in self._overcommitted:
            names = (name for name, free in self.cluster.free.items() if free.get(resource, 0) < 0)
            self._overcommitted[resource] = self.nodes.named(names)
        return self._overcommitted[resource]

    def nodes_of(self, pods: Iterable[Pod]) -> NodeSet:
        return self.nodes.named(pod.node for pod in pods)

    def assume_pod(self, pod: Pod, node: str) -> Pod:
        """Pretends that the pod is bound there, until the result is given to `forget_pod`."""
        placed = replace(pod, node=node)
        self.pods.add(placed)
        self._book(placed, 1)
        return placed

    def forget_pod(self, placed: Pod) -> None:
        self.pods.remove(placed)
        self._book(placed, -1)

    def reserve(self, pod: Pod, node: str) -> None:
        """Keeps room for a waiting pod from all others, even from those with a higher priority."""
        if node in self.cluster.nodes:
            self.booked.add(pod.key)
            if pod not in self.nominees[node]:
                self.nominees[node].append(pod)

    def forget_nomination(self, pod: Pod) -> None:
        """Stops keeping room for a pod that is now assumed, and would else count twice."""
        if nominees := self.nominees.get(pod.status.nominated):
            nominees[:] = [nominee for nominee in nominees if nominee.key != pod.key]
            self.generation += 1

    def _selected_node(self, pod: Pod) -> str | None:
        for name in pod.claims:
            claim = (self.cluster.claims or {}).get(f"{pod.namespace}/{name}")
            if claim and claim.selected_node in self.cluster.nodes:
                return claim.selected_node
        return None

    def _book(self, pod: Pod, sign: int) -> None:
        self.generation += 1
        self._hold(pod, sign)
        free = self.free[pod.node]
        for resource, amount in pod.spec.requests.items():
            left = free[resource] - sign * amount
            self.free_index(resource).change(self.nodes.named([pod.node]), free[resource], left)
            free[resource] = left

    def _hold(self, pod: Pod, sign: int) -> None:
        self.claims_on[pod.node] += sign * len(pod.claims)
        ports = [self.port_users[port] for port in pod.spec.host_ports]
        for users in ports + [self.claim_users[f"{pod.namespace}/{claim}"] for claim in pod.claims]:
            if sign > 0:
                users.append(pod)
            else:
                users.remove(pod)
