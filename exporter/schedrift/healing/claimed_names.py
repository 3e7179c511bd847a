"""Whether a controller may be about to use a name that a stand-in would take."""

import re

from schedrift.cluster.api_resources import LEASES, NODES, PODS, ApiResource
from schedrift.healing.objects import Objects

_STATEFUL_SETS = ApiResource("apps", "StatefulSet", "statefulsets")
_ORDINAL = re.compile(r"(.+)-(0|[1-9]\d*)")
# A kubelet renews its Lease every 10 seconds.
_LEASE_SECONDS = 40


async def claimant_of_pod(key: str, node: str, objects: Objects) -> str | None:
    if node and key.endswith(f"-{node}") and await objects.find(NODES, node):
        return f"the kubelet of {node}"
    if not (numbered := _ORDINAL.fullmatch(key)):
        return None
    stem, ordinal = numbered[1], int(numbered[2])
    if owner := await objects.find(_STATEFUL_SETS, stem):
        first = owner.spec.ordinals.start
        return f"the StatefulSet {stem}" if first <= ordinal < first + owner.spec.replicas else None
    # The controllers of training jobs number their pods too.
    for other in sorted({0, ordinal - 1, ordinal + 1} - {-1, ordinal}):
        sibling = await objects.find(PODS, f"{stem}-{other}")
        if sibling and (controller := sibling.metadata.controller).controller:
            return f"the {controller.kind} {controller.name}"
    return None


async def claimant_of_node(name: str, objects: Objects) -> str | None:
    lease = await objects.find(LEASES, f"kube-node-lease/{name}")
    renewed = lease.spec.renew_time if lease else None
    is_running = renewed is not None and renewed.timestamp() > (objects.now or 0) - _LEASE_SECONDS
    return "a kubelet that still renews its Lease" if is_running else None
