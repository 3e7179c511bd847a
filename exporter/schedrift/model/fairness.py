from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from schedrift.model.finding import Finding

T = TypeVar("T")


class Allowances:
    """Each account has steps of its own, which no other can use up, and may borrow from a common pool."""

    def __init__(self, own: Mapping[Hashable, int], pool: int, most_borrowed: int) -> None:
        self._own, self._pool, self._most_borrowed = Counter(own), pool, most_borrowed
        self._borrowed = Counter[Hashable]()

    def left(self, account: Hashable) -> int:
        return self._own[account] + min(self._most_borrowed - self._borrowed[account], self._pool)

    def spend(self, account: Hashable, steps: int) -> None:
        borrowed = max(steps - self._own[account], 0)
        self._own[account] -= steps - borrowed
        self._borrowed[account] += borrowed
        self._pool -= borrowed


def in_turns(items: Iterable[T], *keys: Callable[[T], Hashable]) -> list[T]:
    """Takes one item of each key in turn, and so on within a key, so that a flood puts off no other."""
    if not keys:
        return list(items)
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        groups[keys[0](item)].append(item)
    rounds = [in_turns(group, *keys[1:]) for group in groups.values()]
    ranked = sorted((turn, position) for position, group in enumerate(rounds) for turn in range(len(group)))
    return [rounds[position][turn] for turn, position in ranked]


def equal_share(demands: Collection[int], total: int) -> int:
    """The most that any one may get, if the total is shared equally and none gets more than it asks for."""
    for position, demand in enumerate(sorted(demands)):
        if demand > (share := total // (len(demands) - position)):
            return share
        total -= demand
    return max(demands, default=0)


def fair_order(findings: Iterable[Finding]) -> list[Finding]:
    return in_turns(findings, lambda finding: finding.kind, lambda finding: finding.object.rpartition("/")[0])


def fair_sample(findings: Sequence[Finding], most: int | None) -> Sequence[Finding]:
    """At most so many of the sorted findings: the gravest, shared among kinds and namespaces."""
    if most is None or len(findings) <= most:
        return findings
    chosen = sorted(fair_order(findings), key=lambda finding: (bool(finding.accepted), finding.level.rank))[
        :most
    ]
    return sorted(chosen, key=lambda finding: finding.order)
