from collections import Counter
from collections.abc import Iterator

from schedrift.fit.board import Board
from schedrift.fit.fleet import NodeSet, union
from schedrift.fit.objection import Objection, Words
from schedrift.fit.rules.node_affinity import selected
from schedrift.fit.rules.taints import repelled
from schedrift.model.node import Node
from schedrift.model.pod import Pod, Spread
from schedrift.model.selectors import Selector


def judge(pod: Pod, board: Board) -> Iterator[Objection]:
    fleet = board.fleet
    unlabelled = fleet.lacking(spread.topology_key for spread in pod.spec.spread)
    for spread in pod.spec.spread:
        counted = fleet.all & ~unlabelled
        if spread.honors_affinity:
            counted &= selected(pod.spec, fleet)
        if spread.honors_taints:
            counted &= ~repelled(pod.spec, fleet)
        yield _against(spread, counted, pod, board)


def _against(spread: Spread, counted: NodeSet, pod: Pod, board: Board) -> Objection:
    key, fleet, selector = spread.topology_key, board.fleet, _selector(spread, pod)
    domains = fleet.by_label(key)
    matches = _matches_by_domain(selector, key, counted, pod.namespace, board)
    every_domain_has_one = not counted & ~union(domains[domain] for domain in matches)
    fewest = min(matches.values()) if every_domain_has_one and len(matches) >= spread.min_domains else 0
    itself = selector is not None and selector.matches(pod.labels)
    skew = {domain: number + itself - fewest for domain, number in matches.items()}

    def words(node: Node) -> Words:
        if key not in node.labels:
            return Words(f"has no label {key} to spread over", f"give {node.name} the label {key}")
        domain = node.labels[key]
        return Words(
            f"{key}={domain} would have a skew of {skew[domain]}, above {spread.max_skew}",
            f"add room in another {key}, or raise maxSkew to {skew[domain]}",
        )

    crowded = union(domains[domain] for domain in skew if skew[domain] > spread.max_skew)
    return Objection(crowded | fleet.lacking([key]), words)


def _selector(spread: Spread, pod: Pod) -> Selector | None:
    if spread.selector is None:
        return None
    own = {key: pod.labels[key] for key in spread.match_label_keys if key in pod.labels}
    return Selector.of(own, spread.selector.requirements) if own else spread.selector


def _matches_by_domain(
    selector: Selector | None, key: str, counted: NodeSet, namespace: str, board: Board
) -> Counter[str]:
    # For an empty selector, which matches every pod, the scheduler counts only nominees.
    workloads = board.peers.nominees() if selector == Selector() else board.peers.matching(selector)
    by_node = Counter(
        peer.node
        for workload in workloads
        if workload.sample.namespace == namespace
        for peer in workload.pods
        if not peer.status.terminating
    )
    matches: Counter[str] = Counter()
    for node in board.fleet.members(board.fleet.named(by_node) & counted):
        matches[node.labels[key]] += by_node[node.name]
    return matches
