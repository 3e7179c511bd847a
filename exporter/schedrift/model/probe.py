"""What a probe asks a scheduler about its cached nodes, and what the refusal of that probe says."""

from collections.abc import Mapping
from typing import NamedTuple

from schedrift.model.pod import Toleration
from schedrift.model.selectors import Requirement


class Question(NamedTuple):
    """How many of these nodes, each with its labels, would take a pod with these tolerations and requests?"""

    nodes: Mapping[str, tuple[Requirement, ...]]
    tolerations: tuple[Toleration, ...]
    requests: Mapping[str, int]
    # We expect the scheduler not to know these names.
    names_are_gone: bool = False


class Answer(NamedTuple):
    # This many of the nodes would take the pod.
    accepting: int
    # This many more got as far as their room, and have no pod slot left.
    full: int = 0
    cached_nodes: int | None = None
    # The scheduler stopped at a name that it does not know, and counted nothing.
    is_cut_short: bool = False


class Tally(NamedTuple):
    """What the refusal of any pod says of a cache. A node counts under the first filter that refuses it."""

    # These are by `NODES`, by a `Reason`, and by each resource that is lacking.
    counts: Mapping[str, int]
    # No filter ran on any node, since the cache has none of those that the pod names.
    has_tried_none: bool = False


NODES = "nodes"
