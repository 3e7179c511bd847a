from schedrift.model.selectors import NodeTerm, Selector
from schedrift.model.values import Labels, Value

# A node has this attach limit for a CSI driver that states none.
NO_ATTACH_LIMIT = 1 << 30
SELECTED_NODE = "volume.kubernetes.io/selected-node"


class VolumeTraits(Value, frozen=True):
    """What an unbound claim asks for, or a volume offers."""

    size: int = 0
    access_modes: tuple[str, ...] = ()
    is_block: bool = False
    attributes_class: str = ""


class VolumeRequest(Value, frozen=True):
    traits: VolumeTraits
    uid: str = ""
    selector: Selector = Selector()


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
    # Only a claim that names no volume has this.
    request: VolumeRequest | None = None


class VolumeOffer(Value, frozen=True):
    storage_class: str
    traits: VolumeTraits
    labels: Labels
    # The volume is kept for the claim with this namespace/name and, unless it is empty, this UID.
    claim: str = ""
    claim_uid: str = ""


class PersistentVolume(Value, frozen=True):
    zone_labels: Labels
    node_terms: tuple[NodeTerm, ...] | None = None
    # This CSI driver attaches the volume, and knows it by the handle. Other volumes have neither.
    driver: str = ""
    handle: str = ""
    # Only a volume that a claim could still get has this.
    offer: VolumeOffer | None = None


class StorageClass(Value, frozen=True):
    waits_for_pod: bool
    # This is empty if the class makes no volumes, and None in a capture that did not record it.
    provisioner: str | None = None
    allowed_topologies: tuple[NodeTerm, ...] | None = None


class CsiDriver(Value, frozen=True):
    tracks_capacity: bool = False
    must_be_on_node: bool = False


class StorageCapacity(Value, frozen=True):
    storage_class: str
    largest_volume: int
    # None matches no node.
    topology: Selector | None


class VolumeAttachment(Value, frozen=True):
    node: str
    volume: str


# Each label that places a volume has today's name for it.
ZONE_LABELS = {
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
