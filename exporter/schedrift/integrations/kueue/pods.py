"""The pods that Kueue manages."""

from collections.abc import Iterator

from schedrift.cluster.decode import pod_wire
from schedrift.integrations.kueue.workloads import GROUP, WORKLOADS
from schedrift.model import Cluster, Pod, Reason
from schedrift.scheduling import Blocker

GATE, WORKLOAD_ANNOTATION = f"{GROUP}/admission", f"{GROUP}/workload"
# Kueue counts such a pod's room through its Workload, and any other pod's by itself.
IN_TOPOLOGY = "kueue-topology"
# Only some releases count such a pod through its Workload.
_MAY_BE_IN_TOPOLOGY = "kueue-topology-in-some-releases"
_TOPOLOGY_ANNOTATIONS = frozenset(
    f"{GROUP}/podset-{request}-topology" for request in ("required", "preferred", "unconstrained")
)
_SLICE_ANNOTATIONS = frozenset(f"{GROUP}/podset-slice-required-topology{end}" for end in ("", "-constraints"))
# The two names are labels or, from 0.18, annotations.
_GROUP_NAME, _WORKLOAD_NAME = f"{GROUP}/pod-group-name", f"{GROUP}/prebuilt-workload-name"
_GROUP_SIZE = "kueue-group-size"


def marks(pod: pod_wire.Pod) -> Iterator[str]:
    metadata = pod.metadata
    if not _TOPOLOGY_ANNOTATIONS.isdisjoint(metadata.annotations or ()):
        yield IN_TOPOLOGY
    elif not _SLICE_ANNOTATIONS.isdisjoint(metadata.annotations or ()):
        yield from (IN_TOPOLOGY, _MAY_BE_IN_TOPOLOGY)
    if pod.spec.scheduling_gates:
        yield from (
            f"{key}={name}" for key in (_GROUP_NAME, _WORKLOAD_NAME) if (name := metadata.annotation(key))
        )
        awaits_all = metadata.annotation(f"{GROUP}/pod-group-fast-admission") != "true"
        if awaits_all and (size := metadata.annotation(f"{GROUP}/pod-group-total-count")):
            yield f"{_GROUP_SIZE}={size[:10]}"


def is_counted_in_unknown_way(pod: Pod) -> bool:
    """Up to 0.16, a label also marks a pod of a topology."""
    has_only_label = f"{GROUP}/tas" in pod.labels and IN_TOPOLOGY not in pod.spec.marks
    return has_only_label or _MAY_BE_IN_TOPOLOGY in pod.spec.marks


def workload_of_gated(pod: Pod) -> str | None:
    """The key of the Workload that a gated pod names. That of a pod group has the group's name."""
    name = GATE in pod.spec.gates and (_stated(pod, _WORKLOAD_NAME) or _stated(pod, _GROUP_NAME))
    return f"{pod.namespace}/{name}" if name else None


def gate_blocker(pod: Pod, cluster: Cluster) -> Blocker | None:
    """Kueue makes the Workload of a pod group only once all its pods exist."""
    size, group, key = _marked(pod, _GROUP_SIZE), _stated(pod, _GROUP_NAME), workload_of_gated(pod)
    if not (size.isdecimal() and group and key) or _stated(pod, _WORKLOAD_NAME):
        return None
    if key in (WORKLOADS.objects(cluster) or {}) or cluster.is_unreadable(WORKLOADS.group_kind, key):
        return None
    others = (other for other in cluster.pending if other.namespace == pod.namespace)
    if (members := sum(_stated(pod, _GROUP_NAME) == group for pod in others)) >= int(size):
        return None
    words = f"only {members} of the {size} pods of its group {group} exist, so it has no Workload"
    return Blocker(Reason.GANG, words)


def _stated(pod: Pod, key: str) -> str:
    return _marked(pod, key) or pod.labels.get(key, "")


def _marked(pod: Pod, key: str) -> str:
    return next((mark.partition("=")[2] for mark in pod.spec.marks if mark.startswith(f"{key}=")), "")
