"""Who holds which quota, and which room in a topology."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, filterfalse
from typing import Any

from schedrift.fit.node_index import NodeIndex
from schedrift.integrations.kueue.admission.quotas import Account, accounts
from schedrift.integrations.kueue.admission.topology import Topology
from schedrift.integrations.kueue.amounts import FlavorResource
from schedrift.integrations.kueue.pods import IN_TOPOLOGY
from schedrift.integrations.kueue.queues import CLUSTER_QUEUES, COHORTS, FLAVORS, TOPOLOGIES
from schedrift.integrations.kueue.usage import Difference, unattributed
from schedrift.integrations.kueue.workloads import WORKLOADS, Placement, Reservation
from schedrift.model import Cluster, Pod, Ref, kinds
from schedrift.model.resources import times
from schedrift.scheduling import Journal, Steps


class _OwnFirst(Mapping[Ref, int]):
    """The holders of a whole cohort are many, so they are not copied for each of its queues."""

    def __init__(self, own: Mapping[Ref, int], others: Mapping[Ref, int]) -> None:
        self._own, self._others = own, others
        self._length = len(others) + sum(ref not in others for ref in own)

    def __iter__(self) -> Iterator[Ref]:
        return chain(self._own, filterfalse(self._own.__contains__, self._others))

    def __getitem__(self, ref: Ref) -> int:
        return self._own.get(ref) or self._others[ref]

    def __len__(self) -> int:
        return self._length


class Ledger:
    def __init__(
        self, cluster: Cluster, nodes: NodeIndex, steps: Steps, journal: Journal, *, is_emptied: bool = False
    ) -> None:
        """If it `is_emptied`, only the pods that nobody should end hold anything."""
        self.cluster, self.nodes, self.steps, self.journal = cluster, nodes, steps, journal
        self.queues, self.flavors = CLUSTER_QUEUES.objects(cluster) or {}, FLAVORS.objects(cluster) or {}
        self.accounts = accounts(self.queues, COHORTS.objects(cluster) or {})
        levels = TOPOLOGIES.objects(cluster) or {}
        self.topologies = {
            name: Topology(name, flavor, levels[flavor.topology], nodes, steps)
            for name, flavor in self.flavors.items()
            if levels.get(flavor.topology)
        }
        self._roots_with_topologies = {
            account.root
            for account in self.accounts.values()
            for flavor, _ in account.quotas
            if flavor in self.topologies
        }
        # This is what has been worked out from the accounts as they stand. An undone change brings it back.
        self.known: dict[Hashable, Any] = {}
        self.reservations: dict[Ref, Reservation] = {}
        # This is what each queue's status counts for no Workload.
        self.ghosts: dict[str, Difference] = {}
        self.unattributed = [] if is_emptied else unattributed(cluster)
        self._holders: dict[tuple[Account, FlavorResource], dict[str, dict[Ref, int]]] = defaultdict(dict)
        for node in {node for topology in self.topologies.values() for node in topology.leaf_of}:
            for pod in cluster.pods_by_node.get(node, ()):
                if not (is_emptied and pod.may_be_ended):
                    self._count_pod(pod, pod.ref if pod.may_be_ended else None, 1)
        for key, workload in () if is_emptied else (WORKLOADS.objects(cluster) or {}).items():
            if workload.held:
                self._count(WORKLOADS.ref(key), workload.held, 1)
        for reservation in self.unattributed:
            self._count(None, reservation, 1)

    def arena(self, queue: str) -> Hashable:
        """Workloads compete within a tree of cohorts, and all that have a topology may compete for nodes."""
        root = self.accounts[queue].root
        return None if root in self._roots_with_topologies else root

    def reserve(self, holder: Ref | None, reservation: Reservation) -> None:
        self._change(holder, reservation, 1)

    def add_pod(self, pod: Pod, holder: Ref | None, sign: int = 1) -> None:
        self.journal.put(vars(self), "known", {})
        self._count_pod(pod, holder, sign)
        self.journal.record(partial(self._count_pod, pod, holder, -sign))

    def end(self, holder: Ref) -> None:
        if reservation := self.reservations.get(holder):
            self._change(holder, reservation, -1)
        elif holder.kind == kinds.POD:
            self.add_pod(self.cluster.pods[holder.key], holder, -1)

    def add_ghosts(self, differences: Iterable[Difference]) -> None:
        for ghosts in differences:
            self.journal.put(self.ghosts, ghosts.queue, ghosts)
            usage = tuple((*key, amount) for key, amount in ghosts.withheld.items())
            self.reserve(None, Reservation(ghosts.queue, usage))

    def users(self, account: Account, keys: Iterable[FlavorResource]) -> dict[str, set[Ref]]:
        """By queue, the Workloads in the account's tree that use any of these."""
        found = defaultdict[str, set[Ref]](set)
        for key in keys:
            for queue, held in self.held_in_tree(account, key).items():
                self.steps.spend(1 + len(held) // 10)
                found[queue].update(held)
        return found

    def available(self, account: Account, key: FlavorResource) -> int:
        if (amount := self.known.get(place := (key, account))) is None:
            amount = self.known[place] = account.available(key)
        return int(amount)

    def held_in_tree(self, account: Account, key: FlavorResource) -> Mapping[str, Mapping[Ref, int]]:
        return self._holders.get((account.root, key), {})

    def holders(self, account: Account, key: FlavorResource) -> Mapping[Ref, int]:
        """Those whose end would leave the queue more, with what they hold. Its own come first."""
        if (found := self.known.get((account, key))) is None:
            others = (
                self._helping(account.parent, key) if account.parent and not account.is_capped(key) else {}
            )
            found = self.known[account, key] = _OwnFirst(self._largest_first(account, key), others)
        return found

    def _helping(self, cohort: Account, key: FlavorResource) -> dict[Ref, int]:
        """All queues of a cohort share this, so the work does not grow with the square of their number."""
        if (found := self.known.get((cohort, key))) is None:
            found, available = {}, cohort.available(key)
            for name in sorted(self.held_in_tree(cohort, key)):
                held = self._largest_first(other := self.accounts[name], key)
                other.use(key, -(used := sum(held.values())))
                if cohort.available(key) > available:
                    found |= held
                other.use(key, used)
            self.known[cohort, key] = found
        return found

    def _largest_first(self, account: Account, key: FlavorResource) -> dict[Ref, int]:
        held = self.held_in_tree(account, key).get(account.name, {})
        self.steps.spend(20 + len(held))
        return dict(sorted(held.items(), key=lambda pair: (-pair[1], pair[0])))

    def _change(self, holder: Ref | None, reservation: Reservation, sign: int) -> None:
        self.steps.spend(_cost(reservation))
        self.journal.put(vars(self), "known", {})
        self._count(holder, reservation, sign)
        self.journal.record(partial(self._count, holder, reservation, -sign))

    def _count(self, holder: Ref | None, reservation: Reservation, sign: int) -> None:
        if holder and sign > 0:
            self.reservations[holder] = reservation
        elif holder:
            del self.reservations[holder]
        if account := self.accounts.get(reservation.queue):
            for flavor, resource, amount in reservation.usage:
                account.use((flavor, resource), sign * amount)
                if holder:
                    held = self._holders[account.root, (flavor, resource)].setdefault(account.name, {})
                    _add(held, holder, sign * amount)
        for placement in reservation.placements:
            # A template can name thousands of resources that no node has.
            offered = placement.requests.keys() & self.nodes.resources
            requests = {name: placement.requests[name] for name in offered}
            for topology in self._affected_by(placement):
                for leaf, pods in placement.pods_by_domain:
                    topology.use(leaf, holder, times(requests, pods), sign)

    def _affected_by(self, placement: Placement) -> Iterator[Topology]:
        """A node can be in several flavors."""
        for name, topology in self.topologies.items():
            if name in placement.flavors or (placement.is_by_host and topology.is_by_host):
                yield topology

    def _count_pod(self, pod: Pod, holder: Ref | None, sign: int) -> None:
        for topology in self.topologies.values() if IN_TOPOLOGY not in pod.spec.marks else ():
            if leaf := topology.leaf_of.get(pod.node):
                topology.use(leaf, holder, pod.spec.requests, sign)


def _cost(reservation: Reservation) -> int:
    domains = (len(placement.pods_by_domain) for placement in reservation.placements)
    return 10 + 10 * len(reservation.usage) + 10 * sum(domains)


def _add(amounts: dict[Ref, int], key: Ref, amount: int) -> None:
    if total := amounts.pop(key, 0) + amount:
        amounts[key] = total
