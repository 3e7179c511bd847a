from collections.abc import Iterator

from schedrift.fit.board import Board
from schedrift.fit.objection import Doubt, Objection, Words
from schedrift.fit.peers import as_read_while_waiting
from schedrift.fit.rules.pod_affinity import UNREAD_NAMESPACES
from schedrift.model.node import Node
from schedrift.model.pod import Pod


def judge(pod: Pod, board: Board) -> Iterator[Objection | Doubt]:
    # By topology key: the pods that this one avoids, and those that avoid it.
    rivals: dict[str, list[Pod]] = {}
    possible_rivals: dict[str, list[Pod]] = {}
    for term in map(as_read_while_waiting, pod.spec.anti_affinity):
        surely, maybe = board.peers.targeted(term)
        rivals.setdefault(term.topology_key, []).extend(surely)
        possible_rivals.setdefault(term.topology_key, []).extend(maybe)
    for term, workload in board.peers.repelling(pod):
        if (targeted := board.peers.targets(term, pod)) is not False:
            (rivals if targeted else possible_rivals).setdefault(term.topology_key, []).extend(workload.pods)

    for key in sorted(rivals):
        yield _against(rivals[key], key, board)
    for key, pods in possible_rivals.items():
        yield Doubt(board.fleet.around(board.nodes_of(pods), key), UNREAD_NAMESPACES)


def _against(rivals: list[Pod], key: str, board: Board) -> Objection:
    def words(node: Node) -> Words:
        domain, nodes = node.labels[key], board.cluster.nodes
        rival = min(pod.key for pod in rivals if nodes[pod.node].labels.get(key) == domain)
        return Words(
            f"anti-affinity with {rival}, which runs in {key}={domain}",
            f"add a node in another {key}, or move {rival}",
        )

    return Objection(board.fleet.around(board.nodes_of(rivals), key), words)
