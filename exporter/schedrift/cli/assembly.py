"""Puts an auditor together from the flags, and runs a command's coroutine."""

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, TypeVar

from schedrift.audit.auditor import Auditor
from schedrift.audit.timing import Timing
from schedrift.cli.options import ClusterOptions, SchedulerFlags
from schedrift.cli.runtime import Stopped
from schedrift.clock import REAL_CLOCK
from schedrift.cluster.api import Api, new_session
from schedrift.cluster.credentials import Credentials
from schedrift.cluster.live import LiveCluster
from schedrift.cluster.saved import SavedCluster
from schedrift.cluster.view import View
from schedrift.outputs.terminal import new_console, styled
from schedrift.sources.factory import SourceFactory
from schedrift.sources.trusted import TrustedNamespaces

T = TypeVar("T")


@contextlib.asynccontextmanager
async def assembled(
    cluster: ClusterOptions, schedulers: SchedulerFlags, timing: Timing
) -> AsyncIterator[Auditor]:
    registry, instances = schedulers.registry, schedulers.instances()
    stated = [name for names in cluster.trusted for name in names.split(",")]
    async with contextlib.AsyncExitStack() as stack:
        view: View
        if cluster.files:
            view = SavedCluster(cluster.files, registry.decoder, registry.signatures)
            await view.refresh()
        else:
            credentials = Credentials(cluster.kubeconfig, cluster.context)
            api = await stack.enter_async_context(Api.connect(credentials))
            live = LiveCluster(api, registry.decoder, REAL_CLOCK, timing.usual_grace)
            view = await stack.enter_async_context(live)
        trusted = TrustedNamespaces(registry, stated, view.api)
        session = await stack.enter_async_context(new_session())
        max_age = None if view.is_saved or timing.is_one_shot else 2 * timing.dump_interval
        sources = SourceFactory(
            registry, REAL_CLOCK, view.api, session, trusted, schedulers.relay_token_file, max_age
        )
        auditor = Auditor(view, instances, sources, timing)
        stack.push_async_callback(auditor.stop)
        yield auditor


def run(work: Coroutine[Any, Any, T]) -> T:
    """SIGTERM cancels the work as Ctrl-C does, so that a dump under way is still removed."""

    # Python 3.11 builds the repr of the main task's result as it exits, which is huge for an audit.
    results: list[T] = []

    async def guarded() -> None:
        task = asyncio.create_task(work)
        with contextlib.suppress(RuntimeError, NotImplementedError):  # Only the main thread gets signals.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        results.append(await task)

    try:
        asyncio.run(guarded())
    except asyncio.CancelledError:
        raise Stopped from None
    return results[0]


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Shows a spinner on a terminal, and nothing elsewhere, so that an error stays the only message."""
    console = new_console(for_errors=True)
    if not console.is_terminal:
        yield lambda _: None
        return
    with console.status("Starting") as status:
        yield lambda words: status.update(styled(words))
