"""KAI's reasons to refuse a node, beyond Kubernetes' own."""

from collections.abc import Iterator

from msgspec.structs import replace

from schedrift.fit import FailedFilter, Snapshot
from schedrift.fit.rejection import Change, Effort, Rejection
from schedrift.fit.rules.taint_toleration import repelled
from schedrift.integrations.kai.resources import POD_GROUPS
from schedrift.integrations.kai.settings import of_pool
from schedrift.model import CORDON, Cluster, Pod, Reason

_POOL = "kai-pool="


def with_pool(pod: Pod, cluster: Cluster) -> Pod:
    """A pod belongs to the shard of its PodGroup."""
    if (group := (POD_GROUPS.objects(cluster) or {}).get(pod.own_group_key)) is None:
        return pod
    return replace(pod, spec=replace(pod.spec, marks=(*pod.spec.marks, _POOL + group.pool)))


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[FailedFilter]:
    nodes = snapshot.nodes
    for pool in (each.removeprefix(_POOL) for each in pod.spec.marks if each.startswith(_POOL)):
        words = f"the node pool {pool or 'default'}"
        outside, change = nodes.all & ~nodes.matching(of_pool(pool)), Change((f"move the node to {words}",))
        yield FailedFilter(
            Reason.NODE_AFFINITY, Rejection.alike(outside, f"is not in {words}", change, Effort.OTHER_NODE)
        )
    # No toleration opens such nodes.
    if not pod.spec.untolerated([CORDON]):
        yield FailedFilter(
            Reason.CORDONED, Rejection.alike(nodes.cordoned, "is cordoned", Change(("uncordon the node",)))
        )
    unready, change = nodes.not_ready & ~repelled(pod.spec, nodes), Change(("make the node ready",))
    yield FailedFilter(Reason.TAINT, Rejection.alike(unready, "is not ready", change, Effort.OTHER_NODE))
