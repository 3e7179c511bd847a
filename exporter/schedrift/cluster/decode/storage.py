import msgspec

from schedrift.cluster.decode.wire import Metadata, NodeSelector, Wire
from schedrift.model import (
    ZONE_LABELS,
    FrozenMap,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    share,
    shared_labels,
)


class _ClaimSpec(Wire):
    volume_name: str = ""
    storage_class_name: str | None = None
    access_modes: list[str] = []


class _ClaimStatus(Wire):
    phase: str = ""


class ClaimObject(Wire):
    metadata: Metadata
    spec: _ClaimSpec
    status: _ClaimStatus = msgspec.field(default_factory=_ClaimStatus)

    def value(self) -> PersistentVolumeClaim:
        spec, annotation = self.spec, self.metadata.annotation
        # The scheduler goes by this annotation, not by the phase.
        bound = bool(spec.volume_name) and annotation("pv.kubernetes.io/bind-completed") is not None
        return PersistentVolumeClaim(
            volume=spec.volume_name,
            bound=bound,
            lost=self.status.phase == "Lost",
            deleting=self.metadata.deleting,
            storage_class=share(
                annotation("volume.beta.kubernetes.io/storage-class") or spec.storage_class_name or ""
            ),
            single_pod="ReadWriteOncePod" in spec.access_modes,
            owner_uid=self.metadata.controller.uid,
            selected_node="" if bound else annotation("volume.kubernetes.io/selected-node") or "",
        )


class _VolumeAffinity(Wire):
    required: NodeSelector | None = None


class _Csi(Wire):
    driver: str = ""


class _VolumeSpec(Wire):
    node_affinity: _VolumeAffinity | None = None
    csi: _Csi | None = None


class VolumeObject(Wire):
    metadata: Metadata
    spec: _VolumeSpec

    def value(self) -> PersistentVolume:
        zones = {key: value for key, value in (self.metadata.labels or {}).items() if key in ZONE_LABELS}
        affinity = self.spec.node_affinity.required if self.spec.node_affinity else None
        driver = self.spec.csi.driver if self.spec.csi else ""
        return share(PersistentVolume(shared_labels(zones), affinity.value() if affinity else None, driver))


class StorageClassObject(Wire):
    metadata: Metadata
    volume_binding_mode: str = ""

    def value(self) -> StorageClass:
        return StorageClass(waits_for_pod=self.volume_binding_mode == "WaitForFirstConsumer")


class _Limit(Wire):
    count: int | None = None


class _Driver(Wire):
    name: str
    allocatable: _Limit | None = None


class _Drivers(Wire):
    drivers: list[_Driver] | None = None


class CsiNodeObject(Wire):
    metadata: Metadata
    spec: _Drivers

    def value(self) -> FrozenMap[int]:
        limits = ((each.name, each.allocatable.count) for each in self.spec.drivers or () if each.allocatable)
        return share(FrozenMap({name: count for name, count in limits if count is not None}))
