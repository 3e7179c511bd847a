from schedrift.model.selectors import NodeTerm
from schedrift.model.values import Labels, Value


class Claim(Value, frozen=True):
    volume: str = ""
    bound: bool = False
    lost: bool = False
    deleting: bool = False
    storage_class: str = ""
    single_pod: bool = False
    owner_uid: str = ""
    # The node that a scheduler chose for its pod, where the volume is now being made.
    selected_node: str = ""


class Volume(Value, frozen=True):
    zone_labels: Labels
    node_terms: tuple[NodeTerm, ...] | None = None
    # The CSI driver that attaches it, if there is one.
    driver: str = ""


class StorageClass(Value, frozen=True):
    waits_for_pod: bool


ZONE_LABELS = {
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
"""Each label that places a volume, and today's name for it."""
