from collections.abc import Iterator

from schedrift.fit.board import Board
from schedrift.fit.objection import Objection, Words
from schedrift.model.node import Node
from schedrift.model.pod import ANY_ADDRESS, HostPort, Pod


def judge(pod: Pod, board: Board) -> Iterator[Objection]:
    for port in pod.spec.host_ports:
        yield _against(port, board)


def _against(wanted: HostPort, board: Board) -> Objection:
    users = [pod for port, pods in board.port_users.items() if _clash(port, wanted) for pod in pods]

    def words(node: Node) -> Words:
        user = min(pod.key for pod in users if pod.node == node.name)
        return Words(f"host port {wanted} is taken by {user}", f"use another host port, or move {user}")

    return Objection(board.nodes_of(users), words)


def _clash(one: HostPort, other: HostPort) -> bool:
    same_port = (one.port, one.protocol) == (other.port, other.protocol)
    return same_port and (one.address == other.address or ANY_ADDRESS in (one.address, other.address))
