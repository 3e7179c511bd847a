"""What Volcano books for each queue, kept current while jobs start and end on paper."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum, auto
from typing import NamedTuple

from schedrift.integrations.volcano.hierarchy import ROOT, with_ancestors
from schedrift.integrations.volcano.resources import PodGroup, Queue
from schedrift.model.resources import NOTHING, beyond, total

# This account holds all queues. No queue can have its name.
CLUSTER = ""

Amounts = Mapping[str, int]


class Column(StrEnum):
    ALLOCATED = auto()
    # The pods that are placed or wait ask for this much.
    REQUESTED = auto()
    # An admitted group still lacks this much of its minResources.
    RESERVED = auto()
    # Admission counts what is reserved, and what is allocated within minResources.
    COMMITTED = auto()
    # The overcommit plugin reserves all of an Inqueue group's minResources, even what its pods hold already.
    PROMISED = auto()


class Standing(NamedTuple):
    """One group, with what its pods request in each state."""

    group: PodGroup
    phase: str
    allocated: Amounts
    placed_pods: int
    unplaced: Amounts
    gated: Amounts

    def booked(self) -> dict[Column, Amounts]:
        minimum, allocated = self.group.min_resources or NOTHING, self.allocated
        reserves = self.phase == "Inqueue" or (
            self.phase == "Running" and self.placed_pods >= self.group.min_member
        )
        reserved = beyond(beyond(minimum, allocated), self.gated) if reserves else {}
        return {
            Column.ALLOCATED: allocated,
            Column.REQUESTED: total((allocated, self.unplaced)) if self.unplaced else allocated,
            Column.RESERVED: reserved,
            Column.PROMISED: beyond(minimum, self.gated) if self.phase == "Inqueue" else reserved,
            Column.COMMITTED: {
                name: min(allocated.get(name, 0), least) + reserved.get(name, 0)
                for name, least in minimum.items()
            },
        }


class Ledger:
    """An account is a queue with all the queues below it."""

    def __init__(self, queues: Mapping[str, Queue], standings: Mapping[str, Standing]) -> None:
        self.queues = queues
        # Volcano does not see a group whose queue does not exist.
        self.standings = {key: each for key, each in standings.items() if each.group.queue in queues}
        self.generation = 0
        self._accounts: dict[str, list[str]] = {}
        self._bookings = {key: each.booked() for key, each in self.standings.items()}
        self._groups: dict[str, dict[str, None]] = defaultdict(dict)
        self._journal: list[tuple[str, Standing | None]] = []
        self._ranked: dict[tuple[Column, str, str], dict[str, int]] = {}
        self._totals: dict[tuple[Column, str], Counter[str]] = defaultdict(Counter)
        self.groups_in: Counter[str] = Counter()
        by_queue = defaultdict(list)
        for key, each in self.standings.items():
            by_queue[each.group.queue].append(key)
        for queue, keys in by_queue.items():
            self.groups_in[queue] = len(keys)
            sums = {column: total(self._bookings[key][column] for key in keys) for column in Column}
            for account in (*self.ancestry(queue), CLUSTER):
                self._groups[account] |= dict.fromkeys(keys)
                for column, amounts in sums.items():
                    self._totals[column, account].update(amounts)

    def ancestry(self, queue: str) -> list[str]:
        """The queue and those above it that exist, up to the root."""
        if queue not in self._accounts:
            names = dict.fromkeys([*with_ancestors(queue, self.queues), ROOT])
            self._accounts[queue] = [name for name in names if name in self.queues]
        return self._accounts[queue]

    def sum(self, column: Column, account: str) -> Counter[str]:
        return self._totals[column, account]

    def size(self, account: str) -> int:
        return len(self._groups[account])

    def has_ranked(self, column: Column, account: str, resource: str) -> bool:
        """Whether `holders` has its answer at hand."""
        return (column, account, resource) in self._ranked

    def holders(self, column: Column, account: str, resource: str) -> Mapping[str, int]:
        """The groups that make up a sum, the largest first."""
        if (key := (column, account, resource)) not in self._ranked:
            booked = ((name, self._bookings.get(name)) for name in self._groups[account])
            amounts = ((-each[column].get(resource, 0), name) for name, each in booked if each)
            self._ranked[key] = {name: -amount for amount, name in sorted(amounts) if amount}
        return self._ranked[key]

    def change(self, key: str, standing: Standing | None) -> None:
        """None ends the group. Only a trial may call this."""
        self._journal.append((key, self.standings.get(key)))
        self._rebook(key, standing)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Afterwards, the ledger is as it was."""
        kept = len(self._journal)
        try:
            yield
        finally:
            while len(self._journal) > kept:
                self._rebook(*self._journal.pop())

    def _rebook(self, key: str, standing: Standing | None) -> None:
        self.generation, self._ranked = self.generation + 1, {}
        if old := self.standings.pop(key, None):
            self._add(old.group.queue, self._bookings.pop(key), -1)
        if standing:
            self.standings[key], self._bookings[key] = standing, standing.booked()
            self._add(standing.group.queue, self._bookings[key], 1)

    def _add(self, queue: str, booking: Mapping[Column, Amounts], sign: int) -> None:
        self.groups_in[queue] += sign
        for account in (*self.ancestry(queue), CLUSTER):
            for column, amounts in booking.items():
                totals = self._totals[column, account]
                for name, amount in amounts.items():
                    totals[name] += sign * amount
