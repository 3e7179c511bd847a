"""A single audit that waits, as the exporter would, until each difference is confirmed or gone."""

import asyncio
import dataclasses
import time
from collections.abc import Callable

from schedrift.audit.auditor import Auditor
from schedrift.audit.result import Audit
from schedrift.model.problem import Problem
from schedrift.model.words import count, duration, some

# Beyond the grace: time for a scheduler to rest after a dump, and for the next one.
_PATIENCE_SECONDS = 90
_LONGEST_NORMAL_SECONDS = 60


async def audit_once(auditor: Auditor, progress: Callable[[str], None]) -> Audit:
    progress("Reading the cluster")
    deadline, has_begun = time.monotonic() + _PATIENCE_SECONDS, False
    while True:
        expects_first_looks = not has_begun or auditor.is_awaiting_reports
        audit = await auditor.audit()
        for source in audit.sources:
            # Our own watch may be on the mend.
            if (
                source.is_required
                and source.error
                and not (has_begun and source.via is None and time.monotonic() < deadline)
            ):
                raise Problem(source.error)
        now = time.monotonic()
        open_cases = [
            each for each in auditor.inherited if each[0].finding.basis.normal_for <= _LONGEST_NORMAL_SECONDS
        ]
        dues = [due for suspect, due in open_cases if suspect.sightings]
        if expects_first_looks:
            deadline = max([deadline, *(due + _PATIENCE_SECONDS for due in dues)])
        has_begun = True
        if not (dues or auditor.is_awaiting_reports or audit.sources[0].error):
            return _with_open_cases(audit, auditor)
        if now >= deadline:
            if silent := [each.name for each in audit.sources if each.is_required and not each.up]:
                raise Problem(f"{some(silent)} gave no report in {duration(_PATIENCE_SECONDS)}")
            return _with_open_cases(audit, auditor)
        left = max(dues, default=now) - now
        progress(
            f"Confirming {count(len(dues), 'difference')}, about {duration(left)} more"
            if dues
            else "Waiting for a report"
        )
        await asyncio.sleep(min(max(min(dues, default=now) - now, 1), auditor.timing.interval, 10))


def _with_open_cases(audit: Audit, auditor: Auditor) -> Audit:
    if not (ids := [suspect.finding.id for suspect, _ in auditor.inherited]):
        return audit
    note = f"Could not confirm or clear {count(len(ids), 'difference')} in time: {some(ids)}."
    return dataclasses.replace(audit, notes=(*audit.notes, note))
