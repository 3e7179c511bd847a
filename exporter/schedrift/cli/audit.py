"""The commands that look once: `audit` and `capture`."""

import dataclasses
import sys
from pathlib import Path
from typing import Annotated, Literal

from schedrift.audit import capture as captures
from schedrift.audit.one_shot import audit_once
from schedrift.audit.result import Audit
from schedrift.cli import options
from schedrift.cli.assembly import assembled, progress, refuse_beside_capture, run
from schedrift.cli.options import ClusterOptions, SchedulerFlags, SchedulerOptions, TimingOptions
from schedrift.model import Finding, Level
from schedrift.model.words import count
from schedrift.outputs import document
from schedrift.outputs.audit_table import print_audit
from schedrift.outputs.terminal import new_console, say

FailOn = Annotated[
    Literal["error", "warning", "info"],
    options.flag("fail-on", "The least level at which to exit with 1. Default warning."),
]


def audit(
    *,
    output: options.Output = "table",
    fail_on: FailOn = "warning",
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    capture: options.CaptureFolder = None,
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerFlags = SchedulerOptions(),
    timing: TimingOptions = TimingOptions(),
) -> int:
    """Audit once. Exits with 0 if clean, 1 on findings, 2 if it could not audit."""
    if capture:
        refuse_beside_capture(cluster, schedulers)
        result = captures.replay(capture, schedulers.registry)
    else:
        result, _ = run(_audited(cluster, schedulers, timing))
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
    schedulers: SchedulerFlags = SchedulerOptions(),
    timing: TimingOptions = TimingOptions(),
) -> None:
    """Audit once and save both sides in a new folder, before a restart destroys the evidence."""
    captures.require_vacant(folder)
    result, capture_data = run(_audited(cluster, schedulers, timing))
    assert capture_data
    captures.save(folder, result, capture_data, schedulers.registry)
    say(
        new_console(),
        f"Saved {count(len(result.findings), 'finding')} in {folder}. "
        "`schedrift audit --capture` replays it.",
    )


async def _audited(
    cluster: ClusterOptions, schedulers: SchedulerFlags, timing: TimingOptions
) -> tuple[Audit, captures.CaptureData | None]:
    with progress() as report:
        async with assembled(
            cluster, schedulers, dataclasses.replace(timing.timing(), is_one_shot=True)
        ) as auditor:
            auditor.keep_capture_data()
            return await audit_once(auditor, report), auditor.capture_data


def _within(result: Audit, namespace: str) -> Audit:
    """A node belongs to no namespace, and its drift concerns them all."""
    prefix = f"{namespace}/"

    def concerns(finding: Finding) -> bool:
        return "/" not in finding.object or any(
            key.startswith(prefix) for key in (finding.object, *finding.blocks)
        )

    waiting = tuple(each for each in result.waiting if each.pod.startswith(prefix))
    return dataclasses.replace(result, findings=tuple(filter(concerns, result.findings)), waiting=waiting)
