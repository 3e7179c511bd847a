"""The devices of a snapshot: what a pod asks of them, and what it takes when it is assumed."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from schedrift.fit.devices.allocator import positions
from schedrift.fit.devices.claims import Claim, Fault, claims_of, faults_of
from schedrift.fit.devices.demand import Demand, Selectors, TooCostly
from schedrift.fit.devices.ledger import DeviceLedger
from schedrift.fit.node_index import NodeIndex, NodeSet
from schedrift.fit.work_budget import WorkBudget
from schedrift.model import Cluster, Pod, kinds
from schedrift.model.devices import Allocation, ClaimSpec, DeviceRequest

_MOST_RESOURCES = 4
# One claim can have this many, with their alternatives. Kubernetes does not limit a pod's claims.
_MOST_REQUESTS = 256


class Needs(NamedTuple):
    faults: list[Fault]
    allocated: list[Claim]
    # Each pair has some nodes, and the claims that must be allocated on those.
    unallocated: list[tuple[NodeSet, list[Claim]]]


class DeviceState:
    def __init__(self, cluster: Cluster, nodes: NodeIndex, budget: WorkBudget) -> None:
        self.ledger = DeviceLedger(cluster, nodes)
        self._cluster, self._nodes, self._budget = cluster, nodes, budget
        self._demands: dict[tuple[ClaimSpec, ...], Demand] = {}
        self._selectors: Selectors = {}
        self._served: dict[str, NodeSet] = {}
        self._released: dict[str, dict[str, Allocation]] = {}

    def served_by_claims(self, resource: str) -> NodeSet:
        """The nodes on which a device class serves the extended resource."""
        if resource not in self._served:
            self._served[resource] = self._nodes.where(
                lambda node: self._cluster.is_served_by_claims(resource, node)
            )
        return self._served[resource]

    def needs(self, pod: Pod) -> Needs:
        found = list(claims_of(pod, self._cluster))
        claims = [fault for fault in found if isinstance(fault, Claim)]
        # While a pod is being bound, the scheduler has made it a claim for its extended resources.
        made = {*self.ledger.claims_used_by(pod.uid)} - {claim.key for claim in claims}
        claims += (Claim(key, ClaimSpec(), "its claim for extended resources") for key in sorted(made))
        faults = [fault for fault in found if isinstance(fault, Fault)]
        unallocated = [claim for claim in claims if claim.key not in self.ledger.allocations]
        allocated = [claim for claim in claims if claim.key in self.ledger.allocations]
        if sum(sum(map(len, claim.spec.requests)) for claim in unallocated) > _MOST_REQUESTS:
            return Needs([*faults, Fault(f"more than {_MOST_REQUESTS} requests for devices")], allocated, [])
        faults += (fault for claim in unallocated for fault in faults_of(claim, self._cluster))
        if len(keys := [claim.key for claim in unallocated if claim.key]) > len({*keys}):
            faults.append(Fault("a resource claim that the pod names twice"))
        resources = [] if made else sorted(self._cluster.class_resources.keys() & pod.spec.requests.keys())
        if len(resources) > _MOST_RESOURCES:
            faults.append(Fault(f"more than {_MOST_RESOURCES} extended resources that device classes serve"))
        if faults:
            return Needs(faults, allocated, [])
        by_nodes = self._with_extended(pod, unallocated, resources)
        return Needs([], allocated, [(nodes, claims) for nodes, claims in by_nodes if nodes and claims])

    def unread(self) -> str | None:
        """What could not be read of the objects that every allocation depends on."""
        cluster = self._cluster
        if not cluster.has_all(kinds.RESOURCE_SLICE):
            return "resource slices, which could not be read"
        return "device claims, which could not be read" if cluster.resource_claims is None else None

    def demand(self, claims: list[Claim], payer: str | None) -> Demand:
        """`payer` is the namespace whose budget the next work comes from. Work for words has none."""
        # A closure over `self` would be a cycle, and would keep the snapshot alive.
        budget = self._budget

        def pay(steps: int) -> None:
            if payer is not None and not budget.spend(payer, steps):
                raise TooCostly

        if (specs := tuple(claim.spec for claim in claims)) not in self._demands:
            self._demands[specs] = Demand(specs, self._cluster, self.ledger, self._selectors)
        self._demands[specs].pay = pay
        return self._demands[specs]

    def numbers(self, device_class: str) -> Iterator[tuple[NodeSet, int, int]]:
        """Some nodes at a time, with how many devices of the class each has free, and has at all."""
        request = DeviceRequest(device_class)
        demand = self.demand([Claim("", ClaimSpec(((request,),)), "")], None)
        for layout in demand.layouts:
            usable = demand.allocator(layout).selections[request].usable
            for taken, nodes in self.ledger.by_taken(layout.nodes):
                yield nodes, (usable & ~taken).bit_count(), usable.bit_count()

    def consumer(self, pod: Pod) -> Hashable:
        known = self._cluster.pods.get(pod.key)
        return pod.uid if known and known.node and known.uid == pod.uid else id(pod)

    def add(self, pod: Pod) -> None:
        claims = self._released.pop(pod.uid, None) if self.consumer(pod) == pod.uid else self._allocate(pod)
        self.ledger.add(self.consumer(pod), claims or {})

    def remove(self, pod: Pod) -> None:
        claims = self.ledger.remove(consumer := self.consumer(pod))
        if consumer == pod.uid:
            self._released[pod.uid] = claims

    def _with_extended(
        self, pod: Pod, claims: list[Claim], resources: list[str]
    ) -> Iterator[tuple[NodeSet, list[Claim]]]:
        """A node may have some of the resources from a device plugin, and others from a class."""
        parts: list[tuple[NodeSet, list[str]]] = [(self._nodes.all, [])]
        for name in resources:
            served = self.served_by_claims(name)
            parts = [
                part
                for nodes, names in parts
                for part in ((nodes & served, [*names, name]), (nodes & ~served, names))
            ]
        # Up to 1.34, a pod that needs any claim gets devices even for what the node's plugin offers.
        is_early = self._cluster.least_release < (1, 35)
        for nodes, names in parts:
            asked = resources if is_early and (names or pod.spec.device_claims) else names
            yield nodes, [*claims, *(self._for_resource(name, pod) for name in asked)]

    def _for_resource(self, name: str, pod: Pod) -> Claim:
        # Up to 1.34, an init container gets devices of its own.
        unshared = pod.spec.unshared_requests if self._cluster.least_release < (1, 35) else {}
        amount = unshared.get(name, pod.spec.requests[name])
        request = DeviceRequest(self._cluster.class_resources[name], amount)
        return Claim("", ClaimSpec(((request,),)), name, name)

    def _allocate(self, pod: Pod) -> dict[str, Allocation]:
        """A pod is also assumed where we cannot tell that it fits. It then takes no device."""
        needs, bit = self.needs(pod), self._nodes.named([pod.node])
        result = {claim.key: self.ledger.allocations[claim.key] for claim in needs.allocated}
        for claims in (claims for nodes, claims in needs.unallocated if nodes & bit):
            demand, taken = self.demand(claims, pod.namespace), self.ledger.taken_on(pod.node)
            try:
                layout = demand.layout_of(bit)
                given = demand.allocate(layout, taken) if demand.outcome(layout, taken).is_met else None
            except TooCostly:
                given = None
            ids = self.ledger.inventory.ids(pod.node)
            for number, (claim, devices) in enumerate(zip(claims, given or (), strict=False)):
                chosen = tuple(ids[position] for position in positions(devices))
                result[claim.key or f"{id(pod)} {number}"] = Allocation(chosen, pod.node)
        return result
