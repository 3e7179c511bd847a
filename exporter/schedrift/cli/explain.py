import sys
from collections.abc import Iterable

from schedrift.audit import capture as captures
from schedrift.audit.timing import Timing
from schedrift.checks import explain as check
from schedrift.checks.schedulers import Scheduler
from schedrift.cli import options
from schedrift.cli.assembly import assembled, progress, refuse_beside_capture, run
from schedrift.cli.options import ClusterOptions, SchedulerFlags, SchedulerOptions
from schedrift.model import Cluster, Pod, Problem
from schedrift.model.words import some
from schedrift.outputs import document
from schedrift.outputs.explanation_text import print_explanation
from schedrift.outputs.terminal import new_console, say


def explain(
    pod: str | None = None,
    /,
    *,
    output: options.Output = "table",
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    capture: options.CaptureFolder = None,
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerFlags = SchedulerOptions(),
) -> None:
    """Say why a pod waits, node by node. It sends no signal and reads no dump.

    Parameters
    ----------
    pod
        NAMESPACE/POD or POD. Without it, every pending pod.
    """
    if capture:
        refuse_beside_capture(cluster, schedulers)
        capture_data = captures.load(capture, schedulers.registry)[1]
        state, serving = capture_data.cluster, [each.scheduler for each in capture_data.schedulers]
    else:
        state, serving = run(_discover(cluster, schedulers))
    within = None if all_namespaces else namespace
    pending = (each for each in state.pending if within in (None, each.namespace))
    pods = [_named(pod, within, state)] if pod else sorted(pending, key=lambda each: each.key)
    explanations = check.explain(pods, state, serving)
    if output == "json":
        _write_json(explanations)
        return
    console = new_console()
    for position, explanation in enumerate(explanations):
        if position:
            console.print()
        print_explanation(explanation, console)
    if not pods:
        say(console, "No pod is pending.")


async def _discover(cluster: ClusterOptions, schedulers: SchedulerFlags) -> tuple[Cluster, list[Scheduler]]:
    with progress() as report:
        report("Reading the cluster")
        async with assembled(cluster, schedulers, Timing()) as auditor:
            return await auditor.discover()


def _named(name: str, namespace: str | None, cluster: Cluster) -> Pod:
    found = [
        pod
        for pod in cluster.pods.values()
        if name == pod.key or (name == pod.name and namespace in (None, pod.namespace))
    ]
    found = [pod for pod in found if pod.is_pending] or found
    if not found:
        raise Problem(f"there is no pod {name}{f' in the namespace {namespace}' if namespace else ''}")
    if len(found) > 1:
        raise Problem(f"{name} could be {some([pod.key for pod in found])}: give its namespace")
    if not (pod := found[0]).is_pending:
        state = f"is bound to {pod.node}" if pod.node else "has finished or is being deleted"
        raise Problem(f"{pod.key} is not pending: it {state}")
    return pod


def _write_json(explanations: Iterable[check.Explanation]) -> None:
    """Writes one pod at a time, since each names every node."""
    separator = "["
    for explanation in explanations:
        entry = document.dumps(document.explanation_document(explanation)).decode().rstrip()
        sys.stdout.write(separator + f"\n{entry}".replace("\n", "\n  "))
        separator = ","
    sys.stdout.write("[]\n" if separator == "[" else "\n]\n")
