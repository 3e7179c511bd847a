"""The cluster as the rules see it, with room to try out placements."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from schedrift.fit.column import Column
from schedrift.fit.fleet import Fleet, NodeSet
from schedrift.fit.peers import Peers
from schedrift.model.cluster import Cluster
from schedrift.model.pod import HostPort, Pod


class Board:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.fleet = Fleet(cluster.nodes)
        self.peers = Peers(cluster)
        self.free = {name: defaultdict(int, free) for name, free in cluster.free.items()}
        self.port_users: dict[HostPort, list[Pod]] = defaultdict(list)
        self.claim_users: dict[str, list[Pod]] = defaultdict(list)
        self.claims_on: dict[str, int] = defaultdict(int)
        # Waiting pods whose room is kept for them: they preempted others, or their volume is being made.
        self.nominees: dict[str, list[Pod]] = defaultdict(list)
        # The latter. They are already booked, so not even a pod that outranks them gets their room.
        self.booked: set[str] = set()
        self.moves = 0
        self._columns: dict[str, Column] = {}
        self._overcommitted: dict[str, NodeSet] = {}
        for workload in cluster.workloads:
            spec = workload.sample.spec
            if spec.host_ports or spec.claims or spec.ephemeral_volumes:
                for pod in workload.pods:
                    self._hold(pod, 1)
        for pod in cluster.pending:
            if selected := self._selected_node(pod):
                self.booked.add(pod.key)
                self.nominees[selected].append(pod)
            elif pod.status.nominated in cluster.nodes:
                self.nominees[pod.status.nominated].append(pod)

    def column(self, resource: str) -> Column:
        """What is free of it on each node."""
        if resource not in self._columns:
            self._columns[resource] = Column(self.fleet.grouped(lambda node: self.free[node.name][resource]))
        return self._columns[resource]

    def overcommitted(self, resource: str) -> NodeSet:
        """By the pods that are really bound."""
        if resource not in self._overcommitted:
            names = (name for name, free in self.cluster.free.items() if free.get(resource, 0) < 0)
            self._overcommitted[resource] = self.fleet.named(names)
        return self._overcommitted[resource]

    def nodes_of(self, pods: Iterable[Pod]) -> NodeSet:
        return self.fleet.named(pod.node for pod in pods)

    def place(self, pod: Pod, node: str) -> Pod:
        """Pretends that the pod is bound there, until the result is given to `lift`."""
        placed = replace(pod, node=node)
        self.peers.add(placed)
        self._book(placed, 1)
        return placed

    def lift(self, placed: Pod) -> None:
        self.peers.remove(placed)
        self._book(placed, -1)

    def forget_nomination(self, pod: Pod) -> None:
        """For a pod that is now on the board in its own right."""
        if nominees := self.nominees.get(pod.status.nominated):
            nominees[:] = [nominee for nominee in nominees if nominee.key != pod.key]
            self.moves += 1

    def _selected_node(self, pod: Pod) -> str | None:
        for name in pod.claims:
            claim = (self.cluster.claims or {}).get(f"{pod.namespace}/{name}")
            if claim and claim.selected_node in self.cluster.nodes:
                return claim.selected_node
        return None

    def _book(self, pod: Pod, sign: int) -> None:
        self.moves += 1
        self._hold(pod, sign)
        free = self.free[pod.node]
        for resource, amount in pod.spec.requests.items():
            left = free[resource] - sign * amount
            self.column(resource).change(self.fleet.named([pod.node]), free[resource], left)
            free[resource] = left

    def _hold(self, pod: Pod, sign: int) -> None:
        self.claims_on[pod.node] += sign * len(pod.claims)
        ports = [self.port_users[port] for port in pod.spec.host_ports]
        for users in ports + [self.claim_users[f"{pod.namespace}/{claim}"] for claim in pod.claims]:
            if sign > 0:
                users.append(pod)
            else:
                users.remove(pod)
