from collections.abc import Iterator

from schedrift.fit.rejection import Message, Rejection
from schedrift.fit.snapshot import Snapshot
from schedrift.model import HostPort, Node, Pod


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    for port in pod.spec.host_ports:
        yield _rejection(port, snapshot)


def _rejection(wanted: HostPort, snapshot: Snapshot) -> Rejection:
    def message(node: Node) -> Message:
        user = snapshot.ports.user(wanted, node.name)
        return Message(f"host port {wanted} is taken by {user}", f"use another host port, or move {user}")

    return Rejection(snapshot.ports.taken_on(wanted), message)
