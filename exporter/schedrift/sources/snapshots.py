"""A scheduler's snapshot of its whole cache. It takes no signal, but is as costly as a dump, and as paced."""

from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus
from typing import NamedTuple

from schedrift.clock import Clock
from schedrift.cluster.api import Api, Refused
from schedrift.framework import Snapshots
from schedrift.model import Pod, Problem
from schedrift.sources.endpoint import IsRelay, download
from schedrift.sources.pacing import REST_FACTOR
from schedrift.sources.port_forward import forwarded_request
from schedrift.sources.source import Parser, Reading, ReportRequest, Source
from schedrift.sources.threaded_parse import parse_stream
from schedrift.sources.web import Route


class Download(NamedTuple):
    origin: str
    # This changes when the scheduler restarts, if we can tell.
    incarnation: str
    chunks: Callable[[], AsyncIterator[bytes]]


def from_url(route: Route, path: str) -> Download:
    return Download(route.name, "", lambda: download(route, path, may_be_relay=True))


def from_pod(api: Api, pod: Pod, snapshots: Snapshots) -> Download:
    port, incarnation = snapshots.port(pod), f"{pod.uid} {pod.command.restarts}"
    return Download(pod.key, incarnation, lambda: forwarded_request(api, pod.key, port, snapshots.path))


class SnapshotSource:
    def __init__(
        self,
        locate: Callable[[ReportRequest], Awaitable[Download]],
        parse: Parser,
        clock: Clock,
        relay: Source | None = None,
    ) -> None:
        """`relay` takes over if the address turns out to be one of ours."""
        self.has_reported = False
        self._locate, self._parse, self._clock, self._relay = locate, parse, clock, relay
        self._is_relay, self._incarnation, self._rest_until = False, "", 0.0
        self._failure: Problem | None = None

    async def read(self, request: ReportRequest) -> Reading | None:
        if self._relay and self._is_relay:
            return await self._relay.read(request)
        wanted, began = await self._locate(request), self._clock.monotonic()
        if wanted.incarnation != self._incarnation:
            self._incarnation, self.has_reported = wanted.incarnation, False
        if began >= self._rest_until and (began >= request.since or not self.has_reported or self._failure):
            try:
                report = await parse_stream(wanted.chunks(), self._parse, f"the snapshot of {wanted.origin}")
            except Problem as problem:
                if self._relay and isinstance(problem, IsRelay):
                    self._is_relay = True
                    return await self.read(request)
                is_standby = isinstance(problem, Refused) and problem.status == HTTPStatus.NOT_FOUND
                self._failure = Problem(f"{problem}{'; a standby has no snapshot' * is_standby}")
            else:
                self._failure, self.has_reported = None, True
                return Reading(report, began, self._clock.monotonic(), wanted.incarnation)
            finally:
                now = self._clock.monotonic()
                self._rest_until = now + REST_FACTOR * (now - began)
        if self._failure:
            raise self._failure.bare()
        return None
