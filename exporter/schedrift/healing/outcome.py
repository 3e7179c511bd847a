"""Looks again after the writes. A finding is called healed only on evidence from its scheduler."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from schedrift.audit.result import Audit
from schedrift.clock import Clock
from schedrift.healing.step import Step
from schedrift.model import DESELECTED_KINDS, Finding, Kind, Level, Problem

# We stop looking once nothing has cleared for this many audits, and at least this many seconds.
_PATIENT_AUDITS, _PATIENT_SECONDS = 3, 15
_STALE_COPY_OF_A_NODE = {Kind.NODE_LABELS, Kind.NODE_TAINTS, *DESELECTED_KINDS} - {Kind.OUTSIDE_SCOPE}


async def look_again(
    steps: Sequence[Step], audit: Audit, audit_again: Callable[[], Awaitable[Audit]], clock: Clock
) -> Audit:
    """Returns the audit in which all that the writes can end has ended, or in which nothing more does."""
    written = [step.subject for step in steps if step.is_written and isinstance(step.subject, Finding)]
    # A pod stays outside its scheduler's scope when its node is fenced, but a starved one may now start.
    awaited = [found for found in (*written, *_errors(audit)) if found.kind is not Kind.OUTSIDE_SCOPE]
    progressed = clock.monotonic()
    while awaited and any(step.is_written for step in steps):
        with suppress(Problem):
            audit = await audit_again()
        standing = _standing(audit)
        left = [found for found in awaited if found.id in standing or _is_unsure(found, audit)]
        if len(left) < len(awaited):
            awaited, progressed = left, clock.monotonic()
        patience = max(_PATIENT_SECONDS, _PATIENT_AUDITS * (audit.interval or 0))
        if not awaited or clock.monotonic() > progressed + patience:
            break
        await clock.sleep(min(patience / 15, 5))
    return audit


def judged(steps: Sequence[Step], audit: Audit) -> list[Step]:
    """The steps with their outcome by that audit, and one more for each other error that still stands."""
    standing, errors = _standing(audit), {found.id: found for found in _errors(audit)}
    down = {source.name for source in audit.sources if source.error}
    ended: list[Finding] = []
    stale_binds: list[tuple[Step, Finding]] = []
    for step in (step for step in steps if step.healed is None):
        found = step.subject
        step.is_unseen = step.is_written and isinstance(found, Finding) and found.scheduler in down
        if not isinstance(found, Finding) or found.id in errors:
            step.healed = False
        elif found.kind is Kind.OUTSIDE_SCOPE:
            step.healed = None if step.is_written else False
        elif found.id in standing:
            step.healed = False
        elif found.kind is Kind.STALE_BIND:
            stale_binds.append((step, found))
        elif not _is_unsure(found, audit):
            step.healed = True
            ended.append(found)
    # Any event of its node ends a stale bind, even one that its scheduler never received.
    for step, found in stale_binds:
        if _has_stale_copy(found, [other for other in audit.findings if other.id in standing], audit):
            step.healed = False
        elif _has_stale_copy(found, ended, audit):
            step.healed = True
    others = errors.keys() - {step.id for step in steps}
    return [
        *steps,
        *(
            Step(found, message=found.message, healed=False)
            for found in errors.values()
            if found.id in others
        ),
    ]


def _errors(audit: Audit) -> list[Finding]:
    return [found for found in audit.findings if found.level is Level.ERROR and not found.accepted]


def _standing(audit: Audit) -> set[str]:
    return {found.id for found in audit.findings if not found.is_fenced}


def _is_unsure(finding: Finding, audit: Audit) -> bool:
    """A finding may still stand if the exporter left it out, or has restarted and not yet confirmed it."""
    return (finding.scheduler, finding.kind) in audit.in_doubt or audit.omitted.findings > 0


def _has_stale_copy(stale_bind: Finding, findings: Sequence[Finding], audit: Audit) -> bool:
    """Whether one of the findings says that the scheduler which bound the pod has that node wrong."""
    names = {scheduler.name for scheduler in audit.schedulers_of(stale_bind)}
    return any(
        found.kind in _STALE_COPY_OF_A_NODE and found.node == stale_bind.node and found.scheduler in names
        for found in findings
    )
