"""What our watches saw happen, which no single instant of the cluster shows."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from schedrift.model.pod import Pod
from schedrift.model.resources import Resources
from schedrift.model.values import Value


class RefusedBind(Value, frozen=True):
    """A pod was bound to a node that had long refused it."""

    uid: str
    rule: Literal["cordoned", "taint", "node_affinity"]
    # These are the taints that the pod does not tolerate, if the rule is `taint`.
    taints: tuple[str, ...] = ()
    # This is the time of the bind, by the API server's clock.
    at: int = 0


class Departure(Value, frozen=True):
    """A pod was deleted, began to terminate or finished."""

    key: str
    node: str
    # This is the namespace/name of the pod's gang, if it has one.
    group: str
    requests: Resources
    at: int
    started: int | None = None


class EarlierState(NamedTuple):
    """What a custom object counted as until it changed. None means nothing, as for one that did not exist."""

    key: str
    state: Any
    until: int


class RoomChange(NamedTuple):
    """A pod began to take room on a node, or ceased to."""

    pod: str
    node: str
    requests: Resources
    has_left: bool
    at: int


class WrittenRefusal(NamedTuple):
    """A refusal has no time of its own, so this is when our watch saw it written."""

    pod: Pod
    at: int


@dataclass(frozen=True)
class History:
    # These are the resource versions at which we saw pods bound and nodes relabelled.
    binds: Mapping[str, int] = field(default_factory=dict)  # by pod
    relabels: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # by node, then label
    refused_binds: Mapping[str, RefusedBind] = field(default_factory=dict)  # by pod
    # Only the latest are kept, the oldest first.
    departures: tuple[Departure, ...] = ()
    # These custom objects were made to give up what they held. They have no node and no group.
    releases: tuple[Departure, ...] = ()
    # A healthy scheduler may not yet have acted on what happened from this time on.
    recent_from: float | None = None
    # These are by `Kind.group`, the oldest first. All recent ones are kept, and some older.
    earlier_states: Mapping[str, tuple[EarlierState, ...]] = field(default_factory=dict)
    # These three have the oldest first. The last two lack nothing from `complete_from` on.
    refusals: tuple[WrittenRefusal, ...] = ()
    earlier_nodes: tuple[EarlierState, ...] = ()
    room_changes: tuple[RoomChange, ...] = ()
    complete_from: int = 0

    @cached_property
    def departures_by_node(self) -> Mapping[str, list[Departure]]:
        """Of each name only the last departure counts, since a new pod replaces the old in a cache."""
        by_node = defaultdict(list)
        for last in {departure.key: departure for departure in self.departures}.values():
            by_node[last.node].append(last)
        return dict(by_node)

    def has_only_aged(self, earlier: "History") -> bool:
        """Whether no work has left or changed its state since then, and none had done so lately."""
        latest = (states[-1].until for states in earlier.earlier_states.values() if states)
        return not any(map(earlier.is_recent, latest)) and all(
            getattr(self, name) == getattr(earlier, name)
            for name in ("departures", "releases", "earlier_states")
        )

    def is_recent(self, time: int | None) -> bool:
        return self.recent_from is not None and time is not None and time >= self.recent_from
