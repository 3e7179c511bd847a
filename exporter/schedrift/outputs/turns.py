"""Questions are answered one at a time, with a rest after each, so that no caller can hold up audits.

Each tenant has a line, and the lines take turns. So another tenant waits for at most one of its questions.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from aiohttp import web

_MOST_IN_A_LINE, _MOST_LINES = 8, 64
# A tenant gets at most a fifth of the time, and all callers together a half.
_TENANTS_REST, _COMMON_REST = 4, 1
# A line that has been idle may skip so much rest, so that a person who follows links does not wait.
_SPARED_SECONDS = 5


@dataclass
class Line:
    rest: int
    head: asyncio.Lock = field(default_factory=asyncio.Lock)
    length: int = 0
    rests_until: float = 0


class Turns:
    def __init__(self) -> None:
        self._lines, self._all = dict[str | None, Line](), Line(_COMMON_REST)

    @contextlib.asynccontextmanager
    async def in_line(self, tenant: str | None) -> AsyncIterator[Line]:
        """Operators share the line of None, which is never refused for the sake of tenants."""
        now = time.monotonic()
        self._lines = {
            name: line
            for name, line in self._lines.items()
            if line.length or line.rests_until > now - _SPARED_SECONDS
        }
        line = self._lines.get(tenant) or Line(_TENANTS_REST if tenant else 0)
        if line.length >= _MOST_IN_A_LINE or (
            tenant and tenant not in self._lines and len(self._lines) >= _MOST_LINES
        ):
            raise web.HTTPTooManyRequests(text="too many questions wait\n", headers={"Retry-After": "5"})
        self._lines[tenant] = line
        line.length += 1
        try:
            yield line
        finally:
            line.length -= 1

    @contextlib.asynccontextmanager
    async def turn(self, line: Line) -> AsyncIterator[None]:
        async with line.head:
            await asyncio.sleep(line.rests_until - time.monotonic())
            async with self._all.head:
                await asyncio.sleep(self._all.rests_until - time.monotonic())
                began = time.monotonic()
                try:
                    yield
                finally:
                    ended = time.monotonic()
                    for resting in (line, self._all):
                        owed_from = max(resting.rests_until, began - _SPARED_SECONDS)
                        resting.rests_until = owed_from + (resting.rest + 1) * (ended - began)
