import sys
from itertools import islice

import msgspec
from msgspec.structs import replace

from schedrift.cluster.decode import pod_wire as wire
from schedrift.cluster.decode.component import component_info
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.limits import POD_LABELS, BeyondLimit
from schedrift.cluster.decode.pod_spec import pod_spec
from schedrift.cluster.decode.wire import Decoded, Named, Wire, condition, seconds
from schedrift.model import (
    PROBE_LABEL,
    ComponentInfo,
    Pod,
    PodLabels,
    PodSpec,
    PodStatus,
    Refusal,
    Release,
    Unmodelled,
    share,
)
from schedrift.model.words import bounded

_POD = msgspec.json.Decoder(wire.Pod)
_LONGEST_REFUSAL = 2000
# A pod that cannot be read whole keeps the requests of this many containers, and this many of each.
_FEW = 8
_REFUSED = Refusal("Unschedulable", "")


class _Placement(Wire):
    node_name: str = ""
    scheduler_name: str = ""
    phase: str = ""


class _BarePod(Named):
    spec: _Placement = msgspec.field(default_factory=_Placement)
    status: _Placement = msgspec.field(default_factory=_Placement)


def decode_pod(
    conventions: Conventions, raw: bytes, *, as_component: bool = False, release: Release | None = None
) -> Decoded:
    found = _POD.decode(raw)
    if len(found.metadata.labels or ()) > POD_LABELS:
        raise BeyondLimit(f"it has more than the limit of {POD_LABELS} labels")
    if PROBE_LABEL in (found.metadata.labels or ()) and not found.spec.node_name:
        return _probe(conventions, raw)
    is_component = as_component or conventions.is_component(found.metadata.labels or {})
    component = component_info(raw, conventions.component_settings) if is_component else None
    return _decoded(found, pod_spec(found, conventions, release), component)


def decode_pod_in_part(conventions: Conventions, raw: bytes) -> Decoded:
    """Keeps which pod it is and where it runs, and if it can some requests, which are a lower bound."""
    bare = msgspec.json.decode(raw, type=_BarePod)
    metadata = replace(bare.metadata, labels=dict(islice((bare.metadata.labels or {}).items(), POD_LABELS)))
    spec = wire.Spec([], bare.spec.node_name, bare.spec.scheduler_name)
    found = wire.Pod(metadata, spec, wire.Status(bare.status.phase))
    try:
        containers = [*map(_with_few_requests, _POD.decode(raw).spec.containers[:_FEW])]
        known = pod_spec(replace(found, spec=replace(spec, containers=containers)), conventions)
    except ValueError:
        known = pod_spec(found, conventions)
    return _decoded(found, share(replace(known, unmodelled=(Unmodelled.UNREAD_SPEC,))), None)


def _probe(conventions: Conventions, raw: bytes) -> Decoded:
    """A probe's rules are large, and no check needs them."""
    decoded = decode_pod_in_part(conventions, raw)
    status = replace(decoded.value.status, probe=True, refusal=_REFUSED)
    return decoded._replace(value=replace(decoded.value, status=status))


def _with_few_requests(container: wire.Container) -> wire.Container:
    requests = (container.resources.requests if container.resources else None) or {}
    return wire.Container(resources=wire.Requirements(dict(islice(requests.items(), _FEW))))


def _decoded(found: wire.Pod, spec: PodSpec, component: ComponentInfo | None) -> Decoded:
    metadata, status, node = found.metadata, found.status, sys.intern(bounded(found.spec.node_name))
    namespace, created = sys.intern(metadata.namespace or "default"), seconds(metadata.creation_timestamp)
    scheduled = condition(status.conditions, "PodScheduled")
    refusal = bound = None
    if scheduled and node:
        bound = seconds(scheduled.last_transition_time)
    elif scheduled and scheduled.status == "False":
        refusal = Refusal(bounded(scheduled.reason), scheduled.message[:_LONGEST_REFUSAL])
    state = PodStatus(
        finished=status.phase in ("Succeeded", "Failed"),
        failed=status.phase == "Failed",
        terminating=metadata.deleting,
        nominated="" if node else bounded(status.nominated_node_name),
        refusal=refusal,
        grace_end=seconds(metadata.deletion_timestamp),
        is_starting=bool(node) and status.phase == "Pending",
        made_claims=() if node else _made_claims(status),
        has_extended_claim=status.extended_resource_claim_status is not None,
    )
    key, labels = f"{namespace}/{metadata.name}", PodLabels.of(metadata.labels or {})
    # Most pods are bound in the second of their creation, and one int then serves for each time.
    bound, started = created if bound == created else bound, seconds(status.start_time)
    started, state = bound if started == bound else started, share(state)
    # A pod's claims name it by its UID.
    uid = sys.intern(metadata.uid) if spec.device_claims else metadata.uid
    pod = Pod(key, namespace, uid, node, labels, spec, state, created, bound, component, started)
    return Decoded(key, metadata.resource_version, pod)


def _made_claims(status: wire.Status) -> tuple[tuple[str, str], ...]:
    return tuple((claim.name, claim.resource_claim_name) for claim in status.resource_claim_statuses)
