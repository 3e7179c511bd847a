"""A Workload as the API server spells it, in v1beta2 and v1beta1."""

from collections.abc import Iterator
from datetime import datetime
from itertools import repeat

import msgspec
from msgspec import field

from schedrift.cluster.decode.limits import BeyondLimit
from schedrift.cluster.decode.wire import Condition, Metadata, Quantities, Wire


class WorkloadMetadata(Metadata):
    finalizers: tuple[str, ...] = ()


class TopologyRequest(Wire):
    required: str = ""
    preferred: str = ""
    unconstrained: bool | None = None
    pod_set_group_name: str = ""
    pod_set_slice_required_topology: str = ""
    podset_slice_required_topology_constraints: msgspec.Raw = msgspec.Raw()

    @property
    def has_slices(self) -> bool:
        return bool(self.pod_set_slice_required_topology or self.podset_slice_required_topology_constraints)

    @property
    def is_explicit(self) -> bool:
        return bool(self.required or self.preferred) or self.unconstrained is not None or self.has_slices


class PodSet(Wire):
    name: str = "main"
    count: int = 1
    min_count: int | None = None
    template: msgspec.Raw = msgspec.Raw(b"{}")
    topology_request: TopologyRequest = field(default_factory=TopologyRequest)


class Spec(Wire):
    queue_name: str = ""
    priority: int = 0
    active: bool = True
    pod_sets: tuple[PodSet, ...] = ()
    maximum_execution_time_seconds: int | None = None


class _Names(Wire):
    prefix: str = ""
    suffix: str = ""
    roots: tuple[str, ...] = ()


class _Level(Wire):
    universal: str = ""
    individual: _Names | None = None

    def values(self) -> Iterator[str]:
        names = self.individual
        return (
            (names.prefix + root + names.suffix for root in names.roots) if names else repeat(self.universal)
        )


class _PodCounts(Wire):
    universal: int = 0
    individual: tuple[int, ...] = ()


class _Slice(Wire):
    domain_count: int = 0
    values_per_level: tuple[_Level, ...] = ()
    pod_counts: _PodCounts = field(default_factory=_PodCounts)


class _Domain(Wire):
    values: tuple[str, ...] = ()
    count: int = 0


class TopologyAssignment(Wire):
    levels: tuple[str, ...] = ()
    slices: tuple[_Slice, ...] = ()
    domains: tuple[_Domain, ...] = ()

    def pods_by_domain(self) -> Iterator[tuple[tuple[str, ...], int]]:
        yield from ((domain.values, domain.count) for domain in self.domains)
        for part in self.slices:
            # Every other domain takes some bytes of the object, which bounds their number.
            if part.domain_count > 1 and not any(level.individual for level in part.values_per_level):
                raise BeyondLimit("its topology assignment repeats one domain")
            counts = part.pod_counts.individual or repeat(part.pod_counts.universal, part.domain_count)
            domains = zip(*(level.values() for level in part.values_per_level), strict=False)
            yield from zip(domains, counts, strict=False)


class PodSetAssignment(Wire):
    name: str = "main"
    count: int | None = None
    flavors: dict[str, str] | None = None
    resource_usage: Quantities | None = None
    topology_assignment: TopologyAssignment | None = None


class Admission(Wire):
    cluster_queue: str = ""
    pod_set_assignments: tuple[PodSetAssignment, ...] = ()


class OfPodSet(Wire):
    name: str = ""
    count: int = 0
    resources: Quantities | None = None


class CheckState(Wire):
    name: str = ""
    state: str = ""
    message: str = ""


class RequeueState(Wire):
    requeue_at: datetime | None = None


class Status(Wire):
    conditions: tuple[Condition, ...] = ()
    admission: Admission | None = None
    admission_checks: tuple[CheckState, ...] = ()
    reclaimable_pods: tuple[OfPodSet, ...] = ()
    resource_requests: tuple[OfPodSet, ...] = ()
    requeue_state: RequeueState = field(default_factory=RequeueState)
    accumulated_past_execution_time_seconds: int = 0
