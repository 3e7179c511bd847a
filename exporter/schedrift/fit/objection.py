from collections.abc import Callable
from typing import NamedTuple

from schedrift.fit.fleet import NodeSet
from schedrift.model.node import Node


class Words(NamedTuple):
    lack: str
    change: str


class Objection(NamedTuple):
    """What one rule holds against some nodes. Its words are made only for a node that is shown."""

    nodes: NodeSet
    words: Callable[[Node], Words]
    # Of some of these nodes, the ones that miss by the least.
    nearest: Callable[[NodeSet], NodeSet] = lambda nodes: nodes


class Doubt(NamedTuple):
    """Nodes that a rule we cannot evaluate may refuse."""

    nodes: NodeSet
    about: str


def saying(lack: str, change: str) -> Callable[[Node], Words]:
    """The same words for every node."""
    return lambda _: Words(lack, change)
