"""What is kept of a Workload. Any tenant can cause one, so no part of it may make the rest unreadable."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import field
from msgspec.structs import replace

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.limits import NAMESPACED_BYTES, BeyondLimit, within_limits
from schedrift.cluster.decode.pod_template import PodTemplate
from schedrift.cluster.decode.wire import Condition, Wire, condition, seconds
from schedrift.integrations.kueue import workload_wire as wire
from schedrift.integrations.kueue.amounts import amounts
from schedrift.model import HOSTNAME, FrozenMap, PodSpec, Value, share
from schedrift.model.resources import Resources, resources, total, without_pod_slots
from schedrift.model.words import bounded, in_pieces, quoted

GROUP, VERSIONS = "kueue.x-k8s.io", ("v1beta2", "v1beta1")
QUEUE_LABEL = f"{GROUP}/queue-name"
FINALIZER = f"{GROUP}/resource-in-use"
_MOST_OWNERS, _MOST_POD_SETS = 20, 32
# Kueue names each node that it assigns. What a tenant writes has the usual limit.
_MOST_BYTES, _BYTES_PER_DOMAIN = 2 << 20, 8
_LONGEST_ANSWER = 3000
_PREEMPTOR = re.compile(r"\(UID: ([\w-]{1,40})")
_RETRIED_AT_ONCE = re.compile(
    "Pending the (?:preemption|migration)|failed, will retry|overlapping preemption|no longer fits after"
)
REPLACED_SLICE, CONCURRENT_ADMISSION = "the slice of its job that it replaces", "concurrent admission"
_PARENT_LABEL, _REPLACES = f"{GROUP}/concurrent-admission-parent", f"{GROUP}/workload-slice-replacement-for"
_UNMODELLED_MARKS = {
    _REPLACES: REPLACED_SLICE,
    f"{GROUP}/workload-allowed-resource-flavors": CONCURRENT_ADMISSION,
    _PARENT_LABEL: CONCURRENT_ADMISSION,
}


class OwnerReference(Value, frozen=True):
    group: str
    kind: str
    name: str
    uid: str


class PodSet(Value, frozen=True):
    name: str
    count: int
    # Kueue may admit as few pods as this.
    least: int
    # This is what one pod asks of the quota.
    requests: Resources
    spec: PodSpec
    asks_for_topology: bool = False
    required_level: str = ""
    preferred_level: str = ""

    @property
    def steps_to_match(self) -> int:
        """What it costs to hold its selectors and tolerations against a flavor, or against the nodes."""
        selectors = (self.spec.node_selector, *(term.labels for term in self.spec.node_terms or ()))
        return len(self.spec.tolerations) + sum(1 + len(selector.requirements) for selector in selectors)


class Placement(Value, frozen=True):
    """The room that a pod set has in a flavor's topology."""

    flavors: tuple[str, ...]
    is_by_host: bool
    requests: Resources
    pods_by_domain: tuple[tuple[str, int], ...]


class Reservation(Value, frozen=True):
    queue: str
    # Each is a flavor, a resource and an amount. A pair can stand several times.
    usage: tuple[tuple[str, str, int], ...]
    placements: tuple[Placement, ...] = ()


class Workload(Value, frozen=True, kw_only=True):
    is_finished: bool = False
    uid: str = ""
    # This is the namespace/name of its LocalQueue.
    local_queue: str = ""
    owners: tuple[OwnerReference, ...] = ()
    # Kueue ends the Workload once its owners are gone, and `owners` has them all.
    follows_its_owners: bool = False
    created: int | None = None
    # An eviction can send it to the back of its queue.
    queued: int | None = None
    priority: int = 0
    # Its place in its queue depends on Kueue's configuration, which we do not read.
    has_unsure_place: bool = False
    is_active: bool = True
    is_evicted: bool = False
    # Under concurrent admission, it only repeats the status of one of its variants.
    is_parent: bool = False
    is_deleting: bool = False
    has_finalizer: bool = False
    # An admitted Workload keeps these for its return to its queue, if it is preempted.
    pod_sets: tuple[PodSet, ...] = ()
    reservation: Reservation | None = None
    reserved_at: int | None = None
    is_admitted: bool = False
    has_ready_pods: bool = True
    # Each is the name, the state and the message of an admission check that is not ready.
    unready_checks: tuple[tuple[str, str, str], ...] = ()
    # This says why Kueue keeps it out of its queue for now.
    pause: str = ""
    requeue_at: int | None = None
    answer_pieces: tuple[str, ...] = ()
    # Kueue has stated the requests of `pod_sets`, after defaults and its own configuration.
    has_stated_requests: bool = False
    # Its admission depends on this, which we cannot evaluate.
    unmodelled: str = ""
    # This is the key of the Workload, an earlier slice of the same job, whose place it takes.
    replaces: str = ""
    # Kueue last took its quota at this time, and has not given it any since.
    evicted_at: int | None = None
    # It was preempted for the Workload with this UID, and for this reason of Kueue's.
    preempted: tuple[str, str] | None = None
    admitted_at: int | None = None
    # Kueue deactivates it so many seconds after its admission.
    deadline: int | None = None

    @property
    def answer(self) -> str:
        """Why Kueue last gave it no quota."""
        return "".join(self.answer_pieces)

    @property
    def held(self) -> Reservation | None:
        return self.reservation if self.is_active and not self.is_parent else None

    @property
    def is_variant(self) -> bool:
        """This is known only while it waits."""
        return self.unmodelled == CONCURRENT_ADMISSION and not self.is_parent

    @property
    def keeps_the_head(self) -> bool:
        """After such an answer Kueue tries it again and again, and no other of its queue."""
        return _RETRIED_AT_ONCE.search(self.answer) is not None

    @property
    def awaits_ready_pods(self) -> bool:
        """With `blockAdmission`, Kueue says this on one Workload, and then judges no other."""
        return "waiting for all admitted workloads to be in PodsReady" in self.answer


class Counted(NamedTuple):
    """What a Workload adds to the status of a ClusterQueue."""

    local_queue: str
    # This is None for a Workload that waits.
    reservation: tuple[str, tuple[tuple[str, str, int], ...]] | None
    is_admitted: bool
    # Kueue may rightly leave it out.
    is_optional: bool
    awaits_ready_pods: bool = False


def counted(workload: Workload) -> Counted | None:
    # After a restart, older releases count a deactivated Workload for as long as it has its reservation.
    if (reserved := workload.reservation) and (workload.is_active or workload.is_evicted):
        return Counted("", (reserved.queue, reserved.usage), workload.is_admitted, not workload.held)
    if workload.is_finished or not workload.is_active:
        return None
    is_optional = bool(workload.pause or workload.requeue_at or workload.unmodelled)
    return Counted(workload.local_queue, None, False, is_optional, workload.awaits_ready_pods)


def _holds(workload: Workload) -> tuple[Resources, int | None] | None:
    if workload.is_evicted or not workload.held:
        return None
    return resources(total({name: amount} for _, name, amount in workload.held.usage)), workload.reserved_at


def preemptor_uid(message: str) -> str:
    return found[1] if (found := _PREEMPTOR.search(message)) else ""


# Finished Workloads stay for as long as their jobs do.
_FINISHED = Workload(is_finished=True)


class WorkloadObject(Wire):
    metadata: wire.WorkloadMetadata
    spec: wire.Spec = field(default_factory=wire.Spec)
    status: wire.Status = field(default_factory=wire.Status)

    def value(self) -> Workload:
        if self._is("Finished"):
            return _FINISHED
        metadata, quota = self.metadata, self._condition("QuotaReserved")
        answer = quota.message if quota.status == "False" else ""
        reservation = self._reservation() if quota.status == "True" else None
        evicted, boost = self._condition("Evicted"), metadata.annotation(f"{GROUP}/priority-boost") or ""
        limit = self.spec.maximum_execution_time_seconds
        workload = Workload(
            uid=metadata.uid,
            local_queue=share(f"{metadata.namespace}/{self.spec.queue_name}"),
            owners=tuple(self._owners()),
            follows_its_owners=self._follows_its_owners(),
            created=seconds(metadata.creation_timestamp),
            queued=self._queued(),
            priority=self.spec.priority + (int(boost) if re.fullmatch("[+-]?[0-9]{1,10}", boost) else 0),
            has_unsure_place=bool(boost) or evicted.reason == "PodsReadyTimeout",
            is_active=self.spec.active,
            is_evicted=evicted.status == "True",
            is_parent=(metadata.labels or {}).get(_PARENT_LABEL) == "true",
            is_deleting=metadata.deleting,
            has_finalizer=FINALIZER in metadata.finalizers,
            reservation=reservation,
            reserved_at=seconds(quota.last_transition_time) if reservation else None,
            is_admitted=bool(reservation) and self._is("Admitted"),
            has_ready_pods=self._is("PodsReady"),
            pause=self._pause(),
            requeue_at=seconds(self.status.requeue_state.requeue_at),
            answer_pieces=share(in_pieces(answer, _LONGEST_ANSWER)),
            evicted_at=seconds(evicted.last_transition_time) if evicted.status == "True" else None,
            preempted=self._preempted(),
            admitted_at=seconds(self._condition("Admitted").last_transition_time),
            deadline=limit and max(limit - self.status.accumulated_past_execution_time_seconds, 0),
        )
        waiting = self._as_waiting(workload)
        return replace(workload, pod_sets=waiting.pod_sets) if workload.is_admitted else waiting

    def _preempted(self) -> tuple[str, str] | None:
        preempted = self._condition("Preempted")
        return (preemptor_uid(preempted.message), preempted.reason) if preempted.status == "True" else None

    def _as_waiting(self, workload: Workload) -> Workload:
        unready = (check for check in self.status.admission_checks[:_MOST_POD_SETS] if check.state != "Ready")
        checks = tuple((state.name, state.state, bounded(state.message)) for state in unready)
        try:
            read = tuple(map(self._pod_set, self.spec.pod_sets[:_MOST_POD_SETS]))
            pod_sets = share(within_limits(read, NAMESPACED_BYTES))
        except (ValueError, OverflowError, RecursionError):
            return replace(workload, unready_checks=checks, unmodelled="pod sets that could not be read")
        return replace(
            workload,
            unready_checks=checks,
            pod_sets=pod_sets,
            has_stated_requests=bool(self.status.resource_requests),
            unmodelled=next(self._unmodelled(pod_sets), ""),
            replaces=self.metadata.annotation(_REPLACES) or "",
        )

    def _pod_set(self, found: wire.PodSet) -> PodSet:
        spec, count, topology = self._pod_spec(found), self._count(found), found.topology_request
        requests = without_pod_slots(spec.requests)
        for assigned in self.status.admission.pod_set_assignments if self.status.admission else ():
            if assigned.name == found.name and (assigned.count or count):
                requests = _per_pod(amounts(assigned.resource_usage), assigned.count or count)
        for stated in self.status.resource_requests:
            if stated.name == found.name and count:
                requests = _per_pod(amounts(stated.resources), count)
        least = min(found.min_count or count, count)
        return PodSet(
            share(found.name),
            count,
            least,
            requests,
            spec,
            topology.is_explicit,
            topology.required,
            topology.preferred,
        )

    def _pod_spec(self, found: wire.PodSet) -> PodSpec:
        return PodTemplate.decode(found.template).pod_spec(self.metadata.namespace, "", Conventions())

    def _count(self, found: wire.PodSet) -> int:
        reclaimed = sum(pod.count for pod in self.status.reclaimable_pods if pod.name == found.name)
        return max(found.count - reclaimed, 0)

    def _unmodelled(self, pod_sets: tuple[PodSet, ...]) -> Iterator[str]:
        marks = {*(self.metadata.annotations or ()), *(self.metadata.labels or ())}
        yield from (words for mark, words in _UNMODELLED_MARKS.items() if mark in marks)
        if any(pod_set.spec.device_claims for pod_set in pod_sets) and not self.status.resource_requests:
            yield "how Kueue counts its device claims"
        for request in (pod_set.topology_request for pod_set in self.spec.pod_sets):
            if request.has_slices or request.pod_set_group_name:
                yield "the slices or groups of its topology request"

    def _reservation(self) -> Reservation | None:
        if (admission := self.status.admission) is None:
            return None
        if len(admission.pod_set_assignments) > _MOST_POD_SETS:
            raise BeyondLimit(f"its admission has more than {_MOST_POD_SETS} pod sets")
        by_name, usage, placements = {pod_set.name: pod_set for pod_set in self.spec.pod_sets}, [], []
        for assigned in admission.pod_set_assignments:
            pod_set, flavors = by_name.get(assigned.name, wire.PodSet()), assigned.flavors or {}
            count, left = pod_set.count if assigned.count is None else assigned.count, self._count(pod_set)
            for name, whole in (totals := amounts(assigned.resource_usage)).items():
                usage.append((flavors.get(name, ""), name, whole // count * left if left < count else whole))
            if topology := assigned.topology_assignment:
                # The admission has what Kueue adds to the template: a LimitRange's defaults, and overhead.
                requests = resources(self._own_requests(pod_set) | _per_pod(totals, max(count, 1)))
                placements.append(_placement(topology, tuple(sorted({*flavors.values()})), requests))
        return share(Reservation(admission.cluster_queue, tuple(usage), tuple(placements)))

    def _own_requests(self, of: wire.PodSet) -> Resources:
        try:
            return self._pod_spec(of).requests
        except (ValueError, OverflowError, RecursionError):
            return FrozenMap({"pods": 1})

    def _owners(self) -> Iterator[OwnerReference]:
        owners = sorted(self.metadata.owner_references, key=lambda owner: not owner.controller)
        for reference in owners[:_MOST_OWNERS]:
            group = reference.api_version.rpartition("/")[0]
            yield OwnerReference(share(group), share(reference.kind), reference.name, reference.uid)

    def _follows_its_owners(self) -> bool:
        is_pod_group = self.metadata.annotation(f"{GROUP}/is-group-workload") == "true"
        is_linked = self.metadata.controller.controller or is_pod_group
        return is_linked and len(self.metadata.owner_references) <= _MOST_OWNERS

    def _queued(self) -> int | None:
        evicted = self._condition("Evicted")
        is_sent_back = evicted.status == "True" and evicted.reason in ("PodsReadyTimeout", "AdmissionCheck")
        return seconds(evicted.last_transition_time if is_sent_back else self.metadata.creation_timestamp)

    def _pause(self) -> str:
        quota = self._condition("QuotaReserved")
        gates = self.metadata.annotation(f"{GROUP}/admission-gated-by")
        # A Kueue that has judged it does not heed the annotation, as is the default before 0.19.
        if gates and quota.reason != "Pending":
            return f"its admission is gated by {gates[:200]}"
        if quota.reason == "OnHold":
            return "its job has put it on hold"
        if self._is("WaitingForReplacementPods"):
            return "its group waits for pods to replace those that it lost"
        if (requeued := self._condition("Requeued")).status == "False":
            return f"it is not back in its queue ({requeued.reason[:60]}: {quoted(requeued.message, 200)})"
        return ""

    def _condition(self, name: str) -> Condition:
        return condition(self.status.conditions, name) or Condition()

    def _is(self, name: str) -> bool:
        return self._condition(name).status == "True"


def _per_pod(totals: Resources, count: int) -> Resources:
    return FrozenMap({name: -(-totals[name] // count) for name in totals if name != "pods"})


def _placement(assigned: wire.TopologyAssignment, flavors: tuple[str, ...], requests: Resources) -> Placement:
    """The assignment is compressed, so its size is checked while it is unpacked."""
    is_by_host, pods, size = assigned.levels[-1:] == (HOSTNAME,), Counter[str](), 0
    for values, count in assigned.pods_by_domain():
        domain = ",".join(values[-1:] if is_by_host else values)
        if (size := size + len(domain) + _BYTES_PER_DOMAIN * len(values)) > _MOST_BYTES:
            raise BeyondLimit(f"its topology assignment is above the limit of {_MOST_BYTES >> 10} KiB")
        pods[bounded(domain)] += count
    return Placement(flavors, is_by_host, requests, tuple(pods.items()))


WORKLOADS = CustomResource(
    GROUP,
    "Workload",
    "workloads",
    VERSIONS,
    wire=WorkloadObject,
    most_bytes=_MOST_BYTES,
    state=counted,
    holds=_holds,
    stand_in_spec={
        "active": False,
        "podSets": [{"count": 0, "template": {"spec": {"containers": [{"name": "none"}]}}}],
    },
    # Kueue 0.14 tries waiting Workloads again only in the cohort of the queue that a deleted one names.
    stand_in_queue_field="queueName",
)
