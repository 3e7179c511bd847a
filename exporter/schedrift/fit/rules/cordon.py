from collections.abc import Iterator

from schedrift.fit.board import Board
from schedrift.fit.objection import Objection, Words
from schedrift.model.node import CORDON
from schedrift.model.pod import Pod


def judge(pod: Pod, board: Board) -> Iterator[Objection]:
    if board.fleet.cordoned and pod.spec.untolerated([CORDON]):
        yield Objection(board.fleet.cordoned, lambda node: Words("is cordoned", f"uncordon {node.name}"))
