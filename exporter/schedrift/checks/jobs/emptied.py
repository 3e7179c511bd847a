"""Whether a gang would fit if every other job were gone."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from schedrift.checks.jobs.holders import Holders
from schedrift.checks.jobs.job import Gang, Job, KnownBy, Members
from schedrift.checks.jobs.placer import Placer
from schedrift.checks.jobs.room import Room
from schedrift.fit import Snapshot
from schedrift.model import Cluster, GroupKind, Pod, Reason, Toleration, kinds

# Other pods can make these rules pass, and so can another choice of nodes.
_DEPENDING_ON_OTHERS = (Reason.POD_AFFINITY, Reason.TOPOLOGY_SPREAD, Reason.UNKNOWN)


def emptied(placer: Placer) -> Room:
    """Only the pods that belong to their nodes are left."""
    cluster = placer.snapshot.cluster
    classes = (pods for sample, pods in cluster.equivalence_classes if sample.spec.per_node)
    staying = {pod.key: pod for pods in classes for pod in pods}
    left = dataclasses.replace(cluster, pods=staying, custom_objects=_released(cluster, staying.values()))
    # The labels that the waiting pods' rules read must still set pods apart.
    vars(left)["selector_keys"] = cluster.selector_keys
    snapshot = Snapshot(left, placer.snapshot.budget, placer.snapshot.nodes)
    bare = Placer(snapshot, placer.schedulers, placer.steps)
    return Room(bare, Holders(bare, ()))


def _released(cluster: Cluster, staying: Iterable[Pod]) -> dict[GroupKind, Mapping[str, Any]]:
    """The devices and the attached volumes go with the pods that had them."""
    objects, uids = {**cluster.custom_objects, kinds.VOLUME_ATTACHMENT: {}}, {pod.uid for pod in staying}
    if cluster.resource_claims is not None:
        objects[kinds.RESOURCE_CLAIM] = {
            key: claim
            if any(uid in uids for _, uid in claim.reserved_for)
            else replace(claim, allocation=None, reserved_for=())
            for key, claim in cluster.resource_claims.items()
        }
    return objects


def could_fit(job: Job, room: Room) -> bool | None:
    """`room` is that of the emptied cluster. The answer is False only if no placement could succeed."""
    if not room.obstacles(job):
        return True
    gang, placer = _at_its_best(job.gang), room.placer
    obstacles = room.obstacles(dataclasses.replace(job, gang=gang))
    specs = [each.sample.spec for each in gang.members]
    if not obstacles or any(each.reason in _DEPENDING_ON_OTHERS for each in obstacles):
        return None
    if any(spec.affinity or spec.spread for spec in specs) or placer.snapshot.nodes.oversubscribed:
        return None
    if gang.known_by is KnownBy.TOTAL:
        # Of unequal pods, one asks for at least the average.
        return None if placer.slots(gang.members[0]) else False
    # Another choice of devices or volumes for the first pods may leave enough for the rest.
    is_plain = len(gang.members) == 1 and not (specs[0].device_claims or specs[0].claims)
    return False if is_plain or placer.is_short(gang) else None


def _at_its_best(gang: Gang) -> Gang:
    """A webhook may yet give tolerations to pods that do not exist."""
    if gang.known_by is KnownBy.PODS:
        return gang

    def tolerant(members: Members) -> Members:
        spec = replace(members.sample.spec, tolerations=(Toleration(operator="Exists"),))
        return members._replace(sample=replace(members.sample, spec=spec))

    return dataclasses.replace(gang, members=tuple(map(tolerant, gang.members)))
