"""`explain`. With --server it only passes a question on, so the rest is imported late."""

from urllib.parse import urlencode

from schedrift.cli import exporter_url, options
from schedrift.cli.options import ClusterOptions, RemoteOptions, SchedulerFlags, SchedulerOptions
from schedrift.explain.wanted import Wanted
from schedrift.model.words import printable
from schedrift.outputs.routes import EXPLAIN_PATH


def explain(
    pod: str | None = None,
    /,
    *,
    job: options.Job = False,
    output: options.Output = "table",
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    capture: options.CaptureFolder = None,
    server: RemoteOptions = RemoteOptions(),
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerFlags = SchedulerOptions(),
) -> None:
    """Say why a pod or a job waits, and what would start it. It sends no signal and reads no dump.

    Parameters
    ----------
    pod
        NAMESPACE/NAME or NAME of a pod, a job or a job's owner. Without it, all that waits.
    """
    options.refuse_mixed_sources(capture, server, cluster, schedulers)
    within = None if all_namespaces else namespace
    if not server.address:
        from schedrift.cli.explain_locally import explain_locally

        explain_locally(Wanted(pod, within, job), output, capture, cluster, schedulers)
        return
    query = {"pod": pod or "", "namespace": within or "", "format": "json" if output == "json" else "text"}
    answer = _ask(server, cluster, f"{EXPLAIN_PATH}?{urlencode(query | ({'job': 'true'} if job else {}))}")
    for line in answer.decode(errors="replace").removesuffix("\n").split("\n"):
        print(line if output == "json" else printable(line))


def _ask(server: RemoteOptions, cluster: ClusterOptions, path: str) -> bytes:
    if exporter_url.is_url(server.address or ""):
        return exporter_url.get(server, path)
    from schedrift.cli.assembly import run
    from schedrift.cli.remote import remote_exporter

    async def ask() -> bytes:
        async with remote_exporter(server, cluster) as exporter:
            return await exporter.get(path)

    return run(ask())
