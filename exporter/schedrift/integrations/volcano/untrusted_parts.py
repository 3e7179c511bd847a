"""Takes out of a log dump what a tenant's text can have put there.

Only Volcano knows the UIDs of other tenants' pods, so a record that lists those is its own.
"""

from collections import defaultdict
from collections.abc import Iterator, Set

from msgspec.structs import replace

from schedrift.checks.cache.rules import UntrustedParts
from schedrift.integrations.volcano.forgery import IMITATES_RECORD, IMITATES_TASK
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES
from schedrift.model import CachedNode, CachedPod, CacheReport, Cluster, Problem, Scope, Via
from schedrift.model.words import some

_IMITATIONS = {IMITATES_RECORD, IMITATES_TASK}
_SYSTEM = "kube-system"


def untrusted_parts(cluster: Cluster, report: CacheReport) -> UntrustedParts:
    if report.via is not Via.LOG:
        return UntrustedParts()
    pods = [pod for pod in cluster.pods.values() if pod.spec.marks and {*pod.spec.marks} & _IMITATIONS]
    groups = [key for key, group in (POD_GROUPS.objects(cluster) or {}).items() if group.imitates_dump]
    authors = [*(pod.key for pod in pods), *groups]
    if not (authors or report.has_forged_lines or report.rival_nodes):
        if report.has_lost_lines:
            raise Problem("the scheduler's log is cut off: lines in the middle of its dump are lost")
        return UntrustedParts()

    def genuine_part(scope: Scope) -> CacheReport:
        _require_system_pods(cluster, report, scope)
        hosts = {pod.node for pod in pods if IMITATES_RECORD in pod.spec.marks}
        nodes = {node.name: _checked(node, cluster) for node in _genuine_nodes(cluster, report, scope, hosts)}
        with_text = {*groups, *(pod.group_key for pod in pods)}
        return replace(
            report,
            nodes=nodes,
            queue=tuple(_genuine_queue(cluster, report, with_text)),
            # A forged title hides the tasks that follow it in its own job's record.
            unsure_groups=report.unsure_groups | with_text,
            unsure_nodes=frozenset(report.nodes.keys() - nodes.keys()),
            hides_unready_nodes=True,
        )

    return UntrustedParts(
        genuine_part,
        f"Text in {some(authors) or 'an annotation'} can pass for lines of its log dump, so nodes and jobs "
        "that are gone may not be checked. --volcano.dump json is not affected.",
    )


def _require_system_pods(cluster: Cluster, report: CacheReport, scope: Scope) -> None:
    """Volcano logs some annotations at any time, so a whole dump can be text."""
    held = (name for name, node in cluster.nodes.items() if node.ready and scope.holds(node.labels))
    due = {pod.uid for name in held for pod in cluster.pods_by_node.get(name, ()) if pod.namespace == _SYSTEM}
    listed = {pod.uid for node in (*report.nodes.values(), *report.rival_nodes) for pod in node.pods}
    if due and due.isdisjoint(listed | report.unsure_pods):
        raise Problem(f"the dump lists no pod of {_SYSTEM}, so it may be nothing but an annotation's text")


def _genuine_nodes(
    cluster: Cluster, report: CacheReport, scope: Scope, hosts: Set[str]
) -> Iterator[CachedNode]:
    """Text begins only in the records of the `hosts`, so one that follows any other is Volcano's too."""
    rivals = defaultdict(list)
    for node in report.rival_nodes:
        rivals[node.name].append(node)
    follows_genuine = not report.has_forged_lines
    for name, last in report.nodes.items():
        live, genuine = cluster.pods_by_node.get(name, ()), None
        uids = {pod.uid for pod in live}
        if name in rivals:
            records = [node for node in (last, *rivals[name]) if uids & _uids(node)]
            genuine = records[0] if len(records) == 1 and _lists_oldest_pod(records[0], cluster) else None
        # Volcano's own record of a node that it should hold is here too, unless that is drift already.
        elif follows_genuine or _lists_oldest_pod(last, cluster) or _is_due(name, cluster, scope):
            genuine = last
        if genuine:
            yield genuine
        follows_genuine = genuine is not None and name not in hosts and not report.has_forged_lines


def _is_due(name: str, cluster: Cluster, scope: Scope) -> bool:
    return name in cluster.nodes and scope.holds(cluster.nodes[name].labels)


def _lists_oldest_pod(node: CachedNode, cluster: Cluster) -> bool:
    pods = cluster.pods_by_node.get(node.name, ()) if node.name in cluster.nodes else ()
    return bool(pods) and min(pods, key=lambda pod: pod.created or 0).uid in _uids(node)


def _checked(node: CachedNode, cluster: Cluster) -> CachedNode:
    """Text can put other pods in the place of those that follow it, but cannot change their total."""
    listed, live = _uids(node), {pod.uid for pod in cluster.pods_by_node.get(node.name, ())}
    return replace(node, pods=(), hides_pods=True) if listed - live and live - listed else node


def _genuine_queue(cluster: Cluster, report: CacheReport, authors: Set[str]) -> Iterator[CachedPod]:
    """A live group of an existing queue has a record, so a forged one would be its second."""
    groups, queues = POD_GROUPS.objects(cluster) or {}, QUEUES.objects(cluster) or {}
    waiting = {pod.uid for pod in cluster.pending}
    for pod in report.queue:
        key = pod.group or ""
        is_listed = key in groups and groups[key].queue in queues
        if pod.uid in waiting or (is_listed and key not in authors and key not in report.unsure_groups):
            yield pod


def _uids(node: CachedNode) -> set[str]:
    return {pod.uid for pod in node.pods}
