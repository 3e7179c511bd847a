"""Both ends of a relay: one process holds the right to read a cache, and exporters ask it for reports."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import NamedTuple

import aiohttp

from schedrift.clock import Clock
from schedrift.cluster.api import refusal
from schedrift.model import CacheReport, Command, Problem, Value, codec
from schedrift.sources.source import PacedSource, Reading, ReportRequest
from schedrift.sources.web import Direct, NoTls
from schedrift.text.limits import MIB

PATH = "/api/v1/report"
# Every answer of a relay has this header. Its value names the system.
HEADER = "Schedrift-Relay"
AGE_HEADER = "Schedrift-Report-Age"
DEFAULT_PORT = 19685
_LARGEST_REPORT = 256 * MIB
_LONGEST_DUMP = aiohttp.ClientTimeout(total=150, connect=5)


class Envelope(Value, frozen=True):
    report: CacheReport
    took: float
    incarnation: str
    command: Command | None = None


class EncodedReport(NamedTuple):
    tag: str
    body: bytes
    began: float


class Relay:
    """Every exporter is handed the latest report, so that several cause no more dumps than one."""

    def __init__(
        self,
        signaller: PacedSource,
        complete: Callable[[ReportRequest], Awaitable[ReportRequest]],
        clock: Clock,
    ) -> None:
        self.dumps = 0
        self._signaller, self._complete, self.clock = signaller, complete, clock
        self._latest: EncodedReport | None = None
        self._turn = asyncio.Lock()

    async def latest(self, max_age: float, *, json_is_safe: bool) -> EncodedReport | None:
        """A negative age asks for no dump. One is still made for a scheduler that has restarted."""
        since = self.clock.monotonic() - max_age
        async with self._turn:
            if self._latest and self._latest.began >= since:
                since = float("inf")
            reading = await self._signaller.read(await self._complete(ReportRequest(since, json_is_safe)))
            if reading:
                self.dumps += 1
                seconds = reading.ended - reading.began
                envelope = Envelope(reading.report, seconds, reading.incarnation, reading.command)
                encoded = asyncio.to_thread(codec.encode, envelope)
                self._latest = EncodedReport(uuid.uuid4().hex, await encoded, reading.began)
            return self._latest if self._signaller.has_reported else None


class RelaySource:
    def __init__(self, route: Direct, system: str, clock: Clock) -> None:
        self._route, self._system, self._clock = route, system, clock
        self._tag = ""

    async def read(self, request: ReportRequest) -> Reading | None:
        try:
            return await self._read(request)
        except NoTls as problem:
            raise Problem(
                f"{problem}. If it is an older relay, upgrade it to the exporter's image: "
                "upgrade the chart, and apply a sidecar's patch again"
            ) from None

    async def _read(self, request: ReportRequest) -> Reading | None:
        # A relay that is new to us may serve a scheduler that is new to us.
        max_age = max(self._clock.monotonic() - request.since, -3600 if self._tag else 0)
        query = {"max-age": f"{max_age:.3f}", "json": str(request.json_is_safe).lower()}
        headers = {"If-None-Match": self._tag}
        asking = self._route.open(PATH, params=query, headers=headers, timeout=_LONGEST_DUMP)
        async with asking as response:
            if (served := response.headers.get(HEADER)) != self._system:
                raise Problem(
                    f"{self._route.name} is {f'a relay for {served}' if served else 'not a schedrift relay'}"
                )
            if response.status in (HTTPStatus.NOT_MODIFIED, HTTPStatus.NO_CONTENT):
                return None
            if response.status != HTTPStatus.OK:
                raise Problem(f"the relay at {self._route.name} answered {await refusal(response)}")
            size = response.content_length or 0
            if not 0 < size <= _LARGEST_REPORT or "Content-Encoding" in response.headers:
                raise Problem(f"the report of {self._route.name} is not within {_LARGEST_REPORT // MIB} MiB")
            answered = self._clock.monotonic()
            body = await response.read()
        try:
            began = answered - float(response.headers[AGE_HEADER])
            envelope = await asyncio.to_thread(codec.decode, body, Envelope)
        except (KeyError, ValueError, Problem) as error:
            raise Problem(f"the report of {self._route.name} cannot be read: {error}") from None
        self._tag = response.headers.get("ETag", "")
        incarnation = f"{self._route.name} {envelope.incarnation}"
        return Reading(envelope.report, began, began + envelope.took, incarnation, envelope.command)
