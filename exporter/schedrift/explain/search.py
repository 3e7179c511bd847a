"""Searches for the holders whose end lets a job start, and does the least harm."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

from schedrift.model import Ref
from schedrift.scheduling import Blocker, Unit
from schedrift.scheduling.blocker import MOST_HOLDERS
from schedrift.scheduling.simulation import End, Rivals, blockers_after

T = TypeVar("T")
Ended = frozenset[Ref]


class _Leads(NamedTuple):
    """One of `holders` must end too. All of `enough` may do."""

    holders: Sequence[Ref]
    enough: Sequence[Ref]


class Search:
    """Every set that it offers has been tried. It may be interrupted, and `best` then still holds."""

    def __init__(self, job: Unit, rivals: Rivals) -> None:
        self.best: Ended | None = None
        *_, self._policy = rivals
        self._job, self._rivals, self._world = job, rivals, self._policy.world
        self._cost = partial(self._policy.cost, job)
        self._is_thorough = False
        self._preempts = any(policy.may_preempt for policy in rivals)

    def find_one(self) -> None:
        """Lifts one blocker after another, and then spares each holder that can be spared."""
        ended: Ended = frozenset()
        while leads := self._failure(ended, self._leads):
            if ended >= {*leads.enough}:
                return
            ended = ended.union(leads.enough)
        self._accept(ended)

    def make_sure(self) -> None:
        """Tries the best set under more of the scheduler's choices. That is too slow to do for every set."""
        if self.best and self._failure(self.best, bool, thorough=True):
            self.best, self._is_thorough = None, True
            self.find_one()

    def find_cheaper(self) -> None:
        """Tries each set that could do and that costs less than the best, the smallest first."""
        line: list[tuple[int, tuple[int, ...], list[Ref]]] = [(0, (), [])]
        seen = set()
        # With no best set, this is worth the work only if a set has nearly done.
        while line and (self.best or self._is_thorough):
            _, cost, members = heapq.heappop(line)
            if self.best and cost >= self._cost(self.best):
                continue
            ended, holders = frozenset(members), self._holders_to_try
            more = None if self._is_thorough else self._failure(ended, holders)
            if not (more := more or self._failure(ended, holders, thorough=True)):
                self._accept(ended)
            for larger in (ended | {holder} for holder in (more.holders if more else ())):
                self._world.steps.spend(5 * len(larger))
                if larger not in seen:
                    seen.add(larger)
                    heapq.heappush(line, (len(larger), self._cost(larger), sorted(larger)))

    def _accept(self, ended: Ended) -> None:
        self.best = ended
        # Sparing one holder can make another needless.
        while len(needed := self._needed(frozenset(), self._cheapest_first(self.best))) < len(self.best):
            self.best = frozenset(needed)

    def _needed(self, ended: Ended, members: list[Ref]) -> list[Ref]:
        """Which of `members` must end besides `ended`, given that all of them would do.

        Halving them keeps the work near to linear even for thousands, and spares the dearer half first.
        """
        is_short = not (self._is_thorough or self._preempts) and self._world.is_short(self._job.gang)
        if not (members and (is_short or self._failure(ended, bool))):
            return []
        if len(members) == 1:
            return members
        cheap, dear = members[: len(members) // 2], members[len(members) // 2 :]
        with self._having_ended(cheap):
            dear = self._needed(ended.union(cheap), dear)
        with self._having_ended(dear):
            return self._needed(ended.union(dear), cheap) + dear

    @contextmanager
    def _having_ended(self, holders: Iterable[Ref]) -> Iterator[None]:
        """Ends them once for many attempts. A thorough attempt must see each holder end, though."""
        with self._world.journal.trial():
            for holder in () if self._is_thorough else holders:
                End(holder).apply(self._world, list(self._rivals))
            yield

    def _failure(
        self, ended: Ended, read: Callable[[list[Blocker]], T], *, thorough: bool = False
    ) -> T | None:
        """None means that the job starts under every choice. `read` sees the world in which it does not."""
        world = self._world
        world.steps.spend(10 + len(ended) // 20)
        changes = [*map(End, sorted(ended - world.ended))]
        for choices in self._policy.choices(self._job, thorough=thorough or self._is_thorough):
            with world.journal.trial():
                if blockers := blockers_after(
                    changes, self._rivals, choices._replace(preempts=self._preempts)
                ):
                    return read(blockers)
        return None

    def _leads(self, blockers: list[Blocker]) -> _Leads:
        holders = self._holders_to_try(blockers).holders
        enough = self._others(blockers[0].enough(self._cost)) if holders else ()
        return _Leads(holders, enough or holders[:1])

    def _holders_to_try(self, blockers: list[Blocker]) -> _Leads:
        fewest = min((blocker.holders for blocker in blockers), key=len)
        return _Leads(self._cheapest_first(self._others(fewest))[:MOST_HOLDERS], ())

    def _others(self, holders: Iterable[Ref]) -> list[Ref]:
        return [
            holder for holder in holders if not (self._job.is_part(holder) or holder in self._world.ended)
        ]

    def _cheapest_first(self, holders: Collection[Ref]) -> list[Ref]:
        self._world.steps.spend(5 * len(holders))
        return sorted(holders, key=lambda holder: (self._cost([holder]), holder))
