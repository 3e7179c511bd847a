from schedrift.model.selectors import NodeTerm
from schedrift.model.values import Labels, Value


class PersistentVolumeClaim(Value, frozen=True):
    volume: str = ""
    bound: bool = False
    lost: bool = False
    deleting: bool = False
    storage_class: str = ""
    single_pod: bool = False
    owner_uid: str = ""
    # A scheduler chose this node for the claim's pod, and the volume is now being made there.
    selected_node: str = ""


class PersistentVolume(Value, frozen=True):
    zone_labels: Labels
    node_terms: tuple[NodeTerm, ...] | None = None
    # This CSI driver attaches the volume. Other volumes have none.
    driver: str = ""


class StorageClass(Value, frozen=True):
    waits_for_pod: bool


# Each label that places a volume has today's name for it.
ZONE_LABELS = {
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
