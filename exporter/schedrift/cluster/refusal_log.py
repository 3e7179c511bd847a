"""The refusals that schedulers write, and the changes that a cache could have missed before them."""

from collections import deque

from schedrift.cluster.change_log import compared
from schedrift.cluster.informer import Change
from schedrift.model import EarlierState, Pod, RoomChange, WrittenRefusal

# Each namespace has room of its own, so that no tenant's refusals push out another's.
_MOST_IN_A_NAMESPACE, _MOST_NAMESPACES = 8, 100
_MOST_NODE_CHANGES, _MOST_ROOM_CHANGES = 5000, 10_000


class RefusalLog:
    def __init__(self) -> None:
        self.earlier_nodes: deque[EarlierState] = deque(maxlen=_MOST_NODE_CHANGES)
        self.room_changes: deque[RoomChange] = deque(maxlen=_MOST_ROOM_CHANGES)
        self.complete_from = 0
        self._refusals: dict[str, deque[WrittenRefusal]] = {}

    @property
    def refusals(self) -> tuple[WrittenRefusal, ...]:
        return tuple(sorted((one for own in self._refusals.values() for one in own), key=lambda one: one.at))

    def note_node(self, change: Change, now: int) -> None:
        if compared(change.old) != compared(change.new):
            is_full = len(self.earlier_nodes) == _MOST_NODE_CHANGES
            self._note_gap(now if change.inferred else self.earlier_nodes[0].until if is_full else 0)
            self.earlier_nodes.append(EarlierState(change.key, change.old, now))

    def note_pod(self, change: Change, now: int) -> None:
        old, new = change.old, change.new
        if compared(old) != compared(new):
            for pod in (pod for pod in (old, new) if pod and pod.uses_room):
                is_full = len(self.room_changes) == _MOST_ROOM_CHANGES
                self._note_gap(now if change.inferred else self.room_changes[0].at if is_full else 0)
                self.room_changes.append(RoomChange(pod.key, pod.node, pod.spec.requests, pod is old, now))
        elif new and not change.inferred and _is_refused_anew(old, new):
            own = self._refusals.pop(new.namespace, None) or deque(maxlen=_MOST_IN_A_NAMESPACE)
            own.append(WrittenRefusal(new, now))
            self._refusals[new.namespace] = own
            if len(self._refusals) > _MOST_NAMESPACES:
                del self._refusals[next(iter(self._refusals))]

    def _note_gap(self, until: int) -> None:
        self.complete_from = max(self.complete_from, until)


def _is_refused_anew(old: Pod, new: Pod) -> bool:
    return new.is_pending and new.refusal_message not in ("", old.refusal_message)
