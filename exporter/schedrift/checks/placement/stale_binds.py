"""Binds that show a scheduler's copy of a node to be stale."""

from collections.abc import Iterator

from schedrift.checks.placement.violation import violation
from schedrift.fit.rules.node_affinity import unmet
from schedrift.model import Cluster, Finding, Kind, Level, Node, Pod, RefusedBind
from schedrift.model.remedies import delete, fence_or_restart, heal_or_restart
from schedrift.model.words import some
from schedrift.scheduling import SchedulersByName


def check(cluster: Cluster, schedulers: SchedulersByName) -> Iterator[Finding]:
    for key, bind in cluster.history.refused_binds.items():
        pod = cluster.pods.get(key)
        if not (pod and pod.uid == bind.uid and (node := cluster.nodes.get(pod.node))):
            continue
        name, serving = pod.spec.scheduler, schedulers.serving(pod.spec.scheduler)
        if any(scheduler.started > bind.at for scheduler in serving):
            continue
        if serving and not any(scheduler.scope.selects(node.labels) for scheduler in serving):
            remedy = fence_or_restart(schedulers.restart(name))
        else:
            remedy = heal_or_restart(schedulers.restart(name))
        yield violation(
            Kind.STALE_BIND,
            pod,
            f"{name} bound {key} to {node.name}, which {_refusal(bind, pod, node)} long before. "
            "Its copy of that node is stale.",
            level=Level.ERROR,
            live={"rule": bind.rule},
            remedy=f"{remedy} To move this pod afterwards: {delete(pod)}.",
        )


def _refusal(bind: RefusedBind, pod: Pod, node: Node) -> str:
    if bind.rule == "node_affinity":
        return f"had stopped matching {unmet(pod.spec, node)}"
    return f"had the taint {some(bind.taints)}" if bind.taints else "was cordoned"
