from collections.abc import Iterator
from math import ceil, floor

from msgspec.structs import replace

from schedrift.fit.node_index import NodeSet
from schedrift.fit.rejection import Change, Effort, Rejection, Unknown
from schedrift.fit.rules.pod_affinity import peers_on
from schedrift.fit.snapshot import Snapshot
from schedrift.model import Node, Pod
from schedrift.model.resources import describe, number, resources


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    refusal = pod.refusal_message
    for resource, needed in pod.spec.requests.items():
        rejection, served = lack_of(resource, needed, pod, snapshot), snapshot.served_by_claims(resource)
        yield rejection._replace(nodes=rejection.nodes & ~served) if served else rejection
        # A scheduler that had asked the device classes would have written of claims.
        if served and f"Insufficient {resource}" in refusal and "allocate all claims" not in refusal:
            yield Unknown(served, f"whether its scheduler serves {resource} through a device class")
    # Older schedulers also refuse a node that is overcommitted in what the pod does not request.
    for resource in ("cpu", "memory", "ephemeral-storage"):
        if resource not in pod.spec.requests and f"Insufficient {resource}" in refusal:
            yield overcommitted(resource, snapshot)


def overcommitted(resource: str, snapshot: Snapshot) -> Rejection:
    def change(node: Node) -> Change:
        excess = -snapshot.free[node.name][resource]
        return Change((f"free {describe(resource, excess, ceil)} on {node.name}",))

    return Rejection(snapshot.overcommitted(resource), lambda _: f"is overcommitted in {resource}", change)


def lack_of(resource: str, needed: int, pod: Pod, snapshot: Snapshot) -> Rejection:
    def problem(node: Node) -> str:
        free = snapshot.free[node.name].get(resource, 0)
        words = f"needs {describe(resource, needed)}, {number(resource, max(free, 0))} free"
        if node.unusable and resource in node.unusable:
            words += f" ({node.unusable[resource]} of its capacity not allocatable)"
        return words

    def other_efforts() -> Iterator[tuple[Effort, NodeSet]]:
        everywhere, allocatable = snapshot.nodes.all, snapshot.allocatable_index(resource)
        yield Effort.LARGE, allocatable.below(needed, everywhere)
        yield Effort.OTHER_NODE, allocatable.below(1, everywhere)
        if resource in snapshot.nodes.resources:
            yield Effort.WAIT, ~snapshot.free_soon_index(resource).below(needed, everywhere)

    free_index = snapshot.free_index(resource)
    return Rejection(
        free_index.below(needed, snapshot.nodes.all),
        problem,
        lambda node: _change(resource, needed, pod, node, snapshot),
        other_efforts=other_efforts,
        nearest=free_index.largest,
    )


def _change(resource: str, needed: int, pod: Pod, node: Node, snapshot: Snapshot) -> Change:
    free = snapshot.free[node.name].get(resource, 0)
    lacking, peers = needed - free, peers_on(node, pod, snapshot)
    users = [pod for pod in snapshot.pods_on(node.name) if resource in pod.spec.requests]
    leaving = [user for user in users if user.status.terminating]
    if sum(pod.spec.requests[resource] for pod in leaving) >= lacking:
        names = ", ".join(sorted(pod.key for pod in leaving))
        return Change((f"wait for the terminating {names} to leave {node.name}",), gone=(*leaving,))

    # The scheduler needs but one peer, so that one stays.
    kept = min(peers, key=lambda pod: (pod.spec.requests.get(resource, 0), pod.key), default=None)
    movable = (user for user in users if user is not kept and not user.spec.per_node)
    is_too_small = sum(pod.spec.requests[resource] for pod in movable) < lacking
    if is_too_small:
        way = f"give {node.name} another {describe(resource, lacking, ceil)}"
    else:
        keeping = f", keeping {kept.key}" if kept else ""
        way = f"free {describe(resource, lacking, ceil)} on {node.name}{keeping}"
    left = free - pod.spec.overhead.get(resource, 0)
    smaller = [f"request at most {describe(resource, left, floor)}"] if left > 0 else []
    spec = replace(pod.spec, requests=resources({**pod.spec.requests, resource: max(free, 0)}))
    return Change((way, *smaller), spec, suggests_new_node=is_too_small)
