"""The claims of a pod that get their volumes once it has a node."""

from collections.abc import Iterator

from schedrift.fit.node_index import NodeSet, union
from schedrift.fit.rejection import Change, Effort, Rejection, Unknown
from schedrift.fit.snapshot import Snapshot
from schedrift.fit.volumes.unbound_claims import Unbound
from schedrift.model import Node, Pod, kinds
from schedrift.model.resources import number
from schedrift.model.storage import SELECTED_NODE
from schedrift.model.words import kubectl


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    cluster, volumes, everywhere = snapshot.cluster, snapshot.volumes, snapshot.nodes.all
    classes = cluster.storage_classes or {}
    claims = [
        claim for claim in volumes.waiting_claims(pod) if classes[claim.storage_class].provisioner is not None
    ]
    if not claims:
        return
    if not snapshot.budget.spend(pod.namespace, volumes.unbound.steps(claims)):
        yield Unknown(everywhere, "volume claims that would take too long to evaluate")
        return
    if pod.spec.repeats_a_claim:
        yield Unknown(everywhere, "an unbound claim beside one that the pod names twice")
    if kinds.CSI_DRIVER not in cluster.custom_objects and "enough free storage" in pod.refusal_message:
        yield Unknown(everywhere, "CSI drivers, which could not be read")
    open_claims = [claim for claim in claims if not volumes.selected_node(claim.key)]
    matches = volumes.unbound.matches(open_claims)
    # On any node but its selected one, a claim would first be released, and then matched like the others.
    if_released = volumes.unbound.matches(claims) if open_claims != claims else matches
    for claim in claims:
        if not (selected := volumes.selected_node(claim.key)):
            yield from _by_provisioning(claim, everywhere & ~union(matches[claim.key].values()), snapshot)
            continue
        yield _by_selected_node(claim, selected, snapshot)
        if claim.key not in volumes.unbound.assumed:
            unserved = everywhere & ~union(if_released[claim.key].values())
            yield from _by_provisioning(claim, unserved | snapshot.nodes.named([selected]), snapshot)


def _by_selected_node(claim: Unbound, node: str, snapshot: Snapshot) -> Rejection:
    name = claim.key.partition("/")[2]
    is_gone = node not in snapshot.cluster.nodes
    return Rejection.alike(
        snapshot.nodes.all & ~snapshot.nodes.named([node]),
        f"claim {name} is to get its volume on {node}{', which does not exist' * is_gone}",
        Change((_release(claim),)),
        Effort.SMALL if is_gone else Effort.LARGE,
    )


def _release(claim: Unbound) -> str:
    command = kubectl("annotate", "pvc", "-n", *claim.key.split("/"), f"{SELECTED_NODE}-")
    return f"let the scheduler choose again for the claim {claim.key}, with {command}"


def _by_provisioning(claim: Unbound, nodes: NodeSet, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    """`nodes` are those where no volume that exists would do."""
    cluster, unbound = snapshot.cluster, snapshot.volumes.unbound
    name, size = claim.key.partition("/")[2], number("memory", claim.request.traits.size)
    allowed, with_capacity = unbound.allowed(claim.storage_class), unbound.with_capacity(claim)
    if with_capacity is None:
        yield Unknown(nodes & allowed, "storage capacities, which could not be read")
    refused = nodes & ~allowed
    short = nodes & allowed & ~(allowed if with_capacity is None else with_capacity)
    if cluster.volumes is None or "PersistentVolume" in cluster.unreadable:
        yield Unknown(refused | short, "persistent volumes, which could not be read")
        return

    def add_a_volume(node: Node) -> Change:
        # Without a claimRef, another claim could take it. One that has selected the node takes none.
        then = f", and {_release(claim)}" * (snapshot.volumes.selected_node(claim.key) == node.name)
        return Change((f"add a volume that {node.name} can reach, with a claimRef to {claim.key}{then}",))

    lacks = f"no free volume suits the claim {name} ({size}), and its class {claim.storage_class}"
    where = " for this node" if allowed else ""
    yield Rejection(refused, lambda _: f"{lacks} makes none{where}", add_a_volume, Effort.LARGE)
    yield Rejection(short, lambda _: f"{lacks} has no capacity for one here", add_a_volume, Effort.LARGE)
