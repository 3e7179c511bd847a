from collections.abc import Iterator

from schedrift.fit.rejection import Change, Effort, Rejection, Unknown
from schedrift.fit.rules import node_volume_limits, volume_provisioning
from schedrift.fit.snapshot import Snapshot
from schedrift.fit.volumes.reach import by_affinity, by_zone_labels
from schedrift.model import PersistentVolumeClaim, Pod


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    for name in pod.claims:
        yield from _filter_by_claim(name, pod, snapshot)
        yield from _filter_by_users(name, pod, snapshot)
    if pod.claims:
        yield from volume_provisioning.filter_nodes(pod, snapshot)
        yield from node_volume_limits.filter_nodes(pod, snapshot)


def _filter_by_users(name: str, pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    key = f"{pod.namespace}/{name}"
    claim = (snapshot.cluster.claims or {}).get(key)
    if (
        claim
        and claim.single_pod
        and (users := {user.key: user for user in snapshot.volumes.users[key].values()})
    ):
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
        yield from _filter_unbound(name, claim, pod, snapshot)
    elif cluster.volumes is None or cluster.is_unreadable("PersistentVolume", claim.volume):
        yield Unknown(everywhere, "persistent volumes, which could not be read")
    elif (volume := cluster.volumes.get(claim.volume)) is None:
        yield refuse(f"is bound to {claim.volume}, which does not exist", f"recreate the claim {key}")
    else:
        reaching = by_affinity(volume, snapshot.nodes)
        if name in pod.spec.claims:  # The scheduler does not read the zone labels of an ephemeral volume.
            reaching &= by_zone_labels(volume, snapshot.nodes)
        yield Rejection.alike(
            everywhere & ~reaching,
            f"cannot reach the volume {claim.volume}",
            Change((f"use another volume than {claim.volume}",), suggests_new_node=True),
            Effort.OTHER_NODE,
        )


def _filter_unbound(
    name: str, claim: PersistentVolumeClaim, pod: Pod, snapshot: Snapshot
) -> Iterator[Rejection | Unknown]:
    """A claim that waits for its first consumer is left to `volume_provisioning`."""
    cluster, everywhere, key = snapshot.cluster, snapshot.nodes.all, f"{pod.namespace}/{name}"
    classes, storage_class = cluster.storage_classes, "" if claim.volume else claim.storage_class
    if storage_class and (
        classes is None or cluster.is_unreadable("StorageClass.storage.k8s.io", storage_class)
    ):
        yield Unknown(everywhere, "storage classes, which could not be read")
    elif not (found := (classes or {}).get(storage_class)) and storage_class:
        problem = f"claim {name} is not bound, and its storage class {storage_class} does not exist"
        yield Rejection.alike(everywhere, problem, Change((f"get a volume bound to the claim {key}",)))
    elif not (found and found.waits_for_pod):
        change = Change((f"get a volume bound to the claim {key}",))
        yield Rejection.alike(everywhere, f"claim {name} is not bound", change)
    elif found.provisioner is None or claim.request is None:
        yield Unknown(everywhere, "volume provisioning (WaitForFirstConsumer), of which too little was saved")
