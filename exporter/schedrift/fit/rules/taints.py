from collections.abc import Iterator

from schedrift.fit.board import Board
from schedrift.fit.fleet import Fleet, NodeSet, union
from schedrift.fit.objection import Objection, Words
from schedrift.model.node import Node
from schedrift.model.pod import Pod, PodSpec


def repelled(spec: PodSpec, fleet: Fleet) -> NodeSet:
    return union(nodes for taints, nodes in fleet.by_taints.items() if spec.untolerated(taints))


def judge(pod: Pod, board: Board) -> Iterator[Objection]:
    def words(node: Node) -> Words:
        taints = ", ".join(map(str, pod.spec.untolerated(node.taints)))
        return Words(f"has the taint {taints}", f"tolerate {taints}, or remove it from {node.name}")

    yield Objection(repelled(pod.spec, board.fleet), words)
