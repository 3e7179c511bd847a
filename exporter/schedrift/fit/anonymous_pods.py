from collections.abc import Hashable

from msgspec.structs import replace

from schedrift.fit.devices.claims import templates_stand_for_claims
from schedrift.fit.snapshot import Snapshot
from schedrift.model import Pod, PodSpec, PodStatus


class AnonymousPods:
    """Strips pods of what no rule reads, so that those which the rules cannot tell apart are equal."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._specs: dict[PodSpec, PodSpec] = {}

    def of(self, pod: Pod, status: PodStatus) -> Pod:
        if pod.spec.ephemeral_volumes or not templates_stand_for_claims(pod, self._snapshot.cluster):
            return pod  # Its claims were made for it alone.
        if status.made_claims:
            status = replace(status, made_claims=())
        if (spec := self._specs.get(pod.spec)) is None:
            spec = replace(pod.spec, group="", task="", own_group="", workload="")
            spec = self._specs[pod.spec] = self._specs.setdefault(spec, spec)
        return Pod(f"{pod.namespace}/", pod.namespace, "", "", self._snapshot.pods.labels(pod), spec, status)


def is_independent(pod: Pod) -> bool:
    """Whether the pod's replicas compete for nothing but resources."""
    has_rules = pod.spec.has_rules_between_pods or pod.spec.host_ports or pod.claims or pod.spec.device_claims
    return not has_rules


def equivalence_key(anonymous: Pod, snapshot: Snapshot) -> Hashable:
    """Nominees aside, pods with one key have one verdict. Few rules read a namespace or a label."""
    if is_independent(anonymous) and not any(snapshot.pods.repelling(anonymous)):
        return anonymous.spec, anonymous.status
    return anonymous
