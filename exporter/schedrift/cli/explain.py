"""`explain` and `queues`. With --server they only pass a question on, so the rest is imported late."""

import json
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from schedrift.cli import exporter_url, options
from schedrift.cli.options import ClusterOptions, RemoteOptions, SchedulerFlags, SchedulerOptions
from schedrift.cluster.credentials import Credentials
from schedrift.explain.wanted import Wanted
from schedrift.manifests.documents import whole
from schedrift.model import Problem, Prospect
from schedrift.model.words import printable
from schedrift.outputs.routes import EXPLAIN_PATH, FORECAST_PATH, QUEUES_PATH
from schedrift.text.stream import STDIN, open_text

if TYPE_CHECKING:
    from schedrift.cli.local_cluster import LocalCluster


def explain(
    pod: str | None = None,
    /,
    *,
    filename: options.Manifest = None,
    job: options.Job = False,
    output: options.Output = "table",
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    capture: options.CaptureFolder = None,
    server: RemoteOptions = RemoteOptions(),
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerFlags = SchedulerOptions(),
) -> int:
    """Say why a pod or a job waits, or what would happen to a manifest. It only reads the cluster.

    Parameters
    ----------
    pod
        NAMESPACE/NAME or NAME of a pod, a job or a job's owner. Without it, all that waits.
    """
    options.refuse_mixed_sources(capture, server, cluster, schedulers)
    within, form = None if all_namespaces else namespace, "json" if output == "json" else "text"
    if filename and (pod or (filename == STDIN and STDIN in cluster.files)):
        raise Problem(
            "give a name or -f, not both" if pod else "only one of -f and --cluster-file can be a pipe"
        )
    if filename:
        with open_text(filename) as text:
            manifest = whole(text)
        if not server.address:
            return _local(capture, cluster, schedulers).forecast(filename, manifest, within, output)
        query = {"namespace": within or _own_namespace(server, cluster), "format": "both"}
        return _print_forecasts(_ask(server, cluster, FORECAST_PATH, query, manifest), output)
    if server.address:
        query = {"pod": pod or "", "namespace": within or "", "format": form} | (
            {"job": "true"} if job else {}
        )
        _print(_ask(server, cluster, EXPLAIN_PATH, query), output)
    else:
        _local(capture, cluster, schedulers).explain(Wanted(pod, within, job), output)
    return 0


def queues(
    name: str | None = None,
    /,
    *,
    output: options.Output = "table",
    capture: options.CaptureFolder = None,
    server: RemoteOptions = RemoteOptions(),
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerFlags = SchedulerOptions(),
) -> None:
    """Show each queue's quota, what it uses, borrows and lends, who holds it, and what waits.

    Parameters
    ----------
    name
        One queue. Without it, all of them.
    """
    options.refuse_mixed_sources(capture, server, cluster, schedulers)
    if server.address:
        query = {"name": name or "", "format": "json" if output == "json" else "text"}
        _print(_ask(server, cluster, QUEUES_PATH, query), output)
    else:
        _local(capture, cluster, schedulers).queues(name, output)


def _local(capture: Path | None, cluster: ClusterOptions, schedulers: SchedulerFlags) -> "LocalCluster":
    from schedrift.cli.local_cluster import LocalCluster

    return LocalCluster(capture, cluster, schedulers)


def _own_namespace(server: RemoteOptions, cluster: ClusterOptions) -> str:
    """A URL is asked without a kubeconfig, and the exporter then chooses."""
    is_by_url = exporter_url.is_url(server.address or "")
    return "" if is_by_url else Credentials(cluster.kubeconfig, cluster.context).load().namespace


def _ask(
    server: RemoteOptions,
    cluster: ClusterOptions,
    route: str,
    query: dict[str, str],
    body: bytes | None = None,
) -> str:
    path = f"{route}?{urlencode(query)}"
    if exporter_url.is_url(server.address or ""):
        return exporter_url.ask(server, path, body).decode(errors="replace")
    from schedrift.cli.assembly import run
    from schedrift.cli.remote import remote_exporter

    async def ask() -> bytes:
        async with remote_exporter(server, cluster) as exporter:
            return await exporter.ask(path, body)

    return run(ask()).decode(errors="replace")


def _print_forecasts(answer: str, output: str) -> int:
    match answer.startswith("{") and json.loads(answer):
        case {"records": list(records), "text": str(text)}:
            _print(json.dumps(records, indent=2, ensure_ascii=False) if output == "json" else text, output)
            return int(
                any(record["outcome"] not in (Prospect.STARTS, Prospect.PREEMPTS) for record in records)
            )
    raise Problem("--server is no schedrift exporter")


def _print(answer: str, output: str) -> None:
    for line in answer.removesuffix("\n").split("\n"):
        print(line if output == "json" else printable(line))
