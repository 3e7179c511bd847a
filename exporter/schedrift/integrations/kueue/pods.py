"""The pods that Kueue manages."""

from collections.abc import Iterator

from schedrift.checks.wait_policy import Hold
from schedrift.cluster.decode import pod_wire
from schedrift.integrations.kueue.workloads import GROUP, WORKLOADS
from schedrift.model import Cluster, Pod, Reason

GATE, GROUP_LABEL = f"{GROUP}/admission", f"{GROUP}/pod-group-name"
# Kueue counts such a pod's room through its Workload, and any other pod's by itself.
IN_TOPOLOGY = "kueue-topology"
_GROUP_SIZE = "kueue-group-size="
_TOPOLOGY_ANNOTATIONS = frozenset(
    f"{GROUP}/podset-{request}"
    for request in (
        "required-topology",
        "preferred-topology",
        "unconstrained-topology",
        "slice-required-topology",
        "slice-required-topology-constraints",
    )
)


def marks(pod: pod_wire.Pod) -> Iterator[str]:
    if not _TOPOLOGY_ANNOTATIONS.isdisjoint(pod.metadata.annotations or ()):
        yield IN_TOPOLOGY
    if pod.spec.scheduling_gates and (size := pod.metadata.annotation(f"{GROUP}/pod-group-total-count")):
        yield _GROUP_SIZE + size[:10]


def explain_gate(pod: Pod, cluster: Cluster) -> Hold | None:
    """Kueue makes the Workload of a pod group only once all its pods exist."""
    size = next(
        (each.removeprefix(_GROUP_SIZE) for each in pod.spec.marks if each.startswith(_GROUP_SIZE)), ""
    )
    if GATE not in pod.spec.gates or not size.isdecimal() or not (group := pod.labels.get(GROUP_LABEL)):
        return None
    if f"{pod.namespace}/{group}" in (WORKLOADS.objects(cluster) or {}):
        return None
    others = (each for each in cluster.pending if each.namespace == pod.namespace)
    if (members := sum(each.labels.get(GROUP_LABEL) == group for each in others)) >= int(size):
        return None
    return Hold(
        Reason.GANG, f"only {members} of the {size} pods of its group {group} exist, so it has no Workload"
    )
