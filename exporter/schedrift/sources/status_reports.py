"""A scheduler that shows its cache in the status of its queues, and names their jobs when it is asked."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from schedrift.clock import Clock
from schedrift.cluster.api import Api
from schedrift.framework import StatusReports
from schedrift.model import Aspect, CacheReport, Via
from schedrift.sources.source import Parser, Reading, ReportRequest
from schedrift.sources.threaded_parse import parse_stream
from schedrift.text.stream import CHUNK

_NOTHING_TO_ADD = CacheReport(Via.STATUS, frozenset({Aspect.QUOTAS}))


class StatusSource:
    def __init__(self, api: Api, reports: StatusReports, parse: Parser, clock: Clock) -> None:
        self._api, self._reports, self._parse, self._clock = api, reports, parse, clock

    async def read(self, request: ReportRequest) -> Reading | None:
        began, report = self._clock.monotonic(), _NOTHING_TO_ADD
        if request.cluster and (
            paths := await asyncio.to_thread(self._reports.paths, request.cluster, self._api.groups)
        ):
            report = await parse_stream(self._chunks(paths), self._parse, "the list of waiting jobs")
        return Reading(report, began, self._clock.monotonic())

    async def _chunks(self, paths: Sequence[str]) -> AsyncIterator[bytes]:
        for path in paths:
            async with self._api.open(path) as response:
                async for chunk in response.content.iter_chunked(CHUNK):
                    yield chunk
