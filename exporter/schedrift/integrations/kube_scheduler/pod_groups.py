"""The objects that make pods a gang: Kubernetes' own, and those of scheduler-plugins' Coscheduling."""

from typing import NamedTuple

from msgspec import field

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.model import Cluster, FrozenMap, Pod, Value

_COSCHEDULING_LABEL = "scheduling.x-k8s.io/pod-group"


class PodGroup(Value, frozen=True):
    min_count: int
    # All its pods must be in one topology domain.
    has_topology: bool = False


class _Gang(Wire):
    min_count: int = 0


class _Policy(Wire):
    gang: _Gang = field(default_factory=_Gang)


class _Constraints(Wire):
    topology: list[Wire] = []


class _GroupSpec(Wire):
    scheduling_policy: _Policy = field(default_factory=_Policy)
    scheduling_constraints: _Constraints = field(default_factory=_Constraints)


class _PodGroupObject(Wire):
    metadata: Metadata
    spec: _GroupSpec = field(default_factory=_GroupSpec)

    def value(self) -> PodGroup:
        spec = self.spec
        return PodGroup(spec.scheduling_policy.gang.min_count, bool(spec.scheduling_constraints.topology))


class _NamedGroup(Wire):
    name: str
    policy: _Policy = field(default_factory=_Policy)


class _WorkloadSpec(Wire):
    pod_groups: list[_NamedGroup] = []


class _WorkloadObject(Wire):
    metadata: Metadata
    spec: _WorkloadSpec = field(default_factory=_WorkloadSpec)

    def value(self) -> FrozenMap[int]:
        return FrozenMap({each.name: each.policy.gang.min_count for each in self.spec.pod_groups})


class _CoschedulingSpec(Wire):
    min_member: int = 0


class _CoschedulingObject(Wire):
    metadata: Metadata
    spec: _CoschedulingSpec = field(default_factory=_CoschedulingSpec)

    def value(self) -> PodGroup:
        return PodGroup(self.spec.min_member)


POD_GROUPS = CustomResource(
    "scheduling.k8s.io", "PodGroup", "podgroups", ("v1beta1", "v1alpha3", "v1alpha2"), wire=_PodGroupObject
)
# Only 1.35 keeps the minimum here.
WORKLOADS = CustomResource("scheduling.k8s.io", "Workload", "workloads", ("v1alpha1",), wire=_WorkloadObject)
COSCHEDULING_GROUPS = CustomResource(
    "scheduling.x-k8s.io", "PodGroup", "podgroups", ("v1alpha1",), wire=_CoschedulingObject
)
RESOURCES = POD_GROUPS, WORKLOADS, COSCHEDULING_GROUPS


class GangName(NamedTuple):
    namespace: str
    name: str
    is_coscheduled: bool

    def __str__(self) -> str:
        return self.name.rstrip("/")


def gang_of(pod: Pod) -> GangName | None:
    if pod.spec.scheduling_group:
        return GangName(pod.namespace, pod.spec.scheduling_group, is_coscheduled=False)
    name = pod.labels.get(_COSCHEDULING_LABEL)
    return GangName(pod.namespace, name, is_coscheduled=True) if name else None


def awaits_gang(pod: Pod) -> bool:
    return not pod.node and gang_of(pod) is not None


def group_of(gang: GangName, cluster: Cluster) -> PodGroup | str:
    """A string says why there is none."""
    name, _, within = gang.name.partition("/")
    resource = COSCHEDULING_GROUPS if gang.is_coscheduled else WORKLOADS if within else POD_GROUPS
    key = f"{gang.namespace}/{name}"
    if resource.is_unknown(cluster, key):
        return f"its {resource.kind} {name} could not be read"
    found = (resource.objects(cluster) or {}).get(key)
    if isinstance(found, FrozenMap) and (minimum := found.get(within.partition("/")[0])) is not None:
        return PodGroup(minimum)
    return found if isinstance(found, PodGroup) else f"its group {gang} does not exist"
