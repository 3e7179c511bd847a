from collections.abc import Iterator

from schedrift.fit.node_index import NodeIndex, NodeSet, union
from schedrift.fit.rejection import Change, Effort, Rejection, Unknown
from schedrift.fit.snapshot import Snapshot
from schedrift.model import ZONE_LABELS, PersistentVolume, PersistentVolumeClaim, Pod


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    for name in pod.claims:
        yield from _filter_by_claim(name, pod, snapshot)
        yield from _filter_by_users(name, pod, snapshot)


def _filter_by_users(name: str, pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    key = f"{pod.namespace}/{name}"
    claim = (snapshot.cluster.claims or {}).get(key)
    if claim and claim.single_pod and (users := snapshot.claim_users.get(key)):
        change = Change((f"stop {', '.join(sorted(users))}",), gone=(*users.values(),))
        problem = f"claim {name} is ReadWriteOncePod and used by {min(users)}"
        yield Rejection.alike(snapshot.nodes.all, problem, change)


def _filter_by_claim(name: str, pod: Pod, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    cluster, everywhere = snapshot.cluster, snapshot.nodes.all
    key = f"{pod.namespace}/{name}"

    def refuse(fault: str, change: str) -> Rejection:
        return Rejection.alike(everywhere, f"claim {name} {fault}", Change((change,)))

    if cluster.claims is None:
        yield Unknown(everywhere, "volume claims, which could not be read")
    elif cluster.is_unreadable("PersistentVolumeClaim", key):
        yield Unknown(everywhere, f"the claim {name}, which could not be read")
    elif (claim := cluster.claims.get(key)) is None:
        yield refuse("does not exist", f"create the claim {key}")
    elif claim.lost or claim.deleting:
        yield refuse("has lost its volume" if claim.lost else "is being deleted", f"recreate the claim {key}")
    elif name not in pod.spec.claims and claim.owner_uid != pod.uid:
        yield refuse("was not made for this pod's ephemeral volume", f"delete the claim {key}")
    elif not claim.bound:
        if unknown := _may_bind_later(claim, snapshot):
            yield Unknown(everywhere, unknown)
        else:
            yield refuse("is not bound", f"get a volume bound to the claim {key}")
    elif cluster.volumes is None or cluster.is_unreadable("PersistentVolume", claim.volume):
        yield Unknown(everywhere, "persistent volumes, which could not be read")
    elif (volume := cluster.volumes.get(claim.volume)) is None:
        yield refuse(f"is bound to {claim.volume}, which does not exist", f"recreate the claim {key}")
    else:
        reaching = _by_affinity(volume, snapshot.nodes)
        if name in pod.spec.claims:  # The scheduler does not read the zone labels of an ephemeral volume.
            reaching &= _by_zone_labels(volume, snapshot.nodes)
        yield Rejection.alike(
            everywhere & ~reaching,
            f"cannot reach the volume {claim.volume}",
            Change((f"use another volume than {claim.volume}",), suggests_new_node=True),
            Effort.OTHER_NODE,
        )
        yield Unknown(_near_attach_limit(volume, pod, snapshot), "attach limits")


def _may_bind_later(claim: PersistentVolumeClaim, snapshot: Snapshot) -> str | None:
    classes = snapshot.cluster.storage_classes
    if claim.volume or not claim.storage_class:
        return None
    if classes is None or snapshot.cluster.is_unreadable("StorageClass.storage.k8s.io", claim.storage_class):
        return "storage classes, which could not be read"
    waits = claim.storage_class in classes and classes[claim.storage_class].waits_for_pod
    return "volume provisioning (WaitForFirstConsumer)" if waits else None


def _by_affinity(volume: PersistentVolume, index: NodeIndex) -> NodeSet:
    """The scheduler matches a volume against a node's labels alone, so `matchFields` always hold."""
    if volume.node_terms is None:
        return index.all
    return union(index.matching(term.labels) for term in volume.node_terms if not term.is_empty)


def _by_zone_labels(volume: PersistentVolume, index: NodeIndex) -> NodeSet:
    in_zone = index.all
    for key, zones in volume.zone_labels.items():
        allowed = 0
        for zone in zones.split("__"):
            by_new_name = index.lacking([key]) & index.by_label(ZONE_LABELS[key]).get(zone, 0)
            allowed |= index.by_label(key).get(zone, 0) | by_new_name
        in_zone &= allowed
    # A node with no zone label at all is taken to be in a cluster of one zone.
    zoneless = index.all
    for key in ZONE_LABELS:
        zoneless &= index.lacking([key])
    return in_zone | zoneless


def _near_attach_limit(volume: PersistentVolume, pod: Pod, snapshot: Snapshot) -> NodeSet:
    """The nodes whose attach limit would be passed if every claim there counted against it."""
    if not volume.driver:
        return 0
    if snapshot.cluster.attach_limits is None:
        return snapshot.nodes.all
    return snapshot.attachments_left(volume.driver).below(len(pod.claims), snapshot.nodes.all)
