"""Requests to the API server. Every failure becomes a `Problem` that names its cause."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence, Set
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, Literal, TypeVar

import aiohttp
import msgspec
from multidict import CIMultiDict
from yarl import URL

from schedrift import __version__
from schedrift.cluster.credentials import Credentials, Identity
from schedrift.cluster.proxies import SOCKS
from schedrift.model import Problem
from schedrift.model.release import Release, release_of
from schedrift.text.nesting import decode_json

T = TypeVar("T")

_SILENCE_SECONDS = 30
_ATTEMPTS = 4
_METHODS = {"create": "POST", "patch": "PATCH", "delete": "DELETE"}


class Refused(Problem):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Status(msgspec.Struct):
    message: str


class _Version(msgspec.Struct, rename="camel"):
    git_version: str = ""


def new_session(**options: Any) -> aiohttp.ClientSession:
    timeout = aiohttp.ClientTimeout(total=None, connect=5, sock_read=_SILENCE_SECONDS)
    headers = {"User-Agent": f"schedrift/{__version__}"}
    no_cookies = aiohttp.DummyCookieJar()
    return aiohttp.ClientSession(timeout=timeout, headers=headers, cookie_jar=no_cookies, **options)


@contextlib.contextmanager
def reaching(whom: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise Problem(f"{whom} does not answer") from None
    except aiohttp.ClientPayloadError:
        raise Problem(f"the answer of {whom} is cut off") from None
    except aiohttp.ClientConnectorError as error:
        raise Problem(f"cannot reach {whom}: {error.os_error}") from None
    except (aiohttp.ClientError, OSError) as error:
        raise Problem(f"lost the connection to {whom}: {error}") from None


async def refusal(response: aiohttp.ClientResponse) -> str:
    """The status and the server's own words, as in `403 Forbidden: ...`."""
    body = await response.content.read(2000)
    try:
        words = msgspec.json.decode(body, type=_Status).message
    except ValueError:
        words = body.decode(errors="replace").strip()[:300]
    return f"{response.status} {response.reason}{': ' if words else ''}{words}"


class Api:
    def __init__(self, credentials: Credentials, identity: Identity, session: aiohttp.ClientSession) -> None:
        self.in_cluster = credentials.in_cluster
        self.namespace = identity.namespace
        self.requests: Counter[tuple[str, str]] = Counter()
        # These are the versions that it serves of each API group.
        self.groups: Mapping[str, Set[str]] = {}
        self._credentials, self._identity, self._session = credentials, identity, session
        self._renewal = asyncio.Lock()
        self._clock_offset: float | None = None
        self._name = f"the API server at {identity.server}"

    @classmethod
    @contextlib.asynccontextmanager
    async def connect(cls, credentials: Credentials) -> AsyncIterator["Api"]:
        identity = await asyncio.to_thread(credentials.load)
        async with new_session(connector=_socks_connector(identity)) as session:
            yield cls(credentials, identity, session)

    @property
    def now(self) -> int | None:
        """The time by the server's clock, which wrote the times that we compare with."""
        return None if self._clock_offset is None else int(time.monotonic() + self._clock_offset)

    async def release(self) -> Release | None:
        try:
            return release_of((await self.get("/version", _Version)).git_version)
        except Refused:
            return None

    async def authorization(self) -> str:
        return (await self._current()).authorization

    async def read(self, path: str, verb: str = "get", **query: Any) -> bytes:
        async with self.open(path, verb, **query) as response:
            return await response.read()

    async def get(self, path: str, shape: type[T], verb: str = "get", **query: Any) -> T:
        try:
            return decode_json(await self.read(path, verb, **query), shape)
        except ValueError as error:
            raise Problem(f"{self._name} gave an answer to {path} that cannot be read: {error}") from None

    async def find(self, path: str) -> bytes | None:
        try:
            return await self.read(path)
        except Refused as refused:
            if refused.status != HTTPStatus.NOT_FOUND:
                raise
            return None

    async def write(
        self, verb: Literal["create", "patch", "delete"], path: str, body: object, **query: Any
    ) -> Any:
        """Returns the server's answer. A patch is a JSON merge patch."""
        async with self.open(path, verb, body=body, fieldManager="schedrift", **query) as response:
            return decode_json(await response.read(), dict[str, Any])

    async def delete(self, path: str, uid: str) -> Any:
        """Deletes the object with this UID at once, and no later one. Returns None if it is gone."""
        # By default a Job would stay until the garbage collector had orphaned its pods.
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}, "propagationPolicy": "Background"}
        try:
            return await self.write("delete", path, options)
        except Refused as refused:
            if refused.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise
            return None

    @contextlib.asynccontextmanager
    async def open(
        self,
        path: str,
        verb: str = "get",
        *,
        body: object = None,
        silence: float | None = _SILENCE_SECONDS,
        **query: Any,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        timeout = aiohttp.ClientTimeout(total=None, connect=5, sock_read=silence)
        stale: Identity | None = None
        for attempt in range(1, _ATTEMPTS + 1):
            identity = await self._current(stale)
            with reaching(self._name):
                options = _options(identity)
                if verb == "patch":
                    options["headers"]["Content-Type"] = "application/merge-patch+json"
                request = self._session.request(
                    _METHODS.get(verb, "GET"),
                    identity.server + path,
                    params=query,
                    json=None if isinstance(body, bytes) else body,
                    data=body if isinstance(body, bytes) else None,
                    timeout=timeout,
                    allow_redirects=False,
                    **options,
                )
                async with request as response:
                    self._note(verb, response)
                    if response.status in (HTTPStatus.OK, HTTPStatus.CREATED, HTTPStatus.ACCEPTED):
                        yield response
                        return
                    refused = Refused(
                        response.status, f"the API server answered {path} with {await refusal(response)}"
                    )
                    pause = response.headers.get("Retry-After", "")
            if refused.status == HTTPStatus.UNAUTHORIZED and stale is None:
                stale = identity
            elif refused.status == HTTPStatus.TOO_MANY_REQUESTS and attempt < _ATTEMPTS:
                await asyncio.sleep(min(int(pause), 10) if pause.isdecimal() else attempt)
            else:
                break
        raise refused

    @contextlib.asynccontextmanager
    async def channels(
        self, path: str, query: Sequence[tuple[str, str]]
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        identity, verb = await self._current(), path.rpartition("/")[2]
        with reaching(self._name):
            try:
                socket = await self._session.ws_connect(
                    URL(identity.server + path).with_query(list(query)),
                    protocols=["v4.channel.k8s.io"],
                    timeout=aiohttp.ClientWSTimeout(ws_receive=_SILENCE_SECONDS, ws_close=2),
                    **_options(identity),
                )
            except aiohttp.WSServerHandshakeError as error:
                self.requests[verb, str(error.status)] += 1
                message = f"the API server refused {path} with status {error.status}"
                raise Refused(error.status, message) from None
            self.requests[verb, "101"] += 1
            async with socket:
                yield socket

    def _note(self, verb: str, response: aiohttp.ClientResponse) -> None:
        self.requests[verb, str(response.status)] += 1
        with contextlib.suppress(KeyError, ValueError):
            server_time = parsedate_to_datetime(response.headers["Date"])
            self._clock_offset = server_time.timestamp() - time.monotonic()

    async def _current(self, stale: Identity | None = None) -> Identity:
        async with self._renewal:
            if self._identity is stale or time.time() >= self._identity.renew_at:
                self._identity = await asyncio.to_thread(self._credentials.load)
            return self._identity


def _options(identity: Identity) -> dict[str, Any]:
    headers = CIMultiDict(identity.headers)
    if identity.authorization:
        headers["Authorization"] = identity.authorization
    name = identity.server_name if identity.server.startswith("https") else None
    proxy = None if (identity.proxy or "").startswith(SOCKS) else identity.proxy
    return {"headers": headers, "ssl": identity.tls, "server_hostname": name, "proxy": proxy}


def _socks_connector(identity: Identity) -> aiohttp.BaseConnector | None:
    if not (identity.proxy and identity.proxy.startswith(SOCKS)):
        return None
    from schedrift.cluster.socks import SocksConnector  # Few clusters need it, so the rest start faster.

    return SocksConnector.to(identity.proxy)
