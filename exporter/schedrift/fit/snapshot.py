"""The cluster as the rules see it, on which pods can be assumed and forgotten again."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from msgspec.structs import replace

from schedrift.fit.devices.device_state import DeviceState
from schedrift.fit.free_resource_index import FreeResourceIndex
from schedrift.fit.node_index import NodeIndex, NodeSet
from schedrift.fit.nominations import Nominations
from schedrift.fit.pod_index import PodIndex
from schedrift.fit.used_ports import UsedPorts
from schedrift.fit.volumes.volume_state import VolumeState
from schedrift.fit.work_budget import WorkBudget
from schedrift.model import Cluster, Pod, Unmodelled


class Snapshot:
    def __init__(
        self, cluster: Cluster, budget: WorkBudget | None = None, nodes: NodeIndex | None = None
    ) -> None:
        self.cluster, self.budget = cluster, budget or WorkBudget(cluster)
        self.nodes = nodes or NodeIndex.of(cluster)
        self.free = dict(cluster.free)
        self.ports = UsedPorts(self.nodes)
        self.nominations = Nominations(self.nodes, self.free, self.budget)
        # These nominees are assumed on their node for a moment, to try another pod beside them.
        self.assumed_nominees: list[Pod] = []
        # This goes up with each change, so that a verdict can be kept until the next.
        self.generation = 0
        # A pod has at some time been added to these nodes, or removed from them.
        self.changed_nodes: NodeSet = 0
        self._free_indexes: dict[str, FreeResourceIndex] = {}
        self._allocatable_indexes: dict[str, FreeResourceIndex] = {}
        self._free_soon_indexes: dict[str, FreeResourceIndex] = {}
        self._pods_on: dict[str, list[Pod]] = {}
        self._overcommitted: dict[str, NodeSet] = {}
        for sample, pods in cluster.equivalence_classes:
            if sample.spec.host_ports:
                for pod in pods:
                    self.ports.change(pod, 1)
        for pod in cluster.pending:
            if selected := self._selected_node(pod):
                self.nominations.add(pod, selected, is_reserved=True)
            elif pod.status.nominated in cluster.nodes:
                self.nominations.add(pod, pod.status.nominated, is_reserved=False)

    def free_index(self, resource: str) -> FreeResourceIndex:
        """How much of the resource is free on each node."""
        if resource not in self.nodes.resources:
            return FreeResourceIndex({})
        if resource not in self._free_indexes:
            by_amount = self.nodes.grouped(lambda node: self.free[node.name].get(resource, 0))
            self._free_indexes[resource] = FreeResourceIndex(by_amount)
        return self._free_indexes[resource]

    def allocatable_index(self, resource: str) -> FreeResourceIndex:
        if resource not in self.nodes.resources:
            return FreeResourceIndex({})
        if resource not in self._allocatable_indexes:
            self._allocatable_indexes[resource] = FreeResourceIndex(self.nodes.by_allocatable(resource))
        return self._allocatable_indexes[resource]

    def free_soon_index(self, resource: str) -> FreeResourceIndex:
        """How much will be free on the nodes with terminating pods, once those are gone."""
        if resource not in self._free_soon_indexes:
            amounts: dict[str, int] = {}
            for pod in self.cluster.terminating:
                free = amounts.get(pod.node, self.cluster.free[pod.node].get(resource, 0))
                amounts[pod.node] = free + pod.spec.requests.get(resource, 0)
            index = self._free_soon_indexes[resource] = FreeResourceIndex({})
            for node, amount in amounts.items():
                index.change(self.nodes.named([node]), 0, amount)
        return self._free_soon_indexes[resource]

    def pods_on(self, node: str) -> Sequence[Pod]:
        """With the pods that are assumed, and without those that are taken to be gone."""
        return self._pods_on.get(node, self.cluster.pods_by_node.get(node, ()))

    @cached_property
    def pods(self) -> PodIndex:
        """This and the next two are built at their first use, which comes before any change to them."""
        return PodIndex(self.cluster, self.nodes, self.budget)

    @cached_property
    def devices(self) -> DeviceState:
        return DeviceState(self.cluster, self.nodes, self.budget)

    @cached_property
    def volumes(self) -> VolumeState:
        return VolumeState(self.cluster, self.nodes)

    def served_by_claims(self, resource: str) -> NodeSet:
        """The nodes on which a device class serves the extended resource, in place of a device plugin."""
        return self.devices.served_by_claims(resource) if resource in self.cluster.class_resources else 0

    def overcommitted(self, resource: str) -> NodeSet:
        """The nodes whose pods request more than they offer."""
        if resource not in self._overcommitted:
            names = (name for name, free in self.free.items() if free.get(resource, 0) < 0)
            self._overcommitted[resource] = self.nodes.named(names)
        return self._overcommitted[resource]

    @cached_property
    def unreadable_nodes(self) -> NodeSet:
        return self.nodes.named(self.cluster.unreadable.get("Node", ()))

    @cached_property
    def with_unreadable_pods(self) -> NodeSet:
        pods = (self.cluster.pods.get(key) for key in self.cluster.unreadable.get("Pod", ()))
        return self.nodes_of(pod for pod in pods if pod and pod.uses_room)

    @cached_property
    def with_inline_disks(self) -> NodeSet:
        classes = self.cluster.equivalence_classes
        return self.nodes_of(
            pod
            for sample, pods in classes
            if Unmodelled.INLINE_DISKS in sample.spec.unmodelled
            for pod in pods
        )

    def nodes_of(self, pods: Iterable[Pod]) -> NodeSet:
        return self.nodes.named(pod.node for pod in pods)

    def assume_pod(self, pod: Pod, node: str) -> Pod:
        """Pretends that the pod is bound there, until the result is given to `count_pod` with -1."""
        placed = replace(pod, node=node)
        self.count_pod(placed, 1)
        return placed

    @contextmanager
    def without(self, pods: Iterable[Pod]) -> Iterator[None]:
        """Pretends that these pods have left their nodes."""
        gone = [pod for pod in pods if pod.uses_room and pod.node in self.cluster.nodes]
        for pod in gone:
            self.count_pod(pod, -1)
        try:
            yield
        finally:
            for pod in gone:
                self.count_pod(pod, 1)

    @contextmanager
    def with_nominees(self, nominees: Iterable[Pod], node: str) -> Iterator[None]:
        generation = self.generation
        self.assumed_nominees = [self.assume_pod(nominee, node) for nominee in nominees]
        yield
        for placed in self.assumed_nominees:
            self.count_pod(placed, -1)
        self.assumed_nominees, self.generation = [], generation

    def nominate(self, pod: Pod, node: str | None, is_reserved: bool) -> None:
        """Keeps room for a waiting pod. Reserved room is kept even from pods with a higher priority."""
        self.generation += 1
        if node:
            self.nominations.add(pod, node, is_reserved=is_reserved)
        else:
            self.nominations.remove(pod)

    def _selected_node(self, pod: Pod) -> str | None:
        """The node on which the scheduler has assumed the pod, while its volume is made there."""
        for name in pod.claims:
            claim = (self.cluster.claims or {}).get(f"{pod.namespace}/{name}")
            if claim and (node := self.cluster.nodes.get(claim.selected_node)):
                # The annotation outlasts an attempt, and anyone can write it.
                return node.name if self.cluster.could_take(node, pod, self.free[node.name]) else None
        return None

    def count_pod(self, pod: Pod, step: int) -> None:
        """Adds the pod to its node for a step of 1, and removes it for -1."""
        self.generation += 1
        self.pods.change(pod, step)
        self.ports.change(pod, step)
        if pod.claims:
            (self.volumes.add if step > 0 else self.volumes.remove)(pod)
        if self.cluster.needs_devices(pod):
            (self.devices.add if step > 0 else self.devices.remove)(pod)
        others = self.pods_on(pod.node)
        self._pods_on[pod.node] = (
            [*others, pod] if step > 0 else [other for other in others if other is not pod]
        )
        free = self.free[pod.node] = dict(self.free[pod.node])
        bit = self.nodes.named([pod.node])
        self.changed_nodes |= bit
        for resource, amount in pod.spec.requests.items():
            before = free.get(resource, 0)
            self.free_index(resource).change(bit, before, before - step * amount)
            free[resource] = before - step * amount
            if resource in self._overcommitted and (before < 0) != (free[resource] < 0):
                self._overcommitted[resource] ^= bit
        self.nominations.note_change(pod.node)
