from collections.abc import Iterator

from schedrift.fit.board import Board
from schedrift.fit.fleet import Fleet, NodeSet
from schedrift.fit.objection import Objection, Words
from schedrift.model.node import Node
from schedrift.model.pod import Pod, PodSpec
from schedrift.model.selectors import NodeTerm


def selected(spec: PodSpec, fleet: Fleet) -> NodeSet:
    by_selector = fleet.matching(spec.node_selector)
    return by_selector if spec.node_terms is None else by_selector & fleet.matching_any(spec.node_terms)


def unmet(spec: PodSpec, node: Node) -> str:
    """The requirements that the node fails, of the node selector and of the term that comes closest."""

    def failed(term: NodeTerm) -> list[str]:
        labels = [each for each in term.labels.requirements if not each.accepts(node.labels.get(each.key))]
        return [
            *map(str, labels),
            *(str(each) for each in term.fields.requirements if not each.accepts(node.name)),
        ]

    missed = failed(NodeTerm(spec.node_selector))
    if spec.node_terms is not None:
        alternatives = (failed(term) for term in spec.node_terms if not term.is_empty)
        closest = min(alternatives, key=len, default=["an empty node affinity"])
        missed += closest
    return ", ".join(missed)


def judge(pod: Pod, board: Board) -> Iterator[Objection]:
    def words(node: Node) -> Words:
        missed = unmet(pod.spec, node)
        return Words(
            f"does not match {missed}", f"make {node.name} match {missed}, or drop that from the pod"
        )

    yield Objection(board.fleet.all & ~selected(pod.spec, board.fleet), words)
