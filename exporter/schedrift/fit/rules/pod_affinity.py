from collections.abc import Iterable, Iterator

from schedrift.fit.placed_pods import PlacedPods
from schedrift.fit.pod_index import Query, as_read_while_waiting
from schedrift.fit.rejection import Message, Rejection, Unknown
from schedrift.fit.snapshot import Snapshot
from schedrift.fit.work_budget import TOO_COSTLY
from schedrift.model import Node, Pod

UNREAD_NAMESPACES = "a namespaceSelector, since namespaces could not be read"


def can_count(pods: PlacedPods, keys: Iterable[str], pod: Pod, snapshot: Snapshot) -> bool:
    """Has the pod's namespace pay for counting those pods by domain."""
    return snapshot.budget.spend(
        pod.namespace, sum(pods.steps_to_count(key, snapshot.nodes.all) for key in keys)
    )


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

    def message(node: Node) -> Message:
        if absent := [key for key in keys if key not in node.labels]:
            missing = ", ".join(absent)
            return Message(
                f"has no label {missing} for pod affinity", f"give {node.name} the label {missing}"
            )
        wanted = " and ".join(term.pods for term in terms)
        domain = ", ".join(f"{key}={node.labels[key]}" for key in keys)
        return Message(f"no pod with {wanted} runs in {domain}", f"run a pod with {wanted} in {domain}")

    yield Rejection(index.all & ~allowed, message)
