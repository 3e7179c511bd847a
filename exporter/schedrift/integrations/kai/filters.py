"""KAI's reasons to refuse a node, beyond Kubernetes' own."""

from collections.abc import Iterator

from msgspec.structs import replace

from schedrift.fit import FailedFilter, Snapshot, union
from schedrift.fit.rejection import Change, Effort, Rejection
from schedrift.fit.rules.taint_toleration import repelled
from schedrift.integrations.kai.accounting import charged, requests_of
from schedrift.integrations.kai.resources import GPU, POD_GROUPS
from schedrift.integrations.kai.settings import of_pool
from schedrift.model import CORDON, Cluster, Pod, Reason

_POOL = "kai-pool="
_MIG_SLICES, _MIG_STRATEGY = "nvidia.com/mig-", "nvidia.com/mig.strategy"
_MIG_ENABLED = "node-role.kubernetes.io/mig-enabled"
# Kubernetes mirrors these conditions of a node as taints.
_CONDITIONS = ("memory-pressure", "disk-pressure", "pid-pressure", "network-unavailable")


def as_kai_reads(pod: Pod, cluster: Cluster) -> Pod:
    """A pod belongs to the shard of its PodGroup. KAI has no filter for spread, nor for a node's features."""
    group = (POD_GROUPS.objects(cluster) or {}).get(pod.own_group_key)
    marks = (*pod.spec.marks, _POOL + group.pool) if group else pod.spec.marks
    spec = replace(pod.spec, marks=marks, spread=(), node_features=(), requests=requests_of(pod.spec))
    return replace(pod, spec=spec)


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[FailedFilter]:
    nodes = snapshot.nodes
    for pool in (mark.removeprefix(_POOL) for mark in pod.spec.marks if mark.startswith(_POOL)):
        words = f"the node pool {pool or 'default'}"
        outside, change = nodes.all & ~nodes.matching(of_pool(pool)), Change((f"move the node to {words}",))
        yield FailedFilter(
            Reason.NODE_AFFINITY, Rejection.alike(outside, f"is not in {words}", change, Effort.OTHER_NODE)
        )
    # No toleration opens such nodes.
    if not pod.spec.untolerated([CORDON]):
        cordoned = Rejection.alike(nodes.cordoned, "is cordoned", Change(("uncordon the node",)))
        yield FailedFilter(Reason.CORDONED, cordoned)
    tolerated, change = ~repelled(pod.spec, nodes), Change(("make the node ready",))
    unready = nodes.not_ready & tolerated
    yield FailedFilter(Reason.TAINT, Rejection.alike(unready, "is not ready", change, Effort.OTHER_NODE))
    for condition in _CONDITIONS:
        if having := nodes.taints.having(f"node.kubernetes.io/{condition}") & tolerated:
            words, change = f"has the condition {condition}", Change((f"end the node's {condition}",))
            yield FailedFilter(Reason.TAINT, Rejection.alike(having, words, change, Effort.OTHER_NODE))
    yield from _by_mig_strategy(pod, snapshot)


def _by_mig_strategy(pod: Pod, snapshot: Snapshot) -> Iterator[FailedFilter]:
    nodes = snapshot.nodes
    strategies, stated = nodes.by_label(_MIG_STRATEGY), nodes.by_label(_MIG_ENABLED)
    offering = union(
        ~snapshot.allocatable_index(name).below(1, nodes.all)
        for name in nodes.resources
        if name.startswith(_MIG_SLICES)
    )
    enabled = union(stated.get(word, 0) for word in ("true", "True", "1")) | (stated.get(None, 0) & offering)
    if any(name.startswith(_MIG_SLICES) for name in pod.spec.requests):
        refused = nodes.all & offering & (~enabled | strategies.get("single", 0))
        words = "takes no pod that asks for MIG slices"
    else:
        refused = enabled & strategies.get("mixed", 0) if charged([(pod.spec, 1)])[GPU] else 0
        words = "has the MIG strategy mixed, and so takes only pods that ask for slices"
    if refused:
        change = Change(("change the node's MIG setup",))
        yield FailedFilter(Reason.NODE_AFFINITY, Rejection.alike(refused, words, change, Effort.OTHER_NODE))
