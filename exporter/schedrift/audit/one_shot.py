"""A single audit that waits, as the exporter would, until each difference is confirmed or gone."""

import dataclasses
from collections.abc import Callable

from schedrift.audit.auditor import Auditor
from schedrift.audit.result import Audit
from schedrift.model import Problem
from schedrift.model.words import count, duration, some

# Beyond the grace, a scheduler needs this long to rest after a dump and to make the next.
_PATIENCE_SECONDS = 90
_LONGEST_EXTRA_GRACE = 60


async def audit_once(auditor: Auditor, progress: Callable[[str], None]) -> Audit:
    progress("Reading the cluster")
    deadline, has_begun = auditor.clock.monotonic() + _PATIENCE_SECONDS, False
    while True:
        expects_first_reports = not has_begun or auditor.is_awaiting_reports
        audit = await auditor.audit()
        for source in audit.sources:
            # Our own watch may be about to recover.
            if (
                source.is_required
                and source.error
                and not (has_begun and source.is_cluster and auditor.clock.monotonic() < deadline)
            ):
                raise Problem(source.error)
        now = auditor.clock.monotonic()
        unsettled = [
            pair for pair in auditor.unsettled if pair[0].finding.basis.extra_grace <= _LONGEST_EXTRA_GRACE
        ]
        dues = [due for suspect, due in unsettled if suspect.times_seen]
        if expects_first_reports:
            deadline = max([deadline, *(due + _PATIENCE_SECONDS for due in dues)])
        has_begun = True
        if not (dues or auditor.is_awaiting_reports or audit.cluster_error):
            return _noting_unsettled(audit, auditor)
        if now >= deadline:
            if silent := [source.name for source in audit.sources if source.is_required and not source.up]:
                raise Problem(f"{some(silent)} gave no report in {duration(_PATIENCE_SECONDS)}")
            return _noting_unsettled(audit, auditor)
        left = max(dues, default=now) - now
        progress(
            f"Confirming {count(len(dues), 'difference')}, about {duration(left)} more"
            if dues
            else "Waiting for a report"
        )
        await auditor.clock.sleep(min(max(min(dues, default=now) - now, 1), auditor.timing.interval, 10))


def _noting_unsettled(audit: Audit, auditor: Auditor) -> Audit:
    if not (ids := [suspect.finding.id for suspect, _ in auditor.unsettled]):
        return audit
    note = f"Could not confirm or clear {count(len(ids), 'difference')} in time: {some(ids)}."
    return dataclasses.replace(audit, notes=(*audit.notes, note))
