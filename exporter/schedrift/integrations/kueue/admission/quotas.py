"""The tree of cohorts and ClusterQueues, and what each may still take."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from schedrift.integrations.kueue.amounts import FlavorResource
from schedrift.integrations.kueue.queues import ClusterQueue, Cohort, Quota
from schedrift.model.resources import total


class Account:
    """A ClusterQueue or a cohort. It lends its parent all its quota but what a lending limit keeps back."""

    def __init__(self, name: str, quotas: Iterable[Quota], weight: float) -> None:
        self.name, self.weight = name, weight
        self.parent: Account | None = None
        self.height = 0
        self.quotas = {(quota.flavor, quota.resource): quota for quota in quotas}
        # This is its own quota, and what its children lend it.
        self.pooled = Counter({key: quota.nominal for key, quota in self.quotas.items()})
        # Of a child's usage, a cohort counts only what goes beyond the quota that the child keeps back.
        self.used = Counter[FlavorResource]()

    @property
    def root(self) -> "Account":
        account = self
        while account.parent:
            account = account.parent
        return account

    @property
    def path(self) -> list["Account"]:
        """Itself, and then its cohorts up to the root."""
        return [self, *(self.parent.path if self.parent else ())]

    def borrows(self, keys: Iterable[FlavorResource]) -> bool:
        return any(self.used[key] > self.pooled[key] for key in keys)

    @property
    def share(self) -> tuple[bool, float]:
        """The largest part that it borrows of what its cohort can lend. With no weight, any is the most."""
        borrowed = Counter[str]()
        for key in self.pooled if self.parent else ():
            borrowed[key[1]] += max(self.used[key] - self.pooled[key], 0)
        lendable = self.parent.lendable if self.parent else {}
        part = max((1000 * borrowed[name] / most for name, most in lendable.items() if most > 0), default=0)
        return (False, part / self.weight) if self.weight else (part > 0, part)

    @cached_property
    def lendable(self) -> Mapping[str, int]:
        return total({key[1]: self.available(key, if_empty=True)} for key in self.root.pooled)

    def kept_back(self, key: FlavorResource) -> int:
        limit = self.quotas[key].lending_limit if key in self.quotas else None
        return 0 if limit is None else max(self.pooled[key] - limit, 0)

    def ceiling(self, key: FlavorResource) -> int | None:
        """The most that its borrowing limit lets it use."""
        limit = self.quotas[key].borrowing_limit if key in self.quotas else None
        return None if limit is None else self.pooled[key] + limit

    def available(self, key: FlavorResource, *, if_empty: bool = False) -> int:
        used = 0 if if_empty else self.used[key]
        if self.parent is None:
            return self.pooled[key] - used
        most = max(self.kept_back(key) - used, 0) + self.parent.available(key, if_empty=if_empty)
        return most if (ceiling := self.ceiling(key)) is None else min(most, ceiling - used)

    def is_capped(self, key: FlavorResource) -> bool:
        """Whether its borrowing limit would keep it from having more, whatever its cohort had free."""
        return self.ceiling(key) == self.available(key) + self.used[key]

    def use(self, key: FlavorResource, amount: int) -> None:
        before, kept = self.used[key], self.kept_back(key)
        self.used[key] += amount
        if self.parent:
            self.parent.use(key, max(before + amount - kept, 0) - max(before - kept, 0))

    def lender(self, key: FlavorResource, amount: int) -> "Account":
        """The lowest of itself and its cohorts whose own quota has room for that much more."""
        if self.parent is None or self.used[key] + amount <= self.pooled[key]:
            return self
        return self.parent.lender(key, amount - max(self.kept_back(key) - self.used[key], 0))


def accounts(queues: Mapping[str, ClusterQueue], cohorts: Mapping[str, Cohort]) -> dict[str, Account]:
    """The accounts of the queues. A queue whose cohorts form a cycle has none."""
    of_cohorts: dict[str, Account] = {}

    def attach(account: Account, parent: str) -> None:
        while parent and parent not in of_cohorts:
            cohort = cohorts.get(parent, Cohort())
            account.parent = of_cohorts[parent] = Account(parent, cohort.quotas, cohort.weight)
            account, parent = account.parent, cohort.parent
        account.parent = of_cohorts.get(parent)

    found = {
        name: Account(name, queue.quotas, queue.weight)
        for name, queue in queues.items()
        if not _has_cycle(queue.cohort, cohorts)
    }
    for name, account in found.items():
        attach(account, queues[name].cohort)
    for name, cohort in cohorts.items():
        if name not in of_cohorts and not _has_cycle(name, cohorts):
            attach(of_cohorts.setdefault(name, Account(name, cohort.quotas, cohort.weight)), cohort.parent)
    all_accounts = (*found.values(), *of_cohorts.values())
    for account in sorted(all_accounts, key=lambda account: -len(account.path)):
        if parent := account.parent:
            parent.height = max(parent.height, account.height + 1)
            lent = {key: pooled - account.kept_back(key) for key, pooled in account.pooled.items()}
            parent.pooled.update(lent)
    return found


def _has_cycle(name: str, cohorts: Mapping[str, Cohort]) -> bool:
    seen = set()
    while name in cohorts and name not in seen:
        seen.add(name)
        name = cohorts[name].parent
    return name in seen
