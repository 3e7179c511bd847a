"""Watches binds and departures, and keeps the binds that a current copy of the node would have prevented."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from schedrift.clock import Clock
from schedrift.cluster.change_log import changed_parts
from schedrift.cluster.informer import Change
from schedrift.model import CORDON, Departure, Node, Pod, RefusedBind, Unmodelled

# A bind can follow its decision by this long: 15 minutes at the permit stage, and 10 for volumes.
_SLOWEST_BIND = 25 * 60
_MOST_REFUSED, _MOST_DEPARTURES, _MOST_PARTS = 5000, 5000, 100
_ANY_EVENT = "any event"
_UNSURE = {Unmodelled.NUMERIC_TOLERATIONS, Unmodelled.UNREAD_SPEC}


class _Moment(NamedTuple):
    time: float
    # Our watches of nodes and of pods can lag apart, so the resource versions must agree on the order.
    version: int


class BindLog:
    def __init__(self, clock: Clock, grace: float, node_named: Callable[[str], Node | None]) -> None:
        self.refused: dict[str, RefusedBind] = {}
        self.departures: deque[Departure] = deque(maxlen=_MOST_DEPARTURES)
        self._clock, self._grace, self._node_named = clock, grace, node_named
        # We do not know how long a node had been as it was when we first listed it.
        self._first_listed: _Moment | None = None
        self._node_changes: dict[str, dict[str, _Moment]] = {}
        self._created: dict[str, _Moment] = {}
        self._refused_on: dict[str, set[str]] = {}

    def note_first_list(self) -> None:
        self._first_listed = self._first_listed or _Moment(self._clock.monotonic(), 0)

    def note_node(self, change: Change) -> None:
        # Any event gives the scheduler a new copy of the node.
        for key in self._refused_on.pop(change.key, ()):
            del self.refused[key]
        if change.new is None:
            self._node_changes.pop(change.key, None)
        else:
            known, parts = self._node_changes.get(change.key, {}), [*changed_parts(change.old, change.new)]
            if parts and len(known) > _MOST_PARTS:
                known, parts = {}, ["identity"]
            now = _Moment(self._clock.monotonic(), change.version)
            self._node_changes[change.key] = known | dict.fromkeys([*parts, _ANY_EVENT], now)

    def note_pod(self, change: Change, server_time: int) -> None:
        key, old, new = change.key, change.old, change.new
        if old and _runs(old) and not (new and new.uid == old.uid and _runs(new)):
            group = old.group_key if old.spec.group else ""
            started = old.started or old.bound
            self.departures.append(Departure(key, old.node, group, old.spec.requests, server_time, started))
        if not (old and new and old.uid == new.uid):
            self._created.pop(key, None)
            if self.refused.pop(key, None):
                self._refused_on[old.node].discard(key)
            if new and not (new.node or change.inferred):
                self._created[key] = _Moment(self._clock.monotonic(), change.version)
        elif new.node and not old.node:
            earliest = _Moment(self._clock.monotonic() - _SLOWEST_BIND, change.version)
            decided = max(self._created.pop(key, earliest), earliest)
            if not change.inferred and len(self.refused) < _MOST_REFUSED:
                self._judge(new, decided, server_time)

    def _judge(self, pod: Pod, decided: _Moment, server_time: int) -> None:
        node, first_listed = self._node_named(pod.node), self._first_listed
        if not (node and first_listed) or _UNSURE.intersection(pod.spec.unmodelled):
            return
        changes = self._node_changes.get(node.name, {})
        latest = changes.get(_ANY_EVENT, first_listed)
        if latest.time > decided.time or latest.version > decided.version:
            # The scheduler may have decided on a stale copy, and have a current one by now.
            return
        for refused, parts in _refusals(pod, node, server_time):
            since = max(changes.get(part, first_listed) for part in ("identity", *parts))
            if since.time < decided.time - self._grace and since.version < decided.version:
                self.refused[pod.key] = refused
                self._refused_on.setdefault(node.name, set()).add(pod.key)
                return


def _runs(pod: Pod) -> bool:
    return pod.uses_room and not pod.status.terminating


def _refusals(pod: Pod, node: Node, at: int) -> Iterator[tuple[RefusedBind, list[str]]]:
    """Each rule by which the node refuses the pod, with the parts of the node that it reads."""
    if node.cordoned and pod.spec.untolerated([CORDON]):
        yield RefusedBind(pod.uid, "cordoned", at=at), ["taints"]
    if taints := pod.spec.untolerated(node.taints):
        yield RefusedBind(pod.uid, "taint", tuple(map(str, taints)), at), ["taints"]
    if not pod.spec.selects(node.name, node.labels):
        yield RefusedBind(pod.uid, "node_affinity", at=at), [f"label {key}" for key in pod.spec.node_keys]
