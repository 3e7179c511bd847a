"""The findings that refusals add up to."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from schedrift.checks.cache import nodes
from schedrift.checks.cache.comparison import Comparison, negated, shown
from schedrift.checks.cache.counts import about_gauge
from schedrift.checks.refusals.evidence import AGREEING, Case
from schedrift.model import (
    CachedNode,
    Candidates,
    Fact,
    Finding,
    Kind,
    Level,
    Node,
    Pod,
    Reason,
    RoomChange,
    Subject,
    shared_labels,
)
from schedrift.model.probe import NODES
from schedrift.model.resources import describe_all, without_pod_slots
from schedrift.model.words import first, some

KINDS = frozenset(
    {Kind.NODE_GHOST, Kind.NODE_MISSING, Kind.NODE_LABELS, Kind.NODE_TAINTS, Kind.NODE_ALLOCATABLE}
    | {Kind.NODE_REQUESTED, Kind.QUEUE_MISSING, Kind.CACHE_SIZE}
)
_MOST_CANDIDATES = 10


def witnessed(finding: Finding, namespaces: Collection[str]) -> Finding:
    if len(namespaces) >= AGREEING:
        return finding
    return replace(
        finding,
        level=Level.INFO,
        is_from_one_namespace=True,
        message=f"{finding.message} Only pods of {some(namespaces)} show this, and they could be forged.",
        remedy="Probes or a dump would show whether it is so.",
        excess_by_node=(),
    )


def of_case(case: Case, sides: Comparison) -> Finding | None:
    missed, live = case.missed, sides.cluster.nodes.get(case.missed.node)
    if missed.move:
        return _of_move(missed.move, sides) if live else None
    if live is None:
        gone = CachedNode(missed.node, allocatable=missed.earlier.allocatable) if missed.earlier else None
        return nodes.ghost(gone, sides) if gone else None
    if missed.earlier is None:
        return nodes.missing(live, sides)
    return next(nodes.stale(_as_cached(case, missed.earlier, live), live, sides), None)


def _as_cached(case: Case, earlier: Node, live: Node) -> CachedNode:
    """It has only the field that the counts have shown to be stale."""
    if case.counts & {Reason.CORDONED, Reason.TAINT}:
        return CachedNode(live.name, taints=earlier.taints, cordoned=earlier.cordoned)
    if Reason.NODE_AFFINITY in case.counts and case.pod:
        keys = case.pod.spec.node_keys
        labels = {key: value for key, value in live.labels.items() if key not in keys}
        labels |= {key: value for key, value in earlier.labels.items() if key in keys}
        return CachedNode(live.name, labels=shared_labels(labels))
    return CachedNode(live.name, allocatable=earlier.allocatable)


def _of_move(move: RoomChange, sides: Comparison) -> Finding:
    room, free = without_pod_slots(move.requests), sides.cluster.free[move.node]
    what, direction = ("end", "less") if move.has_left else ("binding", "more")
    finding = sides.about_node(
        Kind.NODE_REQUESTED,
        move.node,
        f"The cache has {direction} room on {move.node} than there is. "
        f"It would if it had missed the {what} of {move.pod}, with {describe_all(room)}.",
        ["allocatable"],
        cached={"free": direction},
        live={"free": shown({name: free.get(name, 0) for name in room})},
        candidates=Candidates(departed=(move.pod,)) if move.has_left else Candidates(bound=(move.pod,)),
        excess_by_node=((move.node, room if move.has_left else negated(room)),),
    )
    return replace(finding, basis=replace(finding.basis, verified=(Fact(Subject.PODS_ON_NODE, move.node),)))


def of_suspects(cases: Sequence[Case], sides: Comparison) -> Finding:
    """The counts are wrong, and any of these events would account for that."""
    latest = sorted(cases, key=lambda case: (not case.was_agreed_on, -case.missed.at, case.missed.key))
    kinds = {finding.kind for case in latest if (finding := of_case(case, sides))}
    names = [*dict.fromkeys(case.missed.node for case in latest)]
    moves = [case.missed.move for case in latest[:_MOST_CANDIDATES] if case.missed.move]
    finding = about_gauge(
        kinds.pop() if len(kinds) == 1 else Kind.CACHE_SIZE,
        NODES,
        sides.scheduler,
        message=f"The counts in the refusals of {sides.scheduler.name} are wrong. "
        f"The likeliest cause is a missed change on one or more of {first(names, 5)}.",
        remedy=sides.scheduler.heal_or_restart,
        candidates=Candidates(
            departed=tuple(move.pod for move in moves if move.has_left),
            bound=tuple(move.pod for move in moves if not move.has_left),
            nodes=tuple(names[:_MOST_CANDIDATES]),
        ),
    )
    basis = replace(finding.basis, fingerprints=frozenset(names))
    return witnessed(replace(finding, basis=basis), {name for case in cases for name in case.suspected_by})


def of_untried(pod: Pod, sides: Comparison, backlog: frozenset[str], patience: float) -> Finding:
    message = f"{pod.key} was never tried, though pods that are behind it were. So it is not queued."
    finding = sides.about_pod(Kind.QUEUE_MISSING, pod, message, live={"queued": True})
    return replace(finding, basis=replace(finding.basis, backlog=backlog, extra_grace=patience))
