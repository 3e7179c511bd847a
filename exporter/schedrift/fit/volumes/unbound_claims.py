"""Where a claim that waits for its first consumer can get a volume: one that exists, or a new one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from schedrift.fit.node_index import NodeIndex, NodeSet, union
from schedrift.fit.volumes.reach import by_affinity
from schedrift.model import Cluster, Selector, kinds
from schedrift.model.storage import StorageCapacity, VolumeOffer, VolumeRequest


class Unbound(NamedTuple):
    key: str
    storage_class: str
    request: VolumeRequest


class _Volume(NamedTuple):
    name: str
    offer: VolumeOffer
    nodes: NodeSet


class UnboundClaims:
    def __init__(self, cluster: Cluster, nodes: NodeIndex) -> None:
        self._cluster, self._nodes = cluster, nodes
        # The claims of assumed pods have these nodes, and these volumes or "".
        self.assumed: dict[str, tuple[str, str]] = {}
        self._with_capacity: dict[tuple[str, int], NodeSet] = {}

    def steps(self, claims: Sequence[Unbound]) -> int:
        looks = (
            len(self._offered[claim.storage_class]) * (1 + _terms(claim.request.selector))
            + len(self._capacities[claim.storage_class])
            for claim in claims
        )
        return sum(looks) // 4

    def matches(self, claims: Sequence[Unbound]) -> dict[str, dict[str, NodeSet]]:
        """For each claim, the nodes on which it gets each volume. The smallest claim chooses first."""
        used = defaultdict(int, {volume: -1 for _, volume in self.assumed.values()})
        result: dict[str, dict[str, NodeSet]] = {}
        for claim in sorted(claims, key=lambda unbound: unbound.request.traits.size):
            lacking, result[claim.key] = self._nodes.all, {}
            for name, _, nodes in self._suitable(claim):
                if served := nodes & lacking & ~used.get(name, 0):
                    result[claim.key][name], lacking = served, lacking ^ served
                    used[name] |= served
        return result

    def allowed(self, storage_class: str) -> NodeSet:
        """The nodes for which the class makes volumes."""
        found = (self._cluster.storage_classes or {})[storage_class]
        if not found.provisioner:
            return 0
        terms = found.allowed_topologies
        return self._nodes.all if terms is None else self._nodes.matching_any(terms)

    def with_capacity(self, claim: Unbound) -> NodeSet | None:
        """None means that the capacities could not be read."""
        cluster, name, size = self._cluster, claim.storage_class, claim.request.traits.size
        provisioner = (cluster.storage_classes or {})[name].provisioner or ""
        driver = cluster.custom_objects.get(kinds.CSI_DRIVER, {}).get(provisioner)
        if not (driver and driver.tracks_capacity):
            return self._nodes.all
        if not cluster.has_all(kinds.STORAGE_CAPACITY):
            return None
        if (name, size) not in self._with_capacity:
            large_enough = (nodes for most, nodes in self._capacities[name] if most >= size)
            self._with_capacity[name, size] = union(large_enough)
        return self._with_capacity[name, size]

    def _suitable(self, claim: Unbound) -> Iterator[_Volume]:
        wanted, suits = claim.request.traits, dict[int, bool]()

        def is_large_enough(offer: VolumeOffer) -> bool:
            has = offer.traits
            return has.size >= wanted.size and (has.is_block, has.attributes_class) == (
                wanted.is_block,
                wanted.attributes_class,
            )

        # A volume that is kept for the claim is the only one that it may get.
        for volume in self._kept.get((claim.storage_class, claim.key), ()):
            if volume.offer.claim_uid in ("", claim.request.uid) and is_large_enough(volume.offer):
                yield volume
                return
        for volume in self._offered[claim.storage_class]:
            if id(offer := volume.offer) not in suits:
                has_modes = {*wanted.access_modes} <= {*offer.traits.access_modes}
                suits[id(offer)] = (
                    has_modes and is_large_enough(offer) and claim.request.selector.matches(offer.labels)
                )
            if suits[id(offer)]:
                yield volume

    @cached_property
    def _open_volumes(self) -> list[_Volume]:
        volumes = (self._cluster.volumes or {}).items()
        found = (
            _Volume(name, volume.offer, by_affinity(volume, self._nodes))
            for name, volume in volumes
            if volume.offer
        )
        return sorted(found, key=lambda volume: (volume.offer.traits.size, volume.name))

    @cached_property
    def _offered(self) -> dict[str, list[_Volume]]:
        by_class = defaultdict(list)
        for unclaimed in (volume for volume in self._open_volumes if not volume.offer.claim):
            by_class[unclaimed.offer.storage_class].append(unclaimed)
        return by_class

    @cached_property
    def _kept(self) -> dict[tuple[str, str], list[_Volume]]:
        by_claim = defaultdict(list)
        for kept in (volume for volume in self._open_volumes if volume.offer.claim):
            by_claim[kept.offer.storage_class, kept.offer.claim].append(kept)
        return by_claim

    def is_being_bound(self, claim: Unbound) -> bool:
        """The scheduler has chosen a volume for the claim, and a controller is yet to bind them."""
        kept = self._kept.get((claim.storage_class, claim.key), ())
        return any(volume.offer.claim_uid == claim.request.uid for volume in kept)

    @cached_property
    def _capacities(self) -> dict[str, list[tuple[int, NodeSet]]]:
        by_class = defaultdict(list)
        by_name = self._cluster.custom_objects.get(kinds.STORAGE_CAPACITY, {})
        capacities: list[StorageCapacity] = [*by_name.values()]
        for capacity in capacities:
            if capacity.topology is not None:
                reach = self._nodes.matching(capacity.topology)
                by_class[capacity.storage_class].append((capacity.largest_volume, reach))
        return by_class


def _terms(selector: Selector) -> int:
    return sum(2 + len(requirement.values) // 16 for requirement in selector.requirements)
