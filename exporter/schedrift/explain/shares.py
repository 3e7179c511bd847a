"""Shares a limit on work among tenants, so that none can use up another's part."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from schedrift.model import Ref
from schedrift.model.fairness import Allowances, equal_share
from schedrift.scheduling import AnyPolicy, Unit

# Only so many units bring steps of their own, so that no flood can make an audit much longer.
_MOST_UNITS = 20_000


class Limits(NamedTuple):
    """These are in steps."""

    # Each unit adds these to its tenant's share.
    for_each: int
    pool: int
    most_for_one: int
    # A unit that someone has asked about gets these, and takes nothing from any share.
    when_asked: int


class Shares:
    """A namespace has steps of its own in each arena, and may take half of a common pool."""

    def __init__(
        self, policy: AnyPolicy, units: Collection[Unit], asked: Collection[Ref], limits: Limits
    ) -> None:
        self._policy, self._asked, self._limits = policy, asked, limits
        numbers, pool = Counter(map(self._account, units)), limits.pool
        most = equal_share(numbers.values(), _MOST_UNITS)
        own = {account: limits.for_each * min(number, most) for account, number in numbers.items()}
        self._allowances = Allowances(own, pool, pool // 2 if len(numbers) > 1 else pool)

    @contextmanager
    def limit(self, unit: Unit) -> Iterator[None]:
        """The block ends quietly once it has taken the most that the unit may."""
        account, is_asked = self._account(unit), unit.ref in self._asked
        share = min(self._allowances.left(account), self._limits.most_for_one)
        with self._policy.world.steps.limit(self._limits.when_asked if is_asked else share) as spent:
            yield
        self._allowances.spend(account, 0 if is_asked else spent.steps)

    def _account(self, unit: Unit) -> Hashable:
        return self._policy.arena(unit), unit.ref.namespace
