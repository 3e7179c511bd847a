"""Answers questions from a cluster that this process reads itself."""

import sys
from pathlib import Path

from schedrift.audit import capture as captures
from schedrift.audit.timing import Timing
from schedrift.cli.assembly import assembled, progress, run
from schedrift.cli.options import ClusterOptions, SchedulerFlags
from schedrift.cluster.credentials import Credentials
from schedrift.explain.holdings import Holdings
from schedrift.explain.questions import ask
from schedrift.explain.sight import EVERYTHING
from schedrift.explain.waiting_work import look_at
from schedrift.explain.wanted import Wanted
from schedrift.manifests.documents import documents
from schedrift.manifests.forecast import Forecaster
from schedrift.model import Cluster, Problem
from schedrift.outputs import document
from schedrift.outputs.explanation_text import print_forecasts, print_reply
from schedrift.outputs.queue_text import print_queues
from schedrift.outputs.terminal import new_console
from schedrift.scheduling import Scheduler
from schedrift.text.stream import naming


class LocalCluster:
    def __init__(self, capture: Path | None, cluster: ClusterOptions, schedulers: SchedulerFlags) -> None:
        self._capture, self._options, self._flags = capture, cluster, schedulers

    def explain(self, wanted: Wanted, output: str) -> None:
        reply = ask(wanted, *self._read())
        if output == "json":
            sys.stdout.writelines(document.reply_json(reply))
        else:
            print_reply(reply, new_console())

    def queues(self, name: str | None, output: str) -> None:
        work = look_at(*self._read())
        if work.failed_checks:
            raise Problem(str(work.failed_checks[0]))
        reports = [*Holdings(work.cluster, work.schedulers).queues(name, work, EVERYTHING)]
        if output == "json":
            sys.stdout.write(document.dumps([*map(document.queue_document, reports)]).decode())
        else:
            print_queues(reports, new_console())

    def forecast(self, path: Path, content: bytes, namespace: str | None, output: str) -> int:
        """As for kubectl, a manifest with no namespace is in that of the kubeconfig's context."""
        options = self._options
        if not (namespace or self._capture or options.files):
            namespace = Credentials(options.kubeconfig, options.context).load().namespace
        with naming(path):
            manifest = documents(content, namespace or "default")
        cluster, schedulers = self._read()
        with naming(path):
            forecasts = Forecaster(
                manifest, cluster, schedulers, self._flags.registry.decoder, EVERYTHING
            ).forecasts()
        if output == "json":
            sys.stdout.write(document.dumps([*map(document.forecast_document, forecasts)]).decode())
        else:
            print_forecasts(forecasts, new_console())
        return int(not all(forecast.record.outcome.is_good for forecast in forecasts))

    def _read(self) -> tuple[Cluster, list[Scheduler]]:
        if not self._capture:
            return run(self._discover())
        captured = captures.load(self._capture, self._flags.registry)[1]
        return captured.cluster, [scheduler.scheduler for scheduler in captured.schedulers]

    async def _discover(self) -> tuple[Cluster, list[Scheduler]]:
        with progress() as report:
            report("Reading the cluster")
            async with assembled(self._options, self._flags, Timing()) as auditor:
                return await auditor.discover()
