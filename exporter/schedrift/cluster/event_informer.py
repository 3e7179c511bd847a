"""Follows the Events with one reason. Any tenant can make any number, so only the latest are kept."""

import asyncio
from collections import defaultdict

from schedrift.cluster.api_resources import Events
from schedrift.cluster.client import Client
from schedrift.cluster.decode.wire import Decoded
from schedrift.cluster.informer import Informer
from schedrift.cluster.store import Store

_PAGE, _MOST_PAGES = 500, 40
_MOST_IN_A_NAMESPACE, _MOST_IN_ALL = 500, 5000


class EventInformer(Informer):
    def __init__(self, client: Client, resource: Events) -> None:
        self._kept = Store()
        # The keys of each namespace's Events are in the order in which they came.
        self._keys: dict[str, dict[str, None]] = defaultdict(dict)
        super().__init__(client, resource, lambda _: None, selector=f"reason={resource.reason}")

    async def _fetch(self) -> tuple[Store, str]:
        """The server reads all Events to select some, so they are listed only once."""
        if self.store:
            return self._kept, (await self._client.page(self.resource, limit=1)).metadata.resource_version
        query = dict(self._selection)
        for _ in range(_MOST_PAGES):
            page = await self._client.page(self.resource, limit=_PAGE, **query)
            for raw in page.items or ():
                self._keep(self._client.decoder.decode(self.resource, raw))
            if not page.metadata.next_page:
                break
            query["continue"] = page.metadata.next_page
            await asyncio.sleep(0)
        return self._kept, page.metadata.resource_version

    def _store(self, decoded: Decoded, *, deleted: bool) -> None:
        self.version = decoded.version
        self._client.stats.events[self.resource.plural] += 1
        self._forget(decoded.key)
        if not deleted:
            self._keep(decoded)

    def _keep(self, decoded: Decoded) -> None:
        """Room is made at the cost of the namespace that has the most."""
        if decoded.problem:
            return
        keys = self._keys[decoded.key.partition("/")[0]]
        keys[decoded.key], self._kept.items[decoded.key] = None, decoded.value
        if len(keys) > _MOST_IN_A_NAMESPACE:
            self._forget(next(iter(keys)))
        elif len(self._kept.items) > _MOST_IN_ALL:
            fullest = max(self._keys.values(), key=len)
            self._forget(next(iter(fullest)))

    def _forget(self, key: str) -> None:
        if self._kept.items.pop(key, None):
            del self._keys[namespace := key.partition("/")[0]][key]
            if not self._keys[namespace]:
                del self._keys[namespace]
