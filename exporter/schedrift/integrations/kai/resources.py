"""KAI's PodGroups, Queues and BindRequests."""

import re
from collections.abc import Iterator
from datetime import datetime
from math import floor

from msgspec import ValidationError, convert, field

from schedrift.cluster.api_resources import PRIORITY_CLASSES, CustomResource
from schedrift.cluster.decode.wire import Metadata, Wire, seconds
from schedrift.integrations.kai.settings import POOL_LABEL
from schedrift.model import Cluster, FrozenMap, Owner, Pod, Value
from schedrift.model.resources import LARGEST_AMOUNT, Resources

GROUP, GPU = "scheduling.run.ai", "nvidia.com/gpu"
_UNLIMITED, _DEFAULT_PRIORITY = -1, 50
# A Queue counts millicores, megabytes and GPUs.
_UNITS = {"cpu": ("cpu", 1), "memory": ("memory", 1_000_000), "gpu": (GPU, 1)}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


class PodGroup(Value, frozen=True):
    uid: str
    queue: str
    min_member: int
    pool: str = ""
    priority_class: str = ""
    # None means that its priority decides.
    is_preemptible: bool | None = None
    owner: Owner | None = None
    created: int | None = None
    # Its placement depends on this, which we cannot evaluate.
    unmodelled: str = ""
    last_start: int | None = None
    # It evicts nothing until it has waited so many seconds.
    preemption_delay: float = 0


class Queue(Value, frozen=True):
    # A resource that is absent has no bound. Only work that can be preempted may go beyond the quota.
    limit: Resources
    quota: Resources
    parent: str = ""
    pool: str = ""
    # These are the bounds on GPUs that `limit` and `quota` round down.
    gpu_limit: float | None = None
    gpu_quota: float | None = None
    # These divide what is left beyond the quotas.
    priority: int = 100
    weights: tuple[tuple[str, float], ...] = ()
    created: int | None = None
    # Its work is not evicted by these actions until it has run so many seconds.
    preempt_min_runtime: float | None = None
    reclaim_min_runtime: float | None = None

    def bound(self, resource: str, *, is_of_quota: bool) -> float | None:
        exact = (self.gpu_quota if is_of_quota else self.gpu_limit) if resource == GPU else None
        return exact or (self.quota if is_of_quota else self.limit).get(resource)


class BindRequest(Value, frozen=True):
    node: str
    failures: int = 0
    # KAI drops such a request, and places the pod anew.
    has_failed_for_good: bool = False
    reason: str = ""


class _Constraint(Wire):
    required_topology_level: str = ""
    topology: str = ""


class _SubGroup(Wire):
    name: str = ""
    parent: str | None = None
    min_member: int = 0
    min_sub_group: int | None = None


class _GroupSpec(Wire):
    queue: str = ""
    min_member: int = 1
    priority_class_name: str = ""
    preemptibility: str = ""
    topology_constraint: _Constraint = field(default_factory=_Constraint)
    sub_groups: list[_SubGroup] | None = None
    min_sub_group: int | None = None
    mark_unschedulable: bool = True
    scheduling_backoff: int = -1
    preemption_delay: str | None = None

    @property
    def fewest_pods(self) -> int:
        """Subgroups take the place of `minMember`. If only some of them must start, one pod may do."""
        if not self.sub_groups:
            return self.min_member
        if self.min_sub_group is not None or any(part.min_sub_group is not None for part in self.sub_groups):
            return 1
        parents = {part.parent for part in self.sub_groups}
        return sum(part.min_member for part in self.sub_groups if part.name not in parents)

    def unmodelled(self) -> Iterator[str]:
        if self.topology_constraint.topology:
            yield "the topology constraint of its PodGroup"
        if self.sub_groups:
            yield "the subgroups of its PodGroup"
        if self.scheduling_backoff != -1:
            yield "the scheduling backoff of its PodGroup"
        if not self.mark_unschedulable:
            yield "a refusal that its PodGroup tells KAI not to write"


class PodGroupObject(Wire):
    metadata: Metadata
    spec: _GroupSpec = field(default_factory=_GroupSpec)

    def value(self) -> PodGroup:
        metadata, spec = self.metadata, self.spec
        owner = next(iter(metadata.owner_references), None)
        return PodGroup(
            metadata.uid,
            spec.queue,
            max(spec.fewest_pods, 1),
            _pool(metadata),
            spec.priority_class_name,
            {"preemptible": True, "non-preemptible": False}.get(spec.preemptibility),
            Owner(owner.kind, owner.name) if owner else None,
            seconds(metadata.creation_timestamp),
            next(spec.unmodelled(), ""),
            self._last_start(),
            go_duration(spec.preemption_delay) or 0,
        )

    def _last_start(self) -> int | None:
        try:
            return seconds(
                convert(self.metadata.annotation("kai.scheduler/last-start-timestamp"), datetime | None)
            )
        except ValidationError:
            return None  # KAI too ignores what is no time.


class _Share(Wire):
    quota: float = 0
    limit: float = 0
    over_quota_weight: float = 0


class _QueueSpec(Wire):
    parent_queue: str = ""
    resources: dict[str, _Share] | None = None
    priority: int = 100
    preempt_min_runtime: str | None = None
    reclaim_min_runtime: str | None = None


class QueueObject(Wire):
    metadata: Metadata
    spec: _QueueSpec = field(default_factory=_QueueSpec)

    def value(self) -> Queue:
        gpus = (self.spec.resources or {}).get("gpu", _Share())
        limit, quota = (bound if bound > 0 and bound % 1 else None for bound in (gpus.limit, gpus.quota))
        shares = (self.spec.resources or {}).items()
        return Queue(
            self._bounds("limit"),
            self._bounds("quota"),
            self.spec.parent_queue,
            _pool(self.metadata),
            limit,
            quota,
            self.spec.priority,
            tuple((_UNITS[name][0], share.over_quota_weight) for name, share in shares if name in _UNITS),
            seconds(self.metadata.creation_timestamp),
            go_duration(self.spec.preempt_min_runtime),
            go_duration(self.spec.reclaim_min_runtime),
        )

    def _bounds(self, which: str) -> Resources:
        """A bound that is not stated is 0."""
        stated = {name: getattr((self.spec.resources or {}).get(name, _Share()), which) for name in _UNITS}
        return FrozenMap(
            {
                resource: floor(min(max(stated[name] * unit, 0), LARGEST_AMOUNT))
                for name, (resource, unit) in _UNITS.items()
                if stated[name] != _UNLIMITED
            }
        )


class _RequestSpec(Wire):
    selected_node: str = ""
    backoff_limit: int = 0


class _RequestStatus(Wire):
    phase: str = ""
    reason: str = ""
    failed_attempts: int = 0


class BindRequestObject(Wire):
    """KAI names each after its pod."""

    metadata: Metadata
    spec: _RequestSpec = field(default_factory=_RequestSpec)
    status: _RequestStatus = field(default_factory=_RequestStatus)

    def value(self) -> BindRequest:
        status, has_failed = self.status, self.status.phase == "Failed"
        is_final = has_failed and status.failed_attempts >= self.spec.backoff_limit
        failures = max(status.failed_attempts, int(has_failed))
        return BindRequest(self.spec.selected_node, failures, is_final, status.reason)


def go_duration(text: str | None) -> float | None:
    """The seconds of a duration such as `1h30m`."""
    parts = re.findall(r"(\d{1,9}(?:\.\d{1,9})?)(ms|[smhd])", (text or "")[:100])
    return None if text is None else sum(float(number) * _SECONDS[unit] for number, unit in parts)


def _pool(metadata: Metadata) -> str:
    return (metadata.labels or {}).get(POOL_LABEL, "")


POD_GROUPS = CustomResource(GROUP, "PodGroup", "podgroups", ("v2alpha2",), wire=PodGroupObject)
QUEUES = CustomResource(GROUP, "Queue", "queues", ("v2",), wire=QueueObject)
BIND_REQUESTS = CustomResource(GROUP, "BindRequest", "bindrequests", ("v1alpha2",), wire=BindRequestObject)


def priority_of(group: PodGroup, cluster: Cluster) -> int:
    classes = PRIORITY_CLASSES.objects(cluster) or {}
    if group.priority_class in classes:
        return classes[group.priority_class].value
    return next((default.value for default in classes.values() if default.is_default), _DEFAULT_PRIORITY)


def awaited_node(pod: Pod, cluster: Cluster) -> str | None:
    """The node on which a BindRequest holds room for an unbound pod."""
    request = (BIND_REQUESTS.objects(cluster) or {}).get(pod.key)
    is_open = request and not (pod.node or request.has_failed_for_good) and request.node in cluster.nodes
    return request.node if request and is_open else None


def is_being_bound(pod: Pod, cluster: Cluster) -> bool:
    is_unknown = BIND_REQUESTS.is_unknown(cluster, pod.key)
    return not (pod.node or pod.status.finished) and (is_unknown or awaited_node(pod, cluster) is not None)
