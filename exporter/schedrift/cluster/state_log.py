"""What custom objects counted as before they changed, since a total that a system writes trails them."""

from collections import defaultdict, deque
from typing import Any

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.informer import Change
from schedrift.model import Departure, EarlierState

# Beyond the recent ones, so many are kept as the likely causes of a wrong total.
_MOST_OLDER = 2000


class StateLog:
    def __init__(self, grace: float) -> None:
        self._grace = grace
        self._states: dict[str, deque[EarlierState]] = defaultdict(deque)
        self.releases: deque[Departure] = deque(maxlen=_MOST_OLDER)

    def note(self, resource: CustomResource[Any], change: Change, now: int) -> None:
        if resource.holds and change.old and change.new:
            held = resource.holds(change.old)
            if held and not resource.holds(change.new):
                self.releases.append(Departure(change.key, "", "", held[0], now, held[1]))
        if resource.state is None:
            return
        old, new = (None if value is None else resource.state(value) for value in (change.old, change.new))
        if old != new:
            states = self._states[str(resource.group_kind)]
            states.append(EarlierState(change.key, old, now))
            while len(states) > _MOST_OLDER and states[_MOST_OLDER].until < now - self._grace:
                states.popleft()

    def states(self) -> dict[str, tuple[EarlierState, ...]]:
        return {kind: tuple(states) for kind, states in self._states.items()}
