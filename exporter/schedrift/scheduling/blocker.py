"""What keeps a unit from starting. Other work is named by reference, and put in words only at the end."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from schedrift.model import Reason, Ref
from schedrift.model.words import some

MOST_HOLDERS = 20

# This says how much harm the end of some holders would do. Less is better.
Cost = Callable[[Collection[Ref]], tuple[int, ...]]
Phrase = tuple[str | frozenset[Ref], ...]


class Blocker(NamedTuple):
    reason: Reason
    phrase: str | Phrase
    # One of these must end. The likeliest come first.
    holders: Collection[Ref] = ()
    # This picks cheap holders whose end would lift the blocker, or bring that nearer.
    enough: Callable[[Cost], Iterable[Ref]] = lambda _: ()
    # Where no holder's end would help, this change would.
    change: str = ""
    # The blocker would be gone but for what these waiting jobs reserve.
    reservers: tuple[Ref, ...] = ()
    # These have been preempted for the unit, and have yet to leave. Some may be long overdue.
    victims: tuple[Ref, ...] = ()
    stuck: tuple[Ref, ...] = ()

    @property
    def parts(self) -> Phrase:
        return (self.phrase,) if isinstance(self.phrase, str) else self.phrase

    @property
    def message(self) -> str:
        parts = (part if isinstance(part, str) else some([ref.key for ref in part]) for part in self.parts)
        return "".join(parts)

    def reworded(self, before: str = "", after: str = "") -> "Blocker":
        return self._replace(phrase=(before, *self.parts, after))


def names(*refs: Ref) -> frozenset[Ref]:
    """The part of a phrase that names other work."""
    return frozenset(refs)


def joined(parts: Sequence[Collection[Ref]]) -> Collection[Ref]:
    """One list of holders may be long, and is often shared by many blockers, so it is not copied."""
    if len(parts) == 1:
        return parts[0]
    return dict.fromkeys(ref for part in parts for ref in islice(part, MOST_HOLDERS))


def covering(excess: float, amounts: Mapping[Ref, int], cost: Cost) -> list[Ref]:
    """The cheapest holders that together hold that much, or none if all of them hold less."""
    chosen = []
    for holder in sorted(amounts, key=lambda holder: cost([holder])):
        chosen.append(holder)
        if (excess := excess - amounts[holder]) <= 0:
            return chosen
    return []
