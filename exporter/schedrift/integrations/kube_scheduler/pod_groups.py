"""The objects that make pods a gang: Kubernetes' own, and those of scheduler-plugins' Coscheduling."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec import field

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.wire import Metadata, Wire, seconds
from schedrift.model import Cluster, FrozenMap, Owner, Pod, Ref, Value
from schedrift.scheduling import Jobs

COSCHEDULING_LABEL = "scheduling.x-k8s.io/pod-group"


class PodGroup(Value, frozen=True):
    min_count: int
    # All its pods must be in one topology domain.
    has_topology: bool = False
    created: int | None = None
    owner: Owner | None = None


def _pod_group(metadata: Metadata, min_count: int, *, has_topology: bool = False) -> PodGroup:
    owner = Owner(metadata.controller.kind, metadata.controller.name) if metadata.controller.name else None
    return PodGroup(min_count, has_topology, seconds(metadata.creation_timestamp), owner)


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
        gang, topology = self.spec.scheduling_policy.gang, self.spec.scheduling_constraints.topology
        return _pod_group(self.metadata, gang.min_count, has_topology=bool(topology))


class _NamedGroup(Wire):
    name: str
    policy: _Policy = field(default_factory=_Policy)


class _WorkloadSpec(Wire):
    pod_groups: list[_NamedGroup] = []


class _WorkloadObject(Wire):
    metadata: Metadata
    spec: _WorkloadSpec = field(default_factory=_WorkloadSpec)

    def value(self) -> FrozenMap[int]:
        return FrozenMap({group.name: group.policy.gang.min_count for group in self.spec.pod_groups})


class _CoschedulingSpec(Wire):
    min_member: int = 0


class _CoschedulingObject(Wire):
    metadata: Metadata
    spec: _CoschedulingSpec = field(default_factory=_CoschedulingSpec)

    def value(self) -> PodGroup:
        return _pod_group(self.metadata, self.spec.min_member)


POD_GROUPS = CustomResource(
    "scheduling.k8s.io", "PodGroup", "podgroups", ("v1beta1", "v1alpha3", "v1alpha2"), wire=_PodGroupObject
)
# Only 1.35 keeps the minimum here.
WORKLOADS = CustomResource("scheduling.k8s.io", "Workload", "workloads", ("v1alpha1",), wire=_WorkloadObject)
COSCHEDULING_GROUPS = CustomResource(
    "scheduling.x-k8s.io", "PodGroup", "podgroups", ("v1alpha1",), wire=_CoschedulingObject
)
RESOURCES = POD_GROUPS, WORKLOADS, COSCHEDULING_GROUPS


def gang_of(pod: Pod) -> Ref | None:
    """On 1.35, a gang is one replica of a group of a Workload, and is named `WORKLOAD.GROUP.REPLICA`."""
    if name := pod.spec.scheduling_group:
        key = f"{pod.namespace}/{name.rstrip('/').replace('/', '.')}"
        return (WORKLOADS if "/" in name else POD_GROUPS).ref(key)
    label = pod.labels.get(COSCHEDULING_LABEL)
    return COSCHEDULING_GROUPS.ref(f"{pod.namespace}/{label}") if label else None


def awaits_gang(pod: Pod) -> bool:
    return not pod.node and gang_of(pod) is not None


def group_of(pod: Pod, cluster: Cluster) -> PodGroup | str:
    """The group that a pod of a gang names. A string says why there is none."""
    stated = pod.spec.scheduling_group
    name, _, within = (stated or pod.labels.get(COSCHEDULING_LABEL, "")).partition("/")
    resource = COSCHEDULING_GROUPS if not stated else WORKLOADS if within else POD_GROUPS
    key = f"{pod.namespace}/{name}"
    if resource.is_unknown(cluster, key):
        return f"its {resource.kind} {name} could not be read"
    found = (resource.objects(cluster) or {}).get(key)
    if isinstance(found, FrozenMap) and (minimum := found.get(within.partition("/")[0])) is not None:
        return PodGroup(minimum, owner=Owner(WORKLOADS.kind, name))
    return found if isinstance(found, PodGroup) else f"its group {stated.rstrip('/') or name} does not exist"


class PodGroups(Jobs):
    """A group with no minimum is no gang, so its pods stand alone."""

    kinds = tuple(resource.group_kind for resource in RESOURCES)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._are_used = any(resource.objects(cluster) for resource in RESOURCES)

    def job_of(self, pod: Pod) -> Ref | None:
        gang = gang_of(pod) if self._are_used else None
        group = gang and group_of(pod, self.cluster)
        return gang if isinstance(group, PodGroup) and group.min_count else None

    def pods_of(self, job: Ref) -> Sequence[Pod]:
        return self._pods.get(job, ())

    @cached_property
    def _pods(self) -> Mapping[Ref, list[Pod]]:
        by_gang = defaultdict(list)
        for pod in self.cluster.pods.values():
            if gang := self.job_of(pod):
                by_gang[gang].append(pod)
        return by_gang
