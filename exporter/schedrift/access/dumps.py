"""One dump, from the signal to the report."""

import asyncio
import contextlib
import logging
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from signal import SIGUSR1, SIGUSR2, Signals

from schedrift.access.bridge import parse_stream
from schedrift.access.target import Target
from schedrift.model.problem import Problem
from schedrift.model.report import CacheReport
from schedrift.schedulers.system import System
from schedrift.text.logs import unwrapped
from schedrift.text.stream import Text

log = logging.getLogger(__name__)

Send = Callable[[Signals], Awaitable[None]]

_ANSWER_SECONDS = 15
_DUMP_SECONDS = 120
_SNAPSHOT = re.compile(r"snapshot-\d+\.json")


class Unanswered(Problem):
    def __init__(self, target: Target, signal: Signals) -> None:
        super().__init__(
            f"{target.name} did not answer {signal.name} in {_ANSWER_SECONDS} s: a standby, starting, or hung"
        )


async def from_log(target: Target, system: System, send: Send) -> CacheReport:
    def first_dump(text: Text) -> CacheReport:
        assert system.log_dumps
        for report in system.log_dumps(unwrapped(text.lines())):
            return report
        raise Problem("ended before any dump")

    async with target.log() as chunks:
        await send(SIGUSR2)
        return await parse_stream(_while_dumping(chunks, target), first_dump, f"the log of {target.name}")


async def _while_dumping(chunks: AsyncIterator[bytes], target: Target) -> AsyncIterator[bytes]:
    signalled = heard = time.monotonic()
    begun, tail, quiet = False, b"\n", 0
    async for chunk in chunks:
        now = time.monotonic()
        if chunk:
            begun = begun or b"Dump of " in tail + chunk
            heard, tail, quiet = now if begun else heard, chunk[-16:], 0
            yield chunk
        elif (quiet := quiet + 1) == 3 and tail.endswith(b"\n"):
            yield b"\n"  # The oldest layout has no end but the next line.
        if now > heard + _ANSWER_SECONDS or now > signalled + _DUMP_SECONDS:
            if begun:
                return
            raise Unanswered(target, SIGUSR2)
        if quiet % 20 == 19 and await target.has_crashed():
            raise Problem(f"{target.name} stopped")


class SnapshotFiles:
    """Takes JSON dumps, and leaves none behind: they hold secrets, and Volcano never removes one."""

    def __init__(self) -> None:
        # What was in the folder before a signal whose file we have yet to remove.
        self._owed: tuple[str, set[str]] | None = None

    async def take(self, target: Target, system: System, send: Send) -> CacheReport:
        await self.tidy(target)
        before = await target.dump_files()
        try:
            self._owed = target.incarnation, before
            await send(SIGUSR1)
            async with asyncio.timeout(_DUMP_SECONDS):
                name = await _appearance(target, before)
                while await target.is_writing(name):
                    await asyncio.sleep(0.1)
                async with contextlib.aclosing(target.contents(name)) as chunks:
                    return await parse_stream(chunks, system.parse, f"the dump of {target.name}")
        except TimeoutError:
            raise Problem(f"the dump of {target.name} took more than {_DUMP_SECONDS} s") from None
        finally:
            await self.tidy(target)

    async def tidy(self, target: Target) -> None:
        """One signal makes one file, so only the first to appear after it is ours."""
        if self._owed is None or self._owed[0] != target.incarnation:
            self._owed = None
            return
        try:
            if name := _first_new(await target.dump_files(), self._owed[1]):
                await target.remove(name)
                self._owed = None
        except Problem as problem:
            log.warning("a dump may be left behind: %s", problem)

    def forgive(self) -> None:
        self._owed = None


async def _appearance(target: Target, before: set[str]) -> str:
    deadline, pause = time.monotonic() + _ANSWER_SECONDS, 0.02
    while not (name := _first_new(await target.dump_files(), before)):
        if time.monotonic() > deadline:
            raise Unanswered(target, SIGUSR1)
        if await target.has_crashed():
            raise Problem(f"{target.name} stopped")
        await asyncio.sleep(pause := min(2 * pause, 1))
    return name


def _first_new(names: set[str], before: set[str]) -> str | None:
    return min(filter(_SNAPSHOT.fullmatch, names - before), default=None)
