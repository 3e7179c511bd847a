"""Our copy of all objects of one resource: a paged list, then a watch."""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Callable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

import aiohttp
import msgspec

from schedrift.cluster.api import Refused
from schedrift.cluster.api_resources import NODES, PODS, ApiResource
from schedrift.cluster.client import Client
from schedrift.cluster.decode.wire import Decoded, ListMetadata, Wire
from schedrift.cluster.store import Store
from schedrift.model import Problem
from schedrift.text.nesting import decode_json

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 60
_FIRST_LIST_ATTEMPTS = 3


class Change(NamedTuple):
    key: str
    old: Any
    new: Any
    version: int
    # The change was found by comparing two lists, so it happened at some time before `version`.
    inferred: bool = False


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


class Informer:
    def __init__(
        self,
        client: Client,
        resource: ApiResource,
        on_change: Callable[[Change], None],
        *,
        reports_every_event: bool = False,
        selector: str = "",
    ) -> None:
        self.resource, self._reports_every_event = resource, reports_every_event
        self._selection = {"fieldSelector": selector} if selector else {}
        self.store: Store | None = None
        self.version = ""
        # The server's watch cache is known to have reached this version. A list's can be ahead of it.
        self.watched_version = "0"
        self.problem: Problem | None = None
        # This is set once the first attempt has ended, whether it worked or not.
        self.tried = asyncio.Event()
        self._client, self._clock, self._on_change = client, client.clock, on_change
        self._needs_list = True
        # Only the first list may come from the watch cache. A later one must be at least as new as our view.
        self._may_list_from_cache = resource in (NODES, PODS)
        self._task = asyncio.create_task(self._follow())

    @property
    def items(self) -> Mapping[str, Any] | None:
        return self.store.items if self.store else None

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
            began = self._clock.monotonic()
            try:
                if self._needs_list:
                    await self._list()
                await self._watch()
                failures = 0
            except Exception as error:
                failures = 1 if self._clock.monotonic() - began > _LONGEST_PAUSE else failures + 1
                self._fail(error if isinstance(error, Problem) else self._own_fault(error), failures)
            # An outage should be over soon after the server is back. A missing right or resource can wait.
            lasting = isinstance(self.problem, Refused) and self.items is None
            pause = min(0.25 * 2 ** min(failures, 10), _LONGEST_PAUSE if lasting else 5)
            is_hasty = failures or self._clock.monotonic() - began < 1
            await self._clock.sleep(pause * random.uniform(0.5, 1) if is_hasty else 0)

    def _own_fault(self, error: Exception) -> Problem:
        """A task that ended here would leave a frozen view that looks healthy."""
        log.error("following %s failed", self.resource.plural, exc_info=error)
        self._needs_list = True
        return Problem(f"following {self.resource.plural} failed in schedrift itself: {error!r}")

    def _fail(self, problem: Problem, failures: int) -> None:
        is_new = str(problem) != str(self.problem)
        self.problem = problem.bare()
        if self.is_unserved:
            self.store, self._needs_list = None, True
        else:
            self._client.stats.errors[self.resource.plural] += 1
        if isinstance(problem, Refused) and problem.status in (HTTPStatus.GONE, HTTPStatus.GATEWAY_TIMEOUT):
            self._needs_list = True  # Our version is too old, or too new for a server restored from a backup.
            if self.store is None and failures < _FIRST_LIST_ATTEMPTS:
                return
        if is_new:
            log.debug("cannot follow %s: %s", self.resource.plural, problem)
        self.tried.set()

    async def _list(self) -> None:
        old = self.items
        self.store, self.version = await self._fetch()
        new = self.store.items
        self._needs_list, self.watched_version = False, "0"
        if old is not None:
            changed = [key for key, value in new.items() if old.get(key) is not value]
            for key in (*changed, *(old.keys() - new.keys())):
                self._on_change(Change(key, old.get(key), new.get(key), ordinal(self.version), inferred=True))

    async def _fetch(self) -> tuple[Store, str]:
        if self._may_list_from_cache and self._client.streams_lists:
            self._may_list_from_cache = False
            try:
                return await self._client.list_from_cache(self.resource)
            except Problem as problem:
                # The server ends any one request after a minute, which a slow link can take.
                log.debug("listing %s in pages, since %s", self.resource.plural, problem)
        return await self._client.list_in_pages(self.resource, self.store)

    async def _watch(self) -> None:
        # The server ends each watch itself, so a longer silence means a dead connection.
        seconds = random.randint(30, 45)
        query = {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": self.version}
        path = self.resource.path()
        async with self._client.api.open(
            path, "watch", silence=seconds + 10, timeoutSeconds=seconds, **query, **self._selection
        ) as events:
            self.problem = None
            self.tried.set()
            async for line in _lines(events.content):
                try:
                    self._apply(decode_json(line, _Event))
                except ValueError as error:
                    self._needs_list = True
                    message = f"a watch of {self.resource.plural} sent what cannot be read: {error}"
                    raise Problem(message) from None

    def _apply(self, event: _Event) -> None:
        if event.type in ("BOOKMARK", "ERROR"):
            notice = msgspec.json.decode(event.object, type=_Notice)
            if event.type == "ERROR":
                raise Refused(notice.code, f"a watch of {self.resource.plural} ended: {notice.message}")
            self.version = notice.metadata.resource_version
        else:
            decoded = self._client.decoder.decode(self.resource, event.object)
            self._store(decoded, deleted=event.type == "DELETED")
        self.watched_version = self.version

    def _store(self, decoded: Decoded, *, deleted: bool) -> None:
        assert self.store is not None
        key, self.version = decoded.key, decoded.version
        self._client.stats.events[self.resource.plural] += 1
        old = self.store.items.get(key)
        if deleted:
            self.store.remove(key)
        else:
            self.store.put(decoded, self.store)
        if (new := self.store.items.get(key)) is not old or (new and self._reports_every_event):
            self._on_change(Change(key, old, new, ordinal(self.version)))


async def _lines(stream: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """aiohttp's own line reader would refuse a line the size of a large object."""
    begun = b""
    async for chunk in stream.iter_chunked(64 << 10):
        *lines, begun = (begun + chunk).split(b"\n")
        for line in filter(None, lines):
            yield line
        await asyncio.sleep(0)  # A burst of events must not hold up a scrape.
