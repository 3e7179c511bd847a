"""The share of the cluster that KAI gives each queue, and what that lets one queue reclaim from another."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import floor, inf

from schedrift.integrations.kai.queues import Account, Queues
from schedrift.integrations.kai.resources import GPU

RESOURCES = (GPU, "cpu", "memory")
Amounts = Mapping[str, float]


class FairShares:
    """Its amounts are those of `charged`."""

    def __init__(self, queues: Queues, cluster: Amounts, waiting: Mapping[str, Amounts], pool: str) -> None:
        """`waiting` has what each queue's pods that have no node ask for, with those of its children."""
        self._queues, self._waiting = queues, waiting
        self._children = defaultdict[str, list[str]](list)
        for name, queue in sorted(queues.by_name.items(), key=lambda pair: (pair[1].created or 0, pair[0])):
            if queue.pool == pool:
                self._children[queue.parent].append(name)
        self.of = defaultdict[tuple[str, str], float](float)
        for resource in RESOURCES:
            self._divide(cluster[resource], "", resource)

    def used(self, queue: str, resource: str) -> int:
        return self._queues.used[Account(queue, resource, False)]

    def quota(self, queue: str, resource: str) -> float:
        return self._bound(queue, resource, is_of_quota=True)

    def beyond_its_share(self, queue: str, requests: Amounts) -> list[str]:
        """The queue may reclaim only if there is no such resource."""
        return [name for name in RESOURCES if self.used(queue, name) + requests[name] > self.of[queue, name]]

    def gives_up(self, victim: str, taken: Amounts, queue: str, requests: Amounts) -> bool:
        """Whether a branch that has lost so much must give more. The two are where their paths part."""
        left = {name: self.used(victim, name) - taken.get(name, 0) for name in RESOURCES}
        if any(left[name] > max(self.quota(victim, name), self.of[victim, name]) for name in RESOURCES):
            return True
        is_within_quota = all(
            self.used(queue, name) + requests[name] <= self.quota(queue, name) for name in RESOURCES
        )
        return is_within_quota and any(left[name] > self.quota(victim, name) for name in RESOURCES)

    def branches(self, queue: str, victim: str) -> tuple[str, str]:
        pairs = [*zip(*(reversed(self._queues.ancestry(name)) for name in (queue, victim)), strict=False)]
        return next((pair for pair in pairs if pair[0] != pair[1]), pairs[-1])

    def allows(self, queue: str, requests: Amounts, victims: Iterable[tuple[str, Amounts]]) -> bool:
        """Each victim is a queue and what it loses. None of them has been uncharged yet."""
        taken = defaultdict[str, Counter[str]](Counter)
        for victim, amounts in victims:
            own, other = self.branches(queue, victim)
            if not self.gives_up(other, taken[other], own, requests):
                return False
            for name in self._queues.ancestry(victim):
                taken[name].update(amounts)
        return not any(
            self._overtakes(own, other, name, requests[name] - taken[own][name], taken[other][name])
            for own in self._queues.ancestry(queue)
            for other in [*taken]
            if other != own
            and taken[other]
            and self._queues.by_name[other].parent == self._queues.by_name[own].parent
            for name in RESOURCES
            if requests[name] or taken[other][name]
        )

    def _overtakes(self, own: str, other: str, resource: str, gained: float, lost: float) -> bool:
        """A branch may exceed its share only by a smaller part than the one that it takes from."""
        used, share, others = (
            self.used(own, resource) + gained,
            self.of[own, resource],
            self.of[other, resource],
        )
        return used > share and others > 0 and used * others >= (self.used(other, resource) - lost) * share

    def _bound(self, queue: str, resource: str, *, is_of_quota: bool) -> float:
        bound = self._queues.by_name[queue].bound(resource, is_of_quota=is_of_quota)
        return inf if bound is None else bound * _unit(resource)

    def _wanted(self, queue: str, resource: str) -> float:
        asked = self.used(queue, resource) + self._waiting.get(queue, {}).get(resource, 0)
        return min(asked, self._bound(queue, resource, is_of_quota=False)) - self.of[queue, resource]

    def _divide(self, whole: float, parent: str, resource: str) -> None:
        """Quotas come first. The rest goes by priority and weight in whole units, and then by remainder."""
        names, left = self._children.get(parent, []), whole
        for name in names:
            quota = self.quota(name, resource)
            self.of[name, resource] = min(whole if quota == inf else quota, self._wanted(name, resource))
            left -= self.of[name, resource]
        remainders = list[str]()
        for priority in sorted({self._queues.by_name[name].priority for name in names}, reverse=True):
            left, short = self._by_weight(
                left, [one for one in names if self._queues.by_name[one].priority == priority], resource
            )
            remainders += short
        for name in remainders:
            self.of[name, resource] += (given := max(min(left, _unit(resource)), 0))
            left -= given
        for name in names:
            self._divide(self.of[name, resource], name, resource)

    def _by_weight(self, left: float, names: Sequence[str], resource: str) -> tuple[float, list[str]]:
        """Returns what is left, and the queues whose parts were rounded down, by how much."""
        remainders, goes_on = dict[str, float](), True
        while goes_on and left > 0:
            weights = {name: dict(self._queues.by_name[name].weights).get(resource, 0) for name in names}
            weights = {
                name: weight
                for name, weight in weights.items()
                if weight > 0 and self._wanted(name, resource) > 0
            }
            in_this_round, goes_on, all_weights = left, False, sum(weights.values())
            for name, weight in weights.items():
                part, wanted = in_this_round * weight / all_weights, self._wanted(name, resource)
                given = wanted if wanted <= part else floor(part / _unit(resource)) * _unit(resource)
                remainders[name] = 0 if wanted <= part else part - given or remainders.get(name, 0)
                self.of[name, resource] += given
                left, goes_on = left - given, goes_on or wanted < part
        return left, sorted(filter(remainders.get, names), key=lambda name: -remainders[name])


def _unit(resource: str) -> int:
    return 100 if resource == GPU else 1
