"""One dump, from the signal to the report."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from signal import Signals

from schedrift.cluster.cancellation import run_to_end
from schedrift.framework import FileDump, LogDump
from schedrift.model import CacheReport, Problem
from schedrift.sources.source import Parser
from schedrift.sources.target import Target
from schedrift.sources.threaded_parse import parse_stream
from schedrift.text.logs import unwrapped
from schedrift.text.stream import Text

log = logging.getLogger(__name__)

Send = Callable[[Signals], Awaitable[None]]

_ANSWER_SECONDS = 15
_DUMP_SECONDS = 120
_SECONDS_AFTER_CLOSING = 0.5


class Unanswered(Problem):
    def __init__(self, target: Target, signal: Signals) -> None:
        super().__init__(
            f"{target.name} did not answer {signal.name} in {_ANSWER_SECONDS} s: a standby, starting, or hung"
        )


async def from_log(target: Target, dump: LogDump, send: Send) -> CacheReport:
    def first_dump(text: Text) -> CacheReport:
        for report in dump.parse(unwrapped(text.lines())):
            return report
        raise Problem("ended before any dump")

    async with target.log() as chunks:
        await send(dump.signal)
        name = f"the log of {target.name}"
        return await parse_stream(_while_dumping(chunks, target, dump), first_dump, name)


async def _while_dumping(chunks: AsyncIterator[bytes], target: Target, dump: LogDump) -> AsyncIterator[bytes]:
    signalled = last_output = marked = time.monotonic()
    begun, closed, tail, quiet = False, False, b"\n", 0
    async for chunk in chunks:
        now = time.monotonic()
        if chunk:
            is_marked = dump.marker in tail + chunk
            begun |= is_marked
            closed |= begun and dump.closing is not None and dump.closing in tail + chunk
            last_output, tail, quiet = now if begun else last_output, chunk[-16:], 0
            yield chunk
            marked = time.monotonic() if is_marked else marked
        elif (quiet := quiet + 1) == 3 and tail.endswith(b"\n"):
            yield b"\n"  # The oldest layout has no end but the next line.
        if closed and now > marked + _SECONDS_AFTER_CLOSING:
            return
        if now > last_output + _ANSWER_SECONDS or now > signalled + _DUMP_SECONDS:
            if begun:
                return
            raise Unanswered(target, dump.signal)
        if quiet % 20 == 19 and await target.has_crashed():
            raise Problem(f"{target.name} stopped")


class DumpFiles:
    """Takes file dumps, and leaves none behind: they hold secrets, and the scheduler never removes one."""

    def __init__(self, dump: FileDump, parse: Parser) -> None:
        self._dump, self._parse = dump, parse
        # This is the run that we signalled and what its folder held before, until we remove its file.
        self._unremoved: tuple[str, set[str]] | None = None

    async def take(self, target: Target, send: Send) -> CacheReport:
        await self.remove_leftover(target)
        before = await target.dump_files()
        try:
            self._unremoved = target.incarnation, before
            await send(self._dump.signal)
            async with asyncio.timeout(_DUMP_SECONDS):
                name = await self._await_file(target, before)
                while await target.is_writing(name):
                    await asyncio.sleep(0.1)
                async with contextlib.aclosing(target.contents(name)) as chunks:
                    return await parse_stream(chunks, self._parse, f"the dump of {target.name}")
        except TimeoutError:
            raise Problem(f"the dump of {target.name} took more than {_DUMP_SECONDS} s") from None
        finally:
            await self.remove_leftover(target)

    async def remove_leftover(self, target: Target) -> None:
        """One signal makes one file, so only the first to appear after it is ours."""
        if self._unremoved is None or self._unremoved[0] != target.incarnation:
            self._unremoved = None
            return
        await run_to_end(self._remove_first_new(target, self._unremoved[1]))

    async def _remove_first_new(self, target: Target, before: set[str]) -> None:
        try:
            if name := await self._first_new(target, before):
                await target.remove(name)
                self._unremoved = None
        except Problem as problem:
            log.warning("a dump may be left behind: %s", problem)

    def expect_no_file(self) -> None:
        self._unremoved = None

    async def _await_file(self, target: Target, before: set[str]) -> str:
        deadline, pause = time.monotonic() + _ANSWER_SECONDS, 0.02
        while not (name := await self._first_new(target, before)):
            if time.monotonic() > deadline:
                raise Unanswered(target, self._dump.signal)
            if await target.has_crashed():
                raise Problem(f"{target.name} stopped")
            await asyncio.sleep(pause := min(2 * pause, 1))
        return name

    async def _first_new(self, target: Target, before: set[str]) -> str | None:
        return min(filter(self._dump.file_name.fullmatch, await target.dump_files() - before), default=None)
