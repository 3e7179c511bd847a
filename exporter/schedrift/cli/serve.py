"""The commands that keep running: `serve`, `demo` and `relay`."""

import asyncio
import contextlib
import dataclasses
import gc
import itertools
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Annotated, Any

from schedrift.access import relay as relays
from schedrift.access.relay_setup import new_relay
from schedrift.audit.archive import Archive
from schedrift.audit.auditor import Auditor
from schedrift.audit.poller import Record, poll
from schedrift.audit.result import Audit
from schedrift.cli.assembly import Stopped, assembled, run
from schedrift.cli.options import (
    ClusterOptions,
    ExportOptions,
    Kubeconfig,
    SchedulerOptions,
    ServerOptions,
    TimingOptions,
    duration_flag,
    positive,
)
from schedrift.cluster.api import Api
from schedrift.cluster.credentials import Credentials
from schedrift.model.problem import Problem
from schedrift.outputs.logs import set_up_logging
from schedrift.outputs.relay_site import RelaySite
from schedrift.outputs.site import Site

PORT = 19684
_RECORDING = Path(__file__).with_name("recording")
_SCENES = ("healthy", "drifted", "healed")


def serve(
    *,
    export: ExportOptions = ExportOptions(),
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerOptions = SchedulerOptions(),
    timing: TimingOptions = TimingOptions(),
    server: ServerOptions = ServerOptions(),
) -> None:
    """Run the exporter: /metrics, /api/v1/audit and a page at /."""

    async def work() -> None:
        async with assembled(
            cluster, schedulers, timing.timing(), keeps_evidence=bool(export.capture_dir)
        ) as auditor:
            await _export(auditor.audit, lambda: auditor, auditor.timing.interval, export, server)

    _until_stopped(work(), server)


def demo(
    *,
    scene: Annotated[
        float, duration_flag("scene", "How long each state lasts. Default 8s.", None, validator=positive)
    ] = 8,
    export: ExportOptions = ExportOptions(),
    timing: TimingOptions = TimingOptions(),
    server: ServerOptions = ServerOptions(),
) -> None:
    """Serve a recording of a real Volcano that loops: healthy, drifted, healed. Needs no cluster."""
    pace = timing.timing(interval=min(1, scene / 2))
    names = itertools.cycle(_SCENES)

    async def work() -> None:
        name, ends = "", 0.0
        auditor: Auditor
        async with contextlib.AsyncExitStack() as stage:

            async def audit() -> Audit:
                nonlocal name, ends, auditor
                if time.monotonic() >= ends:
                    name, ends = next(names), time.monotonic() + scene - pace.interval / 2
                    saved = ClusterOptions(files=(_RECORDING / name / "cluster.json.gz",))
                    dump = str(_RECORDING / name / "snapshot.json.gz")
                    volcano = SchedulerOptions(volcano_source=dump, volcano_node_selector=("train:true",))
                    await stage.aclose()
                    auditor = await stage.enter_async_context(
                        assembled(saved, volcano, pace, keeps_evidence=True)
                    )
                result = await auditor.audit()
                note = f"This is a recording of Volcano 1.15 that loops ({', '.join(_SCENES)}). Now: {name}."
                return dataclasses.replace(result, notes=(note, *result.notes))

            await _export(audit, lambda: auditor, pace.interval, export, server)

    _until_stopped(work(), server)


def relay(
    *,
    cluster: Kubeconfig = Kubeconfig(),
    schedulers: SchedulerOptions = SchedulerOptions(),
    timing: TimingOptions = TimingOptions(),
    server: ServerOptions = ServerOptions(),
) -> None:
    """Hold the right to signal one scheduler, and serve its stripped report to exporters."""
    named = [each for each in schedulers.instances() if each.way not in ("auto", "off")]
    if len(named) != 1 or named[0].way not in ("exec", "process"):
        raise Problem(
            "a relay needs one source: --volcano exec, --volcano process:... or --kube-scheduler process:..."
        )
    if not server.token_file:
        raise Problem("a relay needs --web.token-file")
    (settings,) = named

    async def work() -> None:
        listener = server.listener(relays.DEFAULT_PORT)
        async with contextlib.AsyncExitStack() as stack:
            api = None
            # A sidecar, or a relay that reads a log file, may have no account at all.
            with contextlib.suppress(
                *([] if settings.way == "exec" or cluster != Kubeconfig() else [Problem])
            ):
                api = await stack.enter_async_context(
                    Api.connect(Credentials(cluster.kubeconfig, cluster.context))
                )
            site = RelaySite(listener, server.metrics_path, new_relay(settings, api), settings.system)
            async with listener.serving(site.app):
                await asyncio.Event().wait()

    _until_stopped(work(), server)


async def _export(
    audit: Callable[[], Awaitable[Audit]],
    auditor: Callable[[], Auditor],
    interval: float,
    export: ExportOptions,
    server: ServerOptions,
) -> None:
    archive = Archive(export.capture_dir, export.capture_keep) if export.capture_dir else None
    record = Record(captures=archive.results) if archive else Record()
    listener = server.listener(PORT)
    site = Site(listener, server.metrics_path, record, export.most_findings)

    async def publish(result: Audit) -> None:
        # The evidence is safe before anyone can be paged and restart the scheduler.
        if archive and (evidence := auditor().evidence):
            await asyncio.to_thread(archive.consider, result, evidence)
        await site.publish(result)

    async with listener.serving(site.app):
        await poll(audit, interval, record, publish)


def _until_stopped(work: Coroutine[Any, Any, None], server: ServerOptions) -> None:
    set_up_logging(server.log_level, server.log_format)
    # A scrape waits this long for the interpreter at each of its system calls while an audit runs.
    sys.setswitchinterval(0.0005)
    # A full collection stalls scrapes for 0.1 s at 150,000 pods, and by default each audit sets one off.
    gc.set_threshold(700, 10, 500)
    with contextlib.suppress(Stopped, KeyboardInterrupt):
        run(work)
