"""Both ends of a relay: one process holds the right to signal, and exporters ask it for reports."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import NamedTuple

import aiohttp

from schedrift.access.pacing import Signaller
from schedrift.access.source import Reading, Wish
from schedrift.access.web import Direct
from schedrift.cluster.api import refusal
from schedrift.model import codec
from schedrift.model.launch import Command
from schedrift.model.problem import Problem
from schedrift.model.report import CacheReport
from schedrift.model.values import Value
from schedrift.text.limits import MIB

PATH = "/api/v1/report"
# On every answer of a relay. Its value names the system.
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


class Parcel(NamedTuple):
    tag: str
    body: bytes
    began: float


class Relay:
    """Every exporter is handed the latest report, so that several cause no more dumps than one."""

    def __init__(self, signaller: Signaller, complete: Callable[[Wish], Awaitable[Wish]]) -> None:
        self.dumps = 0
        self._signaller, self._complete = signaller, complete
        self._latest: Parcel | None = None
        self._turn = asyncio.Lock()

    async def latest(self, max_age: float, *, json_is_safe: bool) -> Parcel | None:
        """A negative age asks for no dump. One is still made for a scheduler that has restarted."""
        since = time.monotonic() - max_age
        async with self._turn:
            if self._latest and self._latest.began >= since:
                since = float("inf")
            reading = await self._signaller.read(await self._complete(Wish(since, json_is_safe)))
            if reading:
                self.dumps += 1
                envelope = Envelope(
                    reading.report, reading.ended - reading.began, reading.incarnation, reading.command
                )
                self._latest = Parcel(
                    uuid.uuid4().hex, await asyncio.to_thread(codec.encode, envelope), reading.began
                )
            return self._latest if self._signaller.has_reported else None


class RelaySource:
    def __init__(self, route: Direct, system: str) -> None:
        self._route, self._system = route, system
        self._tag = ""

    async def read(self, wish: Wish) -> Reading | None:
        # A relay that is new to us may serve a scheduler that is new to us.
        max_age = max(time.monotonic() - wish.since, -3600 if self._tag else 0)
        query = {"max-age": f"{max_age:.3f}", "json": str(wish.json_is_safe).lower()}
        request = self._route.open(
            PATH, params=query, headers={"If-None-Match": self._tag}, timeout=_LONGEST_DUMP
        )
        async with request as response:
            if (served := response.headers.get(HEADER)) != self._system:
                raise Problem(
                    f"{self._route.name} is {f'a relay for {served}' if served else 'not a schedrift relay'}"
                )
            if response.status in (HTTPStatus.NOT_MODIFIED, HTTPStatus.NO_CONTENT):
                return None
            if response.status != HTTPStatus.OK:
                raise Problem(f"the relay at {self._route.name} answered {await refusal(response)}")
            if (
                not 0 < (response.content_length or 0) <= _LARGEST_REPORT
                or "Content-Encoding" in response.headers
            ):
                raise Problem(f"the report of {self._route.name} is not within {_LARGEST_REPORT // MIB} MiB")
            answered = time.monotonic()
            body = await response.read()
        try:
            began = answered - float(response.headers[AGE_HEADER])
            envelope = await asyncio.to_thread(codec.decode, body, Envelope)
        except (KeyError, ValueError, Problem) as error:
            raise Problem(f"the report of {self._route.name} cannot be read: {error}") from None
        self._tag = response.headers.get("ETag", "")
        incarnation = f"{self._route.name} {envelope.incarnation}"
        return Reading(envelope.report, began, began + envelope.took, incarnation, envelope.command)
