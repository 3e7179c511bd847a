"""What each queue borrows and lends. No system says whose quota is borrowed, so it is taken evenly."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from schedrift.model import FlavorUsage, FrozenMap


class Stake(NamedTuple):
    """One queue's part in one resource."""

    queue: str
    resource: str
    quota: int
    used: int
    flavor: str = ""
    # Only the queues of one group lend to each other.
    group: Hashable = None
    lending_limit: int | None = None

    @property
    def pool(self) -> Hashable:
        return self.group, self.flavor, self.resource

    @property
    def borrowed(self) -> int:
        return max(self.used - self.quota, 0)

    @property
    def offered(self) -> int:
        idle = max(self.quota - self.used, 0)
        return idle if self.lending_limit is None else min(idle, self.lending_limit)


def with_the_rest(stakes: list[Stake], whole: Mapping[str, int]) -> list[Stake]:
    """What is no queue's quota is lent too."""
    owned = Counter[str]()
    for stake in stakes:
        owned[stake.resource] += stake.quota
    return [
        *stakes,
        *(
            Stake("", name, whole.get(name, 0) - amount, 0)
            for name, amount in owned.items()
            if whole.get(name, 0) > amount
        ),
    ]


def flavor_usages(stakes: Iterable[Stake]) -> Mapping[str, tuple[FlavorUsage, ...]]:
    borrowed, offered = Counter[Hashable](), Counter[Hashable]()
    by_flavor = defaultdict[tuple[str, str], list[Stake]](list)
    for stake in (stake for stake in stakes if stake.resource != "pods"):
        borrowed[stake.pool] += stake.borrowed
        offered[stake.pool] += stake.offered
        by_flavor[stake.queue, stake.flavor].append(stake)

    def lent(stake: Stake) -> int:
        return stake.offered and round(stake.offered * min(borrowed[stake.pool] / offered[stake.pool], 1))

    found = defaultdict[str, tuple[FlavorUsage, ...]](tuple)
    for (queue, flavor), own in by_flavor.items():
        own.sort(key=lambda stake: stake.resource)
        usage = FlavorUsage(
            flavor=flavor or None,
            quota=FrozenMap({stake.resource: stake.quota for stake in own}),
            used=FrozenMap({stake.resource: stake.used for stake in own if stake.used}),
            borrowed=FrozenMap({stake.resource: stake.borrowed for stake in own if stake.borrowed}),
            lent=FrozenMap({stake.resource: lent(stake) for stake in own if lent(stake)}),
        )
        found[queue] += (usage,)
    return found
