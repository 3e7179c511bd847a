"""Reads how a scheduler divides the cluster. An audit can do without, so a failure is only a note."""

import asyncio
from contextlib import suppress
from pathlib import Path

from schedrift.framework import ShareMetrics
from schedrift.framework.flags import METRICS
from schedrift.model import Cluster, FairShares, Pod, Problem
from schedrift.sources.config import InstanceConfig, Way
from schedrift.sources.endpoint import download
from schedrift.sources.factory import SourceFactory
from schedrift.sources.threaded_parse import parse_stream
from schedrift.sources.web import Direct, Route
from schedrift.text.stream import open_text

_PATIENCE_SECONDS = 5
# A port that we found ourselves, and cannot reach, is left alone for this long.
_REST_SECONDS = 600


class ShareReader:
    def __init__(self, config: InstanceConfig, metrics: ShareMetrics, sources: SourceFactory) -> None:
        self.shares: FairShares | None = None
        self.note = ""
        self._config, self._metrics, self._sources = config, metrics, sources
        self._named = config.options.get(METRICS.name, "off" if config.way is Way.OFF else "auto")
        self.is_named = self._named not in ("auto", "off")
        self._rest_until = 0.0

    async def read(self, cluster: Cluster, leader: Pod | None) -> None:
        now = self._sources.clock.monotonic()
        if self._named == "off" or now < self._rest_until or not self._metrics.is_needed(cluster):
            self.shares = None
            return
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                self.shares, self.note = await self._read(leader), ""
        except (Problem, TimeoutError) as error:
            self.shares, self._rest_until = None, now + _REST_SECONDS * (self._named == "auto")
            why = str(error) or "they do not answer"
            self.note = f"Its metrics cannot be read, so its plugin for queues is inferred: {why}."

    async def _read(self, leader: Pod | None) -> FairShares | None:
        sources, named = self._sources, self._named
        if named.startswith(("http://", "https://")):
            path = "" if "/" in named.partition("//")[2].rstrip("/") else "/metrics"
            return await self._fetch(Direct(sources.session, named.rstrip("/"), self._config, None), path)
        if named != "auto":
            return await asyncio.to_thread(self._read_file, Path(named))
        port = leader and self._metrics.port(leader)
        routes = list(sources.plain_routes(self._config, leader, port)) if leader and port else []
        for route in routes[:-1]:
            with suppress(Problem):
                return await self._fetch(route, "/metrics")
        return await self._fetch(routes[-1], "/metrics") if routes else None

    def _read_file(self, path: Path) -> FairShares | None:
        with open_text(path) as text:
            return self._metrics.parse(text)

    async def _fetch(self, route: Route, path: str) -> FairShares | None:
        return await parse_stream(download(route, path), self._metrics.parse, f"the answer of {route.name}")
