from collections.abc import Iterator

from schedrift.fit.node_index import NodeIndex, NodeSet
from schedrift.fit.rejection import Message, Rejection
from schedrift.fit.snapshot import Snapshot
from schedrift.model import Node, NodeTerm, Pod, PodSpec


def selected(spec: PodSpec, index: NodeIndex) -> NodeSet:
    by_selector = index.matching(spec.node_selector)
    return by_selector if spec.node_terms is None else by_selector & index.matching_any(spec.node_terms)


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


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    def message(node: Node) -> Message:
        missed = unmet(pod.spec, node)
        return Message(
            f"does not match {missed}", f"make {node.name} match {missed}, or drop that from the pod"
        )

    yield Rejection(snapshot.nodes.all & ~selected(pod.spec, snapshot.nodes), message)
