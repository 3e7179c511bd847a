"""GET requests to a scheduler or a relay, straight or by way of the API server."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import aiohttp

from schedrift.cluster.api import Api, reaching
from schedrift.cluster.credentials import client_tls, is_exposed
from schedrift.model import Problem
from schedrift.sources.config import read_token
from schedrift.sources.token_tls import trusting_holders_of

Authorizer = Callable[[], Awaitable[str]]
# OpenSSL gives these reasons when a handshake is answered in plain text.
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")


class NoTls(Problem):
    pass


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
    """A token goes over TLS, whatever the URL says, unless it stays on this machine."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        base: str,
        config: TlsSettings,
        authorizer: Authorizer | None,
        relay_token_file: str = "",
    ) -> None:
        """With `relay_token_file`, a server is also verified if its certificate follows from that token."""
        self.name = base.replace("http:", "https:", 1) if authorizer and is_exposed(base) else base
        self._session, self._config, self._authorizer = session, config, authorizer
        self._relay_token_file = relay_token_file

    @contextlib.asynccontextmanager
    async def open(self, path: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        with reaching(self.name):
            try:
                response = await self._verified_get(path, options)
            except aiohttp.ClientConnectorSSLError as error:
                if getattr(error.os_error, "reason", "") in _NOT_TLS:
                    raise NoTls(f"{self.name} does not speak TLS, and is not asked in the clear") from None
                raise
            async with response:
                yield response

    async def _verified_get(self, path: str, options: dict[str, Any]) -> aiohttp.ClientResponse:
        try:
            return await self._get(path, options, self._tls(), self._authorizer)
        except aiohttp.ClientConnectorCertificateError as error:
            if not self._relay_token_file:
                raise
            why = getattr(error.certificate_error, "verify_message", "")
        tls = await asyncio.to_thread(trusting_holders_of, read_token(self._relay_token_file))
        try:
            return await self._get(path, options, tls, bearer(self._relay_token_file))
        except aiohttp.ClientConnectorCertificateError:
            raise Problem(
                f"cannot verify the certificate of {self.name} ({why}), "
                f"and it is no relay that holds the token in {self._relay_token_file}"
            ) from None

    async def _get(
        self, path: str, options: dict[str, Any], tls: ssl.SSLContext | bool, authorizer: Authorizer | None
    ) -> aiohttp.ClientResponse:
        headers = options.get("headers", {}) | ({"Authorization": await authorizer()} if authorizer else {})
        # A redirect could take the token elsewhere.
        return await self._session.get(
            self.name + path, allow_redirects=False, ssl=tls, **options | {"headers": headers}
        )

    def _tls(self) -> ssl.SSLContext | bool:
        ca_file = self._config.ca_file
        if not self.name.startswith("https"):
            return True
        try:
            return _tls_for(ca_file, self._config.insecure, ca_file and Path(ca_file).stat().st_mtime)
        except OSError as error:
            raise Problem(f"cannot use {ca_file} as a CA file: {error.strerror}") from None


class ThroughApi:
    def __init__(self, api: Api, prefix: str) -> None:
        self.name = prefix
        self._api = api

    def open(self, path: str) -> contextlib.AbstractAsyncContextManager[aiohttp.ClientResponse]:
        return self._api.open(self.name + path)


@lru_cache(maxsize=16)
def _tls_for(ca_file: str, insecure: bool, _written: object) -> ssl.SSLContext:
    return client_tls(ca_file or None, verify=not insecure)
