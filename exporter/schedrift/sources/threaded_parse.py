"""Lets a parser in a thread pull bytes that arrive on the event loop, so that neither holds them all."""

import asyncio
import contextlib
import queue
from collections.abc import AsyncIterable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from schedrift.model import Problem
from schedrift.text.stream import Text

T = TypeVar("T")


async def parse_stream(chunks: AsyncIterable[bytes], parse: Callable[[Text], T], origin: str) -> T:
    """A failure of the stream is raised in place of whatever the parser makes of its early end."""
    loop = asyncio.get_running_loop()
    handed: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    room = asyncio.Semaphore(4)

    async def feed() -> None:
        try:
            async for chunk in chunks:
                await room.acquire()
                handed.put(chunk)
        finally:
            handed.put(None)

    def pull() -> Iterator[bytes]:
        while (chunk := handed.get()) is not None:
            loop.call_soon_threadsafe(room.release)
            yield chunk

    feeding = asyncio.create_task(feed())
    # A parser that waits in the common pool can leave no thread there to look up its source's host name.
    thread = ThreadPoolExecutor(1, thread_name_prefix="parser")
    try:
        return await loop.run_in_executor(thread, lambda: parse(Text(pull())))
    except Problem as problem:
        raise Problem(f"{origin} {problem}") from None
    finally:
        feeding.cancel()
        handed.put(None)
        thread.shutdown(wait=False)
        with contextlib.suppress(asyncio.CancelledError):
            await feeding
