from collections.abc import Iterator

from schedrift.fit.node_index import NodeIndex, NodeSet
from schedrift.fit.rejection import Message, Rejection
from schedrift.fit.snapshot import Snapshot
from schedrift.model import Node, Pod, PodSpec


def repelled(spec: PodSpec, index: NodeIndex) -> NodeSet:
    return index.taints.repelling(spec.tolerations)


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    def message(node: Node) -> Message:
        taints = ", ".join(map(str, pod.spec.untolerated(node.taints)))
        return Message(f"has the taint {taints}", f"tolerate {taints}, or remove it from {node.name}")

    yield Rejection(repelled(pod.spec, snapshot.nodes), message)
