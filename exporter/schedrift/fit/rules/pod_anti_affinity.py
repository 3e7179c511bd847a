from collections import defaultdict
from collections.abc import Iterator

from schedrift.fit.node_index import union
from schedrift.fit.placed_pods import PlacedPods
from schedrift.fit.pod_index import Query, as_read_while_waiting
from schedrift.fit.rejection import Change, Rejection, Unknown
from schedrift.fit.rules.pod_affinity import UNREAD_NAMESPACES, can_count
from schedrift.fit.snapshot import Snapshot
from schedrift.fit.work_budget import TOO_COSTLY
from schedrift.model import Node, Pod
from schedrift.model.words import some

_MOST_NAMED = 20


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    # These hold, by topology key, the pods that this one avoids and those that avoid it.
    conflicting: dict[str, list[PlacedPods]] = defaultdict(list)
    for term in map(as_read_while_waiting, pod.spec.anti_affinity):
        key, matches = term.topology_key, snapshot.pods.follow(Query((term,), pod.namespace))
        if matches is None or not all(can_count(pods, [key], pod, snapshot) for pods in matches):
            yield Unknown(snapshot.nodes.all, TOO_COSTLY)
        else:
            conflicting[key].append(matches.surely)
            yield Unknown(matches.maybe.around(key), UNREAD_NAMESPACES)
    for term, carriers, is_sure in snapshot.pods.repelling(pod):
        if is_sure:
            conflicting[term.topology_key].append(carriers)
        else:
            yield Unknown(carriers.around(term.topology_key), UNREAD_NAMESPACES)
    for key in sorted(conflicting):
        yield _rejection(conflicting[key], key, snapshot)


def _rejection(conflicting: list[PlacedPods], key: str, snapshot: Snapshot) -> Rejection:
    def problem(node: Node) -> str:
        bit = snapshot.nodes.named([node.name])
        other = next(pods for pods in conflicting if pods.around(key) & bit).one_near(node.name, key)
        return f"anti-affinity with {other}, which runs in {key}={node.labels[key]}"

    def change(node: Node) -> Change:
        others = {id(pod): pod for pods in conflicting for pod in pods.all_near(node.name, key)}.values()
        names = some({pod.key for pod in others}, _MOST_NAMED)
        return Change((f"move {names} out of {key}={node.labels[key]}",), gone=(*others,))

    return Rejection(union(pods.around(key) for pods in conflicting), problem, change)
