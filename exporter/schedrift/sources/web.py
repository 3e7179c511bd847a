"""GET requests to a scheduler or a relay, straight or by way of the API server."""

import contextlib
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import aiohttp

from schedrift.cluster.api import Api, reaching
from schedrift.cluster.credentials import client_tls
from schedrift.model import Problem
from schedrift.sources.config import read_token

Authorizer = Callable[[], Awaitable[str]]


class Route(Protocol):
    @property
    def name(self) -> str: ...

    def open(self, path: str) -> contextlib.AbstractAsyncContextManager[aiohttp.ClientResponse]: ...


def bearer(token_file: str) -> Authorizer | None:
    async def authorize() -> str:
        return f"Bearer {read_token(token_file)}"

    return authorize if token_file else None


class TlsSettings(Protocol):
    @property
    def ca_file(self) -> str: ...

    @property
    def insecure(self) -> bool: ...


class Direct:
    def __init__(
        self, session: aiohttp.ClientSession, base: str, config: TlsSettings, authorizer: Authorizer | None
    ) -> None:
        self.name = base
        self._session, self._config, self._authorizer = session, config, authorizer

    def authorized_by(self, authorizer: Authorizer | None) -> "Direct":
        return Direct(self._session, self.name, self._config, authorizer)

    @contextlib.asynccontextmanager
    async def open(self, path: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._authorizer:
            options["headers"] = options.get("headers", {}) | {"Authorization": await self._authorizer()}
        if self.name.startswith("https"):
            try:
                options["ssl"] = _tls(self._config.ca_file, self._config.insecure)
            except OSError as error:
                raise Problem(f"cannot use {self._config.ca_file} as a CA file: {error.strerror}") from None
        with reaching(self.name):
            # A redirect could take the token elsewhere.
            async with self._session.get(self.name + path, allow_redirects=False, **options) as response:
                yield response


class ThroughApi:
    def __init__(self, api: Api, prefix: str) -> None:
        self.name = prefix
        self._api = api

    def open(self, path: str) -> contextlib.AbstractAsyncContextManager[aiohttp.ClientResponse]:
        return self._api.open(self.name + path)


def _tls(ca_file: str, insecure: bool) -> ssl.SSLContext:
    return _tls_for(ca_file, insecure, ca_file and Path(ca_file).stat().st_mtime)


@lru_cache(maxsize=16)
def _tls_for(ca_file: str, insecure: bool, _written: object) -> ssl.SSLContext:
    return client_tls(ca_file or None, verify=not insecure)
