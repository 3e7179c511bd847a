"""One cause gives one finding: a wrong total is dropped where named objects account for it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from schedrift.model import Finding, Kind
from schedrift.model.resources import from_base_units

_ABOUT_PODS = (Kind.POD_GHOST, Kind.POD_MISSING)


def without_explained_totals(findings: Sequence[Finding]) -> list[Finding]:
    """A pod accounts for the total of one queue only. It takes over the pods that this total blocks."""
    counted = defaultdict[tuple[str, str | None], Counter[tuple[str, bool]]](Counter)
    for finding in findings:
        for _, room in finding.excess_by_node if finding.kind in _ABOUT_PODS else ():
            counted[finding.scheduler, finding.queue].update(_by_direction(room))
    kept, blocked = [], defaultdict[tuple[str, str | None], frozenset[str]](frozenset)
    for finding in findings:
        if finding.kind is Kind.QUOTA_USAGE:
            own, of_any_queue = (finding.scheduler, finding.object), (finding.scheduler, None)
            rest = _by_direction(_excess(finding)) - counted[own]
            if all(amount < 1e-6 for amount in (rest - counted[of_any_queue]).values()):
                counted[of_any_queue] -= rest
                blocked[own] |= finding.blocks_if_starved
                blocked[of_any_queue] |= finding.blocks_if_starved if rest else frozenset()
                continue
        kept.append(finding)
    return [
        replace(finding, blocks_if_starved=blocked[finding.scheduler, finding.queue])
        if finding.kind is Kind.POD_GHOST
        else finding
        for finding in kept
    ]


def misbooked_room(finding: Finding) -> Iterator[tuple[str, float]]:
    """What the drift withholds on a node or in a queue. A negative amount is overpromised."""
    for _, room in finding.excess_by_node:
        yield from room.items()
    if finding.kind in (Kind.QUOTA_USAGE, Kind.QUOTA_ORPHAN, Kind.JOB_GHOST) and not finding.excess_by_node:
        yield from ((name.rpartition(":")[2], amount) for name, amount in _excess(finding).items())


def _by_direction(amounts: Mapping[str, float]) -> Counter[tuple[str, bool]]:
    return Counter({(name, amount > 0): abs(amount) for name, amount in amounts.items()})


def _excess(finding: Finding) -> dict[str, int]:
    """A total may stand under `flavor:resource`, and has the units of that resource."""
    live = finding.live if finding.kind is Kind.QUOTA_USAGE else {}
    return {
        name: from_base_units(name.rpartition(":")[2], amount - live.get(name, 0))
        for name, amount in finding.cached.items()
    }
