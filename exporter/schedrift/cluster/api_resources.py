"""The kinds of object that schedrift reads, each known by its API group and kind."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Protocol, Self, TypeVar

from schedrift.cluster.decode import (
    admission,
    config_map,
    device_claims,
    devices,
    disruption_budget,
    event,
    job,
    namespace,
    storage,
)
from schedrift.cluster.decode.wire import Metadata
from schedrift.cluster.store import Store
from schedrift.model import Cluster, Event, Fact, GroupKind, Ref, Subject, kinds
from schedrift.model.resources import Resources

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class WireObject(Protocol[T_co]):
    """An object as the API server spells it. `value` returns the part that we keep."""

    @property
    def metadata(self) -> Metadata: ...

    def value(self) -> T_co: ...


@dataclass(frozen=True)
class ApiResource:
    """Two versions of one resource compare equal."""

    group: str
    kind: str
    plural: str
    # We can decode each of these versions. The first that the cluster serves is read.
    versions: tuple[str, ...] = field(default=("v1",), compare=False)

    @cached_property
    def group_kind(self) -> GroupKind:
        return GroupKind(self.group, self.kind)

    def at(self, version: str) -> Self:
        return replace(self, versions=(version,))

    @property
    def root(self) -> str:
        return f"/apis/{self.group}/{self.versions[0]}" if self.group else "/api/v1"

    def path(self, key: str = "") -> str:
        """The path of one object or, with no key, of them all."""
        namespace, _, name = key.rpartition("/")
        return "/".join(filter(None, (self.root, namespace and f"namespaces/{namespace}", self.plural, name)))


@dataclass(frozen=True, eq=False)
class CustomResource(ApiResource, Generic[T]):
    """A resource that not every cluster has: an integration's, or one of Kubernetes' newer ones."""

    wire: type[WireObject[T]] = field(kw_only=True)
    # Captures store the objects at this path, or else under `Kind.group`. A released path never changes.
    stored_at: str = ""
    # The resource is watched only in a cluster that serves one of these API groups, if any are given.
    read_with: tuple[str, ...] = ()
    # Given a new and an old value, this says whether the update only put the same content in another order.
    only_reorders: Callable[[T, T], bool] | None = None
    # This limit on what is kept of one object takes the place of the usual one.
    most_bytes: int | None = None
    # This says what an object counts as in some total. `History.earlier_states` then has its changes.
    state: Callable[[T], Hashable] | None = None
    # This says what an object holds, and since when. `History.releases` then has each loss of that.
    holds: Callable[[T], tuple[Resources, int | None] | None] | None = None
    # `heal` may create an object with this spec to take the place of a ghost. It must be of no effect.
    stand_in_spec: Mapping[str, Any] | None = None
    # In this field of that spec, it names one of the `queues` of the finding's candidates.
    stand_in_queue_field: str = ""

    def only_beside(self, *groups: str) -> Self:
        return replace(self, read_with=(*self.read_with, *groups))

    def objects(self, cluster: Cluster) -> Mapping[str, T] | None:
        """None means that they could not be read."""
        return cluster.custom_objects.get(self.group_kind)

    def ref(self, key: str) -> Ref:
        return Ref(key, self.group_kind)

    def fact(self, key: str) -> Fact:
        return Fact(Subject.OBJECT, f"{self.group_kind} {key}")

    def is_unknown(self, cluster: Cluster, key: str) -> bool:
        """Whether that object could not be read, so that its absence proves nothing."""
        return self.objects(cluster) is None or cluster.is_unreadable(self.group_kind, key)


@dataclass(frozen=True, eq=False)
class Events(CustomResource[Event]):
    """The Events with one reason. They are too many to be read whole."""

    reason: str = field(kw_only=True)

    @classmethod
    def of(cls, reason: str) -> Self:
        return cls("", "Event", "events", wire=event.EventObject, reason=reason)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Events) and other.reason == self.reason

    def __hash__(self) -> int:
        return hash(self.reason)

    @cached_property
    def group_kind(self) -> GroupKind:
        return GroupKind(self.reason, self.kind)

    def about(self, kind: GroupKind, cluster: Cluster) -> list[Event]:
        """The oldest come first."""
        found = (event for event in (self.objects(cluster) or {}).values() if event.about.kind == kind)
        return sorted(found, key=lambda event: (event.at, event.key))


PREEMPTED, EVICT = Events.of("Preempted"), Events.of("Evict")
# They are read one at a time, by name, and never watched or captured.
CONFIG_MAPS = CustomResource(
    "", "ConfigMap", "configmaps", wire=config_map.ConfigMapObject, most_bytes=2 << 20
)
NODES = ApiResource("", "Node", "nodes")
PODS = ApiResource("", "Pod", "pods")
LEASES = ApiResource("coordination.k8s.io", "Lease", "leases")
PRIORITY_CLASSES = CustomResource(
    "scheduling.k8s.io", "PriorityClass", "priorityclasses", wire=admission.PriorityClassObject
)
RUNTIME_CLASSES = CustomResource(
    "node.k8s.io", "RuntimeClass", "runtimeclasses", ("v1", "v1beta1"), wire=admission.RuntimeClassObject
)
LIMIT_RANGES = CustomResource("", "LimitRange", "limitranges", wire=admission.LimitRangeObject)
QUOTAS = CustomResource("", "ResourceQuota", "resourcequotas", wire=admission.QuotaObject)
JOBS = CustomResource(*kinds.JOB, "jobs", wire=job.JobObject)

_STORAGE = "storage.k8s.io"
# Each has the field of `Cluster` that holds it, and its wire type.
OTHER_BUILT_IN: Mapping[ApiResource, tuple[str, type[WireObject[Any]]]] = {
    ApiResource("", "Namespace", "namespaces"): ("namespaces", namespace.NamespaceObject),
    ApiResource("", "PersistentVolumeClaim", "persistentvolumeclaims"): ("claims", storage.ClaimObject),
    ApiResource("", "PersistentVolume", "persistentvolumes"): ("volumes", storage.VolumeObject),
    ApiResource(_STORAGE, "StorageClass", "storageclasses"): ("storage_classes", storage.StorageClassObject),
    ApiResource(_STORAGE, "CSINode", "csinodes"): ("attach_limits", storage.CsiNodeObject),
}


_DEVICE_VERSIONS = ("v1", "v1beta2")
OPTIONAL_BUILT_IN: tuple[CustomResource[Any], ...] = (
    PREEMPTED,
    PRIORITY_CLASSES,
    RUNTIME_CLASSES,
    LIMIT_RANGES,
    QUOTAS,
    JOBS,
    CustomResource(
        *kinds.DISRUPTION_BUDGET, "poddisruptionbudgets", wire=disruption_budget.DisruptionBudgetObject
    ),
    CustomResource(*kinds.CSI_DRIVER, "csidrivers", wire=storage.CsiDriverObject),
    CustomResource(*kinds.STORAGE_CAPACITY, "csistoragecapacities", wire=storage.StorageCapacityObject),
    CustomResource(*kinds.VOLUME_ATTACHMENT, "volumeattachments", wire=storage.VolumeAttachmentObject),
    CustomResource(*kinds.DEVICE_CLASS, "deviceclasses", _DEVICE_VERSIONS, wire=devices.DeviceClassObject),
    CustomResource(
        *kinds.RESOURCE_SLICE, "resourceslices", _DEVICE_VERSIONS, wire=devices.ResourceSliceObject
    ),
    CustomResource(
        *kinds.RESOURCE_CLAIM, "resourceclaims", _DEVICE_VERSIONS, wire=device_claims.ResourceClaimObject
    ),
    CustomResource(
        *kinds.CLAIM_TEMPLATE,
        "resourceclaimtemplates",
        _DEVICE_VERSIONS,
        wire=device_claims.ClaimTemplateObject,
    ),
    CustomResource(
        *kinds.DEVICE_TAINT_RULE,
        "devicetaintrules",
        (*_DEVICE_VERSIONS, "v1alpha3"),
        wire=devices.DeviceTaintRuleObject,
    ),
)


def cluster_of(stores: Mapping[ApiResource, Store], **rest: Any) -> Cluster:
    """A resource that is left out could not be read."""
    objects = {resource: store.items for resource, store in stores.items()}
    built_in = {field: objects.get(resource) for resource, (field, _) in OTHER_BUILT_IN.items()}
    fields: dict[str, Any] = built_in | rest
    custom = {
        resource.group_kind: items
        for resource, items in objects.items()
        if isinstance(resource, CustomResource)
    }
    unreadable = {
        str(resource.group_kind): store.unreadable for resource, store in stores.items() if store.unreadable
    }
    return Cluster(objects[NODES], objects[PODS], custom_objects=custom, unreadable=unreadable, **fields)
