import sys

import msgspec

from schedrift.cluster.decode import pod_wire as wire
from schedrift.cluster.decode.component import component_info
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.pod_spec import pod_spec
from schedrift.cluster.decode.wire import Decoded, condition, seconds
from schedrift.model import Pod, PodStatus, Refusal, share, shared_labels

_POD = msgspec.json.Decoder(wire.Pod)
_LONGEST_REFUSAL = 2000


def decode_pod(conventions: Conventions, raw: bytes, *, as_component: bool = False) -> Decoded:
    found = _POD.decode(raw)
    metadata, spec, status = found.metadata, found.spec, found.status
    metadata.namespace = sys.intern(metadata.namespace or "default")
    labels = shared_labels(metadata.labels or {})
    scheduled = condition(status.conditions, "PodScheduled")
    refusal = bound = None
    if scheduled and spec.node_name:
        bound = seconds(scheduled.last_transition_time)
    elif scheduled and scheduled.status == "False":
        refusal = Refusal(scheduled.reason, scheduled.message[:_LONGEST_REFUSAL])
    state = PodStatus(
        finished=status.phase in ("Succeeded", "Failed"),
        failed=status.phase == "Failed",
        terminating=metadata.deleting,
        nominated="" if spec.node_name else status.nominated_node_name,
        refusal=refusal,
    )
    value = Pod(
        metadata.key,
        metadata.namespace,
        metadata.uid,
        sys.intern(spec.node_name),
        labels,
        pod_spec(found, conventions),
        share(state),
        seconds(metadata.creation_timestamp),
        bound,
        component_info(raw, conventions.component_settings)
        if as_component or conventions.is_component(labels)
        else None,
    )
    return Decoded(value.key, metadata.resource_version, value)
