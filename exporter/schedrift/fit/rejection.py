from collections.abc import Callable
from typing import NamedTuple

from schedrift.fit.node_index import NodeSet
from schedrift.model import Node, Reason


class Message(NamedTuple):
    problem: str
    # This says what would make the node pass.
    change: str


class Rejection(NamedTuple):
    """The nodes that one rule rejects. The message is made only for a node that is shown."""

    nodes: NodeSet
    message: Callable[[Node], Message]
    # Given some of the rejected nodes, this returns those that miss by the least.
    nearest: Callable[[NodeSet], NodeSet] = lambda nodes: nodes


class FailedFilter(NamedTuple):
    reason: Reason
    rejection: Rejection


class Unknown(NamedTuple):
    """Nodes that a rule we cannot evaluate may refuse."""

    nodes: NodeSet
    about: str


def same_message(problem: str, change: str) -> Callable[[Node], Message]:
    """A message that is the same for every node."""
    return lambda _: Message(problem, change)
