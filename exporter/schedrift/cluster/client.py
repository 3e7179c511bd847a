"""Reads objects from the API server as model values."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from schedrift.clock import Clock
from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import ApiResource
from schedrift.cluster.decode.wire import Page
from schedrift.cluster.decoder import Decoder
from schedrift.cluster.view import ApiStats

_PAGE = 500


@dataclass(frozen=True)
class Client:
    api: Api
    decoder: Decoder
    stats: ApiStats
    clock: Clock

    async def get(self, resource: ApiResource, key: str) -> Any:
        if not all(re.fullmatch(r"\w[\w.-]*", part) for part in key.split("/", 1)):
            return None  # No object has such a name, and it must not steer a request.
        raw = await self.api.find(resource.path(key))
        return raw and self.decoder.decode(resource, raw).value

    async def page(self, resource: ApiResource, **query: Any) -> Page:
        return await self.api.get(resource.path(), Page, "list", **query)

    async def list_all(self, resource: ApiResource, known: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
        """An unchanged object keeps its value from `known`, so that a second list costs no memory."""
        items: dict[str, Any] = {}

        def absorb(page: Page) -> None:
            for raw in page.items or ():
                key, _, value = self.decoder.decode(resource, raw)
                same = known.get(key) == value
                items[getattr(known[key], "key", key) if same else key] = known[key] if same else value

        page = await self.page(resource, limit=_PAGE)
        while token := page.metadata.next_page:
            # The server prepares the next page while we decode this one.
            following = self.page(resource, limit=_PAGE, **{"continue": token})
            page, _ = await asyncio.gather(following, asyncio.to_thread(absorb, page))
        await asyncio.to_thread(absorb, page)
        return items, page.metadata.resource_version
