"""What Volcano counts for each queue, kept current while jobs start and end in the simulation."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from enum import StrEnum, auto
from functools import partial
from typing import NamedTuple

from schedrift.integrations.volcano.hierarchy import ROOT, with_ancestors
from schedrift.integrations.volcano.resources import PodGroup, Queue
from schedrift.model import Ref
from schedrift.model.resources import NOTHING, beyond, total
from schedrift.scheduling import Journal, Steps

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


class PodGroupUsage(NamedTuple):
    """One group, with what its pods request in each state."""

    group: PodGroup
    phase: str
    allocated: Amounts
    placed_pods: int
    unplaced: Amounts
    gated: Amounts

    def by_column(self) -> dict[Column, Amounts]:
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

    def __init__(
        self, queues: Mapping[str, Queue], usages: Mapping[Ref, PodGroupUsage], journal: Journal
    ) -> None:
        self.queues, self._journal = queues, journal
        # Volcano does not see a group whose queue does not exist.
        self.usages = {ref: usage for ref, usage in usages.items() if usage.group.queue in queues}
        # This goes up whenever what some queue requests changes, which moves the fair shares.
        self.generation = 0
        self.groups_in: Counter[str] = Counter()
        # The owners of these groups have created their pods in the simulation.
        self.with_new_pods: set[Ref] = set()
        self._accounts: dict[str, list[str]] = {}
        self._columns = {ref: usage.by_column() for ref, usage in self.usages.items()}
        self._groups: dict[str, list[Ref]] = defaultdict(list)
        self._ranked: dict[tuple[Column, str, str], dict[Ref, int]] = {}
        self._totals: dict[tuple[Column, str], Counter[str]] = defaultdict(Counter)
        by_queue = defaultdict(list)
        for ref, usage in self.usages.items():
            by_queue[usage.group.queue].append(ref)
        for queue, refs in by_queue.items():
            self.groups_in[queue] = len(refs)
            sums = {column: total(self._columns[ref][column] for ref in refs) for column in Column}
            for account in (*self.ancestry(queue), CLUSTER):
                self._groups[account] += refs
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

    def holders(self, column: Column, account: str, resource: str, steps: Steps) -> Mapping[Ref, int]:
        """The groups that make up a sum, the largest first."""
        if (key := (column, account, resource)) not in self._ranked:
            steps.spend(len(self._groups[account]))
            refs = (ref for ref in self._groups[account] if ref in self._columns)
            amounts = sorted((-self._columns[ref][column].get(resource, 0), ref) for ref in refs)
            self._ranked[key] = {ref: -amount for amount, ref in amounts if amount}
        return self._ranked[key]

    def place(self, ref: Ref, requests: Amounts, pods: int) -> None:
        before = self.usages[ref]
        after = before._replace(
            phase="Running",
            allocated=total((before.allocated, requests)),
            placed_pods=before.placed_pods + pods,
            unplaced=beyond(before.unplaced, requests),
        )
        self.change(ref, after)

    def evict(self, ref: Ref, requests: Amounts) -> None:
        """The pod is made again, and waits."""
        before = self.usages[ref]
        after = before._replace(
            allocated=beyond(before.allocated, requests),
            placed_pods=before.placed_pods - 1,
            unplaced=total((before.unplaced, requests)),
        )
        self.change(ref, after)

    def change(self, ref: Ref, usage: PodGroupUsage | None) -> None:
        """None ends the group."""
        self._journal.record(partial(self._replace, ref, self.usages.get(ref)))
        self._replace(ref, usage)

    def _replace(self, ref: Ref, usage: PodGroupUsage | None) -> None:
        self._ranked, requested = {}, None
        if old := self.usages.pop(ref, None):
            requested = self._columns[ref][Column.REQUESTED]
            self._add(old.group.queue, self._columns.pop(ref), -1)
        if usage:
            self.usages[ref], self._columns[ref] = usage, usage.by_column()
            self._add(usage.group.queue, self._columns[ref], 1)
        self.generation += not usage or self._columns[ref][Column.REQUESTED] != requested

    def _add(self, queue: str, columns: Mapping[Column, Amounts], sign: int) -> None:
        self.groups_in[queue] += sign
        for account in (*self.ancestry(queue), CLUSTER):
            for column, amounts in columns.items():
                totals = self._totals[column, account]
                for name, amount in amounts.items():
                    totals[name] += sign * amount
