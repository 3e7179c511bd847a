"""Which nodes are cached, and whether their own fields are current."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from schedrift.checks.cache.comparison import Comparison, negated, shown
from schedrift.checks.cache.rules import NodeWatch
from schedrift.model import CORDON, Aspect, CachedNode, Finding, Kind, Level, Node
from schedrift.model.marks import FENCE_TAINT
from schedrift.model.remedies import fence_or_restart
from schedrift.model.resources import minus, number
from schedrift.model.words import count, some


class StaleField(NamedTuple):
    kind: Kind
    cached: Any
    live: Any
    words: str
    parts: list[str]
    withheld: Mapping[str, int] | None = None


def compare(sides: Comparison) -> Iterator[Finding]:
    if Aspect.NODES not in sides.report.aspects:
        return
    cluster, scope = sides.cluster, sides.scheduler.scope
    cached_nodes = {name: node for name, node in sides.report.nodes.items() if not node.placeholder}
    for name, cached in cached_nodes.items():
        if (live := cluster.nodes.get(name)) is None:
            yield ghost(cached, sides)
        elif scope.selects(live.labels):
            yield from stale(cached, live, sides)
        else:
            yield _deselected(cached, live, sides)

    skipped = sides.scheduler.role(NodeWatch).skipped(cluster)
    for name in cluster.nodes.keys() - cached_nodes.keys() - skipped - sides.report.unsure_nodes:
        live = cluster.nodes[name]
        if scope.holds(live.labels) and (live.ready or not sides.report.hides_unready_nodes):
            yield missing(live, sides)


def ghost(cached: CachedNode, sides: Comparison) -> Finding:
    room = _positive(minus(cached.allocatable or {}, cached.requested or {}))
    return sides.about_node(
        Kind.NODE_GHOST,
        cached.name,
        f"{cached.name} no longer exists but is still cached, so pods can be sent to it.",
        cached=shown(cached.allocatable or {}),
        excess_by_node=((cached.name, negated(room)),),
    )


def missing(live: Node, sides: Comparison) -> Finding:
    remedy = sides.scheduler.heal_or_restart
    if sides.scheduler.role(NodeWatch).has_selector and not sides.scheduler.scope.node_labels:
        flag = f"--{sides.scheduler.system}.node-selector"
        remedy += f" If it runs with --node-selector, give schedrift the same with {flag}."
    return sides.about_node(
        Kind.NODE_MISSING,
        live.name,
        f"{live.name} exists but is not cached, so its room is not used.",
        live=shown(live.allocatable),
        remedy=remedy,
        excess_by_node=((live.name, _positive(sides.cluster.free[live.name])),),
    )


def stale(cached: CachedNode, live: Node, sides: Comparison) -> Iterator[Finding]:
    return (_stale(field, cached, sides) for field in _stale_fields(cached, live, sides))


def _stale(field: StaleField, cached: CachedNode, sides: Comparison) -> Finding:
    return sides.about_node(
        field.kind,
        cached.name,
        f"The cached copy of {cached.name} is stale: {field.words}.",
        field.parts,
        cached=field.cached,
        live=field.live,
        excess_by_node=((cached.name, field.withheld),) if field.withheld else (),
        stale_node=cached,
    )


def _deselected(cached: CachedNode, live: Node, sides: Comparison) -> Finding:
    scope, name = sides.scheduler.scope, live.name
    pods = sides.cluster.pods_by_node.get(name, ())
    own = [pod.key for pod in pods if pod.spec.scheduler in scope.scheduler_names]
    fields = {field.kind.removeprefix("node_"): field for field in _stale_fields(cached, live, sides)}
    taints = {taint.key for taint in cached.taints or ()}
    is_fenced = bool(cached.cordoned or taints & {CORDON.key, FENCE_TAINT.key})
    if is_fenced:
        state = "fenced" if FENCE_TAINT.key in taints else "cordoned"
        effect = f"cached as {state}, so no new pod lands on it unless it tolerates that"
        remedy = f"Nothing is urgent. The copy goes at the next restart of {sides.scheduler.name}."
    else:
        effect, remedy = "still cached, so new pods can land on it", fence_or_restart(sides.scheduler.restart)
    message = f"{name} no longer matches {scope.selector} but is {effect}."
    if own:
        message += f" It runs {count(len(own), 'pod')} of {sides.scheduler.name}: {some(own)}."
    if fields:
        message += f" The cached copy is also stale: {'; '.join(field.words for field in fields.values())}."
    return sides.about_node(
        Kind.NODE_DESELECTED_BUSY if own else Kind.NODE_DESELECTED_IDLE,
        name,
        message,
        cached={"selected": True} | {label: field.cached for label, field in fields.items()},
        live={"selected": False} | {label: field.live for label, field in fields.items()},
        level=Level.INFO if is_fenced else Level.WARNING,
        remedy=remedy,
        excess_by_node=() if is_fenced else ((name, negated(_positive(sides.cluster.free[name]))),),
    )


def _stale_fields(cached: CachedNode, live: Node, sides: Comparison) -> Iterator[StaleField]:
    if cached.labels is not None and cached.labels != live.labels:
        keys = sides.report.label_keys
        # A report of only some labels cannot tell an empty one from an absent one.
        labels = (
            live.labels if keys is None else {key: live.labels[key] for key in keys if live.labels.get(key)}
        )
        if differing := sorted({key for key, _ in cached.labels.items() ^ labels.items()}):
            was, now = ({key: side.get(key) for key in differing} for side in (cached.labels, labels))
            words = [_label_difference(key, was[key], now[key]) for key in differing]
            yield StaleField(Kind.NODE_LABELS, was, now, some(words), [f"label {key}" for key in differing])

    if cached.taints is not None:
        held = {str(taint) for taint in cached.taints} | ({str(CORDON)} if cached.cordoned else set())
        shows_cordon = live.cordoned and cached.cordoned is not None
        actual = {str(taint) for taint in live.taints} | ({str(CORDON)} if shows_cordon else set())
        if held != actual:
            words = [
                f"only the {'cache' if taint in held else 'node'} has the taint {taint}"
                for taint in held ^ actual
            ]
            yield StaleField(Kind.NODE_TAINTS, sorted(held), sorted(actual), some(words), ["taints"])

    if cached.allocatable is not None and (excess := sides.excess(cached.allocatable, live.allocatable)):
        offered = {name: live.allocatable.get(name, 0) for name in excess}
        believed = {name: offered[name] + excess[name] for name in excess}
        words = [
            f"the node has {number(name, offered[name])} allocatable {name}, "
            f"and the cache has {number(name, believed[name])}"
            for name in excess
        ]
        yield StaleField(
            Kind.NODE_ALLOCATABLE,
            shown(believed),
            shown(offered),
            some(words),
            ["allocatable"],
            negated(excess),
        )


def _label_difference(key: str, cached: str | None, live: str | None) -> str:
    if live is None:
        return f"the cache has {key}={cached}, and the node has no such label"
    held = "no such label" if cached is None else f"{key}={cached}"
    return f"the node has {key}={live}, and the cache has {held}"


def _positive(amounts: Mapping[str, int]) -> dict[str, int]:
    return {name: amount for name, amount in amounts.items() if amount > 0}
