"""A scheduler's own metrics, which need no signal."""

import time
from collections.abc import AsyncIterator, Sequence
from http import HTTPStatus

from schedrift.access.bridge import parse_stream
from schedrift.access.relay import HEADER
from schedrift.access.source import Reading, Source, Wish
from schedrift.access.web import Route
from schedrift.cluster.api import refusal
from schedrift.model.problem import Problem
from schedrift.schedulers.system import System
from schedrift.text.stream import CHUNK

# Below this a scrape is no burden, and none need be left out.
_CHEAP_SECONDS = 1


class _IsRelay(Problem):
    pass


class MetricsSource:
    def __init__(
        self, route: Route, paths: Sequence[str], system: System, relay: Source | None = None
    ) -> None:
        """`relay` takes over if the address turns out to be one of ours."""
        self._route, self._paths, self._system, self._relay = route, paths, system, relay
        self._is_relay = False
        self._rest_until = 0.0

    async def read(self, wish: Wish) -> Reading | None:
        if self._relay and self._is_relay:
            return await self._relay.read(wish)
        if (began := time.monotonic()) < self._rest_until:
            return None
        try:
            report = await parse_stream(
                self._chunks(), self._system.parse, f"the answer of {self._route.name}"
            )
        except _IsRelay:
            self._is_relay = True
            return await self.read(wish)
        ended = time.monotonic()
        if ended - began > _CHEAP_SECONDS:
            self._rest_until = ended + 10 * (ended - began)
        return Reading(report, began, ended, f"{self._route.name} {report.run}")

    async def _chunks(self) -> AsyncIterator[bytes]:
        for path in self._paths:
            async with self._route.open(path) as response:
                if self._relay and HEADER in response.headers:
                    raise _IsRelay
                if response.status == HTTPStatus.NOT_FOUND and path != self._paths[0]:
                    return  # An old version.
                if response.status != HTTPStatus.OK:
                    raise Problem(f"{self._route.name}{path} answered {await refusal(response)}")
                async for chunk in response.content.iter_chunked(CHUNK):
                    yield chunk


class FirstThatWorks:
    """Tries each source in turn, and keeps to the first that gives a report."""

    def __init__(self, *sources: Source) -> None:
        self._sources = sources

    async def read(self, wish: Wish) -> Reading | None:
        problems = []
        for source in self._sources:
            try:
                reading = await source.read(wish)
            except Problem as problem:
                problems.append(str(problem))
            else:
                self._sources = (source,)
                return reading
        raise Problem("; ".join(problems))
