"""Searches for the fewest holders whose end lets a job start."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from schedrift.checks.jobs.job import Obstacle

Ended = frozenset[str]
# Nobody acts on a longer list.
_MOST_ENDED = 100


class Outcome(NamedTuple):
    """What became of a job when some holders were ended on paper."""

    starts: bool
    # If it did not start, one of these must end too, and all of `enough` may do.
    holders: Sequence[str] = ()
    enough: Iterable[str] = ()

    @classmethod
    def of(cls, obstacles: Sequence[Obstacle]) -> "Outcome":
        """Call this while the holders are still ended."""
        if not obstacles:
            return cls(starts=True)
        fewest = min((each.holders for each in obstacles), key=len)
        return cls(False, fewest, [*obstacles[0].enough()] or fewest[:1]) if fewest else cls(starts=False)


class Search:
    """Every set that it offers has been tried. It may be interrupted, and `best` then still holds."""

    def __init__(
        self, attempt: Callable[[Ended, bool], Outcome], is_terminating: Callable[[str], bool]
    ) -> None:
        self.best: Ended | None = None
        self._attempt, self._is_terminating = attempt, is_terminating
        self._outcomes: dict[Ended, Outcome] = {}
        self._is_thorough = False

    def find_one(self) -> None:
        """Lifts one obstacle after another, and then spares each holder that can be spared."""
        ended: Ended = frozenset()
        while not (outcome := self._outcome(ended)).starts:
            more = ended.union(outcome.enough)
            if more == ended or len(more) > _MOST_ENDED:
                return
            ended = more
        self.best = ended
        self._spare()

    def find_smallest(self) -> None:
        """Tries the sets that could do, the smallest first. A terminating pod costs nothing."""
        line: list[tuple[tuple[int, int], list[str]]] = [((0, 0), [])]
        seen = set()
        while line:
            ended = frozenset(heapq.heappop(line)[1])
            if (outcome := self._outcome(ended)).starts:
                self.best = ended
                return
            for more in (ended | {holder} for holder in outcome.holders):
                if more not in seen and (self.best is None or self._cost(more)[0] < self._cost(self.best)[0]):
                    seen.add(more)
                    heapq.heappush(line, (self._cost(more), sorted(more)))

    def make_sure(self) -> None:
        """Tries the best set under more choices of nodes. That is too slow to do for every set."""
        self._is_thorough = True
        self._outcomes = {ended: each for ended, each in self._outcomes.items() if not each.starts}
        if self.best and not self._outcome(self.best).starts:
            self.best = None
            self.find_one()
            self.find_smallest()

    def _spare(self) -> None:
        for holder in sorted(self.best or (), key=lambda each: (self._is_terminating(each), each)):
            if self.best and self._outcome(fewer := self.best - {holder}).starts:
                self.best = fewer

    def _cost(self, ended: Ended) -> tuple[int, int]:
        return sum(not self._is_terminating(each) for each in ended), len(ended)

    def _outcome(self, ended: Ended) -> Outcome:
        if ended not in self._outcomes:
            self._outcomes[ended] = self._attempt(ended, self._is_thorough)
        return self._outcomes[ended]
