"""Puts a pod through the rules."""

from collections.abc import Iterator
from typing import NamedTuple

from schedrift.fit.board import Board
from schedrift.fit.fleet import NodeSet
from schedrift.fit.objection import Doubt, Objection, Words, saying
from schedrift.fit.rules import RULES
from schedrift.model.node import Node
from schedrift.model.pod import Pod
from schedrift.model.waiting import Reason
from schedrift.model.words import some


class Ground(NamedTuple):
    reason: Reason
    objection: Objection


class Verdict(NamedTuple):
    fits: NodeSet
    # Nodes that pass every rule that we can evaluate, and the names of those that we cannot.
    unsure: NodeSet
    doubts: tuple[str, ...]
    # In the order of the rules.
    grounds: tuple[Ground, ...]
    # If no node is left: the rule that stopped the last ones, and which they were.
    reason: Reason | None = None
    closest: NodeSet = 0

    def nearest(self, among: NodeSet) -> NodeSet:
        """Those of these nodes that miss by the least."""
        for _, objection in self.grounds:
            among = among & ~objection.nodes or objection.nearest(among)
        return among

    def against(self, node: Node, board: Board) -> list[tuple[Reason, Words]]:
        bit = board.fleet.named([node.name])
        return [
            (reason, objection.words(node)) for reason, objection in self.grounds if objection.nodes & bit
        ]


def judge(pod: Pod, board: Board, offered: NodeSet, *, thorough: bool = False) -> Verdict:
    """Unless `thorough`, it stops at the rule that leaves no node. Its words hold until the board changes."""
    grounds: list[Ground] = []
    doubts = [Doubt(offered, about) for about in pod.spec.unmodelled]
    for reason, rule in RULES.items():
        for remark in rule(pod, board):
            if isinstance(remark, Doubt):
                doubts.append(remark)
            elif remark.nodes & offered:
                grounds.append(Ground(reason, remark))
        if not (thorough or _left(offered, grounds)):
            break
    if board.nominees:
        for heeded in _for_nominees(pod, board, _left(offered, grounds)):
            if isinstance(heeded, Doubt):
                doubts.append(heeded)
            else:
                grounds.append(heeded)
        grounds.sort(key=lambda ground: list(RULES).index(ground.reason))

    if left := _left(offered, grounds):
        doubts = [doubt for doubt in doubts if doubt.nodes & left]
        fits = left
        for doubt in doubts:
            fits &= ~doubt.nodes
        return Verdict(fits, left ^ fits, tuple(sorted({doubt.about for doubt in doubts})), tuple(grounds))
    last = Reason.NO_NODES, 0
    for reason in RULES:
        if stopped := offered & ~_left(offered, [ground for ground in grounds if ground.reason is reason]):
            last, offered = (reason, stopped), offered ^ stopped
    return Verdict(0, 0, (), tuple(grounds), *last)


def _left(offered: NodeSet, grounds: list[Ground]) -> NodeSet:
    for ground in grounds:
        offered &= ~ground.objection.nodes
    return offered


def _for_nominees(pod: Pod, board: Board, candidates: NodeSet) -> Iterator[Ground | Doubt]:
    """A node must also hold the pod beside those that it is promised to, unless the pod outranks them."""
    promised = candidates & board.fleet.named(board.nominees)
    rules = _heeding_nominees(pod, board) if promised else []
    for node in board.fleet.members(promised):
        ahead = [
            nominee
            for nominee in board.nominees[node.name]
            if nominee.key != pod.key
            and (nominee.spec.priority >= pod.spec.priority or nominee.key in board.booked)
        ]
        own = [nominee for nominee in ahead if nominee.spec.scheduler == pod.spec.scheduler]
        if own:
            yield from _beside(own, node, pod, board, rules)
        # Profiles of one kube-scheduler share their nominees, and we cannot tell which names are profiles.
        if len(own) < len(ahead) and _beside(ahead, node, pod, board, rules):
            yield Doubt(board.fleet.named([node.name]), "room kept for a pod of another scheduler or profile")


def _beside(nominees: list[Pod], node: Node, pod: Pod, board: Board, rules: list[Reason]) -> list[Ground]:
    bit, names = board.fleet.named([node.name]), some([nominee.key for nominee in nominees])
    placed = [board.place(nominee, node.name) for nominee in nominees]
    grounds = []
    for reason in rules:
        for remark in RULES[reason](pod, board):
            if isinstance(remark, Objection) and remark.nodes & bit:
                lack, change = remark.words(node)
                grounds.append(
                    Ground(
                        reason, Objection(bit, saying(f"{lack}, with room kept there for {names}", change))
                    )
                )
    for each in placed:
        board.lift(each)
    return grounds


def _heeding_nominees(pod: Pod, board: Board) -> list[Reason]:
    """A nominee's volumes never count. Its anti-affinity does only if that rule already concerns the pod."""
    is_repelled = any(remark.nodes for remark in RULES[Reason.POD_ANTI_AFFINITY](pod, board))
    has_affinity = pod.spec.affinity or pod.spec.anti_affinity or is_repelled
    skipped = {Reason.VOLUME} if has_affinity else {Reason.VOLUME, Reason.POD_ANTI_AFFINITY}
    return [reason for reason in RULES if reason not in skipped]
