"""From v1.15, Volcano can keep a pod gated until its queue has room, and then keeps that room for it."""

from collections import defaultdict

from schedrift.cluster.decode import pod_wire
from schedrift.integrations.volcano.resources import POD_GROUPS
from schedrift.model import Cluster, Pod

# This is the name of the gate, and of the annotation that asks for it.
_GATE = "scheduling.volcano.sh/queue-allocation-gate"
_MARK = "asks for its queue's gate"


def pod_marks(pod: pod_wire.Pod) -> list[str]:
    return [_MARK] if pod.metadata.annotation(_GATE) == "true" else []


def is_behind_it(pod: Pod) -> bool:
    """Whether no other gate holds the pod."""
    return pod.spec.gates == (_GATE,) and _MARK in pod.spec.marks


def groups_past_it(cluster: Cluster) -> dict[str, set[str]]:
    """For each queue, the groups whose pods have been let through and still wait."""
    groups, by_queue = POD_GROUPS.objects(cluster) or {}, defaultdict(set)
    for pod in cluster.pending:
        if _MARK in pod.spec.marks and not pod.spec.gates and pod.group_key in groups:
            by_queue[groups[pod.group_key].queue].add(pod.group_key)
    return by_queue
