"""Confirmation over time. No two reads are of one instant, so a difference is at first only a suspect."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from schedrift.clock import Clock
from schedrift.model import DESELECTED_KINDS, Fact, FailedCheck, Finding, Kind, Level

ChangedSince = Callable[[Fact, float], bool]

# A cache that is wrong about every pod of the largest cluster must not take us past our memory limit.
MOST_DIFFERENCES = 25_000


@dataclass(frozen=True)
class Observation:
    """One report's differences. Changes after `since` may have come too late for it."""

    differences: Iterable[Finding]
    kinds: Set[Kind]
    since: float
    ended: float
    incarnation: str = ""
    # A partial report says nothing of the earlier differences that it does not cover.
    covers: Callable[[Finding], bool] | None = None
    nodes_in_mid_heal: Set[str] = frozenset()
    failed_checks: Sequence[FailedCheck] = ()
    # So many more differences were left out, by scheduler and kind.
    over_limit: Counter[tuple[str, Kind]] = field(default_factory=Counter)

    def can_clear(self, finding: Finding, *, has_restarted: bool) -> bool:
        # A fence brings a label back for a moment, and a stand-in a node. Neither mends anything yet.
        if finding.kind in (*DESELECTED_KINDS, Kind.NODE_GHOST) and finding.node in self.nodes_in_mid_heal:
            return False
        if any(check.covers(finding.scheduler, finding.kind) for check in self.failed_checks):
            return False
        # A report that cannot show a kind says nothing of it, unless the scheduler has been replaced.
        return self.covers(finding) if self.covers else finding.kind in self.kinds or has_restarted


class Suspect(Struct):
    finding: Finding
    # The facts in `unchanged_throughout` must not have changed after this time.
    unchanged_since: float
    first_seen: float
    last_seen: float
    wall_time: float
    times_seen: int = 0
    fingerprints: frozenset[str] = frozenset()
    # This is what is left of the backlog that the first report showed.
    backlog: frozenset[str] = frozenset()

    @property
    def reports_lacking(self) -> int:
        return self.finding.basis.least_reports - self.times_seen


class Confirmer:
    """The suspects and confirmed findings of one source."""

    def __init__(self, grace: Callable[[Kind], float], changed_since: ChangedSince, clock: Clock) -> None:
        self.confirmed: dict[str, Finding] = {}
        self.suspects: dict[str, Suspect] = {}
        self.over_limit: Counter[tuple[str, Kind]] = Counter()
        # Once checked, a kind keeps its series.
        self.kinds: frozenset[Kind] = frozenset()
        self._grace, self._changed_since, self._clock = grace, changed_since, clock
        self._incarnation = ""
        self._left_of: Callable[[frozenset[str], frozenset[str]], frozenset[str]] = frozenset.intersection
        # These suspects were in the first report of their kind, and may be older than our process.
        self._from_first_report: set[str] = set()

    @property
    def from_first_report(self) -> list[Suspect]:
        return [self.suspects[key] for key in self._from_first_report if key in self.suspects]

    def observe(self, observation: Observation) -> None:
        has_restarted = observation.incarnation != self._incarnation
        self._incarnation = observation.incarnation
        (seen, over_limit), covers = self.within_limit(observation.differences), observation.covers
        self.over_limit = over_limit + observation.over_limit
        self.confirmed = {
            key: _continued(old, seen[key]) if key in seen else old
            for key, old in self.confirmed.items()
            if key in seen or not observation.can_clear(old, has_restarted=has_restarted)
        }
        self.drop_changed()
        earlier = {} if has_restarted else self.suspects
        self.suspects = {
            key: suspect for key, suspect in earlier.items() if covers and not covers(suspect.finding)
        }
        # Thousands of suspects share one backlog.
        self._left_of = lru_cache(frozenset.intersection)
        for key in (key for key in seen if key not in self.confirmed):
            if suspect := self._seen_again(seen[key], earlier.get(key), observation):
                self.suspects[key] = suspect
        self._from_first_report &= self.suspects.keys()
        new_kinds = {key for key, suspect in self.suspects.items() if suspect.finding.kind not in self.kinds}
        self._from_first_report |= new_kinds
        self.kinds |= observation.kinds

    def accept(self, observation: Observation) -> None:
        """Confirms the differences of one instant, for which no later report will come."""
        now, since = self._clock.wall(), {key: finding.since for key, finding in self.confirmed.items()}
        lasting = (finding for finding in observation.differences if not finding.basis.is_normal_briefly)
        self.confirmed = {
            finding.id: replace(finding, since=since.get(finding.id, now)) for finding in lasting
        }
        self.kinds |= observation.kinds

    def withdraw(self, kind: Kind, nodes: Set[str]) -> None:
        """A better source says that these are over. If they are not, they will be confirmed anew."""
        known = (*self.confirmed.values(), *(suspect.finding for suspect in self.suspects.values()))
        over = {finding.id for finding in known if finding.kind is kind and finding.node in nodes}
        self.confirmed = {key: finding for key, finding in self.confirmed.items() if key not in over}
        self.suspects = {key: suspect for key, suspect in self.suspects.items() if key not in over}

    def drop_changed(self) -> None:
        self.suspects = {
            key: suspect
            for key, suspect in self.suspects.items()
            if not self._any_changed(suspect.finding.basis.unchanged_throughout, suspect.unchanged_since)
        }

    def ready_to_verify(self) -> Iterator[Suspect]:
        """The suspects that lack only a direct read."""
        repeated = (suspect for suspect in self.suspects.values() if suspect.reports_lacking <= 0)
        return (suspect for suspect in repeated if suspect.last_seen >= self.due(suspect))

    def due(self, suspect: Suspect) -> float:
        return suspect.first_seen + self._grace(suspect.finding.kind) + suspect.finding.basis.extra_grace

    def confirm(self, agreed: Set[Fact]) -> None:
        self.drop_changed()
        verified = [suspect for suspect in self.ready_to_verify() if agreed >= set(facts_of(suspect.finding))]
        for suspect in verified:
            key = suspect.finding.id
            self.confirmed[key] = replace(self.suspects.pop(key).finding, since=suspect.wall_time)

    def within_limit(
        self, differences: Iterable[Finding]
    ) -> tuple[dict[str, Finding], Counter[tuple[str, Kind]]]:
        """The differences that there is room to follow, and a count of the rest. This changes nothing."""
        admitted = {}
        followed = (*self.confirmed.values(), *(suspect.finding for suspect in self.suspects.values()))
        # Errors have room of their own, so that a flood of lesser differences hides none.
        used = Counter(finding.level is Level.ERROR for finding in followed)
        over_limit = Counter[tuple[str, Kind]]()
        for finding in differences:
            key, is_error = finding.id, finding.level is Level.ERROR
            if key in self.confirmed or key in self.suspects:
                admitted[key] = finding
            elif used[is_error] < MOST_DIFFERENCES:
                admitted[key] = finding
                used[is_error] += 1
            else:
                over_limit[finding.scheduler, finding.kind] += 1
        return admitted, over_limit

    def _seen_again(
        self, finding: Finding, known: Suspect | None, observation: Observation
    ) -> Suspect | None:
        basis, ended = finding.basis, observation.ended
        new = Suspect(finding, observation.since, ended, ended, self._clock.wall_at(ended))
        if self._any_changed(basis.unchanged_throughout, observation.since):
            return None  # This is an ordinary event that is still on its way to one side.
        if self._any_changed(basis.unchanged_around_report, observation.since):
            # The object changed around this report, so keep the suspect as it was.
            return known or new
        if known and (shared := known.fingerprints & basis.fingerprints):
            if len(left := self._left_of(known.backlog, basis.backlog)) < len(known.backlog):
                return replace(new, fingerprints=shared, backlog=left, times_seen=1)
            times = known.times_seen + 1
            finding = _continued(known.finding, finding)
            return replace(known, finding=finding, fingerprints=shared, last_seen=ended, times_seen=times)
        return replace(new, fingerprints=basis.fingerprints, backlog=basis.backlog, times_seen=1)

    def _any_changed(self, facts: Iterable[Fact], since: float) -> bool:
        return any(self._changed_since(fact, since) for fact in facts)


def _continued(old: Finding, new: Finding) -> Finding:
    """A pod that came or went after a difference was first seen did not cause it."""
    return replace(new, since=old.since, candidates=old.candidates)


def facts_of(finding: Finding) -> Iterator[Fact]:
    """The facts on which a direct read must agree. Such a read covers whole objects."""
    basis = finding.basis
    facts = chain(basis.unchanged_throughout, basis.unchanged_around_report, basis.verified)
    return (Fact(fact.subject, fact.name) for fact in facts)
