"""The plugins that divide the cluster among queues. Volcano runs one of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, cmp_to_key
from itertools import zip_longest
from math import inf
from typing import ClassVar

from schedrift.integrations.volcano.amounts import scale
from schedrift.integrations.volcano.configuration import SchedulerConf
from schedrift.integrations.volcano.hierarchy import ROOT, is_nested
from schedrift.integrations.volcano.jobs.deserved import DUST, Claim, deserved
from schedrift.integrations.volcano.jobs.ledger import Column, Ledger
from schedrift.model.resources import NOTHING, total
from schedrift.scheduling import Scheduler, Steps


class QueuePlugin:
    """This holds what the plugins have in common, for queues that are taken one by one."""

    name: ClassVar[str]

    def __init__(self, ledger: Ledger, cluster: Mapping[str, int], steps: Steps) -> None:
        self.ledger, self.cluster, self._steps = ledger, cluster, steps
        self._queues = ledger.queues

    def accounts(self, queue: str) -> Sequence[str]:
        """The queues whose limits a job of this queue must keep to."""
        return [queue]

    def capability(self, queue: str, resource: str) -> float:
        """The queue's own limit, or else what the guarantees of the others leave."""
        return self._within(self.cluster.get(resource, 0), self._all_guaranteed, queue, resource)

    def share(self, queue: str, resource: str) -> float:
        """Pods are placed only while the queue stays within this, besides its capability."""
        return inf

    def refusal(self, queue: str) -> tuple[str, list[str]] | None:
        """Why the plugin serves no job of the queue, and the queues whose groups are to blame."""
        return None

    def in_order(self, queues: Sequence[str]) -> list[str]:
        self._steps.spend(10 * len(queues))
        return sorted(
            queues, key=lambda name: (-self._queues[name].priority, self._use(name), *self._age(name))
        )

    def dominant_share(self, amounts: Mapping[str, int]) -> float:
        """The largest part of the cluster that the amounts make up, as the drf plugin sees it."""
        return max(
            (amount / self.cluster[name] for name, amount in amounts.items() if self.cluster.get(name)),
            default=0,
        )

    def _use(self, queue: str) -> tuple[float, bool]:
        """The largest part that it uses of what it deserves. The queue with the least goes first."""
        owed, allocated = self.owed(queue), self.ledger.sum(Column.ALLOCATED, queue)
        return max((allocated[name] / amount for name, amount in owed.items() if amount), default=0), False

    def may_reclaim(self, queue: str, requests: Mapping[str, int]) -> bool:
        """Whether the queue may take that much more from others."""
        raise NotImplementedError

    def gives_up(self, queue: str, allocated: Mapping[str, int], requests: Mapping[str, int]) -> bool:
        """Whether a pod may be reclaimed from the queue while that has so much allocated."""
        raise NotImplementedError

    def owed(self, queue: str) -> Mapping[str, float]:
        raise NotImplementedError

    def _age(self, queue: str) -> tuple[int, str]:
        return self._queues[queue].created or 0, queue

    def _within(self, whole: float, guaranteed: Mapping[str, int], name: str, resource: str) -> float:
        queue = self._queues[name]
        left = max(whole - guaranteed.get(resource, 0), 0) + (queue.guarantee or NOTHING).get(resource, 0)
        return min(left, queue.capability.get(resource, inf))

    @cached_property
    def _all_guaranteed(self) -> dict[str, int]:
        return total(queue.guarantee for queue in self._queues.values() if queue.guarantee)


class Proportion(QueuePlugin):
    name = "proportion"

    def __init__(self, ledger: Ledger, cluster: Mapping[str, int], steps: Steps) -> None:
        super().__init__(ledger, cluster, steps)
        self._known: dict[object, dict[str, dict[str, float]]] = {}
        self._shares: tuple[int, dict[str, dict[str, float]]] = -1, {}

    def share(self, queue: str, resource: str) -> float:
        return self.owed(queue).get(resource, 0)

    def may_reclaim(self, queue: str, requests: Mapping[str, int]) -> bool:
        allocated = self.ledger.sum(Column.ALLOCATED, queue)
        return all(allocated[name] + amount <= self.share(queue, name) for name, amount in requests.items())

    def gives_up(self, queue: str, allocated: Mapping[str, int], requests: Mapping[str, int]) -> bool:
        names = allocated.keys() - {"pods"}
        return any((allocated[name] - self.share(queue, name)) * scale(name) >= DUST for name in names)

    def owed(self, queue: str) -> Mapping[str, float]:
        if self._shares[0] != self.ledger.generation:
            self._shares = self.ledger.generation, self._divided()
        return self._shares[1].get(queue, {})

    def _divided(self) -> dict[str, dict[str, float]]:
        ledger, names = self.ledger, sorted(self.cluster)
        active = sorted(+ledger.groups_in)
        self._steps.spend(len(active) * (3 + len(names)))
        sums = (ledger.sum(Column.REQUESTED, queue) for queue in active)
        requests = tuple(tuple(amounts[name] for name in names) for amounts in sums)
        if (key := (*active, requests)) not in self._known:

            def scaled(amounts: Sequence[float]) -> list[float]:
                return [float(amount * scale(name)) for name, amount in zip(names, amounts, strict=True)]

            claims = {
                queue: Claim(
                    self._queues[queue].weight,
                    scaled(request),
                    scaled([self.capability(queue, name) for name in names]),
                    scaled([(self._queues[queue].guarantee or NOTHING).get(name, 0) for name in names]),
                )
                for queue, request in zip(active, requests, strict=True)
            }
            shares = deserved(scaled([self.cluster[name] for name in names]), claims, self._steps)
            self._known[key] = {
                queue: {name: amount / scale(name) for name, amount in zip(names, share, strict=True)}
                for queue, share in shares.items()
            }
        return self._known[key]


class Capacity(QueuePlugin):
    name = "capacity"

    def may_reclaim(self, queue: str, requests: Mapping[str, int]) -> bool:
        allocated, owed = self.ledger.sum(Column.ALLOCATED, queue), self.owed(queue)
        after = {name: allocated[name] + amount for name, amount in requests.items()}
        is_allowed = all(amount <= self.capability(queue, name) for name, amount in after.items())
        return is_allowed and any(amount <= owed.get(name, 0) for name, amount in after.items())

    def gives_up(self, queue: str, allocated: Mapping[str, int], requests: Mapping[str, int]) -> bool:
        owed, guarantee = self.owed(queue), self._queues[queue].guarantee or NOTHING
        if any(allocated.get(name, 0) - requests.get(name, 0) < least for name, least in guarantee.items()):
            return False
        shared = [name for name in requests if owed.get(name)]
        return not shared or any(allocated.get(name, 0) > owed[name] for name in shared)

    def _use(self, queue: str) -> tuple[float, bool]:
        return super()._use(queue) if any(self.owed(queue).values()) else (1, True)

    def owed(self, queue: str) -> Mapping[str, float]:
        stated, guarantee = self._queues[queue].deserved or NOTHING, self._queues[queue].guarantee or NOTHING
        capped = {name: min(amount, self._most_deserved(queue, name)) for name, amount in stated.items()}
        return capped | {name: max(amount, capped.get(name, 0)) for name, amount in guarantee.items()}

    def _most_deserved(self, queue: str, resource: str) -> float:
        return self.capability(queue, resource)


class HierarchicalCapacity(Capacity):
    name = "hierarchical capacity"

    def accounts(self, queue: str) -> Sequence[str]:
        return self.ledger.ancestry(queue)

    def capability(self, queue: str, resource: str) -> float:
        *below, top = self.ledger.ancestry(queue)
        limits = self._queues[top].capability
        # A root with any limit allows nothing that it does not name.
        has_limits = any(limits.values())
        most: float = limits.get(resource, 0) if has_limits else inf if resource in self.cluster else 0
        for name in reversed(below):
            most = self._within(most, self._guaranteed_below[self._parent(name)], name, resource)
        return most

    def refusal(self, queue: str) -> tuple[str, list[str]] | None:
        if broken := self._without_a_root:
            return f"the capacity plugin serves no queue while the parents of {broken} lead to no root", []
        if parents := sorted(self._guaranteed_below.keys() & +self.ledger.groups_in):
            return f"the capacity plugin serves no queue while {parents[0]}, a parent, holds a group", parents
        return None

    def in_order(self, queues: Sequence[str]) -> list[str]:
        def compare(one: str, other: str) -> int:
            """Two queues are ranked as their ancestors are, at the level where they part."""
            lines = zip_longest(*(reversed(self.ledger.ancestry(queue)) for queue in (one, other)))
            parted = next((pair for pair in lines if pair[0] != pair[1] and all(pair)), (one, other))
            left, right = (
                (-self._queues[name].priority, self._use(ancestor), self._age(name))
                for name, ancestor in zip((one, other), parted, strict=True)
            )
            return -1 if left < right else 1

        self._steps.spend(60 * len(queues))
        return sorted(queues, key=cmp_to_key(compare))

    def _most_deserved(self, queue: str, resource: str) -> float:
        return inf

    def _parent(self, queue: str) -> str:
        return self._queues[queue].parent or ROOT

    @cached_property
    def _guaranteed_below(self) -> dict[str, dict[str, int]]:
        children = defaultdict(list)
        for name in self._queues.keys() - {ROOT}:
            children[self._parent(name)].append(self._queues[name].guarantee or NOTHING)
        return {parent: total(amounts) for parent, amounts in children.items()}

    @cached_property
    def _without_a_root(self) -> str | None:
        def leads_to_root(line: Sequence[str]) -> bool:
            return line == [ROOT] or (line[-1] == ROOT and self._parent(line[-2]) == ROOT)

        return next((name for name in sorted(self._queues) if not leads_to_root(self.accounts(name))), None)


def possible_plugins(ledger: Ledger, scheduler: Scheduler) -> list[type[QueuePlugin]]:
    shares, conf = scheduler.shares, scheduler.config
    plugins = [Proportion, Capacity, *([HierarchicalCapacity] if ROOT in ledger.queues else [])]
    # Older releases do not show whether the hierarchy is on.
    plugins = [
        plugin for plugin in plugins if plugin.name.endswith(shares.policy if shares else "")
    ] or plugins
    stated = conf.queue_plugin if isinstance(conf, SchedulerConf) else None
    return [plugin for plugin in plugins if plugin.name == stated] or plugins


def likely_plugins(ledger: Ledger, scheduler: Scheduler) -> list[type[QueuePlugin]]:
    """Where nothing else tells, the fields that the queues set show which plugin they were written for."""
    queues, possible = ledger.queues.values(), possible_plugins(ledger, scheduler)
    has_parents = is_nested(ledger.queues)
    for_capacity = has_parents or any(queue.deserved for queue in queues)
    for_proportion = any(queue.weight != 1 for queue in queues)
    # With one queue in use, the two allow the same.
    is_contested = len(+ledger.groups_in) > 1
    is_likely = {
        Proportion: for_proportion or not for_capacity,
        Capacity: not has_parents and (for_capacity or (is_contested and not for_proportion)),
        HierarchicalCapacity: has_parents,
    }
    return [plugin for plugin in possible if is_likely[plugin]] or possible[:1]
