"""A job as any scheduler of gangs sees it, and what can stand in its way."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from schedrift.model import Owner, Pod, Reason
from schedrift.model.resources import Resources, times, total

MOST_HOLDERS = 20


class Members(NamedTuple):
    """Waiting pods of one role that no rule tells apart."""

    sample: Pod
    number: int
    role: str = ""


class KnownBy(Enum):
    """How we know what a job's pods ask for."""

    PODS = auto()
    # An admission webhook may still change the pods.
    TEMPLATES = auto()
    # Only their number and their total are known.
    TOTAL = auto()


@dataclass(frozen=True)
class Gang:
    """The pods that wait, in the order in which they are tried, and how many must be placed at once."""

    members: tuple[Members, ...]
    missing: int
    missing_by_role: tuple[tuple[str, int], ...] = ()
    known_by: KnownBy = KnownBy.PODS

    def is_met(self, placed: Sequence[int]) -> bool:
        """`placed` has a number for each of `members`."""
        if sum(placed) < self.missing:
            return False
        by_role: Counter[str] = Counter()
        for members, number in zip(self.members, placed, strict=True) if self.missing_by_role else ():
            by_role[members.role] += number
        return all(by_role[role] >= least for role, least in self.missing_by_role)

    @cached_property
    def needed(self) -> list[int]:
        """How many of each of `members` make up the minimum."""
        least, numbers = dict(self.missing_by_role), []
        for members in self.members:
            numbers.append(min(members.number, least.get(members.role, 0)))
            least[members.role] = least.get(members.role, 0) - numbers[-1]
        for position, members in enumerate(self.members):
            numbers[position] += max(min(members.number - numbers[position], self.missing - sum(numbers)), 0)
        return numbers

    @cached_property
    def least_requests(self) -> Mapping[str, int]:
        pairs = zip(self.members, self.needed, strict=True)
        return total(times(members.sample.spec.requests, number) for members, number in pairs if number)

    @property
    def has_one_minimum(self) -> bool:
        """Whether no other choice of pods than `needed` could make up the minimum."""
        return len(self.members) == 1 or self.needed == [each.number for each in self.members]


class Obstacle(NamedTuple):
    """A blocker, with what the search for a way past it needs."""

    reason: Reason
    message: str
    # One of these must end. The likeliest come first.
    holders: tuple[str, ...] = ()
    # This returns holders whose end would lift the obstacle, or bring that nearer.
    enough: Callable[[], Iterable[str]] = tuple
    change: str = ""
    # The obstacle would be gone but for what these waiting jobs reserve.
    reservers: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Job:
    key: str
    uid: str
    kind: str
    owner: Owner | None
    scheduler: str
    queue: str
    created: int | None
    is_admitted: bool
    # The scheduler has written to the job, so it has seen it.
    has_been_answered: bool
    gang: Gang
    pods: tuple[str, ...]
    requests: Resources
    # kubectl needs this name if several API groups have the kind.
    resource: str = field(default="", kw_only=True)


def covering(excess: float, amounts: Mapping[str, int]) -> list[str]:
    """The first of the holders that together hold that much, or none if all of them hold less."""
    chosen = []
    for holder, amount in amounts.items():
        chosen.append(holder)
        if (excess := excess - amount) <= 0:
            return chosen
    return []
