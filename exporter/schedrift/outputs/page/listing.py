"""Findings and waiting pods in groups, cut to a size that a browser can hold."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from schedrift.model import Finding, Reason, Waiting

_MOST_ROWS = 1000
_MOST_GROUPS = 100

Row = TypeVar("Row")


class Heading(NamedTuple):
    state: str
    title: str
    scheduler: str


@dataclass(frozen=True)
class Group(Generic[Row]):
    heading: Heading
    rows: Sequence[Row]
    total: int


@dataclass(frozen=True)
class Listing(Generic[Row]):
    groups: Sequence[Group[Row]]
    total: int

    @property
    def listed(self) -> int:
        return sum(len(group.rows) for group in self.groups)


def list_findings(findings: Iterable[Finding]) -> Listing[Finding]:
    groups: dict[Heading, list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[Heading(finding.level, finding.kind, finding.scheduler)].append(finding)
    return _bounded(groups)


def list_waiting(waiting: Iterable[Waiting]) -> Listing[Waiting]:
    """Starved pods first, then the largest groups. In each, the pod that has waited longest leads."""
    groups: dict[Heading, list[Waiting]] = defaultdict(list)
    for each in sorted(waiting, key=lambda each: (each.since or 0, each.pod)):
        state = "error" if each.reason is Reason.STARVED else "waiting"
        groups[Heading(state, each.reason, each.scheduler)].append(each)
    order = sorted(groups, key=lambda heading: (heading.state != "error", -len(groups[heading]), heading))
    return _bounded({heading: groups[heading] for heading in order})


def _bounded(groups: Mapping[Heading, Sequence[Row]]) -> Listing[Row]:
    """The groups share the rows evenly, so that a flood of one kind hides no other."""
    kept = list(groups)[:_MOST_GROUPS]
    room, shares = _MOST_ROWS, {}
    for position, heading in enumerate(sorted(kept, key=lambda heading: len(groups[heading]))):
        shares[heading] = min(len(groups[heading]), room // (len(kept) - position))
        room -= shares[heading]
    return Listing(
        [Group(heading, groups[heading][: shares[heading]], len(groups[heading])) for heading in kept],
        sum(map(len, groups.values())),
    )
