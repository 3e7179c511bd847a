"""What a pod asks of a scheduler, in canonical form, worked out once for all its replicas."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TypeVar

import msgspec

from schedrift.cluster.decode import pod_wire as wire
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.limits import NAMESPACED_BYTES, within_limits
from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.decode.requests import ACCOUNTINGS, BEFORE_POD_STATUS, Request, accounting_of
from schedrift.cluster.decode.wire import LabelSelector, Wire, condition
from schedrift.model import (
    ANY_ADDRESS,
    DEFAULT_SCHEDULER,
    AffinityTerm,
    ClaimReference,
    HostPort,
    PodSpec,
    Release,
    Selector,
    Spread,
    Toleration,
    Unmodelled,
    Value,
    share,
)
from schedrift.model.pod import DEFAULT_GRACE
from schedrift.model.resources import NOTHING, in_scheduler_units
from schedrift.model.values import share_while_in_use

V = TypeVar("V", bound=Value)


class _SpecInputs(Wire):
    """All that a `PodSpec` depends on, and nothing that tells replicas apart."""

    namespace: str
    spec: wire.Spec
    statuses: list[wire.ContainerStatus]
    infeasible: bool
    group: str
    task: str
    per_node: bool
    marks: tuple[str, ...]
    whole_pod: wire.ContainerStatus
    release: Release | None
    own_group: str
    workload: str


_USUAL_BYTES = 8 << 10
_INPUTS = msgspec.json.Decoder(_SpecInputs)


def pod_spec(pod: wire.Pod, conventions: Conventions, release: Release | None = None) -> PodSpec:
    metadata, status = pod.metadata, pod.status
    volumes = [
        volume
        for volume in pod.spec.volumes
        if volume.persistent_volume_claim or volume.ephemeral or volume.is_disk
    ]
    resize = condition(status.conditions, "PodResizePending")
    deadline = None if metadata.owner_references else pod.spec.active_deadline_seconds
    inputs = _SpecInputs(
        metadata.namespace or "default",
        msgspec.structs.replace(pod.spec, node_name="", volumes=volumes, active_deadline_seconds=deadline),
        status.container_statuses + status.init_container_statuses,
        (resize.reason if resize else status.resize) == "Infeasible",
        metadata.annotation(*conventions.group_annotations) or "",
        metadata.annotation(*conventions.task_annotations) or "",
        any(owner.kind in ("DaemonSet", "Node") for owner in metadata.owner_references),
        tuple(mark for derive in conventions.pod_marks if metadata.annotations for mark in derive(pod)),
        wire.ContainerStatus("", status.resources, status.allocated_resources),
        release,
        metadata.annotation(*conventions.own_group_annotations) or "",
        metadata.annotation(*conventions.workload_annotations) or "",
    )
    if len(encoded := msgspec.json.encode(inputs)) > _USUAL_BYTES:
        # A large spec stays out of the cache, which would keep it after its pod is gone.
        return _pod_spec(within_limits(inputs, NAMESPACED_BYTES), conventions.shared_devices)
    return _cached_pod_spec(encoded, conventions.shared_devices)


@lru_cache(maxsize=1024)
def _cached_pod_spec(encoded: bytes, shared_devices: tuple[tuple[str, str], ...]) -> PodSpec:
    return _pod_spec(within_limits(_INPUTS.decode(encoded), NAMESPACED_BYTES), shared_devices)


def _pod_spec(inputs: _SpecInputs, shared_devices: tuple[tuple[str, str], ...]) -> PodSpec:
    spec = inputs.spec
    affinity = spec.affinity or wire.Affinity()
    node_affinity = affinity.node_affinity.required if affinity.node_affinity else None
    request = Request.of(spec, inputs.statuses, inputs.whole_pod, inputs.infeasible)
    accounting = accounting_of(inputs.release, request)
    requests = request.under(accounting)
    others = () if request.is_plain else tuple(map(request.under, ACCOUNTINGS))
    admitted = request.under(BEFORE_POD_STATUS) if others else requests
    claims = [claim.claim_name for volume in spec.volumes if (claim := volume.persistent_volume_claim)]
    devices = (
        name for prefix, name in shared_devices if any(request.startswith(prefix) for request in requests)
    )
    value = PodSpec(
        scheduler=share(spec.scheduler_name or DEFAULT_SCHEDULER),
        requests=requests,
        older_requests=share(others) if {*others} - {requests} else (),
        resizing=request.is_resizing,
        priority=spec.priority or 0,
        node_selector=share(Selector.of(spec.node_selector or {})),
        node_terms=share(node_affinity.value()) if node_affinity else None,
        tolerations=_canonical(map(toleration, spec.tolerations)),
        host_ports=_canonical(_host_ports(spec)),
        affinity=_terms(affinity.pod_affinity, inputs.namespace),
        anti_affinity=_terms(affinity.pod_anti_affinity, inputs.namespace),
        spread=_canonical(
            _spread(spread)
            for spread in spec.topology_spread_constraints
            if spread.when_unsatisfiable == "DoNotSchedule"
        ),
        claims=tuple(sorted({*claims})),
        repeats_a_claim=len(claims) > len({*claims}),
        ephemeral_volumes=tuple(sorted(volume.name for volume in spec.volumes if volume.ephemeral)),
        gates=tuple(sorted(gate.name for gate in spec.scheduling_gates)),
        unmodelled=(*_unmodelled(request), *devices),
        group=inputs.group,
        task=inputs.task,
        per_node=inputs.per_node,
        marks=inputs.marks,
        overhead=in_scheduler_units(exact(spec.overhead)),
        has_overhead_twice=bool(others)
        and requests != request.under(accounting._replace(overhead_twice=False)),
        unshared_requests=request.unshared(requests) if spec.init_containers else NOTHING,
        admitted_requests=None if admitted == requests else admitted,
        device_claims=share(tuple(map(_claim_reference, spec.resource_claims))),
        node_features=tuple(_node_features(spec)),
        scheduling_group=_scheduling_group(spec),
        own_group=inputs.own_group,
        workload=inputs.workload,
        never_preempts=spec.preemption_policy == "Never",
        deadline=spec.active_deadline_seconds,
        grace=DEFAULT_GRACE if (grace := spec.termination_grace_period_seconds) is None else grace,
    )
    return share_while_in_use(value)


def _canonical(values: Iterable[V]) -> tuple[V, ...]:
    return share(tuple(sorted(set(values), key=repr)))


def toleration(toleration: wire.Toleration) -> Toleration:
    return Toleration(
        toleration.key,
        toleration.operator or "Equal",
        toleration.value,
        toleration.effect,
        toleration.toleration_seconds,
    )


def _claim_reference(claim: wire.ClaimReference) -> ClaimReference:
    return ClaimReference(claim.name, claim.resource_claim_name, claim.resource_claim_template_name)


def _host_ports(spec: wire.Spec) -> Iterator[HostPort]:
    sidecars = (container for container in spec.init_containers if container.is_sidecar)
    for container in (*spec.containers, *sidecars):
        for port in container.ports:
            if port.host_port > 0:
                yield HostPort(port.host_port, port.protocol or "TCP", port.host_ip or ANY_ADDRESS)


def _selector(selector: LabelSelector | None) -> Selector | None:
    return selector.value() if selector else None


def _terms(affinity: wire.PodAffinity | None, namespace: str) -> tuple[AffinityTerm, ...]:
    return _canonical(
        AffinityTerm(
            share(term.topology_key),
            _selector(term.label_selector),
            share(tuple(sorted(set(term.namespaces or ([] if term.namespace_selector else [namespace]))))),
            _selector(term.namespace_selector),
        )
        for term in (affinity.required or () if affinity else ())
    )


def _spread(spread: wire.Spread) -> Spread:
    return Spread(
        spread.topology_key,
        spread.max_skew,
        _selector(spread.label_selector),
        tuple(sorted(spread.match_label_keys or ())),
        spread.min_domains or 1,
        honors_affinity=spread.node_affinity_policy == "Honor",
        honors_taints=spread.node_taints_policy == "Honor",
    )


def _node_features(spec: wire.Spec) -> Iterator[str]:
    containers = (*spec.containers, *spec.init_containers)
    rules = (rule for container in containers for rule in container.restart_policy_rules)
    if any(rule.action == "RestartAllContainers" for rule in rules):
        yield "RestartAllContainersOnContainerExits"
    if spec.host_network and spec.host_users is False:
        yield "UserNamespacesHostNetworkSupport"


def _scheduling_group(spec: wire.Spec) -> str:
    if workload := spec.workload_ref:
        return f"{workload.name}/{workload.pod_group}/{workload.pod_group_replica_key}"
    return spec.scheduling_group.pod_group_name if spec.scheduling_group else ""


def _unmodelled(request: Request) -> Iterator[Unmodelled]:
    spec = request.spec
    if request.overflows:
        yield Unmodelled.OVERFLOWING_AMOUNT
    if any(volume.is_disk for volume in spec.volumes):
        yield Unmodelled.INLINE_DISKS
    if any(toleration.operator in ("Gt", "Lt") for toleration in spec.tolerations):
        yield Unmodelled.NUMERIC_TOLERATIONS
