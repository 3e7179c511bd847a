from typing import Any

import aiohttp
import aiohttp_socks
from yarl import URL

from schedrift.model import Problem

_DEFAULT_PORT = 1080


class SocksConnector(aiohttp_socks.ProxyConnector):
    @classmethod
    def to(cls, proxy: str) -> aiohttp.BaseConnector:
        """As with kubectl, the proxy looks up the server's name."""
        url = URL(proxy)
        port = url.port or _DEFAULT_PORT
        return cls(url.host or "", port, username=url.user, password=url.password, rdns=True)

    async def connect(self, *arguments: Any, **options: Any) -> Any:
        try:
            return await super().connect(*arguments, **options)
        except (
            aiohttp_socks.ProxyError,
            aiohttp_socks.ProxyConnectionError,
            aiohttp_socks.ProxyTimeoutError,
        ) as error:
            raise Problem(f"cannot reach the API server through its SOCKS proxy: {error}") from None
