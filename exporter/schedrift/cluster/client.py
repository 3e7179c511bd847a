"""Reads objects from the API server as model values."""

import asyncio
from dataclasses import dataclass
from typing import Any

from schedrift.clock import Clock
from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import PODS, ApiResource
from schedrift.cluster.decode.wire import Page
from schedrift.cluster.decoder import Decoder
from schedrift.cluster.store import Store
from schedrift.cluster.streamed_list import StreamedList
from schedrift.cluster.view import ApiStats
from schedrift.model import Problem
from schedrift.model.words import is_name

_PAGE = 500
_CHUNK = 256 << 10
_STREAMS_LISTS_FROM = (1, 33)
_PODS_A_TURN, _OTHERS_A_TURN = 50, 4


@dataclass
class Client:
    api: Api
    decoder: Decoder
    stats: ApiStats
    clock: Clock

    async def get(self, resource: ApiResource, key: str) -> Any:
        if not is_name(key):
            return None
        raw = await self.api.find(resource.path(key))
        return raw and self.decoder.decode(resource, raw).value

    async def get_by_listing(self, resource: ApiResource, key: str) -> Any:
        """This is as direct a read as `get`, and needs only the right to list."""
        namespace, _, name = key.rpartition("/")
        path = resource.path(f"{namespace}/")
        page = await self.api.get(path, Page, "list", fieldSelector=f"metadata.name={name}")
        return next((self.decoder.decode(resource, raw).value for raw in page.items or ()), None)

    async def page(self, resource: ApiResource, **query: Any) -> Page:
        return await self.api.get(resource.path(), Page, "list", **query)

    async def list_in_pages(self, resource: ApiResource, earlier: Store | None) -> tuple[Store, str]:
        """Returns the objects as they are now, and the version of that list."""
        store = Store()
        page = await self.page(resource, limit=_PAGE)
        while token := page.metadata.next_page:
            # The server prepares the next page while we decode this one.
            following = self.page(resource, limit=_PAGE, **{"continue": token})
            page, _ = await asyncio.gather(following, self._fill(store, resource, page, earlier))
        await self._fill(store, resource, page, earlier)
        return store, page.metadata.resource_version

    async def list_from_cache(self, resource: ApiResource) -> tuple[Store, str]:
        """One request to the watch cache takes half the time of pages, but may be a little behind."""
        store, reply = Store(), StreamedList()
        try:
            async with self.api.open(resource.path(), "list", resourceVersion="0") as response:
                async for chunk in response.content.iter_chunked(_CHUNK):
                    await self._fill(store, resource, reply.feed(chunk), None)
            await self._fill(store, resource, last := reply.finish(), None)
        except ValueError as error:
            raise Problem(f"a list of {resource.plural} cannot be read: {error}") from None
        return store, last.metadata.resource_version

    @property
    def streams_lists(self) -> bool:
        """An older server would build the whole of a list in its memory."""
        return (self.decoder.release or (0, 0)) >= _STREAMS_LISTS_FROM

    async def _fill(self, store: Store, resource: ApiResource, page: Page, earlier: Store | None) -> None:
        """Scrapes and other lists get turns. Pods take the server longest, so their turns are the longest."""
        per_turn = _PODS_A_TURN if resource == PODS else _OTHERS_A_TURN
        for position, raw in enumerate(page.items or ()):
            if position % per_turn == 0:
                await asyncio.sleep(0)
            store.put(self.decoder.decode(resource, raw), earlier)
