from collections.abc import Iterator

from msgspec.structs import replace

from schedrift.fit.rejection import Change, Rejection
from schedrift.fit.snapshot import Snapshot
from schedrift.model import HostPort, Node, Pod


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    for port in pod.spec.host_ports:
        yield _rejection(port, pod, snapshot)


def _rejection(wanted: HostPort, pod: Pod, snapshot: Snapshot) -> Rejection:
    def problem(node: Node) -> str:
        return f"host port {wanted} is taken by {snapshot.ports.users(wanted, node.name)[0]}"

    def change(node: Node) -> Change:
        keys = snapshot.ports.users(wanted, node.name)
        users = tuple(pod for pod in snapshot.pods_on(node.name) if pod.key in keys)
        # A pod that leaves may be one that this pod needs beside it.
        if pod.spec.affinity or pod.spec.spread or any(user.spec.per_node for user in users):
            others = tuple(port for port in pod.spec.host_ports if port != wanted)
            return Change((f"use another host port than {wanted}",), replace(pod.spec, host_ports=others))
        return Change((f"use another host port than {wanted}", f"move {', '.join(keys)}"), gone=users)

    return Rejection(snapshot.ports.taken_on(wanted), problem, change)
