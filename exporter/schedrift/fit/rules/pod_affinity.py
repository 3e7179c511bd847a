from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from schedrift.fit.placed_pods import PlacedPods
from schedrift.fit.pod_index import Query, as_read_while_waiting
from schedrift.fit.rejection import Change, Effort, Rejection, Unknown
from schedrift.fit.snapshot import Snapshot
from schedrift.fit.work_budget import TOO_COSTLY
from schedrift.model import Node, Pod

UNREAD_NAMESPACES = "a namespaceSelector, since namespaces could not be read"


def can_count(pods: PlacedPods, keys: Iterable[str], pod: Pod, snapshot: Snapshot) -> bool:
    """Has the pod's namespace pay for counting those pods by domain."""
    steps = (pods.steps_to_count(key, snapshot.nodes.all) for key in keys)
    return snapshot.budget.spend(pod.namespace, sum(steps))


def peers_on(node: Node, pod: Pod, snapshot: Snapshot) -> list[Pod]:
    """The pods on the node that meet this pod's affinity."""
    terms = tuple(map(as_read_while_waiting, pod.spec.affinity))
    matches = snapshot.pods.follow(Query(terms, pod.namespace)) if terms else None
    return matches.surely.by_node.get(node.name, []) if matches else []


def can_start_a_domain(node: Node, key: str, pod: Pod, snapshot: Snapshot) -> bool:
    """Whether the node could be the first with that label, with no other rule the worse for it."""
    specs = (pod.spec, *(pod.spec for pod in snapshot.pods_on(node.name)))
    is_avoided = any(term.topology_key == key for spec in specs for term in spec.anti_affinity)
    is_used = snapshot.nodes.lacking([key]) != snapshot.nodes.all
    is_spread_wider = any(spread.min_domains > 1 for spread in pod.spec.spread)
    return not (is_used or is_avoided or is_spread_wider or key in pod.spec.node_keys or pod.claims)


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    if not (terms := [*map(as_read_while_waiting, pod.spec.affinity)]):
        return
    index = snapshot.nodes
    keys = sorted({term.topology_key for term in terms})
    matches = snapshot.pods.follow(Query(tuple(terms), pod.namespace))
    if matches is None or not can_count(matches.surely, keys, pod, snapshot):
        yield Unknown(index.all, TOO_COSTLY)
        return
    matches_itself = {snapshot.pods.targets(term, pod.namespace, pod.labels) for term in terms}
    beside_peers = [matches.surely.around(key) for key in keys]

    # Even the first pod of a group needs every key, or no peer could ever join it.
    allowed = index.all & ~index.lacking(keys)
    if matches.maybe.by_node or (None in matches_itself and not any(beside_peers)):
        yield Unknown(allowed, UNREAD_NAMESPACES)
    elif any(beside_peers) or False in matches_itself:
        for nodes in beside_peers:
            allowed &= nodes

    wanted = " and ".join(term.pods for term in terms)

    def domain(node: Node) -> str:
        return ", ".join(f"{key}={node.labels[key]}" for key in keys)

    def problem(node: Node) -> str:
        if absent := [key for key in keys if key not in node.labels]:
            return f"has no label {', '.join(absent)} for pod affinity"
        return f"no pod with {wanted} runs in {domain(node)}"

    def change(node: Node) -> Change:
        spec, ways = pod.spec, ["drop the pod's pod affinity"]
        if not node.labels.keys() >= {*keys}:
            if matches_itself == {True} and not keys[1:] and can_start_a_domain(node, keys[0], pod, snapshot):
                ways = [f"give {node.name} the label {keys[0]}"]
        # A new peer takes a pod slot, and other rules may count it.
        elif (
            not (terms[1:] or spec.anti_affinity or spec.spread)
            and (terms[0].selector and not terms[0].selector.repeats_a_key)
            and pod.namespace in terms[0].namespaces
            and snapshot.free[node.name].get("pods", 0) > 1
        ):
            ways.insert(0, f"run a pod with {wanted} in {domain(node)}")
        return Change((*ways,), replace(spec, affinity=()))

    yield Rejection(index.all & ~allowed, problem, change, Effort.LARGE)
