"""Holds the status of each ClusterQueue, which Kueue writes from its cache, against the live Workloads."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import and_, or_
from typing import Any, NamedTuple

from schedrift.integrations.kueue.amounts import FlavorResource
from schedrift.integrations.kueue.queues import ADMITTED, CLUSTER_QUEUES, LOCAL_QUEUES, PENDING, RESERVING
from schedrift.integrations.kueue.workloads import WORKLOADS, Counted, counted
from schedrift.model import Cluster, EarlierState

# A figure of a status is a count of Workloads, or what is reserved of one resource of one flavor.
Figure = str | FlavorResource
_Totals = Counter[tuple[str, Figure]]


class Difference(NamedTuple):
    """The figures of one ClusterQueue that no delay accounts for."""

    queue: str
    booked: Mapping[Figure, int]
    live: Mapping[Figure, int]

    def excess(self, figure: Figure) -> int:
        return self.booked.get(figure, 0) - self.live.get(figure, 0)

    @property
    def withheld(self) -> dict[FlavorResource, int]:
        return {
            each: self.excess(each)
            for each in self.booked
            if isinstance(each, tuple) and self.excess(each) > 0
        }


def can_compare(cluster: Cluster) -> bool:
    """A saved file with queues and no Workload at all may have been saved without them."""
    return all(each.objects(cluster) is not None for each in (WORKLOADS, CLUSTER_QUEUES, LOCAL_QUEUES))


def differences(
    cluster: Cluster, counts: Mapping[str, Mapping[str, int]] | None = None
) -> dict[str, Difference]:
    """By queue. `counts` take the place of those in the status."""
    if not can_compare(cluster):
        return {}
    tally, found = Tally(cluster), {}
    live, least, most = tally.bounds()
    for name, queue in (CLUSTER_QUEUES.objects(cluster) or {}).items():
        if queue.counts is None:
            continue
        stated: dict[Figure, int] = {(flavor, resource): total for flavor, resource, total in queue.reserved}
        stated.update((queue.counts | dict((counts or {}).get(name, {}))).items())
        is_open_ended = name in tally.with_unreadable
        wrong = {
            figure: booked
            for figure, booked in stated.items()
            if booked < least[name, figure] or (booked > most[name, figure] and not is_open_ended)
        }
        if wrong:
            found[name] = Difference(name, wrong, {figure: live[name, figure] for figure in wrong})
    return found


class Tally:
    """A sound status shows each Workload in some state that it has had lately."""

    def __init__(self, cluster: Cluster) -> None:
        self._history = cluster.history
        self._workloads, self._local = WORKLOADS.objects(cluster) or {}, LOCAL_QUEUES.objects(cluster) or {}
        self._earlier = cluster.history.earlier_states.get(str(WORKLOADS.group_kind), ())
        self._local_lately = self._lately(
            cluster.history.earlier_states.get(str(LOCAL_QUEUES.group_kind), ())
        )
        unreadable = {key.partition("/")[0] for key in cluster.unreadable.get(str(WORKLOADS.group_kind), ())}
        self.with_unreadable = {
            each.cluster_queue for key, each in self._local.items() if key.partition("/")[0] in unreadable
        }

    def bounds(self) -> tuple[_Totals, _Totals, _Totals]:
        """The live totals, and the least and the most that a sound status can show."""
        lately = self._lately(self._earlier)
        courses = Counter(
            (state, frozenset(lately.pop(key, ())))
            for key, each in self._workloads.items()
            if (state := counted(each)) or key in lately
        )
        courses.update((None, frozenset(states)) for states in lately.values())
        live, least, most = _Totals(), _Totals(), _Totals()
        for (state, earlier), number in courses.items():
            possible = [each for one in (state, *earlier) for each in self._possible(one)]
            for totals, part in (
                (live, possible[0]),
                (least, reduce(and_, possible)),
                (most, reduce(or_, possible)),
            ):
                totals.update({key: number * amount for key, amount in part.items()})
        return live, least, most

    def likely_ghosts(self, difference: Difference) -> Iterator[tuple[str, bool]]:
        """The Workloads that left a state which the excess could be, the latest first. True means waiting."""
        for key, state, until in reversed(self._earlier):
            if state and not self._history.is_recent(until):
                was = self._possible(state)[0]
                now = self._possible(counted(self._workloads[key]) if key in self._workloads else None)[0]
                left = was - now
                if left and all(
                    queue == difference.queue and amount <= difference.excess(figure)
                    for (queue, figure), amount in left.items()
                ):
                    yield key, state.reservation is None

    def _possible(self, state: Counted | None) -> list[_Totals]:
        """What Kueue may rightly count for that state, the likeliest first."""
        if state is None:
            return [_Totals()]
        if state.reservation:
            queue, usage = state.reservation
            totals = _Totals({(queue, RESERVING): 1, (queue, ADMITTED): int(state.is_admitted)})
            for flavor, resource, amount in usage:
                totals[queue, (flavor, resource)] += amount
            return [totals]
        queues = [self._local.get(state.local_queue), *self._local_lately.get(state.local_queue, ())]
        is_optional = state.is_optional or any(each and each.is_stopped for each in queues)
        possible = [_Totals({(each.cluster_queue, PENDING): 1} if each else {}) for each in queues]
        return possible + [_Totals()] * is_optional

    def _lately(self, earlier: Iterable[EarlierState]) -> dict[str, set[Any]]:
        states = defaultdict(set)
        for key, state, until in earlier:
            if self._history.is_recent(until):
                states[key].add(state)
        return states
