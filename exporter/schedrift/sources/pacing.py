"""Decides when a scheduler may be signalled. Each dump stalls it for a moment, and a bug could end it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from signal import Signals

from schedrift.clock import Clock
from schedrift.model import CacheReport, Problem
from schedrift.sources import dumps
from schedrift.sources.config import InstanceConfig
from schedrift.sources.source import Reading, ReportRequest
from schedrift.sources.target import NotSent, Target

REST_FACTOR = 10
# A scheduler may name its dump files by the second.
_SHORTEST_REST = 1
_LONGEST_REST = 600
# A younger process may have no handler yet, and has no cache worth reading.
_SETTLING_SECONDS = 3
_CRASH_SECONDS, _LONGEST_CRASH_SECONDS = 0.25, 30


class Signaller:
    def __init__(
        self, config: InstanceConfig, locate: Callable[[ReportRequest], Awaitable[Target]], clock: Clock
    ) -> None:
        # This says whether the last report is of the scheduler that runs now.
        self.has_reported = False
        self._config, self._locate, self._clock = config, locate, clock
        self._files = config.dumps.file and dumps.DumpFiles(config.dumps.file, config.integration.parse)
        self._incarnation = ""
        self._signalled = self._rest_until = float("-inf")
        self._unanswered = 0
        self._writes_files: bool | None = None
        self._failure: Problem | None = None
        self._crash: Problem | None = None
        self._crash_watch: asyncio.Task[None] | None = None

    async def read(self, request: ReportRequest) -> Reading | None:
        """Callers take turns, so dumps never overlap."""
        if self._crash:
            raise self._crash.bare()
        target = await self._locate(request)
        if target.incarnation != self._incarnation:
            self._incarnation, self.has_reported, self._failure = target.incarnation, False, None
            self._writes_files = None
            if self._unanswered:
                self._unanswered, self._rest_until = 0, 0
        now = self._clock.monotonic()
        is_wanted = now >= request.since or not self.has_reported or self._failure
        if is_wanted and now >= self._rest_until and not 0 <= target.age < _SETTLING_SECONDS:
            return await self._dump(target, request)
        if self._failure:
            if self._files:
                await self._files.remove_leftover(target)
            raise self._failure.bare()
        return None

    async def _dump(self, target: Target, request: ReportRequest) -> Reading:
        if not target.command.is_on(switch := self._config.dumps.enabled_by, default=True):
            raise Problem(f"{target.name} runs with --{switch}=false")
        previous = self._signalled
        try:
            report = await self._report(target, request)
        except Problem as problem:
            self._failure = problem
            raise
        else:
            self._failure, self.has_reported = None, True
            return Reading(
                report, self._signalled, self._clock.monotonic(), target.incarnation, target.command
            )
        finally:
            if self._signalled != previous:
                await self._after_signal(target, self._signalled - previous)

    async def _report(self, target: Target, request: ReportRequest) -> CacheReport:
        async def send(signal: Signals) -> None:
            previous, self._signalled = self._signalled, self._clock.monotonic()
            try:
                await target.send(signal)
            except NotSent:
                self._signalled = previous
                if self._files:
                    self._files.expect_no_file()
                raise

        chosen = self._config.dump
        if self._files and (
            chosen == "json" if chosen else request.json_is_safe and self._writes_files is not False
        ):
            try:
                report = await self._files.take(target, send)
            except dumps.Unanswered:
                # A scheduler with a read-only root can dump only to its log.
                if chosen or self._writes_files or self._unanswered:
                    raise
            else:
                self._writes_files = True
                return report
            report = await dumps.from_log(target, self._config.dumps.log, send)
            self._writes_files = False
            return report
        return await dumps.from_log(target, self._config.dumps.log, send)

    async def _after_signal(self, target: Target, gap: float) -> None:
        now = self._clock.monotonic()
        # An unanswered signal cost the scheduler nothing, but there is no point in repeating it often.
        self._unanswered = self._unanswered + 1 if isinstance(self._failure, dumps.Unanswered) else 0
        rest = REST_FACTOR * (now - self._signalled)
        if self._unanswered:
            rest = min(2.0**self._unanswered, _LONGEST_REST)
        self._rest_until = now + max(rest, _SHORTEST_REST)

        if self._crash_watch:
            self._crash_watch.cancel()
        if not self._unanswered:
            await self._watch_for_crash(target, self._signalled + _CRASH_SECONDS - now)
            # The more often we signal, the less a restart soon afterwards says about its cause.
            if (window := min(gap / 20, _LONGEST_CRASH_SECONDS)) >= 1:
                self._crash_watch = asyncio.create_task(self._watch_for_crash(target, window))
        if self._crash:
            raise self._crash.bare()

    async def _watch_for_crash(self, target: Target, seconds: float) -> None:
        await self._clock.sleep(seconds)
        with contextlib.suppress(Problem):
            if await target.has_crashed():
                self._crash = Problem(
                    f"{target.name} stopped just after our signal, "
                    "so it gets no more until schedrift is restarted"
                )
