from collections.abc import Iterator

from msgspec.structs import replace

from schedrift.fit.node_index import NodeSet, union
from schedrift.fit.placed_pods import DomainCounts, PlacedPods
from schedrift.fit.pod_index import Query
from schedrift.fit.rejection import Change, Effort, Rejection, Unknown
from schedrift.fit.rules.node_affinity import selected
from schedrift.fit.rules.pod_affinity import can_start_a_domain
from schedrift.fit.rules.taint_toleration import repelled
from schedrift.fit.snapshot import Snapshot
from schedrift.fit.work_budget import TOO_COSTLY
from schedrift.model import AffinityTerm, Node, Pod, Selector, Spread


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    index = snapshot.nodes
    unlabelled = index.lacking(spread.topology_key for spread in pod.spec.spread)
    for spread in pod.spec.spread:
        counted = index.all & ~unlabelled
        if spread.honors_affinity:
            counted &= selected(pod.spec, index)
        if spread.honors_taints:
            counted &= ~repelled(pod.spec, index)
        selector = _selector(spread, pod)
        pods = _matching(selector, pod, snapshot)
        if pods and snapshot.budget.spend(pod.namespace, pods.steps_to_count(spread.topology_key, counted)):
            itself = selector is not None and selector.matches(pod.labels)
            domains = pods.domains(spread.topology_key, counted)
            yield _rejection(spread, domains, counted, itself, pod, snapshot)
        else:
            yield Unknown(index.all, TOO_COSTLY)


def _rejection(
    spread: Spread, counts: DomainCounts, counted: NodeSet, itself: bool, pod: Pod, snapshot: Snapshot
) -> Rejection:
    key, by_count = spread.topology_key, counts.nodes_by_count
    every_domain_has_one = not counted & ~counts.occupied
    has_enough_domains = every_domain_has_one and counts.occupied_domains >= spread.min_domains
    fewest = min(by_count, default=0) if has_enough_domains else 0

    def skew(node: Node) -> int:
        return counts.by_domain[node.labels[key]] + itself - fewest

    def problem(node: Node) -> str:
        if key not in node.labels:
            return f"has no label {key} to spread over"
        return f"{key}={node.labels[key]} would have a skew of {skew(node)}, above {spread.max_skew}"

    def change(node: Node) -> Change:
        others = tuple(other for other in pod.spec.spread if other is not spread)
        if key in node.labels:
            raised = (*others, replace(spread, max_skew=skew(node)))
            remedy = f"raise the maxSkew over {key} to {skew(node)}"
            return Change((remedy,), replace(pod.spec, spread=raised))
        is_first = can_start_a_domain(node, key, pod, snapshot)
        way = f"give {node.name} the label {key}" if is_first else f"drop the pod's spread over {key}"
        return Change((way,), replace(pod.spec, spread=others))

    crowded = union(nodes for number, nodes in by_count.items() if number + itself - fewest > spread.max_skew)
    return Rejection(crowded | snapshot.nodes.lacking([key]), problem, change, Effort.LARGE)


def _selector(spread: Spread, pod: Pod) -> Selector | None:
    if spread.selector is None:
        return None
    own = {key: pod.labels[key] for key in spread.match_label_keys if key in pod.labels}
    return Selector.of(own, spread.selector.requirements) if own else spread.selector


def _matching(selector: Selector | None, pod: Pod, snapshot: Snapshot) -> PlacedPods | None:
    if selector == Selector():
        # For an empty selector, which matches every pod, the scheduler counts only nominees.
        nominees = (nominee for nominee in snapshot.assumed_nominees if nominee.namespace == pod.namespace)
        return PlacedPods(snapshot.nodes, nominees)
    query = Query((AffinityTerm("", selector, (pod.namespace,)),), pod.namespace, counts_terminating=False)
    matches = snapshot.pods.follow(query)
    return matches.surely if matches else None
