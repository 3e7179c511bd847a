"""What the page leads with: how things stand, and what could not be checked."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from schedrift.audit.result import Audit
from schedrift.model import Level, Via
from schedrift.model.words import count, some

_MOST_GAPS = 20
_NOTE = "Note"


class Gap(NamedTuple):
    label: str
    words: str


class Verdict(NamedTuple):
    state: str  # a level, `clean` or `unchecked`
    headline: str
    scope: str
    gaps: list[Gap]
    gaps_omitted: int
    is_complete: bool


def judge(audit: Audit) -> Verdict:
    gaps = list(_gaps(audit))
    caches = [
        source.name
        for source in audit.sources
        if source.via not in (None, Via.REFUSALS) and source.up and source.checked
    ]
    is_complete = bool(audit.finished_at and caches) and all(gap.label == _NOTE for gap in gaps)
    levels = Counter(finding.level for finding in audit.unaccepted.findings)
    gravest = next((level for level in Level if levels[level]), None)
    state = gravest or "clean"
    if not is_complete and gravest in (None, Level.INFO):
        state = "unchecked"

    if audit.finished_at is None:
        headline, scope = "Nothing has been audited", "The cluster has not been read yet."
    else:
        headline = audit.tally
        if not is_complete:
            headline += ", and not all was checked" if levels else ", but not all was checked"
        elif gaps and not levels:
            headline += " in what was checked"
        scope = f"Checked {count(len(audit.nodes), 'node')}, {count(audit.pod_count, 'pod')} and "
        scope += f"the cache of {some(caches, 5)}." if caches else "no scheduler's cache."
        if blocked := {pod for finding in audit.findings for pod in finding.blocks}:
            jobs = blocked & {job.job for job in audit.waiting_jobs} - {pod.pod for pod in audit.waiting}
            nouns = ((blocked - jobs, "pod"), (jobs, "job"))
            parts = (count(len(keys), noun) for keys, noun in nouns if keys)
            scope = f"Drift blocks {' and '.join(parts)}. {scope}"
    return Verdict(state, headline, scope, gaps[:_MOST_GAPS], len(gaps[_MOST_GAPS:]), is_complete)


def _gaps(audit: Audit) -> Iterator[Gap]:
    """What could not be checked, the gravest first."""
    yield from (Gap("Failed", str(check)) for check in audit.failed_checks)
    for source in audit.sources:
        if source.up is False:
            held = " What it last showed is held." if source.last_success else ""
            yield Gap("Down", f"{source.name}: {(source.error or '').rstrip('.')}.{held}")
    for source in audit.sources:
        if source.up is None:
            why = "no report has come yet" if source.is_read else "its cache is not read"
            yield Gap("Not audited", f"{source.name}: {' '.join(source.notes) or why}")
    awaited = {source.name for source in audit.sources if source.up is None}
    if doubts := {f"{kind} of {name}" for name, kind in audit.in_doubt if name not in awaited}:
        yield Gap("In doubt", f"Neither confirmed nor ruled out yet: {some(doubts)}.")
    yield from (Gap(_NOTE, note) for note in audit.notes)
    for source in audit.sources:
        if source.up is not None:
            yield from (Gap(_NOTE, f"{source.name}: {note}") for note in source.notes)
