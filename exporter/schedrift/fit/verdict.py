"""Puts a pod through the rules."""

from collections.abc import Iterator
from typing import NamedTuple

from schedrift.fit.node_index import NodeSet
from schedrift.fit.rejection import Message, Rejection, Unknown, same_message
from schedrift.fit.rules import RULES
from schedrift.fit.snapshot import Snapshot
from schedrift.model import Node, Pod, Reason
from schedrift.model.words import some


class FailedFilter(NamedTuple):
    reason: Reason
    rejection: Rejection


class Verdict(NamedTuple):
    fits: NodeSet
    # These nodes pass every rule that we can evaluate. `unknowns` names the other rules.
    unsure: NodeSet
    unknowns: tuple[str, ...]
    # These are in the order of the rules.
    failed: tuple[FailedFilter, ...]
    # If no node is left, these are the rule that rejected the last nodes, and those nodes.
    reason: Reason | None = None
    closest: NodeSet = 0

    def nearest(self, among: NodeSet) -> NodeSet:
        """The nodes among these that miss by the least."""
        for _, rejection in self.failed:
            among = among & ~rejection.nodes or rejection.nearest(among)
        return among

    def messages(self, node: Node, snapshot: Snapshot) -> list[tuple[Reason, Message]]:
        bit = snapshot.nodes.named([node.name])
        return [
            (reason, rejection.message(node)) for reason, rejection in self.failed if rejection.nodes & bit
        ]


def run_filters(pod: Pod, snapshot: Snapshot, offered: NodeSet, *, thorough: bool = False) -> Verdict:
    """Unless `thorough`, this stops once no node is left. Messages hold until the snapshot changes."""
    failed: list[FailedFilter] = []
    unknowns = [Unknown(offered, about) for about in pod.spec.unmodelled]
    for reason, rule in RULES.items():
        for result in rule(pod, snapshot):
            if isinstance(result, Unknown):
                unknowns.append(result)
            elif result.nodes & offered:
                failed.append(FailedFilter(reason, result))
        if not (thorough or _left(offered, failed)):
            break
    if snapshot.nominees:
        outcomes = list(_for_nominees(pod, snapshot, _left(offered, failed)))
        unknowns += (each for each in outcomes if isinstance(each, Unknown))
        failed += (each for each in outcomes if isinstance(each, FailedFilter))
        failed.sort(key=lambda each: list(RULES).index(each.reason))

    if left := _left(offered, failed):
        unknowns = [unknown for unknown in unknowns if unknown.nodes & left]
        fits = left
        for unknown in unknowns:
            fits &= ~unknown.nodes
        return Verdict(
            fits, left ^ fits, tuple(sorted({unknown.about for unknown in unknowns})), tuple(failed)
        )
    last = Reason.NO_NODES, 0
    for reason in RULES:
        if stopped := offered & ~_left(offered, [each for each in failed if each.reason is reason]):
            last, offered = (reason, stopped), offered ^ stopped
    return Verdict(0, 0, (), tuple(failed), *last)


def _left(offered: NodeSet, failed: list[FailedFilter]) -> NodeSet:
    for each in failed:
        offered &= ~each.rejection.nodes
    return offered


def _for_nominees(pod: Pod, snapshot: Snapshot, candidates: NodeSet) -> Iterator[FailedFilter | Unknown]:
    """A node must also hold the pod beside those that it is promised to, unless the pod outranks them."""
    promised = candidates & snapshot.nodes.named(snapshot.nominees)
    rules = _rules_that_count_nominees(pod, snapshot) if promised else []
    for node in snapshot.nodes.members(promised):
        ahead = [
            nominee
            for nominee in snapshot.nominees[node.name]
            if nominee.key != pod.key
            and (nominee.spec.priority >= pod.spec.priority or nominee.key in snapshot.booked)
        ]
        own = [nominee for nominee in ahead if nominee.spec.scheduler == pod.spec.scheduler]
        if own:
            yield from _beside(own, node, pod, snapshot, rules)
        # Profiles of one scheduler share their nominees, and we cannot tell which names are profiles.
        if len(own) < len(ahead) and _beside(ahead, node, pod, snapshot, rules):
            yield Unknown(
                snapshot.nodes.named([node.name]), "room kept for a pod of another scheduler or profile"
            )


def _beside(
    nominees: list[Pod], node: Node, pod: Pod, snapshot: Snapshot, rules: list[Reason]
) -> list[FailedFilter]:
    bit, names = snapshot.nodes.named([node.name]), some([nominee.key for nominee in nominees])
    placed = [snapshot.assume_pod(nominee, node.name) for nominee in nominees]
    failed = []
    for reason in rules:
        for result in RULES[reason](pod, snapshot):
            if isinstance(result, Rejection) and result.nodes & bit:
                problem, change = result.message(node)
                message = same_message(f"{problem}, with room kept there for {names}", change)
                failed.append(FailedFilter(reason, Rejection(bit, message)))
    for each in placed:
        snapshot.forget_pod(each)
    return failed


def _rules_that_count_nominees(pod: Pod, snapshot: Snapshot) -> list[Reason]:
    """A nominee's volumes never count. Its anti-affinity does only if that rule already concerns the pod."""
    is_repelled = any(result.nodes for result in RULES[Reason.POD_ANTI_AFFINITY](pod, snapshot))
    has_affinity = pod.spec.affinity or pod.spec.anti_affinity or is_repelled
    skipped = {Reason.VOLUME} if has_affinity else {Reason.VOLUME, Reason.POD_ANTI_AFFINITY}
    return [reason for reason in RULES if reason not in skipped]
