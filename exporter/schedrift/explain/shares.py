"""Shares a limit on work among tenants, so that none can use up another's part."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager

from schedrift.model.fairness import equal_share
from schedrift.scheduling import AnyPolicy, Unit

# Only so many units bring steps of their own, so that no flood can make an audit much longer.
_MOST_UNITS = 20_000


class Shares:
    """A namespace has steps of its own in each arena, and may take half of a common pool."""

    def __init__(self, policy: AnyPolicy, units: Collection[Unit], *, for_each: int, pool: int) -> None:
        self._policy, self._pool = policy, pool
        numbers = Counter(map(self._account, units))
        most = equal_share(numbers.values(), _MOST_UNITS)
        self._own = {account: for_each * min(number, most) for account, number in numbers.items()}
        self._credit = dict.fromkeys(numbers, pool // 2 if len(numbers) > 1 else pool)

    @contextmanager
    def limit(self, unit: Unit, most: int) -> Iterator[None]:
        """The block ends quietly once it has taken the most that the unit may."""
        account = self._account(unit)
        allowed = min(self._own[account] + min(self._credit[account], self._pool), most)
        with self._policy.world.steps.limit(allowed) as spent:
            yield
        borrowed = max(spent.steps - self._own[account], 0)
        self._own[account] -= spent.steps - borrowed
        self._credit[account] -= borrowed
        self._pool -= borrowed

    def _account(self, unit: Unit) -> Hashable:
        return self._policy.arena(unit), unit.ref.namespace
