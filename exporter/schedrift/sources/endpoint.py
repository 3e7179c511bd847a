"""A scheduler's own metrics, which need no signal."""

from collections.abc import AsyncIterator, Sequence
from http import HTTPStatus

from schedrift.clock import Clock
from schedrift.cluster.api import Refused, refusal
from schedrift.model import Problem
from schedrift.sources.relay import HEADER
from schedrift.sources.source import Parser, Reading, ReportRequest, Source
from schedrift.sources.threaded_parse import parse_stream
from schedrift.sources.web import Route
from schedrift.text.stream import CHUNK

# A scrape that is faster than this is no burden, so no pause need follow it.
_CHEAP_SECONDS = 1


class IsRelay(Problem):
    """The address is not the scheduler's own, but that of one of our relays."""


async def download(route: Route, path: str, *, may_be_relay: bool = False) -> AsyncIterator[bytes]:
    async with route.open(path) as response:
        if may_be_relay and HEADER in response.headers:
            raise IsRelay
        if response.status != HTTPStatus.OK:
            raise Refused(response.status, f"{route.name}{path} answered {await refusal(response)}")
        async for chunk in response.content.iter_chunked(CHUNK):
            yield chunk


class MetricsSource:
    def __init__(
        self, route: Route, paths: Sequence[str], parse: Parser, clock: Clock, relay: Source | None = None
    ) -> None:
        """`relay` takes over if the address turns out to be one of ours."""
        self._route, self._paths, self._parse, self._relay = route, paths, parse, relay
        self._clock = clock
        self._is_relay = False
        self._rest_until = 0.0

    async def read(self, request: ReportRequest) -> Reading | None:
        if self._relay and self._is_relay:
            return await self._relay.read(request)
        if (began := self._clock.monotonic()) < self._rest_until:
            return None
        try:
            report = await parse_stream(self._chunks(), self._parse, f"the answer of {self._route.name}")
        except IsRelay:
            self._is_relay = True
            return await self.read(request)
        ended = self._clock.monotonic()
        if ended - began > _CHEAP_SECONDS:
            self._rest_until = ended + 10 * (ended - began)
        return Reading(report, began, ended, f"{self._route.name} {report.run}")

    async def _chunks(self) -> AsyncIterator[bytes]:
        for path in self._paths:
            try:
                async for chunk in download(self._route, path, may_be_relay=bool(self._relay)):
                    yield chunk
            except Refused as refused:
                # An old version lacks the later paths.
                if refused.status != HTTPStatus.NOT_FOUND or path == self._paths[0]:
                    raise


class FirstThatWorks:
    """Tries each source in turn, and keeps to the first that gives a report."""

    def __init__(self, *sources: Source) -> None:
        self._sources = sources

    async def read(self, request: ReportRequest) -> Reading | None:
        problems = []
        for source in self._sources:
            try:
                reading = await source.read(request)
            except Problem as problem:
                problems.append(str(problem))
            else:
                self._sources = (source,)
                return reading
        raise Problem("; ".join(problems))
