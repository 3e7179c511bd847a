from collections.abc import Iterator

from schedrift.fit.board import Board
from schedrift.fit.objection import Objection, Words, saying
from schedrift.model.node import Node
from schedrift.model.pod import Pod
from schedrift.model.resources import describe, number


def judge(pod: Pod, board: Board) -> Iterator[Objection]:
    for resource, needed in pod.spec.requests.items():
        yield _against(resource, needed, pod, board)
    # Older schedulers also refuse a node that is overcommitted in what the pod does not request.
    refusal = pod.status.refusal.message if pod.status.refusal else ""
    for resource in ("cpu", "memory", "ephemeral-storage"):
        if resource not in pod.spec.requests and f"Insufficient {resource}" in refusal:
            yield Objection(
                board.overcommitted(resource),
                saying(f"is overcommitted in {resource}", f"free {resource} on an overcommitted node"),
            )


def _against(resource: str, needed: int, pod: Pod, board: Board) -> Objection:
    def words(node: Node) -> Words:
        free, offered = board.free[node.name][resource], node.allocatable.get(resource, 0)
        lack = f"needs {describe(resource, needed)}, {number(resource, max(free, 0))} free"
        if node.unusable and resource in node.unusable:
            lack += f" ({node.unusable[resource]} of its capacity not allocatable)"
        if needed <= offered:
            changes = [f"free {describe(resource, needed - free)} on {node.name}"]
        elif pod.spec.per_node:  # It can use no other node.
            changes = [f"give {node.name} another {describe(resource, needed - free)}"]
        else:
            changes = [f"add a node with {describe(resource, needed)}"]
        if free > 0:
            changes.append(f"request at most {describe(resource, free)}")
        return Words(lack, ", or ".join(changes))

    column = board.column(resource)
    return Objection(column.below(needed, board.fleet.all), words, column.largest)
