from collections.abc import Iterator

from schedrift.fit.board import Board
from schedrift.fit.objection import Doubt, Objection, Words
from schedrift.fit.peers import as_read_while_waiting
from schedrift.model.node import Node
from schedrift.model.pod import Pod

UNREAD_NAMESPACES = "a namespaceSelector, since namespaces could not be read"


def judge(pod: Pod, board: Board) -> Iterator[Objection | Doubt]:
    if not (terms := [*map(as_read_while_waiting, pod.spec.affinity)]):
        return
    fleet = board.fleet
    keys = sorted({term.topology_key for term in terms})
    peers, possible_peers = board.peers.targeted(*terms)
    matches_itself = {board.peers.targets(term, pod) for term in terms}
    beside_peers = [fleet.around(board.nodes_of(peers), key) for key in keys]

    # Even the first pod of a group needs every key, or no peer could ever join it.
    allowed = fleet.all & ~fleet.lacking(keys)
    if possible_peers or (None in matches_itself and not any(beside_peers)):
        yield Doubt(allowed, UNREAD_NAMESPACES)
    elif any(beside_peers) or False in matches_itself:
        for nodes in beside_peers:
            allowed &= nodes

    def words(node: Node) -> Words:
        if absent := [key for key in keys if key not in node.labels]:
            missing = ", ".join(absent)
            return Words(f"has no label {missing} for pod affinity", f"give {node.name} the label {missing}")
        wanted = " and ".join(term.pods for term in terms)
        domain = ", ".join(f"{key}={node.labels[key]}" for key in keys)
        return Words(f"no pod with {wanted} runs in {domain}", f"run a pod with {wanted} in {domain}")

    yield Objection(fleet.all & ~allowed, words)
