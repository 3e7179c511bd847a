"""The obstacles that a job meets in its queue and in the overcommit plugin, with their holders."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import chain, islice
from math import ceil, floor
from typing import NamedTuple

from schedrift.checks.jobs.holders import Holders
from schedrift.checks.jobs.job import MOST_HOLDERS, Obstacle, covering
from schedrift.checks.jobs.placer import Placer
from schedrift.fit import NodeSet
from schedrift.fit.until_changed import UntilChanged
from schedrift.integrations.volcano.amounts import scale
from schedrift.integrations.volcano.jobs.ledger import CLUSTER, Amounts, Column
from schedrift.integrations.volcano.jobs.plugins import QueuePlugin
from schedrift.model import Reason
from schedrift.model.resources import describe, number


class Excess(NamedTuple):
    """A job would take an account past a limit. The words are made only if they are asked for."""

    # An operator set the limit, rather than the size of the cluster.
    is_stated: bool
    obstacle: Callable[[], Obstacle]


class Limits:
    def __init__(
        self, plugin: QueuePlugin, overcommit: float | None, nodes: NodeSet, placer: Placer, holders: Holders
    ) -> None:
        """`overcommit` is that plugin's factor, or None if it is off."""
        self.plugin, self._ledger, self._overcommit = plugin, plugin.ledger, overcommit
        self._nodes, self._placer, self._holders = nodes, placer, holders
        self._capability = cache(plugin.capability)
        self._in_use: UntilChanged[str, int] = UntilChanged(placer.snapshot)

    def closure(self, name: str) -> Obstacle | None:
        if (queue := self._ledger.queues.get(name)) is None:
            return Obstacle(
                Reason.QUEUE, f"its queue {name} does not exist", change=f"create the queue {name}"
            )
        if queue.state != "Open":
            return Obstacle(Reason.QUEUE, f"its queue {name} is not open", change=f"open the queue {name}")
        if refusal := self.plugin.refusal(name):
            self._placer.steps.spend(len(self._ledger.standings))
            blamed = [key for key, each in self._ledger.standings.items() if each.group.queue in refusal[1]]
            return Obstacle(Reason.QUEUE, refusal[0], (*blamed,), partial(list, blamed))
        return None

    def at_admission(self, queue: str, minimum: Amounts) -> Iterator[Excess]:
        yield from self.past_capability(queue, minimum, Column.COMMITTED)
        for name, amount in minimum.items() if self._overcommit else ():
            if (excess := self._past_overcommit(name, amount)) > 0:
                yield Excess(False, partial(self._overcommitted, name, amount, excess))

    def at_allocation(self, queue: str, requests: Amounts) -> Iterator[Excess]:
        """The capability is named in place of a share that it bounds."""
        allocated, plugin = self._ledger.sum(Column.ALLOCATED, queue), self.plugin
        yield from self.past_capability(queue, requests, Column.ALLOCATED)
        for name, amount in requests.items():
            if name != "pods" and plugin.share(queue, name) < allocated[name] + amount <= self._capability(
                queue, name
            ):
                yield Excess(False, partial(self.past_share, queue, name, amount, plugin.share(queue, name)))

    def past_capability(self, queue: str, amounts: Amounts, column: Column | None) -> Iterator[Excess]:
        """With no column, the queue is taken to be empty."""
        accounts = self.plugin.accounts(queue)
        self._placer.steps.spend(3 * len(accounts) * len(amounts))
        for name in _devices_first(*amounts):
            for account in accounts:
                held, most = (
                    self._ledger.sum(column, account)[name] if column else 0,
                    self._capability(account, name),
                )
                if held + amounts[name] > most:
                    is_stated = self._ledger.queues[account].capability.get(name) == most
                    yield Excess(
                        is_stated, partial(self._limited, queue, account, name, amounts[name], column)
                    )

    def past_share(self, queue: str, resource: str, amount: int, share: float) -> Obstacle:
        used = self._ledger.sum(Column.ALLOCATED, queue)[resource]
        own = self._ranked(Column.ALLOCATED, queue, resource)
        # The share grows when other queues ask for less.
        in_queue = self._ranked(Column.REQUESTED, queue, resource)
        others = (key for key in self._ranked(Column.REQUESTED, CLUSTER, resource) if key not in in_queue)
        holders = (*islice(own, MOST_HOLDERS), *islice(others, MOST_HOLDERS))
        return Obstacle(
            Reason.QUEUE,
            f"the proportion plugin gives queue {queue} a fair share of {describe(resource, floor(share))}, "
            f"of which {number(resource, used)} are in use; it needs {number(resource, amount)}",
            holders,
            partial(covering, used + amount - share, own),
        )

    def _limited(
        self, queue: str, account: str, resource: str, amount: int, column: Column | None
    ) -> Obstacle:
        most, whole = int(self._capability(account, resource)), self.plugin.cluster.get(resource, 0)
        is_stated = self._ledger.queues[account].capability.get(resource) == most
        name = f"queue {account}" if account == queue else f"the parent queue {account}"
        if is_stated:
            limit = f"{name} is limited to {describe(resource, most)}"
        else:
            why = (
                "all that the cluster has"
                if most == whole
                else "given the other queues' limits and guarantees"
            )
            limit = f"{name} can have {describe(resource, most)}, {why}"
        need = f"it needs {number(resource, amount)}"
        if column is None or amount > most:
            change = f"raise the capability of queue {account} to {describe(resource, amount, ceil)} or more"
            return Obstacle(Reason.QUEUE, f"{limit}; {need}", change=change if is_stated else "")
        held = self._ledger.sum(column, account)[resource]
        reservers = self._ranked(Column.RESERVED, account, resource) if column is Column.COMMITTED else {}
        reserved, holders = (
            self._ledger.sum(Column.RESERVED, account)[resource] if reservers else 0,
            self._ranked(column, account, resource),
        )
        return Obstacle(
            Reason.QUEUE,
            f"{limit}, of which {_use(resource, held - reserved, reserved)}; {need}",
            tuple(islice(holders, MOST_HOLDERS)),
            partial(covering, held + amount - most, holders),
            reservers=tuple(islice(reservers, MOST_HOLDERS)) if held + amount - most <= reserved else (),
        )

    def _past_overcommit(self, resource: str, amount: int) -> float:
        unit, whole = scale(resource), self.plugin.cluster.get(resource, 0)
        reserved = self._ledger.sum(Column.PROMISED, CLUSTER)[resource]
        idle = whole * unit * (self._overcommit or 1) - self._used(resource) * unit
        return ((reserved + amount) * unit - idle) / unit

    def _used(self, resource: str) -> int:
        if resource not in (known := self._in_use.current):
            self._placer.steps.spend(10)
            free = self._placer.snapshot.free_index(resource).total(self._nodes)
            known[resource] = self.plugin.cluster.get(resource, 0) - free
        return known[resource]

    def _overcommitted(self, resource: str, amount: int, excess: float) -> Obstacle:
        reservers = self._ranked(Column.PROMISED, CLUSTER, resource)
        users = self._ranked(Column.ALLOCATED, CLUSTER, resource)
        on_nodes = self._holders.of(resource, self._nodes)
        leaving = filter(self._holders.is_terminating, on_nodes)
        holders = dict.fromkeys(chain(leaving, islice(reservers, MOST_HOLDERS), on_nodes))
        reserved = self._ledger.sum(Column.PROMISED, CLUSTER)[resource]
        whole = describe(resource, self.plugin.cluster.get(resource, 0))
        return Obstacle(
            Reason.QUEUE,
            f"the overcommit plugin admits up to {self._overcommit:g} times the cluster's {whole}, of which "
            f"{_use(resource, self._used(resource), reserved)}; it needs {number(resource, amount)}",
            (*holders,),
            lambda: covering(excess, reservers) or covering(excess, {**reservers, **users}),
            reservers=tuple(islice(reservers, MOST_HOLDERS)) if excess <= reserved else (),
        )

    def _ranked(self, column: Column, account: str, resource: str) -> Mapping[str, int]:
        if not self._ledger.has_ranked(column, account, resource):
            self._placer.steps.spend(self._ledger.size(account))
        return self._ledger.holders(column, account, resource)


def _use(resource: str, used: int, reserved: int) -> str:
    words = f"{number(resource, used)} are in use"
    return (
        f"{words} and {number(resource, reserved)} reserved by admitted jobs that wait" if reserved else words
    )


@lru_cache(maxsize=64)
def _devices_first(*resources: str) -> list[str]:
    return sorted({*resources} - {"pods"}, key=lambda name: ("/" not in name, name))
