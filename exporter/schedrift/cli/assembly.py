"""Puts an auditor together from the flags, and runs a command's coroutine."""

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, TypeVar

from schedrift.access.settings import TRUSTED_NAMESPACES
from schedrift.access.sources import Sources
from schedrift.audit.auditor import Auditor
from schedrift.audit.timing import Timing
from schedrift.cli.options import ClusterOptions, SchedulerOptions
from schedrift.cluster.api import Api, new_session
from schedrift.cluster.credentials import Credentials
from schedrift.cluster.live import LiveCluster
from schedrift.cluster.saved import SavedCluster
from schedrift.cluster.view import View
from schedrift.model.problem import Problem
from schedrift.outputs.terminal import new_console, styled

T = TypeVar("T")


class Stopped(Exception):  # noqa: N818
    """By SIGTERM."""


@contextlib.asynccontextmanager
async def assembled(
    cluster: ClusterOptions, schedulers: SchedulerOptions, timing: Timing, **options: bool
) -> AsyncIterator[Auditor]:
    instances = schedulers.instances()
    trusted = [*TRUSTED_NAMESPACES, *(name for names in cluster.trusted for name in names.split(","))]
    async with contextlib.AsyncExitStack() as stack:
        view: View
        if cluster.files:
            view = SavedCluster(cluster.files)
            await view.refresh()
        else:
            api = await stack.enter_async_context(
                Api.connect(Credentials(cluster.kubeconfig, cluster.context))
            )
            view = await stack.enter_async_context(LiveCluster(api))
            trusted += [api.namespace] if api.in_cluster else []
        session = await stack.enter_async_context(new_session())
        shelf_life = 2 * timing.dump_interval if view.api and not options.get("is_brief") else None
        sources = Sources(view.api, session, trusted, schedulers.relay_token_file, shelf_life)
        auditor = Auditor(view, instances, sources, timing, **options)
        stack.push_async_callback(auditor.stop)
        yield auditor


def run(work: Coroutine[Any, Any, T]) -> T:
    """SIGTERM cancels the work as Ctrl-C does, so that a dump under way is still removed."""

    async def guarded() -> T:
        task = asyncio.create_task(work)
        with contextlib.suppress(RuntimeError, NotImplementedError):  # Only the main thread gets signals.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise Stopped from None


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal. Elsewhere it is silent, so that an error stays the only message."""
    console = new_console(for_errors=True)
    if not console.is_terminal:
        yield lambda _: None
        return
    with console.status("Starting") as status:
        yield lambda words: status.update(styled(words))


def refuse_beside_capture(cluster: ClusterOptions, schedulers: SchedulerOptions) -> None:
    if cluster.files or schedulers != SchedulerOptions():
        raise Problem(
            "--capture holds both sides, so it goes with no --cluster-file and no scheduler's flags"
        )
