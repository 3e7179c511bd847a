from collections.abc import Iterator

from schedrift.fit.board import Board
from schedrift.fit.fleet import Fleet, NodeSet, union
from schedrift.fit.objection import Doubt, Objection, saying
from schedrift.model.pod import Pod
from schedrift.model.storage import ZONE_LABELS, Claim, Volume


def judge(pod: Pod, board: Board) -> Iterator[Objection | Doubt]:
    for name in pod.claims:
        yield from _judge_claim(name, pod, board)


def _judge_claim(name: str, pod: Pod, board: Board) -> Iterator[Objection | Doubt]:
    cluster, everywhere = board.cluster, board.fleet.all
    key = f"{pod.namespace}/{name}"

    def refuse(fault: str, change: str) -> Objection:
        return Objection(everywhere, saying(f"claim {name} {fault}", change))

    if cluster.claims is None:
        yield Doubt(everywhere, "volume claims, which could not be read")
    elif (claim := cluster.claims.get(key)) is None:
        yield refuse("does not exist", f"create the claim {key}")
    elif claim.lost or claim.deleting:
        yield refuse("has lost its volume" if claim.lost else "is being deleted", f"recreate the claim {key}")
    elif name not in pod.spec.claims and claim.owner_uid != pod.uid:
        yield refuse("was not made for this pod's ephemeral volume", f"delete the claim {key}")
    elif claim.single_pod and (users := board.claim_users.get(key)):
        user = min(each.key for each in users)
        yield refuse(f"is ReadWriteOncePod and used by {user}", f"stop {user}")
    elif not claim.bound:
        if doubt := _may_bind_later(claim, board):
            yield Doubt(everywhere, doubt)
        else:
            yield refuse("is not bound", f"get a volume bound to the claim {key}")
    elif cluster.volumes is None:
        yield Doubt(everywhere, "persistent volumes, which could not be read")
    elif (volume := cluster.volumes.get(claim.volume)) is None:
        yield refuse(f"is bound to {claim.volume}, which does not exist", f"recreate the claim {key}")
    else:
        reaching = _by_affinity(volume, board.fleet)
        if name in pod.spec.claims:  # The scheduler does not read the zone labels of an ephemeral volume.
            reaching &= _by_zone_labels(volume, board.fleet)
        yield Objection(
            everywhere & ~reaching,
            saying(f"cannot reach the volume {claim.volume}", f"add a node that can reach {claim.volume}"),
        )
        yield Doubt(_near_attach_limit(volume, pod, board), "attach limits")


def _may_bind_later(claim: Claim, board: Board) -> str | None:
    classes = board.cluster.storage_classes
    if claim.volume or not claim.storage_class:
        return None
    if classes is None:
        return "storage classes, which could not be read"
    waits = claim.storage_class in classes and classes[claim.storage_class].waits_for_pod
    return "volume provisioning (WaitForFirstConsumer)" if waits else None


def _by_affinity(volume: Volume, fleet: Fleet) -> NodeSet:
    """The scheduler matches it against a node's labels alone, so `matchFields` always hold."""
    if volume.node_terms is None:
        return fleet.all
    return union(fleet.matching(term.labels) for term in volume.node_terms if not term.is_empty)


def _by_zone_labels(volume: Volume, fleet: Fleet) -> NodeSet:
    in_zone = fleet.all
    for key, zones in volume.zone_labels.items():
        allowed = 0
        for zone in zones.split("__"):
            by_new_name = fleet.lacking([key]) & fleet.by_label(ZONE_LABELS[key]).get(zone, 0)
            allowed |= fleet.by_label(key).get(zone, 0) | by_new_name
        in_zone &= allowed
    # A node with no zone label at all is taken to be in a cluster of one zone.
    zoneless = fleet.all
    for key in ZONE_LABELS:
        zoneless &= fleet.lacking([key])
    return in_zone | zoneless


def _near_attach_limit(volume: Volume, pod: Pod, board: Board) -> NodeSet:
    """Where the limit would be passed if every claim on the node counted against it."""
    if not volume.driver:
        return 0
    if board.cluster.attach_limits is None:
        return board.fleet.all
    wanted = len(pod.claims)
    return board.fleet.named(
        node
        for node, limits in board.cluster.attach_limits.items()
        if volume.driver in limits and board.claims_on[node] + wanted > limits[volume.driver]
    )
