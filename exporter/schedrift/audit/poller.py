"""Runs audits one after another for as long as the exporter lives, and logs what changes."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NoReturn

from prometheus_client import Histogram

from schedrift.audit.result import Audit
from schedrift.clock import Clock

log = logging.getLogger(__name__)

DURATION_NAME = "schedrift_audit_duration_seconds"
DURATION_HELP = "How long audits took, with the reading of sources."
_DURATION_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
_new_histogram = partial(Histogram, DURATION_NAME, DURATION_HELP, buckets=_DURATION_BUCKETS, registry=None)
_DEADLINE_SECONDS = 900
_MOST_LINES = 20


@dataclass
class AuditStats:
    """Totals over all audits since we started."""

    durations: Histogram = field(default_factory=_new_histogram)
    failures: int = 0
    captures: Counter[str] = field(default_factory=Counter)


async def poll(
    run: Callable[[], Awaitable[Audit]],
    interval: float,
    stats: AuditStats,
    publish: Callable[[Audit], Awaitable[None]],
    clock: Clock,
) -> NoReturn:
    """A slow audit delays the next, so that none overlap. The wall clock plays no part."""
    last = Audit(())
    while True:
        began = clock.monotonic()
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                audit = await run()
            stats.failures += audit.cluster_error is not None
        except Exception:
            # The fault is our own. The last results stay, and their timestamp tells their age.
            log.exception("the audit failed")
            audit = last
            stats.failures += 1
        stats.durations.observe(clock.monotonic() - began)
        _log_changes(last, audit)
        try:
            await publish(last := audit)
        except Exception:
            log.exception("publishing the audit failed")
            stats.failures += 1
        await clock.sleep(max(began + interval - clock.monotonic(), interval / 10))


def _log_changes(old: Audit, new: Audit) -> None:
    errors = {source.name: source.error for source in old.sources}
    for source in new.sources:
        if source.error and source.error != errors.get(source.name):
            log.warning("%s", source.error, extra={"source": source.name})
        elif not source.error and errors.get(source.name):
            log.info("the source is up again", extra={"source": source.name})
    for check in set(new.failed_checks) - set(old.failed_checks):
        log.error("%s", check)
    for note in sorted(_notes(new) - _notes(old)):
        log.info("%s", note)
    before, after = ({finding.id: finding for finding in audit.findings} for audit in (old, new))
    for verb, level, findings in (
        ("found", logging.WARNING, [finding for key, finding in after.items() if key not in before]),
        ("cleared", logging.INFO, [finding for key, finding in before.items() if key not in after]),
    ):
        for finding in findings[:_MOST_LINES]:
            about = {"source": finding.scheduler, "kind": finding.kind}
            log.log(level, "%s: %s", verb, finding.message, extra=about)
        if len(findings) > _MOST_LINES:
            log.log(level, "%s: %d more", verb, len(findings) - _MOST_LINES)


def _notes(audit: Audit) -> set[str]:
    return {*audit.notes, *(f"{source.name}: {note}" for source in audit.sources for note in source.notes)}
