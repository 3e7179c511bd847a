"""What the refusals so far say of each event that a cache may have missed.

A tenant can forge the refusals of its own pods. So each namespace has one vote on an event, and its
refusals are judged only beside what it has shown itself, or what two namespaces agree on.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from schedrift.checks.refusals.counts import Counts, Missed, Range, SoundCounts
from schedrift.checks.refusals.narrowing import accounts_for, narrow, narrows_the_gap
from schedrift.model import Pod, Tally

AGREEING = 2
_MOST_CASES, _MOST_IN_ONE_REFUSAL, _MEMORY_SECONDS = 5000, 300, 3600


@dataclass(eq=False)
class Case:
    """The votes on one event. Each is a namespace."""

    missed: Missed
    shown_by: set[str] = field(default_factory=set)
    # For these, it is one of several events that would account for a wrong count.
    suspected_by: set[str] = field(default_factory=set)
    denied_by: set[str] = field(default_factory=set)
    # It moved these counts of that pod when it was last shown or suspected, at this time.
    counts: frozenset[str] = frozenset()
    pod: Pod | None = None
    last_seen: int = 0
    # Since then its object has had an event, which may have mended the cache.
    touched: int | None = None
    # Two namespaces have shown it at some time.
    was_agreed_on: bool = False
    # The counts no longer need it, but recent changes have made them too wide to rule it out.
    is_hidden: bool = False

    def vote(self, votes: set[str], pod: Pod, shift: Counts, now: int) -> None:
        votes.add(pod.namespace)
        self.denied_by.discard(pod.namespace)
        self.counts, self.pod, self.last_seen, self.touched = frozenset(shift), pod, now, None
        self.was_agreed_on, self.is_hidden = self.was_agreed_on or len(self.shown_by) >= AGREEING, False

    def deny(self, namespace: str) -> None:
        self.denied_by.add(namespace)
        is_settled = len(self.denied_by) >= AGREEING
        for votes in (self.shown_by, self.suspected_by):
            votes -= votes.copy() if is_settled else {namespace}


class Evidence:
    def __init__(self) -> None:
        self._cases: dict[tuple[str, int, str], Case] = {}

    @property
    def cases(self) -> list[Case]:
        return [case for case in self._cases.values() if case.shown_by or case.suspected_by]

    @property
    def unproven(self) -> frozenset[str]:
        """The nodes whose findings may have ended though their drift has not."""
        return frozenset(case.missed.node for case in self._cases.values() if case.is_hidden)

    def age(self, now: int, has_event: Callable[[Missed], bool], patience: float) -> None:
        """A vote lapses if no refusal repeats it within `patience` of an event, or else within an hour."""
        for case in self.cases:
            case.touched = case.touched or (now if has_event(case.missed) else None)
            if now > (case.touched + patience if case.touched else case.last_seen + _MEMORY_SECONDS):
                case.shown_by, case.suspected_by = set(), set()
        fresh = (
            one for one in self._cases.values() if max(one.missed.at, one.last_seen) > now - _MEMORY_SECONDS
        )
        kept = sorted(fresh, key=lambda case: (bool(case.shown_by), case.missed.at))[-_MOST_CASES:]
        self._cases = {case.missed.key: case for case in kept}

    def judge(
        self, pod: Pod, tally: Tally, sound: SoundCounts, uncached: Iterable[str], now: int
    ) -> bool | None:
        """Returns whether the counts are those of a sound cache, or None if nothing accounts for them.

        Other evidence has shown that the cache lacks the nodes in `uncached`.
        """
        absent = {name: sound.shift(Missed(name, 0), pod) for name in uncached}
        gap, namespace = _gap(tally, sound.of(pod)), pod.namespace
        found = [
            (case, shift) for case, shift in self._open(pod, sound, gap) if case.missed.node not in absent
        ]
        believed = [
            number
            for number, (case, _) in enumerate(found)
            if namespace in case.shown_by or len(case.shown_by) >= AGREEING
        ]
        untouched = [number for number in believed if not found[number][0].touched]
        # The fewest events that account for the counts are taken to be all that were missed.
        for given in ([], untouched, believed):
            if accounts_for(gap, shifts := [*absent.values(), *(found[number][1] for number in given)]):
                votes: dict[int, bool | None] = {}
                for number, (case, shift) in enumerate(found):
                    case.is_hidden = case.was_agreed_on and accounts_for(gap, [*shifts, shift])
                    # Only an event of its object can have mended the cache.
                    votes |= {number: None} if case.is_hidden and not case.touched else {}
                self._vote(pod, found, votes | dict.fromkeys(given, True), now)
                return not (given or absent)
        events = dict(enumerate([*((case.missed.node, shift) for case, shift in found), *absent.items()]))
        known = range(len(found), len(events))
        is_few = len(found) <= _MOST_IN_ONE_REFUSAL
        if not (left := is_few and (narrow(gap, events, [*known, *believed]) or narrow(gap, events, known))):
            return None
        votes = {max(numbers): True for numbers in left.certain}
        rest = _less(gap, [events[number][1] for number in votes])
        suspects = (number for number in left.possible if narrows_the_gap(events[number][1], rest))
        self._vote(pod, found, dict.fromkeys(left.possible) | dict.fromkeys(suspects, False) | votes, now)
        return False

    def _open(self, pod: Pod, sound: SoundCounts, gap: Counts) -> Iterable[tuple[Case, Counts]]:
        """The events that would show in this pod's counts, less those that are ruled out."""
        events = {missed.key: missed for missed in sound.settled}
        events |= {key: case.missed for key, case in self._cases.items()}
        for key, missed in events.items():
            known = self._cases.get(key)
            denied_by = known.denied_by if known and not known.is_hidden else set()
            is_open = pod.namespace not in denied_by and len(denied_by) < AGREEING
            if shift := is_open and {
                name: by for name, by in sound.shift(missed, pod).items() if name in gap
            }:
                yield self._cases.setdefault(key, Case(missed)), shift

    def _vote(
        self, pod: Pod, found: list[tuple[Case, Counts]], votes: Mapping[int, bool | None], now: int
    ) -> None:
        """True shows an event, False suspects it, and None leaves it open. The others are denied."""
        for number, (case, shift) in enumerate(found):
            if (vote := votes.get(number)) is not None:
                case.vote(case.shown_by if vote else case.suspected_by, pod, shift, now)
            elif number not in votes and any(least > 0 or most < 0 for least, most in shift.values()):
                case.deny(pod.namespace)


def _gap(tally: Tally, sound: Counts) -> Counts:
    """A profile can ignore a device, so one that no node is said to lack proves nothing."""
    has_all = len(tally.counts) > 2
    known = (name for name in sound if name in tally.counts or (has_all and name in ("cpu", "memory")))
    stated = {name: tally.counts.get(name, 0) for name in known}
    return {
        name: Range(count - sound[name].most, count - sound[name].least) for name, count in stated.items()
    }


def _less(gap: Counts, shifts: Iterable[Counts]) -> Counts:
    left = dict(gap)
    for name, (least, most) in (item for shift in shifts for item in shift.items() if item[0] in left):
        left[name] = Range(left[name].least - most, left[name].most - least)
    return left
