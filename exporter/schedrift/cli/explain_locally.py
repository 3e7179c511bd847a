"""`explain` on a cluster that this process reads itself."""

import sys
from pathlib import Path

from schedrift.audit import capture as captures
from schedrift.audit.timing import Timing
from schedrift.cli.assembly import assembled, progress, run
from schedrift.cli.options import ClusterOptions, SchedulerFlags
from schedrift.explain.questions import ask
from schedrift.explain.wanted import Wanted
from schedrift.model import Cluster
from schedrift.outputs.document import reply_json
from schedrift.outputs.explanation_text import print_reply
from schedrift.outputs.terminal import new_console
from schedrift.scheduling import Scheduler


def explain_locally(
    wanted: Wanted, output: str, capture: Path | None, cluster: ClusterOptions, schedulers: SchedulerFlags
) -> None:
    if capture:
        capture_data = captures.load(capture, schedulers.registry)[1]
        state, serving = capture_data.cluster, [scheduler.scheduler for scheduler in capture_data.schedulers]
    else:
        state, serving = run(_discover(cluster, schedulers))
    reply = ask(wanted, state, serving)
    if output == "json":
        sys.stdout.writelines(reply_json(reply))
    else:
        print_reply(reply, new_console())


async def _discover(cluster: ClusterOptions, schedulers: SchedulerFlags) -> tuple[Cluster, list[Scheduler]]:
    with progress() as report:
        report("Reading the cluster")
        async with assembled(cluster, schedulers, Timing()) as auditor:
            return await auditor.discover()
