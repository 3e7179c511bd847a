"""Confirmation over time. The two sides are never read at one instant, so a difference is only a suspect."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from schedrift.model.finding import Fact, Finding, Kind

ChangedSince = Callable[[Fact, float], bool]

# A cache that is wrong about every pod of the largest cluster must not take us past our memory limit.
MOST_CASES = 25_000


@dataclass(frozen=True)
class Look:
    """One report's differences. Changes after `since` may have come too late for it."""

    differences: Iterable[Finding]
    kinds: Set[Kind]
    since: float
    ended: float
    incarnation: str = ""


@dataclass(slots=True)
class Suspect:
    finding: Finding
    marks: frozenset[str]
    # Its steady facts must not have changed after this.
    steady_from: float
    first_seen: float
    last_seen: float
    sightings: int
    wall_time: float


class Docket:
    """The suspects and standing findings of one source."""

    def __init__(self, grace: Callable[[Kind], float], changed_since: ChangedSince) -> None:
        self.standing: dict[str, Finding] = {}
        self.suspects: dict[str, Suspect] = {}
        self.turned_away: Counter[tuple[str, Kind]] = Counter()
        # Once checked, a kind keeps its series.
        self.kinds: frozenset[Kind] = frozenset()
        self._grace, self._changed_since = grace, changed_since
        self._incarnation = ""
        # Suspects from our first look at their kind. They may have been findings before we started.
        self._inherited: set[str] = set()

    @property
    def inherited(self) -> list[Suspect]:
        return [self.suspects[each] for each in self._inherited if each in self.suspects]

    def observe(self, look: Look) -> None:
        is_successor, self._incarnation = look.incarnation != self._incarnation, look.incarnation
        seen = self._admitted(look.differences)
        self.standing = {
            key: replace(seen[key], since=old.since) if key in seen else old
            for key, old in self.standing.items()
            # A report that cannot show a kind says nothing of it, unless the scheduler has been replaced.
            if key in seen or not (old.kind in look.kinds or is_successor)
        }
        self.drop_changed()
        earlier = {} if is_successor else self.suspects
        fresh = (
            (key, self._sighted(finding, earlier.get(key), look))
            for key, finding in seen.items()
            if key not in self.standing
        )
        self.suspects = {key: suspect for key, suspect in fresh if suspect}
        self._inherited &= self.suspects.keys()
        self._inherited |= {
            key for key, suspect in self.suspects.items() if suspect.finding.kind not in self.kinds
        }
        self.kinds |= look.kinds

    def accept(self, look: Look) -> None:
        """For one instant, where there is no later report to wait for."""
        now = time.time()
        self.standing = {
            finding.id: replace(
                finding, since=self.standing[finding.id].since if finding.id in self.standing else now
            )
            for finding in look.differences
            if not finding.basis.normal_for
        }
        self.kinds |= look.kinds

    def drop_changed(self) -> None:
        self.suspects = {
            key: suspect
            for key, suspect in self.suspects.items()
            if not self._any_changed(suspect.finding.basis.steady, suspect.steady_from)
        }

    def ripe(self) -> Iterator[Suspect]:
        """Those that lack only a direct read."""
        return (
            each for each in self.suspects.values() if each.sightings > 1 and each.last_seen >= self.due(each)
        )

    def due(self, suspect: Suspect) -> float:
        return suspect.first_seen + self._grace(suspect.finding.kind) + suspect.finding.basis.normal_for

    def confirm(self, agreed: Set[Fact]) -> None:
        self.drop_changed()
        for suspect in [each for each in self.ripe() if agreed >= set(facts_of(each.finding))]:
            key = suspect.finding.id
            self.standing[key] = replace(self.suspects.pop(key).finding, since=suspect.wall_time)

    def _admitted(self, differences: Iterable[Finding]) -> dict[str, Finding]:
        admitted = {}
        room = MOST_CASES - len(self.standing) - len(self.suspects)
        self.turned_away = Counter()
        for finding in differences:
            key = finding.id
            if key in self.standing or key in self.suspects or (room := room - 1) >= 0:
                admitted[key] = finding
            else:
                self.turned_away[finding.scheduler, finding.kind] += 1
        return admitted

    def _sighted(self, finding: Finding, known: Suspect | None, look: Look) -> Suspect | None:
        basis = finding.basis
        if self._any_changed(basis.steady, look.since):
            return None  # An ordinary event, on its way to one side or the other.
        if self._any_changed(basis.quiet, look.since):
            # It neither counts nor clears.
            return known or Suspect(finding, frozenset(), look.since, look.ended, look.ended, 0, 0)
        if known and (marks := known.marks & basis.marks):
            return Suspect(
                finding,
                marks,
                known.steady_from,
                known.first_seen,
                look.ended,
                known.sightings + 1,
                known.wall_time,
            )
        wall_time = time.time() - (time.monotonic() - look.ended)
        return Suspect(finding, basis.marks, look.since, look.ended, look.ended, 1, wall_time)

    def _any_changed(self, facts: Iterable[Fact], since: float) -> bool:
        return any(self._changed_since(fact, since) for fact in facts)


def facts_of(finding: Finding) -> Iterator[Fact]:
    """What a direct read must agree on. It reads whole objects."""
    basis = finding.basis
    return (Fact(each.subject, each.name) for each in chain(basis.steady, basis.quiet, basis.verified))
