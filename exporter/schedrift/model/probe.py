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
