"""What the cache check and `heal` must know of a system, so that they do not take its design for a fault."""

from collections.abc import Callable, Iterable, Set
from typing import NamedTuple

from schedrift.model import CacheReport, Cluster, Finding, Pod, Scope
from schedrift.scheduling import Scheduler


class NodeWatch(NamedTuple):
    """Which nodes the system keeps in its cache."""

    has_selector: bool = False
    # The system leaves these nodes out on purpose.
    skipped: Callable[[Cluster], Set[str]] = lambda _: frozenset()


class PodWatch(NamedTuple):
    """How the system keeps pods in its cache."""

    # The system does not watch finished pods.
    ignores_finished: bool = False
    # The system exits if an update moves a cached pod to another node.
    exits_if_one_moves: bool = False
    # The system may keep such a pod assumed on a node until the rest of its gang has nodes too.
    awaits_gang: Callable[[Pod], bool] = lambda _: False
    # The system has sent this unbound pod to a node, and rightly counts it there.
    is_being_bound: Callable[[Pod, Cluster], bool] = lambda *_: False
    # This says whether a report should list a waiting pod of the system's own.
    should_queue: Callable[[Pod, Cluster, CacheReport], bool] = lambda *_: True
    # Given the key of a gang, this names the queue that is charged for its pods, if that is known.
    queue_of_group: Callable[[str, Cluster], str | None] = lambda *_: None


class UntrustedParts(NamedTuple):
    """Tenants can have written parts of a report."""

    # This returns the report without those parts.
    genuine_part: Callable[[Scope], CacheReport] | None = None
    note: str = ""


class ReportChecks(NamedTuple):
    """What only this system's reports need, before and beside the common cache check."""

    untrusted_parts: Callable[[Cluster, CacheReport], UntrustedParts] = lambda *_: UntrustedParts()
    own: Callable[[Cluster, CacheReport, Scheduler], Iterable[Finding]] = lambda *_: ()
