"""Finds a wrong total that never rests: it follows the right one, and is always off by the same amount."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

# Kueue writes a status once a second, and it counts an admission just before it writes the Workload.
_SECONDS_BEHIND, _SECONDS_AHEAD = 3, 1
_SECONDS_LOOKED_BACK, _MOST_VOTES_AGAINST = 3600, 30
_UNTIL = attrgetter("until")


class Span(NamedTuple):
    """A total lay within these bounds until that second. The last span of a series has no end."""

    until: float
    least: int
    most: int


class SteadyExcess(NamedTuple):
    amount: int
    since: int


def steady_excess(
    reported: Sequence[Span], live: Sequence[Span], first: int, last: int
) -> SteadyExcess | None:
    """The smallest excess that fits each of those seconds, unless none does or 0 does."""
    # A status that merely trails a total which only rises, or only falls, looks the same.
    totals = [span.most for span in _during(live, first, last)]
    if totals in (sorted(totals), sorted(totals, reverse=True)):
        return None
    least, most = -math.inf, math.inf
    for second in range(last, first - 1, -1):
        low, high = _excess_at(second, reported, live)
        least, most = max(least, low), min(most, high)
        if least > most or least == most == 0:
            return None
    if least <= 0 <= most:
        return None
    amount = int(min(least, most, key=abs))
    return SteadyExcess(amount, _start(amount, reported, live, first))


def _start(amount: int, reported: Sequence[Span], live: Sequence[Span], first: int) -> int:
    """The second that best divides those which show no excess from those which show this one.

    A status that once fell far behind shows neither, and must not be taken for the start.
    """
    since, votes_against = first, 0
    for second in range(first - 1, first - _SECONDS_LOOKED_BACK, -1):
        low, high = _excess_at(second, reported, live)
        votes_against += (low <= 0 <= high) - (low <= amount <= high)
        if votes_against <= 0:
            since, votes_against = second, 0
        elif votes_against > _MOST_VOTES_AGAINST:
            break
    return since


def _excess_at(second: int, reported: Sequence[Span], live: Sequence[Span]) -> tuple[int, int]:
    stated = [span.most for span in _during(reported, second, second)]
    shown = _during(live, second - _SECONDS_BEHIND, second + _SECONDS_AHEAD)
    return max(stated) - max(span.most for span in shown), min(stated) - min(span.least for span in shown)


def _during(series: Sequence[Span], first: int, last: int) -> Sequence[Span]:
    return series[bisect_left(series, first, key=_UNTIL) : bisect_right(series, last, key=_UNTIL) + 1]
