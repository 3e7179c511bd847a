"""The commands that look once: `audit` and `capture`."""

import dataclasses
import sys
from pathlib import Path
from typing import Annotated, Literal

from schedrift.audit import capture as captures
from schedrift.audit.one_shot import audit_once
from schedrift.audit.result import Audit
from schedrift.cli.assembly import assembled, progress, refuse_beside_capture, run
from schedrift.cli.options import (
    AllNamespaces,
    CaptureFolder,
    ClusterOptions,
    Namespace,
    Output,
    SchedulerOptions,
    TimingOptions,
    flag,
)
from schedrift.model.finding import Finding, Level
from schedrift.model.words import count
from schedrift.outputs import document
from schedrift.outputs.audit_table import print_audit
from schedrift.outputs.terminal import new_console, say

FailOn = Annotated[
    Literal["error", "warning", "info"],
    flag("fail-on", "The least level at which to exit with 1. Default warning."),
]


def audit(
    *,
    output: Output = "table",
    fail_on: FailOn = "warning",
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    capture: CaptureFolder = None,
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerOptions = SchedulerOptions(),
    timing: TimingOptions = TimingOptions(),
) -> int:
    """Audit once. Exits with 0 if clean, 1 on findings, 2 if it could not audit."""
    if capture:
        refuse_beside_capture(cluster, schedulers)
    result = captures.replay(capture) if capture else run(_audited(cluster, schedulers, timing))[0]
    if namespace and not all_namespaces:
        result = _within(result, namespace)
    if output == "json":
        sys.stdout.write(document.dumps(document.audit_document(result)).decode())
    else:
        print_audit(result, new_console())
    return int(any(finding.level.rank <= Level(fail_on).rank for finding in result.findings))


def capture(
    folder: Path,
    /,
    *,
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerOptions = SchedulerOptions(),
    timing: TimingOptions = TimingOptions(),
) -> None:
    """Audit once and save both sides in a new folder, before a restart destroys the evidence."""
    captures.require_vacant(folder)
    result, evidence = run(_audited(cluster, schedulers, timing, keeps_evidence=True))
    assert evidence
    captures.save(folder, result, evidence)
    say(
        new_console(),
        f"Saved {count(len(result.findings), 'finding')} in {folder}. "
        "`schedrift audit --capture` replays it.",
    )


async def _audited(
    cluster: ClusterOptions,
    schedulers: SchedulerOptions,
    timing: TimingOptions,
    *,
    keeps_evidence: bool = False,
) -> tuple[Audit, captures.Evidence | None]:
    with progress() as report:
        async with assembled(
            cluster, schedulers, timing.timing(), is_brief=True, keeps_evidence=keeps_evidence
        ) as auditor:
            return await audit_once(auditor, report), auditor.evidence


def _within(result: Audit, namespace: str) -> Audit:
    """A node belongs to no namespace, and its drift concerns them all."""
    prefix = f"{namespace}/"

    def concerns(finding: Finding) -> bool:
        return "/" not in finding.object or any(
            key.startswith(prefix) for key in (finding.object, *finding.blocks)
        )

    waiting = tuple(each for each in result.waiting if each.pod.startswith(prefix))
    return dataclasses.replace(result, findings=tuple(filter(concerns, result.findings)), waiting=waiting)
