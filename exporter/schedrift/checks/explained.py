"""One cause gives one finding: a wrong total is dropped where named objects account for it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from schedrift.model import Finding, Kind
from schedrift.model.resources import from_base_units

_ABOUT_PODS = (Kind.POD_GHOST, Kind.POD_MISSING)


def without_explained_totals(findings: Sequence[Finding]) -> list[Finding]:
    """The pod findings take over the pods that the wrong total blocks."""
    booked: dict[str, Counter[tuple[str, bool]]] = defaultdict(Counter)
    for finding in findings:
        for _, room in finding.misbooked if finding.kind in _ABOUT_PODS else ():
            booked[finding.scheduler].update(
                {(name, amount > 0): abs(amount) for name, amount in room.items()}
            )
    kept, blocked = [], defaultdict[str, frozenset[str]](frozenset)
    for finding in findings:
        if finding.kind is Kind.QUOTA_USAGE and all(
            booked[finding.scheduler][name, amount > 0] + 1e-6 >= abs(amount)
            for name, amount in _excess(finding).items()
        ):
            blocked[finding.scheduler] |= finding.blocks_if_starved
        else:
            kept.append(finding)
    return [
        replace(each, blocks_if_starved=blocked[each.scheduler]) if each.kind is Kind.POD_GHOST else each
        for each in kept
    ]


def _excess(finding: Finding) -> dict[str, int]:
    """A total may stand under `flavor:resource`, and has the units of that resource."""
    return {
        name: from_base_units(name.rpartition(":")[2], finding.cached[name] - finding.live[name])
        for name in finding.cached
    }
