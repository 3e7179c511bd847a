"""Puts a pod through the rules."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from schedrift.fit.beside_nominees import beside_nominees
from schedrift.fit.node_index import NodeSet
from schedrift.fit.rejection import FailedFilter, Unknown
from schedrift.fit.rules import RULES
from schedrift.fit.snapshot import Snapshot
from schedrift.fit.work_budget import TOO_COSTLY
from schedrift.model import Node, Pod, Reason

_BETWEEN_PODS = re.compile("pod affinity|anti-affinity|topology spread")
_ORDER = {reason: position for position, reason in enumerate(Reason)}

# A scheduler may have rules beyond Kubernetes' own.
OwnFilters = Callable[[Pod, Snapshot], Iterable[FailedFilter]]


class Verdict(NamedTuple):
    fits: NodeSet
    # These nodes pass every rule that we can evaluate. `unknowns` names the other rules.
    unsure: NodeSet
    unknowns: tuple[str, ...]
    # These are in the order of the rules.
    failed: tuple[FailedFilter, ...]
    # If no node is left, this is the rule that rejected the last nodes.
    reason: Reason | None = None

    def failed_on(self, node: Node, snapshot: Snapshot) -> Iterator[FailedFilter]:
        bit = snapshot.nodes.named([node.name])
        return (failure for failure in self.failed if failure.rejection.nodes & bit)

    def problems(self, node: Node, snapshot: Snapshot) -> Iterator[tuple[Reason, str]]:
        return ((reason, rejection.problem(node)) for reason, rejection in self.failed_on(node, snapshot))


def run_filters(
    pod: Pod,
    snapshot: Snapshot,
    offered: NodeSet,
    own_filters: OwnFilters,
    *,
    thorough: bool = False,
    heeds_nominees: bool = True,
) -> Verdict:
    """Unless `thorough`, this stops early once no node is left. Words hold until the snapshot changes."""
    failed: list[FailedFilter] = []
    unknowns = [Unknown(offered, about) for about in pod.spec.unmodelled]
    for reason, rule in RULES.items():
        for result in rule(pod, snapshot):
            if isinstance(result, Unknown):
                unknowns.append(result)
            elif rejected := result.nodes & offered & ~snapshot.unreadable_nodes:
                failed.append(FailedFilter(reason, result._replace(nodes=rejected)))
        if not (thorough or _ORDER[reason] < _ORDER[Reason.RESOURCES] or _left(offered, failed)):
            break
    for reason, rejection in own_filters(pod, snapshot):
        if rejected := rejection.nodes & offered:
            failed.append(FailedFilter(reason, rejection._replace(nodes=rejected)))
    unknowns += _unreadable(pod, snapshot)
    if heeds_nominees and snapshot.nominations.nodes:
        outcomes = list(beside_nominees(pod, snapshot, _left(offered, failed)))
        unknowns += (outcome for outcome in outcomes if isinstance(outcome, Unknown))
        failed += (outcome for outcome in outcomes if isinstance(outcome, FailedFilter))
    _spread_errors(offered, failed, unknowns)
    failed.sort(key=lambda failure: _ORDER[failure.reason])

    if left := _left(offered, failed):
        unknowns = [unknown for unknown in unknowns if unknown.nodes & left]
        fits = left
        for unknown in unknowns:
            fits &= ~unknown.nodes
        causes = {unknown.about for unknown in unknowns}
        return Verdict(fits, left ^ fits, tuple(sorted(causes)), tuple(failed))
    last = Reason.NO_NODES
    for reason, rejection in failed:
        if offered & rejection.nodes:
            last, offered = reason, offered & ~rejection.nodes
    return Verdict(0, 0, (), tuple(failed), last)


def _left(offered: NodeSet, failed: list[FailedFilter]) -> NodeSet:
    for failure in failed:
        offered &= ~failure.rejection.nodes
    return offered


def _spread_errors(offered: NodeSet, failed: list[FailedFilter], unknowns: list[Unknown]) -> None:
    reached = _left(offered, [failure for failure in failed if not failure.rejection.ends_the_attempt])
    for position, (reason, rejection) in enumerate(failed):
        if rejection.ends_the_attempt and rejection.nodes & reached:
            failed[position] = FailedFilter(reason, rejection._replace(nodes=rejection.nodes | reached))
    unknowns += [
        Unknown(offered, unknown.about)
        for unknown in unknowns
        if unknown.ends_the_attempt and unknown.nodes & reached
    ]


def _unreadable(pod: Pod, snapshot: Snapshot) -> Iterator[Unknown]:
    yield Unknown(snapshot.unreadable_nodes, "a node that could not be read")
    yield Unknown(snapshot.with_unreadable_pods, "a pod on the node that could not be read")
    # Such a pod, or a term that was too costly to follow, can also keep a pod off other nodes.
    if _BETWEEN_PODS.search(pod.refusal_message):
        if snapshot.with_unreadable_pods:
            yield Unknown(snapshot.nodes.all, "the labels and rules of a pod that could not be read")
        if snapshot.pods.has_dropped_terms:
            yield Unknown(snapshot.nodes.all, TOO_COSTLY)
