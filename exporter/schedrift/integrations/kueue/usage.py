"""Holds the status of each ClusterQueue, which Kueue writes from its cache, against the live Workloads."""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property, reduce
from operator import and_, itemgetter, or_
from typing import Any, NamedTuple

from schedrift.integrations.kueue.amounts import Figure, FlavorResource
from schedrift.integrations.kueue.queues import ADMITTED, CLUSTER_QUEUES, LOCAL_QUEUES, PENDING, RESERVING
from schedrift.integrations.kueue.steady_excess import Span, SteadyExcess, steady_excess
from schedrift.integrations.kueue.workloads import WORKLOADS, Counted, Reservation, counted
from schedrift.model import Cluster, EarlierState, History

_Totals = Counter[tuple[str, Figure]]


class Difference(NamedTuple):
    """The figures of one ClusterQueue that no delay accounts for."""

    queue: str
    reported: Mapping[Figure, int]
    live: Mapping[Figure, int]
    # In a busy queue, this is about when the figures parted.
    since: int | None = None

    def excess(self, figure: Figure) -> int:
        return self.reported.get(figure, 0) - self.live.get(figure, 0)

    @property
    def withheld(self) -> dict[FlavorResource, int]:
        return {
            figure: self.excess(figure)
            for figure in self.reported
            if isinstance(figure, tuple) and self.excess(figure) > 0
        }


def can_compare(cluster: Cluster) -> bool:
    """A saved file with queues and no Workload at all may have been saved without them."""
    return all(
        resource.objects(cluster) is not None for resource in (WORKLOADS, CLUSTER_QUEUES, LOCAL_QUEUES)
    )


def differences(
    cluster: Cluster, counts: Mapping[str, Mapping[str, int]] | None = None
) -> dict[str, Difference]:
    """By queue. `counts` take the place of those in the status."""
    if not can_compare(cluster):
        return {}
    tally, found = Tally(cluster), {}
    (live, least, most), steady = tally.bounds(), _steady_excesses(cluster, tally)
    for name, queue in (CLUSTER_QUEUES.objects(cluster) or {}).items():
        if queue.counts is None:
            continue
        stated, right = queue.figures, {}
        stated.update((counts or {}).get(name, {}).items())
        is_open_ended = name in tally.with_unreadable
        for figure, reported in stated.items():
            if (excess := steady.get((name, figure))) and not is_open_ended:
                right[figure] = max(reported - excess.amount, 0)
            elif reported < least[name, figure] or (reported > most[name, figure] and not is_open_ended):
                right[figure] = live[name, figure]
        if right:
            starts = (steady[name, figure].since for figure in right if (name, figure) in steady)
            since = max(starts, default=None)
            found[name] = Difference(name, {figure: stated[figure] for figure in right}, right, since)
    return found


def unattributed(cluster: Cluster) -> list[Reservation]:
    """What each queue rightly counts for Workloads that we cannot read, or do not take for holders."""
    tally, found = Tally(dataclasses.replace(cluster, history=History())), []
    workloads = (WORKLOADS.objects(cluster) or {}).values()
    if not (
        tally.with_unreadable or any(workload.reservation and not workload.held for workload in workloads)
    ):
        return []
    live, _, most = tally.bounds()
    for name, queue in (CLUSTER_QUEUES.objects(cluster) or {}).items():
        usage = tuple(
            (flavor, resource, reported - live[key])
            for flavor, resource, reported in queue.reserved
            if reported > live[key := (name, (flavor, resource))]
            and (reported <= most[key] or name in tally.with_unreadable)
        )
        found += [Reservation(name, usage)] if usage else []
    return found


def _steady_excesses(cluster: Cluster, tally: "Tally") -> dict[tuple[str, Figure], SteadyExcess]:
    """In a busy queue, the states that its Workloads have had lately could add up to nearly any status."""
    history, queues, found = cluster.history, CLUSTER_QUEUES.objects(cluster) or {}, {}
    if history.recent_from is None or cluster.now is None:
        return {}
    statuses = defaultdict(list)
    for name, figures, until in history.earlier_states.get(str(CLUSTER_QUEUES.group_kind), ()):
        statuses[name].append((until, dict(figures or ())))
    for (name, figure), live in tally.series().items():
        if name in queues and figure in (now := queues[name].figures):
            states = (*statuses[name], (math.inf, now))
            stated = ((until, figures.get(figure, 0)) for until, figures in states)
            reported = [Span(until, amount, amount) for until, amount in stated]
            if excess := steady_excess(reported, live, int(history.recent_from), cluster.now):
                found[name, figure] = excess
    return found


class Tally:
    """A sound status shows each Workload in some state that it has had lately."""

    def __init__(self, cluster: Cluster) -> None:
        self._history = cluster.history
        self._workloads, self._local = WORKLOADS.objects(cluster) or {}, LOCAL_QUEUES.objects(cluster) or {}
        self._earlier = cluster.history.earlier_states.get(str(WORKLOADS.group_kind), ())
        earlier_local = cluster.history.earlier_states.get(str(LOCAL_QUEUES.group_kind), ())
        self._local_lately = self._lately(earlier_local)
        queues = (CLUSTER_QUEUES.objects(cluster) or {}).items()
        self._concurrent = {name for name, queue in queues if queue.admits_concurrently}
        unreadable = {key.partition("/")[0] for key in cluster.unreadable.get(str(WORKLOADS.group_kind), ())}
        self.with_unreadable = {
            queue.cluster_queue for key, queue in self._local.items() if key.partition("/")[0] in unreadable
        }

    def bounds(self) -> tuple[_Totals, _Totals, _Totals]:
        """The live totals, and the least and the most that a sound status can show."""
        lately = self._lately(self._earlier)
        histories = Counter(
            (state, frozenset(lately.pop(key, ())))
            for key, workload in self._workloads.items()
            if (state := counted(workload)) or key in lately
        )
        histories.update((None, frozenset(states)) for states in lately.values())
        live, least, most = _Totals(), _Totals(), _Totals()
        for (state, earlier), number in histories.items():
            possible = [totals for one in (state, *earlier) for totals in self._possible(one)]
            for totals, part in (
                (live, possible[0]),
                (least, reduce(and_, possible)),
                (most, reduce(or_, possible)),
            ):
                totals.update({key: number * amount for key, amount in part.items()})
        return live, least, most

    def series(self) -> dict[tuple[str, Figure], list[Span]]:
        """The values over time of each total that has changed, if any has lately."""
        if not (self._earlier and self._history.is_recent(self._earlier[-1].until)):
            return {}
        states = {key: counted(workload) for key, workload in self._workloads.items()}
        least, most, series = _Totals(), _Totals(), dict[tuple[str, Figure], list[Span]]()

        @cache
        def bounds(state: Counted | None) -> tuple[_Totals, _Totals]:
            return reduce(and_, possible := self._possible(state)), reduce(or_, possible)

        def add(state: Counted | None, times: int) -> None:
            for totals, part in zip((least, most), bounds(state), strict=True):
                totals.update({key: times * amount for key, amount in part.items()})

        for state, number in Counter(states.values()).items():
            add(state, number)
        for key, state, until in reversed(self._earlier):
            later, states[key] = states.get(key), state
            changed = bounds(later)[1].keys() | bounds(state)[1].keys()
            for total in changed - series.keys():
                series[total] = [Span(math.inf, least[total], most[total])]
            add(later, -1)
            add(state, 1)
            for total in changed:
                series[total].append(Span(until, least[total], most[total]))
        return {key: spans[::-1] for key, spans in series.items()}

    def likely_ghosts(self, difference: Difference) -> list[tuple[str, bool]]:
        """The Workloads that left a state which the excess could be, likeliest first. True means waiting."""
        excess = +_Totals({(difference.queue, name): difference.excess(name) for name in difference.reported})
        ranked = []
        for (key, state, until), left in self._given_up.get(difference.queue, ()):
            if left <= excess:
                distance = 0 if difference.since is None else abs(until - difference.since)
                ranked.append(((left != excess, distance), key, state.reservation is None))
        return [(key, is_waiting) for _, key, is_waiting in sorted(ranked, key=itemgetter(0))]

    @cached_property
    def _given_up(self) -> dict[str, list[tuple[EarlierState, _Totals]]]:
        """By queue, latest first: each older state, and what it counted that its Workload no longer does."""
        by_queue = defaultdict(list)
        for earlier in reversed(self._earlier):
            key, state, until = earlier
            if state and not self._history.is_recent(until):
                now = counted(self._workloads[key]) if key in self._workloads else None
                left = self._possible(state)[0] - self._possible(now)[0]
                for queue in {queue for queue, _ in left}:
                    by_queue[queue].append((earlier, left))
        return by_queue

    def _possible(self, state: Counted | None) -> list[_Totals]:
        """What Kueue may rightly count for that state, the likeliest first."""
        if state is None:
            return [_Totals()]
        if state.reservation:
            queue, usage = state.reservation
            totals = _Totals({(queue, RESERVING): 1, (queue, ADMITTED): int(state.is_admitted)})
            for flavor, resource, amount in usage:
                totals[queue, (flavor, resource)] += amount
            if not state.is_optional:
                return [totals]
            # A tenant can label any Workload as a parent, and only such a queue heeds that.
            return [_Totals()] if queue in self._concurrent else [_Totals(), totals]
        queues = [self._local.get(state.local_queue), *self._local_lately.get(state.local_queue, ())]
        is_optional = state.is_optional or any(queue and queue.is_stopped for queue in queues)
        possible = [_Totals({(queue.cluster_queue, PENDING): 1} if queue else {}) for queue in queues]
        return possible + [_Totals()] * is_optional

    def _lately(self, earlier: Iterable[EarlierState]) -> dict[str, set[Any]]:
        states = defaultdict(set)
        for key, state, until in earlier:
            if self._history.is_recent(until):
                states[key].add(state)
        return states
