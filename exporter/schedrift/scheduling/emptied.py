"""Whether a gang would fit if all other work were gone."""

import dataclasses
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from schedrift.fit import Snapshot
from schedrift.model import Cluster, GroupKind, Pod, Reason, Toleration, kinds
from schedrift.scheduling.gang_fit import GangFit
from schedrift.scheduling.unit import Gang, KnownBy, PodSet, Unit
from schedrift.scheduling.world import World

# Other pods can make these rules pass, and so can another choice of nodes.
_DEPENDING_ON_OTHERS = (Reason.POD_AFFINITY, Reason.TOPOLOGY_SPREAD, Reason.UNKNOWN)


class Emptied:
    """Only the pods that nobody may be told to end are left. Starting from those is far cheaper than ending
    all the rest.
    """

    def __init__(self, world: World) -> None:
        self._full = world

    def could_fit(self, unit: Unit) -> bool | None:
        """The answer is False only if no placement could succeed, and no autoscaler could help."""
        world = self._gang_fit.world
        with world.journal.trial():
            for pod in (pod for pod in unit.running if pod.may_be_ended and pod.node in world.cluster.nodes):
                world.assume(pod, pod.node, None)
            fits = self._fits_now(unit)
            return None if fits is False and may_get_nodes(unit.gang, world) else fits

    def takes(self, sample: Pod) -> bool:
        verdict = self._gang_fit.world.verdict(sample)
        return bool(verdict.fits | verdict.unsure)

    def _fits_now(self, unit: Unit) -> bool | None:
        if not self._gang_fit.blockers(unit):
            return True
        gang, world = _with_all_tolerations(unit.gang), self._gang_fit.world
        blockers = self._gang_fit.blockers(dataclasses.replace(unit, gang=gang))
        specs = [pod_set.sample.spec for pod_set in gang.pod_sets]
        if not blockers or any(blocker.reason in _DEPENDING_ON_OTHERS for blocker in blockers):
            return None
        if any(spec.affinity or spec.spread for spec in specs) or world.snapshot.nodes.oversubscribed:
            return None
        if gang.known_by is KnownBy.TOTAL:
            # Of unequal pods, one asks for at least the average.
            return None if world.slots(gang.pod_sets[0]) else False
        # Another choice of devices or volumes for the first pods may leave enough for the rest.
        is_plain = len(specs) == 1 and not (specs[0].device_claims or specs[0].claims)
        return False if is_plain or world.is_short(gang) else None

    @cached_property
    def _gang_fit(self) -> GangFit:
        full, cluster = self._full, self._full.cluster
        classes = (pods for sample, pods in cluster.equivalence_classes if not sample.may_be_ended)
        staying = {pod.key: pod for pods in classes for pod in pods if not pod.status.terminating}
        left = dataclasses.replace(cluster, pods=staying, custom_objects=_released(cluster, staying.values()))
        # The labels that the waiting pods' rules read must still set pods apart.
        vars(left)["selector_keys"] = cluster.selector_keys
        snapshot = Snapshot(left, full.snapshot.budget, full.snapshot.nodes)
        return GangFit(World(snapshot, full.schedulers, full.holders, full.steps))


def may_get_nodes(gang: Gang, world: World) -> bool:
    """Whether an autoscaler could add a node for each pod set that lacks room or, if none does, for any."""
    short = short_pod_sets(gang, world)
    offers = (world.schedulers.may_get_a_node(pod_set.sample) for pod_set in short or gang.pod_sets)
    return (all if short else any)(offers)


def short_pod_sets(gang: Gang, world: World) -> list[PodSet]:
    pairs = zip(gang.pod_sets, gang.needed, strict=True)
    return [pod_set for pod_set, needed in pairs if world.slots(pod_set) < needed]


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


def _with_all_tolerations(gang: Gang) -> Gang:
    """A webhook may yet give tolerations to pods that do not exist."""
    if gang.known_by is KnownBy.PODS:
        return gang

    def tolerant(pod_set: PodSet) -> PodSet:
        spec = replace(pod_set.sample.spec, tolerations=(Toleration(operator="Exists"),))
        return pod_set._replace(sample=replace(pod_set.sample, spec=spec))

    return dataclasses.replace(gang, pod_sets=tuple(map(tolerant, gang.pod_sets)))
