"""Each bound pod against the node that hosts it."""

from collections.abc import Iterator

from schedrift.checks.placement.violation import violation
from schedrift.fit import NodeSet, Snapshot
from schedrift.fit.rules.node_affinity import selected, unmet
from schedrift.model import Cluster, EquivalenceClass, Finding, Kind, Level, Pod, Taint, Unmodelled
from schedrift.model.remedies import delete, fence_or_restart
from schedrift.scheduling import SchedulersByName


def check(snapshot: Snapshot, schedulers: SchedulersByName) -> Iterator[Finding]:
    cluster = snapshot.cluster
    for alike in cluster.equivalence_classes:
        spec = alike.sample.spec
        for pod in _beyond(schedulers.offered(spec.scheduler), alike, snapshot):
            yield _outside_scope(pod, cluster, schedulers)
        for pod in _beyond(selected(spec, snapshot.nodes), alike, snapshot):
            yield _node_affinity(pod, cluster)
    for name, pods in cluster.pods_by_node.items():
        if name not in cluster.nodes:
            yield from map(_node_gone, pods)
        elif evicting := [taint for taint in cluster.nodes[name].taints if taint.effect == "NoExecute"]:
            for pod in pods:
                yield from _overdue_eviction(pod, evicting, cluster.now)


def _beyond(allowed: NodeSet, alike: EquivalenceClass, snapshot: Snapshot) -> list[Pod]:
    if allowed == snapshot.nodes.all:
        return []
    outside = {node.name for node in snapshot.nodes.members(snapshot.nodes_of(alike.pods) & ~allowed)}
    return [pod for pod in alike.pods if pod.node in outside and not pod.status.terminating]


def _node_affinity(pod: Pod, cluster: Cluster) -> Finding:
    missed = unmet(pod.spec, cluster.nodes[pod.node])
    return violation(
        Kind.NODE_AFFINITY,
        pod,
        f"{pod.key} runs on {pod.node}, which does not match {missed}.",
        level=Level.INFO,
        live={"unmet": missed},
        remedy=f"Restore the node's labels, or have the pod placed again: {delete(pod)}.",
    )


def _outside_scope(pod: Pod, cluster: Cluster, schedulers: SchedulersByName) -> Finding:
    scopes = [scheduler.scope for scheduler in schedulers.serving(pod.spec.scheduler)]
    selector = " or ".join(scope.selector for scope in scopes)
    relabels = cluster.history.relabels.get(pod.node, {})
    left_scope = max(relabels.get(key, 0) for scope in scopes for key, _ in scope.node_labels)
    bound_later = cluster.history.binds.get(pod.key, 0) > left_scope
    return violation(
        Kind.OUTSIDE_SCOPE,
        pod,
        f"{pod.key} was bound to {pod.node} after that node stopped matching {selector}."
        if bound_later
        else f"{pod.key} runs on {pod.node}, which does not match {selector}.",
        level=Level.ERROR if bound_later else Level.WARNING,
        live={"unmet": selector},
        remedy="If the node is still cached: "
        f"{fence_or_restart(schedulers.restart(pod.spec.scheduler))} To move this pod: {delete(pod)}.",
    )


def _node_gone(pod: Pod) -> Finding:
    return violation(
        Kind.NODE_GONE,
        pod,
        f"{pod.key} is bound to {pod.node}, which does not exist.",
        remedy="Check kube-controller-manager's pod garbage collector, or remove the pod: "
        f"{delete(pod, '--force')}.",
    )


def _overdue_eviction(pod: Pod, taints: list[Taint], now: int | None) -> Iterator[Finding]:
    if pod.status.terminating or Unmodelled.UNREAD_SPEC in pod.spec.unmodelled:
        return
    overdue = []
    for taint in taints:
        allowances = [
            toleration.seconds for toleration in pod.spec.tolerations if toleration.tolerates(taint)
        ]
        if None in allowances:
            continue
        seconds = max(filter(None, allowances), default=0)
        if seconds <= 0:
            overdue.append((0, str(taint)))
        elif taint.added is None or now is None:
            # With no start time, the toleration can only be timed from when we first see the taint.
            overdue.append((seconds, str(taint)))
        elif now > max(taint.added, pod.bound or pod.created or 0) + seconds:
            overdue.append((0, str(taint)))
    if overdue:
        extra_grace, taint_name = min(overdue)
        yield violation(
            Kind.TAINT,
            pod,
            f"{pod.key} should have been evicted from {pod.node} by the taint {taint_name}.",
            extra_grace=extra_grace,
            live={"taint": taint_name},
            remedy="Check kube-controller-manager's taint eviction, or evict the pod yourself: "
            f"{delete(pod)}.",
        )
