"""Which pods are counted on each node, and whether the totals add up."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from schedrift.checks import candidates
from schedrift.checks.cache.comparison import Comparison, has_unsure_requests, negated, shown
from schedrift.checks.cache.rules import PodWatch
from schedrift.checks.cache.slow_binds import may_bind_slowly
from schedrift.model import (
    Aspect,
    CachedNode,
    CachedPod,
    ConfirmationRule,
    Fact,
    Finding,
    Kind,
    Pod,
    Subject,
)
from schedrift.model.resources import describe_all, minus, number, total

# 1.1Gi is no whole number of bytes, and schedulers round it up by container, by pod or by node.
_ROUNDING = {"memory": 4096, "ephemeral-storage": 4096}


def compare(sides: Comparison) -> Iterator[Finding]:
    cluster, report = sides.cluster, sides.report
    if Aspect.PODS not in report.aspects:
        for name in report.nodes.keys() & cluster.nodes.keys():
            yield from _totals(report.nodes[name], cluster.pods_by_node.get(name, []), sides)
        return

    counted: set[str] = set()
    agreeing = set()
    for node in report.nodes.values():
        if node.hides_pods and node.name in cluster.nodes:
            yield from _totals(node, cluster.pods_by_node.get(node.name, []), sides)
        if node.hides_pods or _agrees_with_live_node(node, sides):
            agreeing.add(node.name)
            continue
        alive, ghosts = [], []
        for cached in node.pods:
            if (pod := sides.live(cached)) is None or not pod.uses_room:
                ghosts.append(cached)
                continue
            alive.append(pod)
            counted.add(pod.key)
            if pod.node != node.name:
                yield _wrong_node(pod, node.name, sides)
        if ghosts:
            yield from _ghosts(ghosts, alive, node, sides)
        elif node.name in cluster.nodes and not node.placeholder:
            yield from _totals(node, alive, sides)

    for name in cluster.nodes.keys() - agreeing:
        if name in report.nodes or not report.hides_placeholders:
            for pod in cluster.pods_by_node.get(name, ()):
                if pod.key not in counted and sides.can_list(pod):
                    yield _missing(pod, sides)


def _agrees_with_live_node(node: CachedNode, sides: Comparison) -> bool:
    """Whether both the cached pods and their total match the live node, as on nearly every node."""
    cluster = sides.cluster
    if node.requested is None or node.name not in cluster.nodes:
        return False
    uids = {pod.uid for pod in cluster.pods_by_node.get(node.name, ())}
    is_same = "" not in uids and uids == {cached.uid for cached in node.pods}
    return is_same and cluster.free[node.name] == minus(cluster.nodes[node.name].allocatable, node.requested)


def _ghosts(
    ghosts: list[CachedPod], alive: list[Pod], node: CachedNode, sides: Comparison
) -> Iterator[Finding]:
    cluster, watch = sides.cluster, sides.scheduler.role(PodWatch)
    arriving = {
        ghost: pod
        for ghost in ghosts
        if (pod := sides.live(ghost))
        and (may_bind_slowly(pod, cluster, watch.awaits_gang) or watch.is_being_bound(pod, cluster))
    }
    ghosts = [ghost for ghost in ghosts if ghost not in arriving]
    # Where a dump gives no pod's request, the ghosts hold what the live pods do not account for.
    excess = _excess(node, [*alive, *arriving.values()], sides)
    unexplained = {name: amount for name, amount in excess.items() if amount > 0}
    for ghost in ghosts:
        pod = sides.live(ghost)
        if ghost.requests is not None or len(ghosts) == 1:
            held = _size(unexplained if ghost.requests is None else ghost.requests)
            room, cached = describe_all(held) or "A pod slot", shown(held)
            share: Mapping[str, float] = held
        else:
            held = _size(unexplained)
            room = f"Room ({describe_all(held) or 'pod slots'} among {len(ghosts)} ghosts)"
            cached = {f"{name}_among_{len(ghosts)}_ghosts": amount for name, amount in shown(held).items()}
            share = {name: amount / len(ghosts) for name, amount in held.items()}
        finding = sides.about_pod(
            Kind.POD_GHOST,
            ghost,
            f"{room} counted on {node.name} for {ghost.key}, which {sides.what_became_of(ghost)}.",
            node=node.name,
            cached=cached,
            live=sides.live_placement(ghost),
            excess_by_node=((node.name, {**share, "pods": 1}),),
            queue=sides.queue_of(ghost.group),
        )
        if pod and not pod.status.finished:
            # A scheduler counts a pod at once, and sends its binds at the pace of its rate limit.
            is_draining = len(sides.assumed) > 1 and sides.cluster.has_bound_lately(pod.spec.scheduler)
            is_normal = ghost.binding or is_draining
            basis = replace(finding.basis, backlog=sides.assumed, is_normal_briefly=is_normal)
            finding = replace(finding, basis=basis)
        yield finding


def _missing(pod: Pod, sides: Comparison) -> Finding:
    size = _size(pod.spec.requests)
    return sides.about_pod(
        Kind.POD_MISSING,
        pod,
        f"{pod.key} is bound to {pod.node} but not counted, so its room "
        f"({describe_all(size) or 'a pod slot'}) can be given away again.",
        node=pod.node,
        live=shown(size),
        excess_by_node=((pod.node, negated(pod.spec.requests)),),
        queue=sides.queue_of(pod.spec.group and pod.group_key),
    )


def _wrong_node(pod: Pod, cached_on: str, sides: Comparison) -> Finding:
    return sides.about_pod(
        Kind.POD_WRONG_NODE,
        pod,
        f"{pod.key} is counted on {cached_on} but bound to {pod.node}.",
        node=cached_on,
        cached={"node": cached_on},
        live={"node": pod.node},
        excess_by_node=((cached_on, pod.spec.requests), (pod.node, negated(pod.spec.requests))),
    )


def _totals(node: CachedNode, pods: Sequence[Pod], sides: Comparison) -> Iterator[Finding]:
    if not (excess := _excess(node, pods, sides)):
        return
    if Aspect.PODS in sides.report.aspects and not node.hides_pods:
        # A total that does include the pods missing from the list is explained by their findings.
        pods_by_node = sides.cluster.pods_by_node.get(node.name, [])
        if not _excess(node, pods_by_node, sides):
            return
    requested = total(pod.spec.requests for pod in pods)
    live = {name: requested.get(name, 0) for name in excess}
    cached = {name: live[name] + excess[name] for name in excess}
    words = (
        f"{number(name, cached[name])} {name} is counted, and {number(name, live[name])} is requested"
        for name in excess
    )
    yield sides.about_node(
        Kind.NODE_REQUESTED,
        node.name,
        f"The total counted on {node.name} is not what its pods request: {'; '.join(words)}.",
        cached=shown(cached),
        live=shown(live),
        excess_by_node=((node.name, excess),),
        candidates=candidates.on_node(sides.cluster, node.name, counts_too_much=max(excess.values()) > 0),
        basis=ConfirmationRule(
            unchanged_around_report=(Fact(Subject.PODS_ON_NODE, node.name),),
            fingerprints=frozenset({str(excess)}),
        ),
    )


def _excess(node: CachedNode, pods: Sequence[Pod], sides: Comparison) -> dict[str, int]:
    """What is counted beyond these pods. No report gives its version, so any version's accounting will do."""
    if (
        node.requested is None
        or Aspect.REQUESTED not in sides.report.aspects
        or any(map(has_unsure_requests, pods))
    ):
        return {}
    requested = total(pod.spec.requests for pod in pods)
    if excess := _beyond_rounding(sides.excess(node.requested, requested), len(pods)):
        for rules in range(max((len(pod.spec.older_requests) for pod in pods), default=0)):
            older = (
                pod.spec.older_requests[rules] if pod.spec.older_requests else pod.spec.requests
                for pod in pods
            )
            if not _beyond_rounding(sides.excess(node.requested, total(older)), len(pods)):
                return {}
    return excess


def _beyond_rounding(excess: Mapping[str, int], pods: int) -> dict[str, int]:
    """Only Kubernetes' own resources may be fractions, which one scheduler rounds up and another keeps."""
    return {
        name: amount
        for name, amount in excess.items()
        if abs(amount) > _ROUNDING.get(name, pods if "kubernetes.io/" in name else 0)
    }


def _size(requests: Mapping[str, int]) -> dict[str, int]:
    return {name: amount for name, amount in requests.items() if name != "pods"}
