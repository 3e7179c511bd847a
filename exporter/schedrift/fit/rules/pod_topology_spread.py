from collections import Counter
from collections.abc import Iterator

from schedrift.fit.node_index import NodeSet, union
from schedrift.fit.rejection import Message, Rejection
from schedrift.fit.rules.node_affinity import selected
from schedrift.fit.rules.taint_toleration import repelled
from schedrift.fit.snapshot import Snapshot
from schedrift.model import Node, Pod, Selector, Spread


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    index = snapshot.nodes
    unlabelled = index.lacking(spread.topology_key for spread in pod.spec.spread)
    for spread in pod.spec.spread:
        counted = index.all & ~unlabelled
        if spread.honors_affinity:
            counted &= selected(pod.spec, index)
        if spread.honors_taints:
            counted &= ~repelled(pod.spec, index)
        yield _rejection(spread, counted, pod, snapshot)


def _rejection(spread: Spread, counted: NodeSet, pod: Pod, snapshot: Snapshot) -> Rejection:
    key, index, selector = spread.topology_key, snapshot.nodes, _selector(spread, pod)
    domains = index.by_label(key)
    matches = _matches_by_domain(selector, key, counted, pod.namespace, snapshot)
    every_domain_has_one = not counted & ~union(domains[domain] for domain in matches)
    fewest = min(matches.values()) if every_domain_has_one and len(matches) >= spread.min_domains else 0
    itself = selector is not None and selector.matches(pod.labels)
    skew = {domain: number + itself - fewest for domain, number in matches.items()}

    def message(node: Node) -> Message:
        if key not in node.labels:
            return Message(f"has no label {key} to spread over", f"give {node.name} the label {key}")
        domain = node.labels[key]
        return Message(
            f"{key}={domain} would have a skew of {skew[domain]}, above {spread.max_skew}",
            f"add room in another {key}, or raise maxSkew to {skew[domain]}",
        )

    crowded = union(domains[domain] for domain in skew if skew[domain] > spread.max_skew)
    return Rejection(crowded | index.lacking([key]), message)


def _selector(spread: Spread, pod: Pod) -> Selector | None:
    if spread.selector is None:
        return None
    own = {key: pod.labels[key] for key in spread.match_label_keys if key in pod.labels}
    return Selector.of(own, spread.selector.requirements) if own else spread.selector


def _matches_by_domain(
    selector: Selector | None, key: str, counted: NodeSet, namespace: str, snapshot: Snapshot
) -> Counter[str]:
    # For an empty selector, which matches every pod, the scheduler counts only nominees.
    equivalence_classes = (
        snapshot.pods.nominees() if selector == Selector() else snapshot.pods.matching(selector)
    )
    by_node = Counter(
        peer.node
        for alike in equivalence_classes
        if alike.sample.namespace == namespace
        for peer in alike.pods
        if not peer.status.terminating
    )
    matches: Counter[str] = Counter()
    for node in snapshot.nodes.members(snapshot.nodes.named(by_node) & counted):
        matches[node.labels[key]] += by_node[node.name]
    return matches
