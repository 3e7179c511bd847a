"""The blockers that a job meets in its queue and in the overcommit plugin, with their holders."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import chain, islice
from math import ceil, floor
from typing import NamedTuple

from schedrift.fit import NodeSet
from schedrift.fit.until_changed import UntilChanged
from schedrift.integrations.volcano.amounts import scale
from schedrift.integrations.volcano.jobs.ledger import CLUSTER, Amounts, Column
from schedrift.integrations.volcano.jobs.plugins import QueuePlugin
from schedrift.integrations.volcano.resources import Queue
from schedrift.model import Reason, Ref
from schedrift.model.resources import describe, number
from schedrift.scheduling import Blocker, covering
from schedrift.scheduling.blocker import MOST_HOLDERS
from schedrift.scheduling.gang_fit import GangFit


class Excess(NamedTuple):
    """A job would take an account past a limit. The words are made only if they are asked for."""

    # An operator set the limit, rather than the size of the cluster.
    is_stated: bool
    blocker: Callable[[], Blocker]


class Limits:
    def __init__(
        self, plugin: QueuePlugin, overcommit: float | None, nodes: NodeSet, gang_fit: GangFit
    ) -> None:
        """`overcommit` is that plugin's factor, or None if it is off."""
        self.plugin, self._ledger, self._overcommit = plugin, plugin.ledger, overcommit
        self._nodes, self._world, self._holders = nodes, gang_fit.world, gang_fit.holders
        self._capability = cache(plugin.capability)
        self._in_use: UntilChanged[str, int] = UntilChanged(self._world.snapshot)

    def closure(self, name: str) -> Blocker | None:
        if closure := closure_of(name, self._ledger.queues):
            return closure
        if refusal := self.plugin.refusal(name):
            self._world.steps.spend(len(self._ledger.usages))
            blamed = [ref for ref, usage in self._ledger.usages.items() if usage.group.queue in refusal[1]]
            return Blocker(Reason.QUEUE, refusal[0], blamed, lambda _: blamed)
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
        self._world.steps.spend(3 * len(accounts) * len(amounts))
        for name in _devices_first(*amounts):
            for account in accounts:
                held = self._ledger.sum(column, account)[name] if column else 0
                most = self._capability(account, name)
                if held + amounts[name] > most:
                    is_stated = self._ledger.queues[account].capability.get(name) == most
                    blocker = partial(self._limited, queue, account, name, amounts[name], column)
                    yield Excess(is_stated, blocker)

    def past_share(self, queue: str, resource: str, amount: int, share: float) -> Blocker:
        used = self._ledger.sum(Column.ALLOCATED, queue)[resource]
        own = self._ranked(Column.ALLOCATED, queue, resource)
        # The share grows when other queues ask for less.
        in_queue = self._ranked(Column.REQUESTED, queue, resource)
        others = (ref for ref in self._ranked(Column.REQUESTED, CLUSTER, resource) if ref not in in_queue)
        holders = (*islice(own, MOST_HOLDERS), *islice(others, MOST_HOLDERS))
        return Blocker(
            Reason.QUEUE,
            f"the proportion plugin gives queue {queue} a fair share of {describe(resource, floor(share))}, "
            f"of which {number(resource, used)} are in use; it needs {number(resource, amount)}",
            holders,
            partial(covering, used + amount - share, own),
        )

    def _limited(
        self, queue: str, account: str, resource: str, amount: int, column: Column | None
    ) -> Blocker:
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
            return Blocker(Reason.QUEUE, f"{limit}; {need}", change=change if is_stated else "")
        held = self._ledger.sum(column, account)[resource]
        reservers = self._ranked(Column.RESERVED, account, resource) if column is Column.COMMITTED else {}
        reserved = self._ledger.sum(Column.RESERVED, account)[resource] if reservers else 0
        holders = self._ranked(column, account, resource)
        return Blocker(
            Reason.QUEUE,
            f"{limit}, of which {_use(resource, held - reserved, reserved)}; {need}",
            holders,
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
            self._world.steps.spend(10)
            free = self._world.snapshot.free_index(resource).total(self._nodes)
            known[resource] = self.plugin.cluster.get(resource, 0) - free
        return known[resource]

    def _overcommitted(self, resource: str, amount: int, excess: float) -> Blocker:
        reservers = self._ranked(Column.PROMISED, CLUSTER, resource)
        users = self._ranked(Column.ALLOCATED, CLUSTER, resource)
        on_nodes = self._holders.of(resource, self._nodes)
        leaving = filter(self._world.holders.is_terminating, on_nodes)
        holders = dict.fromkeys(chain(leaving, islice(reservers, MOST_HOLDERS), on_nodes))
        reserved = self._ledger.sum(Column.PROMISED, CLUSTER)[resource]
        whole = describe(resource, self.plugin.cluster.get(resource, 0))
        return Blocker(
            Reason.QUEUE,
            f"the overcommit plugin admits up to {self._overcommit:g} times the cluster's {whole}, of which "
            f"{_use(resource, self._used(resource), reserved)}; it needs {number(resource, amount)}",
            (*holders,),
            lambda cost: covering(excess, reservers, cost) or covering(excess, {**reservers, **users}, cost),
            reservers=tuple(islice(reservers, MOST_HOLDERS)) if excess <= reserved else (),
        )

    def _ranked(self, column: Column, account: str, resource: str) -> Mapping[Ref, int]:
        return self._ledger.holders(column, account, resource, self._world.steps)


def closure_of(name: str, queues: Mapping[str, Queue]) -> Blocker | None:
    if name not in queues:
        return Blocker(Reason.QUEUE, f"its queue {name} does not exist", change=f"create the queue {name}")
    if queues[name].state != "Open":
        return Blocker(Reason.QUEUE, f"its queue {name} is not open", change=f"open the queue {name}")
    return None


def _use(resource: str, used: int, reserved: int) -> str:
    words = f"{number(resource, used)} are in use"
    return (
        f"{words} and {number(resource, reserved)} reserved by admitted jobs that wait" if reserved else words
    )


@lru_cache(maxsize=64)
def _devices_first(*resources: str) -> list[str]:
    return sorted({*resources} - {"pods"}, key=lambda name: ("/" not in name, name))
