import sys
from math import ceil

from msgspec import field

from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.decode.wire import LabelSelector, Metadata, NodeSelector, Quantities, Wire
from schedrift.model import FrozenMap, NodeTerm, Requirement, Selector, share, shared_labels
from schedrift.model.storage import (
    NO_ATTACH_LIMIT,
    SELECTED_NODE,
    ZONE_LABELS,
    CsiDriver,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageCapacity,
    StorageClass,
    VolumeAttachment,
    VolumeOffer,
    VolumeRequest,
    VolumeTraits,
)

_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
# An empty selected node keeps a claim off every node.
_NO_NODE = '""'
# Kubernetes hands each of its former plugins to a CSI driver. Each has its field in a volume, and its name.
_MIGRATED = (
    ("aws_elastic_block_store", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("azure_disk", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("gce_persistent_disk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("portworx_volume", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
)
_PROVISIONERS = {"kubernetes.io/no-provisioner": ""} | {name: driver for _, name, driver in _MIGRATED}


def _bytes(amounts: Quantities | None) -> int:
    return ceil(exact({"storage": (amounts or {}).get("storage", 0)})["storage"])


class _Storage(Wire):
    """What the specs of claims and volumes have in common."""

    storage_class_name: str | None = None
    access_modes: list[str] = []
    volume_mode: str | None = None
    volume_attributes_class_name: str | None = None

    def storage_class(self, metadata: Metadata) -> str:
        return share(metadata.annotation(_CLASS_ANNOTATION) or self.storage_class_name or "")

    def traits(self, amounts: Quantities | None) -> VolumeTraits:
        modes, attributes = tuple(sorted(set(self.access_modes))), self.volume_attributes_class_name or ""
        return share(VolumeTraits(_bytes(amounts), modes, self.volume_mode == "Block", attributes))


class _Requests(Wire):
    requests: Quantities | None = None


class _ClaimSpec(_Storage):
    volume_name: str = ""
    resources: _Requests = field(default_factory=_Requests)
    selector: LabelSelector | None = None


class _Status(Wire):
    phase: str = ""


class ClaimObject(Wire):
    metadata: Metadata
    spec: _ClaimSpec
    status: _Status = field(default_factory=_Status)

    def value(self) -> PersistentVolumeClaim:
        spec, annotation = self.spec, self.metadata.annotation
        # The scheduler goes by this annotation, not by the phase.
        bound = bool(spec.volume_name) and annotation("pv.kubernetes.io/bind-completed") is not None
        selected = annotation(SELECTED_NODE)
        return PersistentVolumeClaim(
            volume=spec.volume_name,
            bound=bound,
            lost=self.status.phase == "Lost",
            deleting=self.metadata.deleting,
            storage_class=spec.storage_class(self.metadata),
            single_pod="ReadWriteOncePod" in spec.access_modes,
            owner_uid=self.metadata.controller.uid,
            selected_node="" if bound or selected is None else selected or _NO_NODE,
            request=None if spec.volume_name else self._request(),
        )

    def _request(self) -> VolumeRequest:
        selector = self.spec.selector.value() if self.spec.selector else Selector()
        return VolumeRequest(self.spec.traits(self.spec.resources.requests), self.metadata.uid, selector)


class _VolumeAffinity(Wire):
    required: NodeSelector | None = None


class _Csi(Wire):
    driver: str = ""
    volume_handle: str = ""


class _ClaimReference(Wire):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class _VolumeSpec(_Storage):
    node_affinity: _VolumeAffinity | None = None
    capacity: Quantities | None = None
    claim_ref: _ClaimReference | None = None
    csi: _Csi | None = None
    aws_elastic_block_store: Wire | None = None
    azure_disk: Wire | None = None
    cinder: Wire | None = None
    gce_persistent_disk: Wire | None = None
    portworx_volume: Wire | None = None


class VolumeObject(Wire):
    metadata: Metadata
    spec: _VolumeSpec
    status: _Status = field(default_factory=_Status)

    def value(self) -> PersistentVolume:
        spec = self.spec
        zones = {key: value for key, value in (self.metadata.labels or {}).items() if key in ZONE_LABELS}
        affinity = spec.node_affinity.required if spec.node_affinity else None
        csi = spec.csi or _Csi(next((driver for name, _, driver in _MIGRATED if getattr(spec, name)), ""))
        return PersistentVolume(
            shared_labels(zones),
            share(affinity.value()) if affinity else None,
            sys.intern(csi.driver),
            csi.volume_handle,
            self._offer(),
        )

    def _offer(self) -> VolumeOffer | None:
        spec, metadata, claim = self.spec, self.metadata, self.spec.claim_ref
        is_open = self.status.phase != "Bound" if claim else self.status.phase == "Available"
        if metadata.deleting or not is_open:
            return None
        kept_for = (f"{claim.namespace}/{claim.name}", claim.uid) if claim else ("", "")
        labels = shared_labels(metadata.labels or {})
        return share(VolumeOffer(spec.storage_class(metadata), spec.traits(spec.capacity), labels, *kept_for))


class _AllowedValues(Wire):
    key: str
    values: list[str] = []


class _Topology(Wire):
    match_label_expressions: list[_AllowedValues] = []

    def value(self) -> NodeTerm:
        allowed = (Requirement(term.key, "In", (*term.values,)) for term in self.match_label_expressions)
        return NodeTerm(Selector.of({}, allowed))


class StorageClassObject(Wire):
    metadata: Metadata
    volume_binding_mode: str = ""
    provisioner: str | None = None
    allowed_topologies: list[_Topology] = []

    def value(self) -> StorageClass:
        return StorageClass(
            self.volume_binding_mode == "WaitForFirstConsumer",
            self.provisioner and _PROVISIONERS.get(self.provisioner, self.provisioner),
            tuple(topology.value() for topology in self.allowed_topologies) or None,
        )


class _Limit(Wire):
    count: int = NO_ATTACH_LIMIT


class _Driver(Wire):
    name: str
    allocatable: _Limit | None = None


class _Drivers(Wire):
    drivers: list[_Driver] | None = None


class CsiNodeObject(Wire):
    metadata: Metadata
    spec: _Drivers

    def value(self) -> FrozenMap[int]:
        drivers = self.spec.drivers or ()
        return share(FrozenMap({driver.name: (driver.allocatable or _Limit()).count for driver in drivers}))


class _DriverSpec(Wire):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CsiDriverObject(Wire):
    metadata: Metadata
    spec: _DriverSpec = field(default_factory=_DriverSpec)

    def value(self) -> CsiDriver:
        return CsiDriver(self.spec.storage_capacity, self.spec.prevent_pod_scheduling_if_missing)


class StorageCapacityObject(Wire):
    metadata: Metadata
    storage_class_name: str
    node_topology: LabelSelector | None = None
    capacity: str | int = 0
    maximum_volume_size: str | int | None = None

    def value(self) -> StorageCapacity:
        largest = self.capacity if self.maximum_volume_size is None else self.maximum_volume_size
        topology = share(self.node_topology.value()) if self.node_topology else None
        return StorageCapacity(sys.intern(self.storage_class_name), _bytes({"storage": largest}), topology)


class _Attached(Wire):
    persistent_volume_name: str = ""


class _AttachmentSpec(Wire):
    node_name: str
    source: _Attached


class VolumeAttachmentObject(Wire):
    metadata: Metadata
    spec: _AttachmentSpec

    def value(self) -> VolumeAttachment:
        return VolumeAttachment(sys.intern(self.spec.node_name), self.spec.source.persistent_volume_name)
