"""Decides when a scheduler may be signalled. Each dump stalls it for a moment, and a bug could end it."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from signal import Signals

from schedrift.access import dumps
from schedrift.access.settings import InstanceSettings
from schedrift.access.source import Reading, Wish
from schedrift.access.target import NotSent, Target
from schedrift.model.problem import Problem
from schedrift.model.report import CacheReport

REST_FACTOR = 10
# Volcano names its files by the second.
_SHORTEST_REST = 1
_LONGEST_REST = 600
# A younger process may have no handler yet, and has no cache worth reading.
_SETTLING_SECONDS = 3
_CRASH_SECONDS, _LONGEST_CRASH_SECONDS = 0.25, 30


class Signaller:
    def __init__(self, settings: InstanceSettings, locate: Callable[[Wish], Awaitable[Target]]) -> None:
        # Whether the last report is of the scheduler that runs now.
        self.has_reported = False
        self._settings, self._locate = settings, locate
        self._files = dumps.SnapshotFiles()
        self._incarnation = ""
        self._signalled = self._rest_until = float("-inf")
        self._unanswered = 0
        self._failure: Problem | None = None
        self._crash: Problem | None = None
        self._vigil: asyncio.Task[None] | None = None

    async def read(self, wish: Wish) -> Reading | None:
        """Callers take turns, so dumps never overlap."""
        if self._crash:
            raise self._crash.bare()
        target = await self._locate(wish)
        if target.incarnation != self._incarnation:
            self._incarnation, self.has_reported, self._failure = target.incarnation, False, None
            if self._unanswered:
                self._unanswered, self._rest_until = 0, 0
        now = time.monotonic()
        is_wanted = now >= wish.since or not self.has_reported or self._failure
        if is_wanted and now >= self._rest_until and not 0 <= target.age < _SETTLING_SECONDS:
            return await self._dump(target, wish)
        if self._failure:
            await self._files.tidy(target)
            raise self._failure.bare()
        return None

    async def _dump(self, target: Target, wish: Wish) -> Reading:
        if not target.command.is_on("cache-dumper", default=True):
            raise Problem(f"{target.name} runs with --cache-dumper=false")
        previous = self._signalled
        try:
            report = await self._report(target, wish)
        except Problem as problem:
            self._failure = problem
            raise
        else:
            self._failure, self.has_reported = None, True
            return Reading(report, self._signalled, time.monotonic(), target.incarnation, target.command)
        finally:
            if self._signalled != previous:
                await self._after_signal(target, self._signalled - previous)

    async def _report(self, target: Target, wish: Wish) -> CacheReport:
        async def send(signal: Signals) -> None:
            previous, self._signalled = self._signalled, time.monotonic()
            try:
                await target.send(signal)
            except NotSent:
                self._signalled = previous
                self._files.forgive()
                raise

        system, chosen = self._settings.of, self._settings.dump
        if system.writes_json and (chosen == "json" if chosen else wish.json_is_safe):
            return await self._files.take(target, system, send)
        return await dumps.from_log(target, system, send)

    async def _after_signal(self, target: Target, gap: float) -> None:
        now = time.monotonic()
        # An unanswered signal cost the scheduler nothing, but there is no point in repeating it often.
        self._unanswered = self._unanswered + 1 if isinstance(self._failure, dumps.Unanswered) else 0
        rest = (
            min(2.0**self._unanswered, _LONGEST_REST)
            if self._unanswered
            else REST_FACTOR * (now - self._signalled)
        )
        self._rest_until = now + max(rest, _SHORTEST_REST)

        if self._vigil:
            self._vigil.cancel()
        if not self._unanswered:
            await self._watch_for_crash(target, self._signalled + _CRASH_SECONDS - now)
            # The more often we signal, the less a restart soon afterwards says about its cause.
            if (window := min(gap / 20, _LONGEST_CRASH_SECONDS)) >= 1:
                self._vigil = asyncio.create_task(self._watch_for_crash(target, window))
        if self._crash:
            raise self._crash.bare()

    async def _watch_for_crash(self, target: Target, seconds: float) -> None:
        await asyncio.sleep(seconds)
        with contextlib.suppress(Problem):
            if await target.has_crashed():
                self._crash = Problem(
                    f"{target.name} stopped just after our signal, "
                    "so it gets no more until schedrift is restarted"
                )
