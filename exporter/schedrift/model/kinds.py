"""API groups and kinds, and those of Kubernetes' own kinds that not every release serves."""

from typing import NamedTuple

# The name of an object that exists only in a forecast ends with this, as no real name can.
NEW = "[new]"


class GroupKind(NamedTuple):
    """A kind's name alone is not enough: several API groups have a PodGroup, and several a Queue."""

    group: str
    kind: str

    def __str__(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind


class Ref(NamedTuple):
    """A pod or a job. Two jobs of different kinds can have one key."""

    key: str
    kind: GroupKind

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]

    @property
    def is_new(self) -> bool:
        return self.key.endswith(NEW)


POD = GroupKind("", "Pod")
JOB = GroupKind("batch", "Job")
DISRUPTION_BUDGET = GroupKind("policy", "PodDisruptionBudget")
DEVICE_CLASS = GroupKind("resource.k8s.io", "DeviceClass")
DEVICE_TAINT_RULE = GroupKind("resource.k8s.io", "DeviceTaintRule")
RESOURCE_CLAIM = GroupKind("resource.k8s.io", "ResourceClaim")
CLAIM_TEMPLATE = GroupKind("resource.k8s.io", "ResourceClaimTemplate")
RESOURCE_SLICE = GroupKind("resource.k8s.io", "ResourceSlice")
CSI_DRIVER = GroupKind("storage.k8s.io", "CSIDriver")
STORAGE_CAPACITY = GroupKind("storage.k8s.io", "CSIStorageCapacity")
VOLUME_ATTACHMENT = GroupKind("storage.k8s.io", "VolumeAttachment")
