"""Remembers the findings that have lately ended, so that a page can be understood after its cause is gone."""

import dataclasses
from collections import deque

from msgspec.structs import replace

from schedrift.audit.result import Audit, Cleared
from schedrift.model import ConfirmationRule, Finding, Level
from schedrift.model.fairness import fair_sample

_MOST_FINDINGS = _MOST_BLOCKS = 100


class ClearedLog:
    def __init__(self) -> None:
        self._standing: dict[str, Finding] = {}
        # Errors have room of their own, so that a flood of lesser findings pushes none out.
        self._errors: deque[Cleared] = deque(maxlen=_MOST_FINDINGS)
        self._others: deque[Cleared] = deque(maxlen=_MOST_FINDINGS)

    def applied(self, audit: Audit) -> Audit:
        earlier = self._standing
        self._standing = {
            finding.id: _at_its_worst(earlier.get(finding.id), finding) for finding in audit.findings
        }
        ended = [finding for key, finding in earlier.items() if key not in self._standing]
        for finding in fair_sample(ended, _MOST_FINDINGS):
            kept = replace(finding, basis=ConfirmationRule(), blocks=finding.blocks[:_MOST_BLOCKS])
            log = self._errors if finding.level is Level.ERROR else self._others
            log.append(Cleared(kept, audit.finished_at or 0))
        ended_lately = (*self._errors, *self._others)
        latest_first = sorted(ended_lately, key=lambda cleared: (-cleared.ended, cleared.finding.order))
        return dataclasses.replace(audit, cleared=tuple(latest_first))


def _at_its_worst(old: Finding | None, new: Finding) -> Finding:
    if old is None or (old.level, old.blocks) == (new.level, new.blocks):
        return new
    blocks = tuple(dict.fromkeys((*old.blocks, *new.blocks)))[:_MOST_BLOCKS]
    return replace(min(new, old, key=lambda finding: finding.level.rank), blocks=blocks)
