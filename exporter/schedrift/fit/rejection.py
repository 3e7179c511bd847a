from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import NamedTuple

from schedrift.fit.node_index import NodeSet
from schedrift.model import Node, Pod, PodSpec, Reason


class Effort(IntEnum):
    """How much it takes to make a node pass one rule. The efforts of several rules add up."""

    WAIT = 0
    # Move a pod, uncordon the node, or tolerate a taint.
    SMALL = 1
    # Give up something that the pod asked for, or enlarge the node.
    LARGE = 2
    OTHER_NODE = 5


class Change(NamedTuple):
    """What would make a node pass a rule. If it has a `spec` or `gone`, it can be tried on the snapshot."""

    # Any one of these is enough.
    ways: tuple[str, ...]
    # A pod with this spec fares on the node as the pod would after the change.
    spec: PodSpec | None = None
    gone: tuple[Pod, ...] = ()
    # A new node would serve better than the first of the ways.
    suggests_new_node: bool = False


class Rejection(NamedTuple):
    """The nodes that one rule rejects. Words are made only for a node that is shown."""

    nodes: NodeSet
    problem: Callable[[Node], str]
    change: Callable[[Node], Change]
    effort: Effort = Effort.SMALL
    # This gives those of the nodes that take another effort. A later entry overrides an earlier one.
    other_efforts: Callable[[], Iterable[tuple[Effort, NodeSet]]] = tuple
    # Given some of the rejected nodes, this returns those that miss by the least.
    nearest: Callable[[NodeSet], NodeSet] = lambda nodes: nodes
    # If one of the nodes passes all other rules, the scheduler fails there and tries no other.
    ends_the_attempt: bool = False

    @classmethod
    def alike(
        cls, nodes: NodeSet, problem: str, change: Change, effort: Effort = Effort.SMALL
    ) -> "Rejection":
        """A rejection whose words are the same for every node."""
        return cls(nodes, lambda _: problem, lambda _: change, effort)


class FailedFilter(NamedTuple):
    reason: Reason
    rejection: Rejection


class Unknown(NamedTuple):
    """Nodes that a rule we cannot evaluate may refuse."""

    nodes: NodeSet
    about: str
    ends_the_attempt: bool = False
