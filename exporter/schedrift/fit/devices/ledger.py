"""Which claims are allocated, to what and for whom, as pods come and go on a snapshot."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager

from schedrift.fit.devices.inventory import Inventory
from schedrift.fit.node_index import NodeIndex, NodeSet
from schedrift.model import Cluster
from schedrift.model.devices import Allocation, DeviceId


class DeviceLedger:
    """A claim is known by its key, and a consumer by its UID. Simulated ones get made-up names."""

    def __init__(self, cluster: Cluster, nodes: NodeIndex) -> None:
        self.inventory, self._nodes = Inventory(cluster, nodes), nodes
        self.allocations: dict[str, Allocation] = {}
        # These are tuples, since a set of one takes four times the memory.
        self.consumers: dict[str, tuple[Hashable, ...]] = {}
        self.claim_of: dict[DeviceId, str] = {}
        # Each entry has the nodes whose devices one change concerned.
        self.changes: list[NodeSet] = []
        self._claims_used: dict[Hashable, tuple[str, ...]] = {}
        self._taken = [0] * len(self.inventory.slices)
        for key, claim in (cluster.resource_claims or {}).items():
            if claim.allocation:
                self.allocations[key] = claim.allocation
                self._mark(key, claim.allocation, is_taken=True)
                # A claim with no consumer stays allocated when a pod that we add to it leaves again.
                self.consumers[key] = (*{uid for _, uid in claim.reserved_for},) or (key,)
                for uid in self.consumers[key]:
                    self._claims_used[uid] = *self.claims_used_by(uid), key
        self._by_use = defaultdict(int, nodes.grouped(lambda node: self._use(node.name)))

    def claims_used_by(self, consumer: Hashable) -> tuple[str, ...]:
        return self._claims_used.get(consumer, ())

    def taken_on(self, node: str) -> int:
        """The bits follow the order of the node's devices in the inventory."""
        taken = 0
        for position in reversed(self.inventory.on(node)):
            taken = taken << len(self.inventory.slices[position].names) | self._taken[position]
        return taken

    def by_taken(self, nodes: NodeSet) -> Iterator[tuple[int, NodeSet]]:
        """Splits nodes of one layout by which of their devices are taken."""
        while nodes:
            node = self._nodes.first(nodes).name
            alike = nodes & self._by_use[self._use(node)]
            nodes ^= alike
            yield self.taken_on(node), alike

    def add(self, consumer: Hashable, claims: Mapping[str, Allocation]) -> None:
        for key, allocation in claims.items():
            if key not in self.allocations:
                self._set(key, allocation)
            self.consumers[key] = (*{*self.consumers.get(key, ()), consumer},)
        self._claims_used[consumer] = (*claims,)

    def remove(self, consumer: Hashable) -> dict[str, Allocation]:
        """A claim goes with its last consumer. Given to `add`, the result undoes this."""
        claims = {key: self.allocations[key] for key in self._claims_used.pop(consumer, ())}
        for key in claims:
            self.consumers[key] = (*{*self.consumers[key]} - {consumer},)
            if not self.consumers[key]:
                self._set(key, None)
        return claims

    @contextmanager
    def without(self, consumers: set[Hashable]) -> Iterator[None]:
        removed = {consumer: self.remove(consumer) for consumer in consumers}
        try:
            yield
        finally:
            for uid, claims in removed.items():
                self.add(uid, claims)

    def _set(self, key: str, allocation: Allocation | None) -> None:
        concerned = allocation or self.allocations[key]
        places = filter(None, map(self.inventory.locate, concerned.devices))
        slices = {position for position, _ in places}
        own = {self.inventory.slices[position].node for position in slices} - {""}
        for node in own:
            self._by_use[self._use(node)] ^= self._nodes.named([node])
        self._mark(key, concerned, is_taken=bool(allocation))
        for node in own:
            self._by_use[self._use(node)] ^= self._nodes.named([node])
        self.changes += map(self.inventory.reaching, slices)
        if allocation:
            self.allocations[key] = allocation
        else:
            del self.allocations[key]

    def _mark(self, key: str, allocation: Allocation, *, is_taken: bool) -> None:
        for device in allocation.devices:
            if place := self.inventory.locate(device):
                position, bit = place[0], 1 << place[1]
                self._taken[position] = self._taken[position] & ~bit | bit * is_taken
                self.claim_of[device] = key if is_taken else ""

    def _use(self, node: str) -> tuple[int, ...]:
        return tuple(self._taken[position] for position in self.inventory.local(node))
