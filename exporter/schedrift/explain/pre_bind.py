"""What a scheduler waits for between choosing a pod's node and binding it."""

from schedrift.fit import Snapshot
from schedrift.model import Pod, Reason
from schedrift.scheduling import Blocker


def awaited(pod: Pod, snapshot: Snapshot) -> Blocker | None:
    cluster = snapshot.cluster
    for claim in snapshot.volumes.waiting_claims(pod) if pod.claims else ():
        name = claim.key.partition("/")[2]
        if node := (cluster.claims or {})[claim.key].selected_node:
            return Blocker(Reason.VOLUME, f"waits for the volume of its claim {name} to be made on {node}")
        if snapshot.volumes.unbound.is_being_bound(claim):
            words = f"waits for its claim {name} to be bound to the volume chosen for it"
            return Blocker(Reason.VOLUME, words)
    if cluster.needs_devices(pod):
        ledger = snapshot.devices.ledger
        for key in ledger.claims_used_by(pod.uid):
            if ledger.allocations[key].has_binding_conditions:
                words = f"waits for the devices of the resource claim {key} to be ready"
                return Blocker(Reason.DEVICES, words)
    return None
