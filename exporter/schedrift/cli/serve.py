"""The commands that keep running: `serve`, `demo` and `relay`."""

import asyncio
import contextlib
import dataclasses
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from schedrift.audit.accept_list import AcceptList
from schedrift.audit.archive import Archive
from schedrift.audit.auditor import Auditor
from schedrift.audit.cleared import ClearedLog
from schedrift.audit.poller import AuditStats, poll
from schedrift.audit.result import Audit
from schedrift.audit.timing import Timing
from schedrift.cli import options
from schedrift.cli.assembly import assembled, run
from schedrift.cli.options import (
    ClusterOptions,
    Kubeconfig,
    SchedulerFlags,
    SchedulerOptions,
    ServerOptions,
    TimingOptions,
)
from schedrift.cli.runtime import Stopped, exempt_from_collections, return_free_memory, tune_runtime
from schedrift.clock import REAL_CLOCK
from schedrift.cluster.api import Api
from schedrift.cluster.credentials import Credentials
from schedrift.cluster.reviews import Reviewer
from schedrift.framework import Registry
from schedrift.healing.unattended import Limits, Unattended
from schedrift.healing.writes import Action
from schedrift.model import Problem
from schedrift.outputs.logs import set_up_logging
from schedrift.outputs.relay_site import RelaySite
from schedrift.outputs.site import Site
from schedrift.sources import relay as relays
from schedrift.sources.config import Way, read_token
from schedrift.sources.relay_setup import new_relay

log = logging.getLogger(__name__)

PORT = 19684
_RECORDING = Path(__file__).with_name("recording")
_SCENES = {
    "healthy": "",
    "drifted": " Volcano has missed four events. `schedrift heal --server THIS_URL` prints the plan.",
    "healed": " `schedrift heal --apply` made three touches and one stand-in. With no restart, "
    "Volcano has bound the starved pod.",
}


def serve(
    *,
    export: options.ExportOptions = options.ExportOptions(),
    heal: options.HealOptions = options.HealOptions(),
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerFlags = SchedulerOptions(),
    timing: TimingOptions = TimingOptions(),
    server: ServerOptions = ServerOptions(),
) -> None:
    """Run the exporter: /metrics, /api/v1/audit and a page at /."""
    if heal.is_on and (cluster.files or not export.capture_dir):
        raise Problem("--heal needs a live cluster, and a --capture-dir in which to save the evidence first")

    async def work() -> None:
        async with contextlib.AsyncExitStack() as stack:
            auditor = await stack.enter_async_context(assembled(cluster, schedulers, timing.timing()))
            pace, registry, healer = auditor.timing, schedulers.registry, None
            if export.capture_dir:
                auditor.keep_capture_data()
            if heal.is_on:
                api = await stack.enter_async_context(
                    Api.connect(Credentials(cluster.kubeconfig, cluster.context))
                )
                limits = Limits({*map(Action, heal.actions)}, heal.budget)
                healer = Unattended(api, heal.lease_namespace or api.namespace, limits, registry, pace)
            await _export(auditor.audit, lambda: auditor, pace, registry, export, server, cluster, healer)

    _until_stopped(work(), server)


def demo(
    *,
    scene: Annotated[
        float,
        options.duration_flag(
            "scene", "How long each state lasts. Default 8s.", None, validator=options.positive
        ),
    ] = 8,
    export: options.ExportOptions = options.ExportOptions(),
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
                    auditor = await stage.enter_async_context(assembled(saved, volcano, pace))
                    auditor.keep_capture_data()
                result = await auditor.audit()
                note = f"This is a recording of Volcano 1.15 that loops ({', '.join(_SCENES)}). Now: {name}."
                note += _SCENES[name]
                return dataclasses.replace(result, notes=(note, *result.notes))

            await _export(
                audit, lambda: auditor, pace, SchedulerOptions.registry, export, server, Kubeconfig()
            )

    _until_stopped(work(), server)


def relay(
    *,
    cluster: Kubeconfig = Kubeconfig(),
    schedulers: SchedulerFlags = SchedulerOptions(),
    timing: TimingOptions = TimingOptions(),
    server: ServerOptions = ServerOptions(),
) -> None:
    """Hold the right to read one scheduler's whole cache, and serve a stripped report to exporters."""
    named = [config for config in schedulers.instances() if config.way not in (Way.AUTO, Way.OFF)]
    if len(named) != 1 or not (named[0].goes_through_kubelet or named[0].way is Way.PROCESS):
        raise Problem(
            "a relay needs one source that signals its scheduler or forwards its port: "
            "--SYSTEM exec, --SYSTEM process:... or --SYSTEM portforward"
        )
    listener, token_file = server.listener(relays.DEFAULT_PORT), server.token_file
    if not token_file or listener.auth != "token":
        raise Problem("a relay needs --web.token-file, and takes no other --web.auth")
    (config,) = named

    async def work() -> None:
        if timing != TimingOptions():
            log.warning("a relay ignores the flags for timing: the exporters that ask it set the pace")
        try:
            read_token(token_file)
        except Problem as problem:  # A sidecar that exited would make its scheduler's pod unready.
            log.warning("every request is refused for now: %s", problem)
        async with contextlib.AsyncExitStack() as stack:
            api = None
            # A sidecar, or a relay that reads a log file, may have no account at all.
            with contextlib.suppress(
                *([] if config.goes_through_kubelet or cluster != Kubeconfig() else [Problem])
            ):
                credentials = Credentials(cluster.kubeconfig, cluster.context)
                api = await stack.enter_async_context(Api.connect(credentials))
            site = RelaySite(server.metrics_path, new_relay(config, api, REAL_CLOCK), config.system)
            async with listener.serving(site.app):
                await asyncio.Event().wait()

    _until_stopped(work(), server)


async def _export(
    audit: Callable[[], Awaitable[Audit]],
    auditor: Callable[[], Auditor],
    timing: Timing,
    registry: Registry,
    export: options.ExportOptions,
    server: ServerOptions,
    cluster: Kubeconfig,
    healer: Unattended | None = None,
) -> None:
    if server.token_file:
        read_token(server.token_file)
    archive = Archive(export.capture_dir, export.capture_keep, registry) if export.capture_dir else None
    stats = AuditStats(captures=archive.results) if archive else AuditStats()
    if archive:
        archive.try_folder()
    listener, accept_list, cleared = server.listener(PORT), AcceptList(export.accept), ClearedLog()
    site = Site(server.metrics_path, stats, export.most_findings, lambda: auditor().peek())

    async def audit_with_history() -> Audit:
        found = await audit()
        result = await asyncio.to_thread(lambda: cleared.applied(accept_list.applied(found, time.time())))
        if not healer:
            return result
        healing = healer.status(result)
        return dataclasses.replace(result, healing=healing, notes=(*healing.notes, *result.notes))

    async def publish(result: Audit) -> None:
        # The capture is saved before anyone can be paged and restart the scheduler.
        capture_data = auditor().capture_data if archive else None
        if archive and capture_data:
            await asyncio.to_thread(archive.consider, result, capture_data)
        if result.finished_at:
            exempt_from_collections()
        await site.publish(result)
        await asyncio.to_thread(return_free_memory)
        if healer and archive and capture_data:
            save = partial(asyncio.to_thread, archive.save_before_healing, result, capture_data)
            await healer.heal(result, auditor().started, save)

    async with contextlib.AsyncExitStack() as stack:
        reviewer = None
        if listener.auth == "kubernetes":
            # The audit may be of saved files, so reviews have a connection of their own.
            connecting = Api.connect(Credentials(cluster.kubeconfig, cluster.context))
            reviewer = Reviewer(await stack.enter_async_context(connecting), REAL_CLOCK)
        await stack.enter_async_context(listener.serving(site.app, reviewer))
        await poll(audit_with_history, timing.interval, stats, publish, REAL_CLOCK)


def _until_stopped(work: Coroutine[Any, Any, None], server: ServerOptions) -> None:
    set_up_logging(server.log_level, server.log_format)
    tune_runtime()
    with contextlib.suppress(Stopped, KeyboardInterrupt):
        run(work)
