"""The pods whose room a sound scheduler may hold for long before it binds them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from schedrift.fit.devices.claims import Claim, claims_of
from schedrift.model import SCHEDULER_ERROR, Cluster, Node, PersistentVolume, Pod


def may_bind_slowly(pod: Pod, cluster: Cluster, awaits_gang: Callable[[Pod], bool] = lambda _: False) -> bool:
    """A scheduler rightly holds a pod's room while it retries, or awaits volumes, devices or a gang."""
    return not pod.status.finished and (
        _may_be_anywhere(pod, awaits_gang) or cluster.needs_devices(pod) or any(_unbound_claims(pod, cluster))
    )


class SlowBinds:
    """Before it waits for volumes or devices, a scheduler writes on their claims which node it chose."""

    def __init__(self, cluster: Cluster, awaits_gang: Callable[[Pod], bool]) -> None:
        self._cluster, self._awaits_gang = cluster, awaits_gang

    def may_be_on(self, node: Node, pod: Pod) -> bool:
        return (
            _may_be_anywhere(pod, self._awaits_gang)
            or self._has_devices_for(node, pod)
            or any(self._awaits_volume_for(node, key) for key in _unbound_claims(pod, self._cluster))
        )

    def is_elsewhere(self, node: Node, pod: Pod) -> bool:
        """No other node passes the filter of volumes while a claim names one."""
        claims = map((self._cluster.claims or {}).get, _unbound_claims(pod, self._cluster))
        return any(claim and claim.selected_node not in ("", node.name) for claim in claims)

    def _has_devices_for(self, node: Node, pod: Pod) -> bool:
        if (claims := self._cluster.resource_claims) is None or pod.status.has_extended_claim:
            return self._cluster.needs_devices(pod)
        own = (claims.get(fault.key) for fault in claims_of(pod, self._cluster) if isinstance(fault, Claim))
        return any(
            claim.allocation.node in ("", node.name) and (pod.name, pod.uid) in claim.reserved_for
            for claim in own
            if claim and claim.allocation
        )

    def _awaits_volume_for(self, node: Node, key: str) -> bool:
        claims, volumes = self._cluster.claims, self._cluster.volumes
        if claims is None or volumes is None:
            return True
        if not (claim := claims.get(key)):
            return self._cluster.is_unreadable("PersistentVolumeClaim", key)
        if claim.selected_node:
            return claim.selected_node == node.name
        chosen = filter(None, (volumes.get(claim.volume), *self._kept_volumes.get(key, ())))
        return any(
            volume.node_terms is None or any(term.labels.matches(node.labels) for term in volume.node_terms)
            for volume in chosen
        )

    @cached_property
    def _kept_volumes(self) -> Mapping[str, list[PersistentVolume]]:
        by_claim = defaultdict(list)
        for volume in (self._cluster.volumes or {}).values():
            if volume.offer and volume.offer.claim:
                by_claim[volume.offer.claim].append(volume)
        return by_claim


def _may_be_anywhere(pod: Pod, awaits_gang: Callable[[Pod], bool]) -> bool:
    is_retried = pod.status.refusal and pod.status.refusal.reason == SCHEDULER_ERROR
    return bool(is_retried or pod.spec.unmodelled or awaits_gang(pod))


def _unbound_claims(pod: Pod, cluster: Cluster) -> Iterator[str]:
    claims = cluster.claims or {}
    return (key for key in pod.claim_keys if key not in claims or not claims[key].bound)
