from collections.abc import Iterator

from schedrift.fit.rejection import Message, Rejection
from schedrift.fit.snapshot import Snapshot
from schedrift.model import ANY_ADDRESS, HostPort, Node, Pod


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    for port in pod.spec.host_ports:
        yield _rejection(port, snapshot)


def _rejection(wanted: HostPort, snapshot: Snapshot) -> Rejection:
    users = [pod for port, pods in snapshot.port_users.items() if _clash(port, wanted) for pod in pods]

    def message(node: Node) -> Message:
        user = min(pod.key for pod in users if pod.node == node.name)
        return Message(f"host port {wanted} is taken by {user}", f"use another host port, or move {user}")

    return Rejection(snapshot.nodes_of(users), message)


def _clash(one: HostPort, other: HostPort) -> bool:
    same_port = (one.port, one.protocol) == (other.port, other.protocol)
    return same_port and (one.address == other.address or ANY_ADDRESS in (one.address, other.address))
