"""The pods that may account for a wrong total, the latest first."""

from collections.abc import Iterable
from heapq import nlargest

from schedrift.model import Candidates, Cluster, Departure, Pod

_MOST = 10


def lately_departed(departures: Iterable[Departure], since: float = 0) -> Candidates:
    lately = ((departure.at, departure.key) for departure in departures if departure.at >= since)
    return Candidates(departed=_latest(lately))


def lately_bound(pods: Iterable[Pod], since: float = 0) -> Candidates:
    times = ((pod.bound or pod.created or 0, pod.key) for pod in pods)
    return Candidates(bound=_latest(time for time in times if time[0] >= since))


def on_node(cluster: Cluster, name: str, *, counts_too_much: bool, since: float = 0) -> Candidates:
    if counts_too_much:
        return lately_departed(cluster.history.departures_by_node.get(name, ()), since)
    return lately_bound(cluster.pods_by_node.get(name, ()), since)


def _latest(times_and_keys: Iterable[tuple[int, str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(key for _, key in nlargest(_MOST, times_and_keys)))
