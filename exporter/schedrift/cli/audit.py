"""The commands that look once: `audit` and `capture`."""

import sys
from pathlib import Path

from schedrift.audit import capture as captures
from schedrift.audit.result import Audit
from schedrift.cli import options
from schedrift.cli.assembly import progress, run
from schedrift.cli.audit_source import audit_source
from schedrift.cli.criteria import Criteria
from schedrift.cli.options import (
    ClusterOptions,
    RemoteOptions,
    SchedulerFlags,
    SchedulerOptions,
    TimingOptions,
)
from schedrift.model.words import count
from schedrift.outputs import document
from schedrift.outputs.audit_table import print_audit
from schedrift.outputs.terminal import new_console, say


def audit(
    *,
    output: options.Output = "table",
    counted: options.FindingOptions = options.FindingOptions(),
    capture: options.CaptureFolder = None,
    server: RemoteOptions = RemoteOptions(),
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerFlags = SchedulerOptions(),
    timing: TimingOptions = TimingOptions(),
) -> int:
    """Audit once. Exits with 0 if clean, 1 on findings, 2 if it could not audit."""
    criteria = Criteria(counted)
    options.refuse_mixed_sources(capture, server, cluster, schedulers)

    async def audited() -> Audit:
        with progress() as report:
            async with audit_source(server, cluster, schedulers, timing) as source:
                return await source.first(report)

    result = criteria.applied(captures.replay(capture, schedulers.registry) if capture else run(audited()))
    if output == "json":
        sys.stdout.write(document.dumps(document.audit_document(result)).decode())
    else:
        print_audit(result, new_console())
    return 1 if any(map(criteria.fails, result.findings)) else 2 if result.failed_checks else 0


def capture(
    folder: Path,
    /,
    *,
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerFlags = SchedulerOptions(),
    timing: TimingOptions = TimingOptions(),
) -> None:
    """Audit once and save the cluster and its caches in a new folder, before a restart wipes them."""
    captures.require_vacant(folder)

    async def saved() -> Audit:
        with progress() as report:
            async with audit_source(RemoteOptions(), cluster, schedulers, timing) as source:
                result = await source.first(report)
        source.save(folder, result)
        return result

    say(
        new_console(),
        f"Saved {count(len(run(saved()).findings), 'finding')} in {folder}. "
        "`schedrift audit --capture` replays it.",
    )
