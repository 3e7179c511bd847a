from collections.abc import Iterator

from schedrift.fit.rejection import Message, Rejection, same_message
from schedrift.fit.snapshot import Snapshot
from schedrift.model import Node, Pod
from schedrift.model.resources import describe, number


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    for resource, needed in pod.spec.requests.items():
        yield _rejection(resource, needed, pod, snapshot)
    # Older schedulers also refuse a node that is overcommitted in what the pod does not request.
    refusal = pod.refusal_message
    for resource in ("cpu", "memory", "ephemeral-storage"):
        if resource not in pod.spec.requests and f"Insufficient {resource}" in refusal:
            yield Rejection(
                snapshot.overcommitted(resource),
                same_message(f"is overcommitted in {resource}", f"free {resource} on an overcommitted node"),
            )


def _rejection(resource: str, needed: int, pod: Pod, snapshot: Snapshot) -> Rejection:
    def message(node: Node) -> Message:
        free, offered = snapshot.free[node.name].get(resource, 0), node.allocatable.get(resource, 0)
        problem = f"needs {describe(resource, needed)}, {number(resource, max(free, 0))} free"
        if node.unusable and resource in node.unusable:
            problem += f" ({node.unusable[resource]} of its capacity not allocatable)"
        if needed <= offered:
            changes = [f"free {describe(resource, needed - free)} on {node.name}"]
        elif pod.spec.per_node:  # The pod can use no other node.
            changes = [f"give {node.name} another {describe(resource, needed - free)}"]
        else:
            changes = [f"add a node with {describe(resource, needed)}"]
        if free > 0:
            changes.append(f"request at most {describe(resource, free)}")
        return Message(problem, ", or ".join(changes))

    free_index = snapshot.free_index(resource)
    return Rejection(free_index.below(needed, snapshot.nodes.all), message, free_index.largest)
