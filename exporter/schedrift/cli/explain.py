import sys
from urllib.parse import urlencode

from schedrift.audit import capture as captures
from schedrift.audit.timing import Timing
from schedrift.checks import explain as check
from schedrift.checks.schedulers import Scheduler
from schedrift.cli import options
from schedrift.cli.assembly import assembled, progress, refuse_mixed_sources, run
from schedrift.cli.options import ClusterOptions, RemoteOptions, SchedulerFlags, SchedulerOptions
from schedrift.cli.remote import remote_exporter
from schedrift.model import Cluster
from schedrift.model.words import printable
from schedrift.outputs import document
from schedrift.outputs.explain_route import EXPLAIN_PATH
from schedrift.outputs.explanation_text import print_explanations
from schedrift.outputs.terminal import new_console


def explain(
    pod: str | None = None,
    /,
    *,
    output: options.Output = "table",
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    capture: options.CaptureFolder = None,
    server: RemoteOptions = RemoteOptions(),
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerFlags = SchedulerOptions(),
) -> None:
    """Say why a pod waits, node by node. It sends no signal and reads no dump.

    Parameters
    ----------
    pod
        NAMESPACE/POD or POD. Without it, every pending pod.
    """
    within = None if all_namespaces else namespace
    refuse_mixed_sources(capture, server, cluster, schedulers)
    if server.address:
        query = {
            "pod": pod or "",
            "namespace": within or "",
            "format": "json" if output == "json" else "text",
        }
        for line in run(_ask(server, cluster, query)).removesuffix("\n").split("\n"):
            print(line if output == "json" else printable(line))
        return
    if capture:
        capture_data = captures.load(capture, schedulers.registry)[1]
        state, serving = capture_data.cluster, [each.scheduler for each in capture_data.schedulers]
    else:
        state, serving = run(_discover(cluster, schedulers))
    explanations = check.explain(check.pods_to_explain(state, pod, within), state, serving)
    if output == "json":
        sys.stdout.writelines(document.explanations_json(explanations))
    else:
        print_explanations(explanations, new_console())


async def _discover(cluster: ClusterOptions, schedulers: SchedulerFlags) -> tuple[Cluster, list[Scheduler]]:
    with progress() as report:
        report("Reading the cluster")
        async with assembled(cluster, schedulers, Timing()) as auditor:
            return await auditor.discover()


async def _ask(server: RemoteOptions, cluster: ClusterOptions, query: dict[str, str]) -> str:
    async with remote_exporter(server, cluster) as exporter:
        return (await exporter.get(f"{EXPLAIN_PATH}?{urlencode(query)}")).decode(errors="replace")
