from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from schedrift.fit.node_index import NodeIndex, NodeSet
from schedrift.fit.rejection import Change, Effort, Rejection
from schedrift.fit.snapshot import Snapshot
from schedrift.model import HOSTNAME, Node, NodeTerm, Pod, PodSpec, Selector


def selected(spec: PodSpec, index: NodeIndex) -> NodeSet:
    by_selector = index.matching(spec.node_selector)
    return by_selector if spec.node_terms is None else by_selector & index.matching_any(spec.node_terms)


def unmet(spec: PodSpec, node: Node) -> str:
    """The requirements that the node fails, of the node selector and of the term that comes closest."""

    def failed(term: NodeTerm) -> list[str]:
        labels = [
            requirement
            for requirement in term.labels.requirements
            if not requirement.accepts(node.labels.get(requirement.key))
        ]
        return [
            *map(str, labels),
            *(
                str(requirement)
                for requirement in term.fields.requirements
                if not requirement.accepts(node.name)
            ),
        ]

    missed = failed(NodeTerm(spec.node_selector))
    if spec.node_terms is not None:
        alternatives = (failed(term) for term in spec.node_terms if not term.is_empty)
        closest = min(alternatives, key=len, default=["an empty node affinity"])
        missed += closest
    return ", ".join(missed)


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    yield Rejection(
        snapshot.nodes.all & ~selected(pod.spec, snapshot.nodes),
        lambda node: f"does not match {unmet(pod.spec, node)}",
        lambda node: _change(pod, node, snapshot),
        Effort.LARGE,
    )


def _change(pod: Pod, node: Node, snapshot: Snapshot) -> Change:
    spec = pod.spec
    terms = spec.node_terms
    if terms is not None and not any(term.matches(node.name, node.labels) for term in terms):
        if len(terms) != 1 or terms[0].fields.requirements or terms[0].is_empty:
            return Change(("drop the pod's node affinity",), replace(spec, node_terms=None))
        term = NodeTerm(_met(terms[0].labels, node))
        terms = None if term.is_empty else (term,)
    relaxed = replace(spec, node_selector=_met(spec.node_selector, node), node_terms=terms)
    missed = unmet(spec, node)
    if _can_be_relabelled(pod, node, snapshot):
        return Change((f"make {node.name} match {missed}", "drop that from the pod"), relaxed)
    return Change((f"drop {missed} from the pod",), relaxed)


def _met(selector: Selector, node: Node) -> Selector:
    return Selector(
        tuple(
            requirement
            for requirement in selector.requirements
            if requirement.accepts(node.labels.get(requirement.key))
        )
    )


def _can_be_relabelled(pod: Pod, node: Node, snapshot: Snapshot) -> bool:
    """A new label can move the node to another topology domain, or break another requirement on its key."""
    spec = pod.spec
    selectors = (spec.node_selector, *(term.labels for term in spec.node_terms or ()))
    wanted = [requirement for selector in selectors for requirement in selector.requirements]
    uses = Counter(requirement.key for requirement in wanted)
    missed = {
        requirement.key for requirement in wanted if not requirement.accepts(node.labels.get(requirement.key))
    }
    domains = {HOSTNAME, *(term.topology_key for term, *_ in snapshot.pods.repelling(pod))}
    is_tied = spec.has_rules_between_pods or pod.claims or missed & domains
    return not is_tied and all(uses[key] == 1 for key in missed)
