"""Kueue's queues, cohorts, flavors and topologies. Only an administrator makes any but a LocalQueue."""

from msgspec import field

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode import pod_wire
from schedrift.cluster.decode.node import WireTaint
from schedrift.cluster.decode.pod_spec import toleration
from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.decode.wire import Condition, LabelSelector, Metadata, Wire, condition
from schedrift.integrations.kueue.amounts import Figure, amount
from schedrift.integrations.kueue.workloads import GROUP, VERSIONS
from schedrift.model import Labels, Selector, Taint, Toleration, Value, shared_labels
from schedrift.model.words import bounded

PENDING, RESERVING, ADMITTED = "pending_workloads", "reserving_workloads", "admitted_workloads"
NEVER, LOWER_PRIORITY, ANY = "Never", "LowerPriority", "Any"
_Quantity = str | int | float


class Quota(Value, frozen=True):
    flavor: str
    resource: str
    nominal: int
    borrowing_limit: int | None = None
    lending_limit: int | None = None


class ResourceGroup(Value, frozen=True):
    """A pod set gets all of these resources from one of these flavors."""

    resources: tuple[str, ...]
    flavors: tuple[str, ...]


class Cohort(Value, frozen=True):
    parent: str = ""
    quotas: tuple[Quota, ...] = ()
    weight: float = 1


class PreemptionPolicies(Value, frozen=True):
    within_queue: str = NEVER
    reclaim: str = NEVER
    while_borrowing: str = NEVER
    # While it borrows, it takes from other queues no Workload with a priority above this.
    threshold: int | None = None
    # It preempts in a flavor rather than try the next.
    stops_search: bool = False


class ClusterQueue(Value, frozen=True, kw_only=True):
    cohort: str = ""
    groups: tuple[ResourceGroup, ...] = ()
    quotas: tuple[Quota, ...] = ()
    is_strict: bool = False
    # With no selector, it takes from no namespace.
    namespaces: Selector | None = None
    # This says why it admits nothing.
    closure: str = ""
    checks: tuple[str, ...] = ()
    avoids_borrowing: bool = False
    prefers_preemption: bool = False
    reclaims_any: bool = False
    preempts_to_borrow: bool = False
    # Usage, which we do not follow, orders the queues of its cohort, or the Workloads within it.
    shares_fairly: bool = False
    orders_by_usage: bool = False
    admits_concurrently: bool = False
    # A capture of the first releases does not have these.
    preemption: PreemptionPolicies | None = None
    weight: float = 1
    # Kueue writes these from its cache. They are None where it has not, or no longer does.
    counts: dict[str, int] | None = None
    reserved: tuple[tuple[str, str, int], ...] = ()

    @property
    def figures(self) -> dict[Figure, int]:
        reserved: dict[Figure, int] = {(flavor, resource): total for flavor, resource, total in self.reserved}
        return reserved | dict(sorted((self.counts or {}).items()))


class LocalQueue(Value, frozen=True):
    cluster_queue: str
    is_stopped: bool = False


class Flavor(Value, frozen=True):
    labels: Labels
    taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: str = ""


class _Resource(Wire):
    name: str = ""
    nominal_quota: _Quantity = 0
    borrowing_limit: _Quantity | None = None
    lending_limit: _Quantity | None = None
    total: _Quantity = 0


class _Named(Wire):
    """A flavor with its resources, or an admission check."""

    name: str = ""
    resources: tuple[_Resource, ...] = ()


class _Group(Wire):
    covered_resources: tuple[str, ...] = ()
    flavors: tuple[_Named, ...] = ()


class _Policies(Wire):
    """The fields that we read of each policy of a ClusterQueue."""

    admission_checks: tuple[_Named, ...] = ()
    admission_mode: str = ""
    when_can_borrow: str = ""
    preference: str = ""
    reclaim_within_cohort: str = "Never"
    borrow_within_cohort: "_Policies | None" = None
    policy: str = "Never"
    within_cluster_queue: str = "Never"
    max_priority_threshold: int | None = None
    when_can_preempt: str = ""
    weight: _Quantity = 1


class _QueueSpec(Wire):
    cohort_name: str = ""
    parent_name: str = ""
    resource_groups: tuple[_Group, ...] = ()
    queueing_strategy: str = ""
    namespace_selector: LabelSelector | None = None
    stop_policy: str = "None"
    admission_checks_strategy: _Policies = field(default_factory=_Policies)
    admission_scope: _Policies = field(default_factory=_Policies)
    flavor_fungibility: _Policies = field(default_factory=_Policies)
    preemption: _Policies = field(default_factory=_Policies)
    concurrent_admission_policy: _Policies | None = None
    fair_sharing: _Policies = field(default_factory=_Policies)
    cluster_queue: str = ""
    # v1beta1 has these two.
    cohort: str = ""
    admission_checks: tuple[str, ...] = ()

    @property
    def weight(self) -> float:
        return float(exact({"weight": self.fair_sharing.weight}).get("weight", 0))

    def preemption_policies(self) -> PreemptionPolicies:
        stated, borrowing = self.preemption, self.preemption.borrow_within_cohort or _Policies()
        return PreemptionPolicies(
            stated.within_cluster_queue,
            stated.reclaim_within_cohort,
            borrowing.policy,
            borrowing.max_priority_threshold,
            stops_search=self.flavor_fungibility.when_can_preempt in ("MayStopSearch", "Preempt"),
        )

    def quotas(self) -> tuple[Quota, ...]:
        def limit(resource: str, stated: _Quantity | None) -> int | None:
            return None if stated is None else amount(resource, stated)

        return tuple(
            Quota(
                flavor.name,
                resource.name,
                amount(resource.name, resource.nominal_quota),
                limit(resource.name, resource.borrowing_limit),
                limit(resource.name, resource.lending_limit),
            )
            for group in self.resource_groups
            for flavor in group.flavors
            for resource in flavor.resources
        )


class _QueueStatus(Wire):
    conditions: tuple[Condition, ...] = ()
    pending_workloads: int | None = None
    reserving_workloads: int = 0
    admitted_workloads: int = 0
    flavors_reservation: tuple[_Named, ...] = ()
    fair_sharing: _Policies | None = None


class _Queue(Wire):
    metadata: Metadata
    spec: _QueueSpec = field(default_factory=_QueueSpec)


class ClusterQueueObject(_Queue):
    status: _QueueStatus = field(default_factory=_QueueStatus)

    def value(self) -> ClusterQueue:
        spec, status, borrowing = self.spec, self.status, self.spec.preemption.borrow_within_cohort
        groups = (
            ResourceGroup(group.covered_resources, tuple(flavor.name for flavor in group.flavors))
            for group in spec.resource_groups
        )
        reserved = (
            (flavor.name, resource.name, amount(resource.name, resource.total))
            for flavor in status.flavors_reservation
            for resource in flavor.resources
        )
        reclaims_fairly = status.fair_sharing is not None and spec.preemption.reclaim_within_cohort != "Never"
        return ClusterQueue(
            cohort=spec.cohort_name or spec.cohort,
            groups=tuple(groups),
            quotas=spec.quotas(),
            is_strict=spec.queueing_strategy == "StrictFIFO",
            namespaces=spec.namespace_selector.value() if spec.namespace_selector else None,
            closure=self._closure(),
            checks=(
                *spec.admission_checks,
                *(check.name for check in spec.admission_checks_strategy.admission_checks),
            ),
            avoids_borrowing=spec.flavor_fungibility.when_can_borrow == "TryNextFlavor",
            prefers_preemption=spec.flavor_fungibility.preference == "PreemptionOverBorrowing",
            reclaims_any=spec.preemption.reclaim_within_cohort == "Any",
            preempts_to_borrow=reclaims_fairly or bool(borrowing and borrowing.policy != "Never"),
            shares_fairly=status.fair_sharing is not None,
            orders_by_usage=spec.admission_scope.admission_mode == "UsageBasedAdmissionFairSharing",
            admits_concurrently=spec.concurrent_admission_policy is not None,
            preemption=spec.preemption_policies(),
            weight=spec.weight,
            counts=self._counts(),
            reserved=tuple(reserved),
        )

    def _closure(self) -> str:
        if self.spec.stop_policy != "None":
            return f"is stopped ({self.spec.stop_policy})"
        active = condition(self.status.conditions, "Active")
        return bounded(f"is not active: {active.message}") if active and active.status != "True" else ""

    def _counts(self) -> dict[str, int] | None:
        """Before 0.19.1, the status of a queue that is being deleted freezes."""
        status = self.status
        if status.pending_workloads is None or self.metadata.deleting:
            return None
        return {
            PENDING: status.pending_workloads,
            RESERVING: status.reserving_workloads,
            ADMITTED: status.admitted_workloads,
        }


class LocalQueueObject(_Queue):
    def value(self) -> LocalQueue:
        return LocalQueue(self.spec.cluster_queue, self.spec.stop_policy != "None")


class CohortObject(_Queue):
    def value(self) -> Cohort:
        return Cohort(self.spec.parent_name, self.spec.quotas(), self.spec.weight)


class _FlavorSpec(Wire):
    node_labels: dict[str, str] | None = None
    node_taints: tuple[WireTaint, ...] = ()
    tolerations: tuple[pod_wire.Toleration, ...] = ()
    topology_name: str = ""


class FlavorObject(Wire):
    metadata: Metadata
    spec: _FlavorSpec = field(default_factory=_FlavorSpec)

    def value(self) -> Flavor:
        spec = self.spec
        taints = tuple(Taint(taint.key, taint.value, taint.effect) for taint in spec.node_taints)
        tolerations = tuple(map(toleration, spec.tolerations))
        return Flavor(shared_labels(spec.node_labels or {}), taints, tolerations, spec.topology_name)


class _Level(Wire):
    node_label: str = ""


class _TopologySpec(Wire):
    levels: tuple[_Level, ...] = ()


class TopologyObject(Wire):
    metadata: Metadata
    spec: _TopologySpec = field(default_factory=_TopologySpec)

    def value(self) -> tuple[str, ...]:
        """The node labels of its levels, the widest first."""
        return tuple(level.node_label for level in self.spec.levels)


CLUSTER_QUEUES = CustomResource(
    GROUP,
    "ClusterQueue",
    "clusterqueues",
    VERSIONS,
    wire=ClusterQueueObject,
    state=lambda queue: tuple(queue.figures.items()),
)
LOCAL_QUEUES = CustomResource(
    GROUP, "LocalQueue", "localqueues", VERSIONS, wire=LocalQueueObject, state=lambda queue: queue
)
COHORTS = CustomResource(GROUP, "Cohort", "cohorts", VERSIONS, wire=CohortObject)
FLAVORS = CustomResource(GROUP, "ResourceFlavor", "resourceflavors", VERSIONS, wire=FlavorObject)
TOPOLOGIES = CustomResource(GROUP, "Topology", "topologies", VERSIONS, wire=TopologyObject)
