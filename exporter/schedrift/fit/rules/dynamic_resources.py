from collections.abc import Hashable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from schedrift.fit.devices.allocator import positions
from schedrift.fit.devices.claims import Claim, Fault, is_gone
from schedrift.fit.devices.demand import TOO_COSTLY, UNMET, TooCostly
from schedrift.fit.node_index import NodeSet
from schedrift.fit.rejection import Change, Effort, Rejection, Unknown
from schedrift.fit.snapshot import Snapshot
from schedrift.model import Node, Pod, PodSpec
from schedrift.model.devices import DeviceRequest
from schedrift.model.resources import resources
from schedrift.model.words import count, some


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    if not snapshot.cluster.needs_devices(pod):
        return
    devices, everywhere = snapshot.devices, snapshot.nodes.all
    needs = devices.needs(pod)
    for fault in needs.faults:
        if fault.change:
            yield Rejection.alike(everywhere, fault.problem, Change((fault.change,), _without(pod, [fault])))
        else:
            yield Unknown(everywhere, fault.problem)
    for claim in needs.allocated:
        yield _by_allocation(claim, pod, snapshot)
    for nodes, claims in needs.unallocated:
        if unread := devices.unread():
            yield Unknown(nodes, unread)
            continue
        try:
            yield from list(_by_demand(_Shortage(pod, claims, snapshot), nodes))
        except TooCostly:
            yield Unknown(nodes, TOO_COSTLY)


def _without(pod: Pod, claims: Sequence[Claim | Fault]) -> PodSpec | None:
    """The pod's spec if it did not ask for those. Other rules treat it as a pod whose claims are met."""
    names, spec = {claim.asked_as for claim in claims}, pod.spec
    references = tuple(claim for claim in spec.device_claims if claim.name not in names)
    # A claim's name has no slash, and so cannot be mistaken for an extended resource.
    requests = {
        name: amount for name, amount in spec.requests.items() if "/" not in name or name not in names
    }
    return None if "" in names else replace(spec, device_claims=references, requests=resources(requests))


def _do_without(pod: Pod, claims: Sequence[Claim], *other_ways: str) -> Change:
    return Change((*other_ways, f"do without {_named(claims)}"), _without(pod, claims))


def _named(claims: Sequence[Claim]) -> str:
    return " and ".join(claim.description for claim in claims)


def _by_allocation(claim: Claim, pod: Pod, snapshot: Snapshot) -> Rejection:
    allocation, index = snapshot.devices.ledger.allocations[claim.key], snapshot.nodes
    if allocation.node:
        reaching = index.named([allocation.node])
    else:
        reaching = index.all if allocation.node_terms is None else index.matching_any(allocation.node_terms)
    problem = f"{claim.description} is allocated to devices of {allocation.node or 'other nodes'}"
    return Rejection.alike(index.all & ~reaching, problem, _do_without(pod, [claim]), Effort.OTHER_NODE)


def _by_demand(shortage: "_Shortage", nodes: NodeSet) -> Iterator[Rejection | Unknown]:
    snapshot = shortage.snapshot
    demand = snapshot.devices.demand(shortage.claims, shortage.pod.namespace)
    unsettled = snapshot.devices.ledger.inventory.in_unsettled_pools
    yield Unknown(nodes & unsettled, "a pool of devices that is incomplete or invalid")
    for outcome, found in demand.outcomes().items():
        if not (found := found & nodes & ~unsettled):
            continue
        if outcome.unknown:
            yield Unknown(found, outcome.unknown, ends_the_attempt=outcome.is_error)
        elif outcome.is_error:
            problem = (
                "a request for all devices breaks its claim's constraint, which ends the scheduler's attempt"
            )
            change = _do_without(shortage.pod, shortage.claims)
            yield Rejection.alike(found, problem, change, Effort.LARGE)._replace(ends_the_attempt=True)
        elif outcome == UNMET:
            never = [(Effort.OTHER_NODE, ~demand.met_when_free)]
            yield Rejection(found, shortage.problem, shortage.change, other_efforts=partial(list, never))


class _Shortage:
    """Says what a node lacks for some claims, and who has it."""

    def __init__(self, pod: Pod, claims: list[Claim], snapshot: Snapshot) -> None:
        self.pod, self.claims, self.snapshot = pod, claims, snapshot
        self._ledger = snapshot.devices.ledger

    def problem(self, node: Node) -> str:
        demand = self.snapshot.devices.demand(self.claims, None)
        selections = demand.allocator(demand.layout_of(self.snapshot.nodes.named([node.name]))).selections
        taken = self._ledger.taken_on(node.name)

        def lack(request: DeviceRequest) -> str | None:
            matching, tainted, *_ = selections[request]
            free = (matching & ~tainted & ~taken).bit_count()
            if free >= (request.count or matching.bit_count() or 1):
                return None
            wanted = count(request.count, "device") if request.count else "all devices"
            words = f"{wanted} of class {request.device_class}, and "
            if not matching:
                return words + "none here matches"
            words += (
                f"{free} of the {matching.bit_count()} that match here {'is' if free == 1 else 'are'} free"
            )
            holders = self._holders(node, matching & taken)
            return words + f" ({tainted.bit_count()} tainted)" * bool(tainted) + holders

        for claim in self.claims:
            for lacks in ([*map(lack, alternatives)] for alternatives in claim.spec.requests):
                if all(lacks):
                    return f"{claim.description} needs {'; or else '.join(filter(None, lacks))}"
        shared = sorted({name for claim in self.claims for name in claim.spec.match_attributes})
        rule = f" with the same {some(shared)}" if shared else ""
        wanted = sum(
            1 << at
            for at in positions(taken)
            if any(selection.matching >> at & 1 for selection in selections.values())
        )
        return f"has too few free devices{rule} for all requests at once{self._holders(node, wanted)}"

    def change(self, node: Node) -> Change:
        try:
            consumers = self._to_end(node)
        except TooCostly:
            consumers = None
        if consumers is None:
            return _do_without(self.pod, self.claims, f"give {node.name} devices for {_named(self.claims)}")
        pods = self._pods(node)
        users = (pods[consumer] for consumer in consumers if consumer in pods)
        gone = tuple(sorted(users, key=lambda pod: pod.key))
        if orphans := {key for uid in consumers - pods.keys() for key in self._ledger.claims_used_by(uid)}:
            others = f", and stop {', '.join(pod.key for pod in gone)}" * bool(gone)
            return Change((f"release the resource claim {', '.join(sorted(orphans))}{others}",))
        names = ", ".join(pod.key for pod in gone)
        is_leaving = all(pod.status.terminating for pod in gone)
        words = f"wait for the terminating {names} to leave" if is_leaving else f"stop {names}"
        return Change((words,), gone=gone)

    def _to_end(self, node: Node) -> set[Hashable] | None:
        """Consumers whose end frees enough, and of which none can be spared."""
        demand = self.snapshot.devices.demand(self.claims, self.pod.namespace)
        layout = demand.layout_of(self.snapshot.nodes.named([node.name]))
        ids, taken = self._ledger.inventory.ids(node.name), self._ledger.taken_on(node.name)
        users = {at: {*self._ledger.consumers[self._ledger.claim_of[ids[at]]]} for at in positions(taken)}
        pods, own = self._pods(node), {claim.key for claim in self.snapshot.devices.needs(self.pod).allocated}
        # If a claim that this pod shares were released, it would need devices again.
        kept = sum(1 << at for at in users if self._ledger.claim_of[ids[at]] in own)

        def is_enough(ended: set[Hashable]) -> bool:
            still_used = sum(1 << at for at, uids in users.items() if uids - ended)
            return demand.outcome(layout, kept | still_used).is_met

        def worth_sparing(consumer: Hashable) -> tuple[bool, int, str]:
            pod, held = pods.get(consumer), sum(consumer in user for user in users.values())
            return not pod or pod.status.terminating, held, pod.key if pod else str(consumer)

        # A pod that is only assumed is not known by its UID, and nobody can stop it.
        ended: set[Hashable] = {uid for uid, pod in pods.items() if uid == pod.uid and not pod.spec.per_node}
        ended |= self._gone({self._ledger.claim_of[ids[at]] for at in users})
        ended &= {user for some_users in users.values() for user in some_users}
        if not is_enough(ended):
            return None
        for consumer in sorted(ended, key=worth_sparing):
            if is_enough(ended - {consumer}):
                ended.remove(consumer)
        return ended

    def _gone(self, keys: set[str]) -> set[Hashable]:
        """The consumers of those claims that no longer run. A claim that has none is its own consumer."""
        cluster, gone = self.snapshot.cluster, set[Hashable](keys)
        for key in keys:
            if claim := (cluster.resource_claims or {}).get(key):
                gone |= {
                    consumer[1]
                    for consumer in claim.reserved_for
                    if is_gone(consumer, key.partition("/")[0], cluster)
                }
        return gone

    def _holders(self, node: Node, devices: int) -> str:
        ids, ledger = self._ledger.inventory.ids(node.name), self._ledger
        pods = {consumer: pod.key for consumer, pod in self._pods(node).items()}
        claims = {ledger.claim_of[ids[position]] for position in positions(devices)}
        names = {
            pods.get(consumer, f"the claim {key}") for key in claims for consumer in ledger.consumers[key]
        }
        return f"; held by {some(names)}" if names else ""

    def _pods(self, node: Node) -> dict[Hashable, Pod]:
        """The pods that use the node's devices, some of which other nodes can reach too."""
        cluster, ledger = self.snapshot.cluster, self._ledger
        pods = [*self.snapshot.pods_on(node.name)]
        for key in {ledger.claim_of.get(device, "") for device in ledger.inventory.ids(node.name)}:
            claim = (cluster.resource_claims or {}).get(key)
            for name, uid in claim.reserved_for if claim else ():
                pod = cluster.pods.get(f"{key.partition('/')[0]}/{name}")
                pods += [pod] if pod and pod.uid == uid and pod.uses_room else []
        return {self.snapshot.devices.consumer(pod): pod for pod in pods}
