from collections.abc import Iterator

from schedrift.fit.pod_index import as_read_while_waiting
from schedrift.fit.rejection import Message, Rejection, Unknown
from schedrift.fit.rules.pod_affinity import UNREAD_NAMESPACES
from schedrift.fit.snapshot import Snapshot
from schedrift.model import Node, Pod


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    # These hold, by topology key, the pods that this one avoids and those that avoid it.
    conflicting: dict[str, list[Pod]] = {}
    maybe_conflicting: dict[str, list[Pod]] = {}
    for term in map(as_read_while_waiting, pod.spec.anti_affinity):
        surely, maybe = snapshot.pods.targeted(term)
        conflicting.setdefault(term.topology_key, []).extend(surely)
        maybe_conflicting.setdefault(term.topology_key, []).extend(maybe)
    for term, alike in snapshot.pods.repelling(pod):
        if (targeted := snapshot.pods.targets(term, pod)) is not False:
            (conflicting if targeted else maybe_conflicting).setdefault(term.topology_key, []).extend(
                alike.pods
            )

    for key in sorted(conflicting):
        yield _rejection(conflicting[key], key, snapshot)
    for key, pods in maybe_conflicting.items():
        yield Unknown(snapshot.nodes.around(snapshot.nodes_of(pods), key), UNREAD_NAMESPACES)


def _rejection(conflicting: list[Pod], key: str, snapshot: Snapshot) -> Rejection:
    def message(node: Node) -> Message:
        domain, nodes = node.labels[key], snapshot.cluster.nodes
        other = min(pod.key for pod in conflicting if nodes[pod.node].labels.get(key) == domain)
        return Message(
            f"anti-affinity with {other}, which runs in {key}={domain}",
            f"add a node in another {key}, or move {other}",
        )

    return Rejection(snapshot.nodes.around(snapshot.nodes_of(conflicting), key), message)
