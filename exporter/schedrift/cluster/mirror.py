"""Our copy of one kind of object: a paged list, then a watch."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Callable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

import aiohttp
import msgspec

from schedrift.cluster.api import Api, Refused
from schedrift.cluster.decode.wire import Decoded, Wire
from schedrift.cluster.kinds import ObjectKind
from schedrift.cluster.view import Activity
from schedrift.model.problem import Problem

log = logging.getLogger(__name__)

_PAGE = 500
_LONGEST_PAUSE = 60


class Change(NamedTuple):
    key: str
    old: Any
    new: Any
    version: int
    # Found by comparing two lists, so it happened at some time before that version.
    inferred: bool = False


class ListMetadata(Wire):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")
    remaining_item_count: int | None = None


class Page(Wire):
    metadata: ListMetadata
    items: list[msgspec.Raw] | None = None


class _Event(Wire):
    type: str
    object: msgspec.Raw


class _Notice(Wire):
    """The object of a bookmark or of an error."""

    metadata: ListMetadata = msgspec.field(default_factory=ListMetadata)
    code: int = 0
    message: str = ""


def ordinal(version: str) -> int:
    return int(version) if version.isdecimal() else 0


async def list_all(
    api: Api, kind: ObjectKind, known: Mapping[str, Any], **query: str
) -> tuple[dict[str, Any], str]:
    """Objects that have not changed keep their value from `known`, so that a second list costs no memory."""
    items: dict[str, Any] = {}

    def absorb(page: Page) -> None:
        for raw in page.items or ():
            key, _, value = kind.decode(raw)
            same = known.get(key) == value
            items[getattr(known[key], "key", key) if same else key] = known[key] if same else value

    page = await api.get(kind.path(), Page, "list", limit=_PAGE, **query)
    while token := page.metadata.next_page:
        # The server prepares the next page while we decode this one.
        paging = {name: value for name, value in query.items() if name.endswith("Selector")} | {
            "continue": token
        }
        following = api.get(kind.path(), Page, "list", limit=_PAGE, **paging)
        page, _ = await asyncio.gather(following, asyncio.to_thread(absorb, page))
    await asyncio.to_thread(absorb, page)
    return items, page.metadata.resource_version


class Mirror:
    def __init__(
        self, api: Api, kind: ObjectKind, activity: Activity, on_change: Callable[[Change], None]
    ) -> None:
        self.kind = kind
        self.items: dict[str, Any] | None = None
        self.version = ""
        # The latest that the server's watch cache is known to have reached. That of a list can be ahead.
        self.watched_version = "0"
        self.problem: Problem | None = None
        # Set once the first attempt has ended, either way.
        self.tried = asyncio.Event()
        self._api, self._activity, self._on_change = api, activity, on_change
        self._needs_list = True
        self._task = asyncio.create_task(self._follow())

    @property
    def is_unserved(self) -> bool:
        return isinstance(self.problem, Refused) and self.problem.status == HTTPStatus.NOT_FOUND

    def list_again(self, why: str) -> None:
        self.problem, self._needs_list = Problem(why), True
        self._task.cancel()
        self._task = asyncio.create_task(self._follow())

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _follow(self) -> None:
        failures = 0
        while True:
            began = time.monotonic()
            try:
                if self._needs_list:
                    await self._list()
                await self._watch()
                failures = 0
            except Problem as problem:
                failures = 1 if time.monotonic() - began > _LONGEST_PAUSE else failures + 1
                self._fail(problem)
            # An outage should be over soon after the server is back. A missing right or kind can wait.
            lasting = isinstance(self.problem, Refused) and self.items is None
            pause = min(0.25 * 2 ** min(failures, 10), _LONGEST_PAUSE if lasting else 5)
            await asyncio.sleep(
                pause * random.uniform(0.5, 1) if failures or time.monotonic() - began < 1 else 0
            )

    def _fail(self, problem: Problem) -> None:
        is_news = str(problem) != str(self.problem)
        self.problem = problem
        if self.is_unserved:
            self.items, self._needs_list = None, True
        else:
            self._activity.errors[self.kind.plural] += 1
        if isinstance(problem, Refused) and problem.status in (HTTPStatus.GONE, HTTPStatus.GATEWAY_TIMEOUT):
            self._needs_list = True  # Our version is too old, or too new for a server restored from a backup.
            if self.items is None:
                return
        if is_news:
            log.debug("cannot follow %s: %s", self.kind.plural, problem)
        self.tried.set()

    async def _list(self) -> None:
        old = self.items
        self.items, self.version = await list_all(self._api, self.kind, old or {})
        self._needs_list, self.watched_version = False, "0"
        if old is not None:
            changed = [key for key, value in self.items.items() if old.get(key) is not value]
            for key in (*changed, *(old.keys() - self.items.keys())):
                self._on_change(
                    Change(key, old.get(key), self.items.get(key), ordinal(self.version), inferred=True)
                )

    async def _watch(self) -> None:
        # The server ends each watch itself, so a longer silence means a dead connection.
        seconds = random.randint(30, 45)
        query = {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": self.version}
        async with self._api.open(
            self.kind.path(), "watch", silence=seconds + 10, timeoutSeconds=seconds, **query
        ) as events:
            self.problem = None
            self.tried.set()
            async for line in _lines(events.content):
                try:
                    self._apply(msgspec.json.decode(line, type=_Event))
                except ValueError as error:
                    self._needs_list = True
                    raise Problem(
                        f"a watch of {self.kind.plural} sent what cannot be read: {error}"
                    ) from None

    def _apply(self, event: _Event) -> None:
        if event.type in ("BOOKMARK", "ERROR"):
            notice = msgspec.json.decode(event.object, type=_Notice)
            if event.type == "ERROR":
                raise Refused(notice.code, f"a watch of {self.kind.plural} ended: {notice.message}")
            self.version = notice.metadata.resource_version
        else:
            self._store(self.kind.decode(event.object), deleted=event.type == "DELETED")
        self.watched_version = self.version

    def _store(self, decoded: Decoded, *, deleted: bool) -> None:
        assert self.items is not None
        key, self.version, new = decoded
        self._activity.events[self.kind.plural] += 1
        old = self.items.get(key)
        if deleted:
            self.items.pop(key, None)
        elif new != old:
            self.items[key] = new
        else:
            return
        self._on_change(Change(key, old, None if deleted else new, ordinal(self.version)))


async def _lines(stream: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """aiohttp's own would refuse a line the size of a large object."""
    begun = b""
    async for chunk in stream.iter_chunked(64 << 10):
        *lines, begun = (begun + chunk).split(b"\n")
        for line in filter(None, lines):
            yield line
        await asyncio.sleep(0)  # A burst of events must not hold up a scrape.
