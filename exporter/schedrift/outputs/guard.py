"""Who may ask. A guard raises the answer for a request that it does not admit."""

import contextlib
import hmac
import logging
import re
from base64 import b64decode
from collections.abc import Awaitable, Callable, Collection, Iterator
from pathlib import Path

from aiohttp import web

from schedrift.audit.result import Audit
from schedrift.cluster.reviews import Caller, Reviewer, TooManyReviews
from schedrift.model import Problem
from schedrift.outputs.routes import PROXIED_AUTHORIZATION
from schedrift.sources.config import read_token

log = logging.getLogger(__name__)

Guard = Callable[[web.Request], Awaitable[None]]

_TENANT = web.RequestKey[tuple[Caller, "KubernetesGuard"]]("tenant")
# Chromium reads only the first scheme of each line.
_CHALLENGES = [
    ("WWW-Authenticate", "Bearer"),
    ("WWW-Authenticate", 'Basic realm="schedrift: any user, with the token as password"'),
]


async def admit_anyone(_: web.Request) -> None:
    pass


async def admit_nobody(_: web.Request) -> None:
    raise web.HTTPForbidden(text="off loopback, this is served only with --web.auth\n")


class TokenGuard:
    def __init__(self, token_file: Path) -> None:
        self._token_file = token_file

    async def __call__(self, request: web.Request) -> None:
        shown = _shown_token(request)
        try:
            expected = read_token(self._token_file)
        except Problem:
            raise _unauthorized() from None
        if not hmac.compare_digest(shown, expected):
            raise _unauthorized()


class KubernetesGuard:
    def __init__(self, reviewer: Reviewer) -> None:
        self._reviewer = reviewer
        self._last_error = ""

    async def __call__(self, request: web.Request) -> None:
        with self._reviewing():
            caller = await self._reviewer.caller(_shown_token(request), request.remote or "")
        if caller is None:
            raise _unauthorized()
        if not caller.lists_all_pods:
            request[_TENANT] = caller, self

    async def namespaces(self, caller: Caller, asked: str, others: Collection[str]) -> frozenset[str]:
        with self._reviewing():
            found = await self._reviewer.namespaces.of(caller, asked, others)
        if not found:
            raise web.HTTPForbidden(text=f"{caller.name} may not list pods in any namespace\n")
        return found

    @contextlib.contextmanager
    def _reviewing(self) -> Iterator[None]:
        try:
            yield
        except TooManyReviews:
            raise web.HTTPTooManyRequests(
                text="too many tokens wait for a review\n", headers={"Retry-After": "2"}
            ) from None
        except Problem as problem:
            if str(problem) != self._last_error:
                log.warning("cannot review tokens: %s", problem)
            self._last_error = str(problem)
            text = "the token cannot be reviewed: the exporter's log says why\n"
            raise web.HTTPServiceUnavailable(text=text) from None


async def tenant_of(request: web.Request, audit: Audit) -> tuple[str | None, frozenset[str] | None]:
    """The tenant that asks, and its namespaces. Both are None for one who may see everything."""
    if _TENANT not in request:
        return None, None
    caller, guard = request[_TENANT]
    named, has_namespace, _ = (request.match_info.get("key") or request.query.get("pod", "")).partition("/")
    asked = named if has_namespace else request.query.get("namespace", "")
    return caller.tenant, await guard.namespaces(
        caller, asked * (asked in audit.namespaces), audit.namespaces
    )


def _shown_token(request: web.Request) -> str:
    header = request.headers.get(PROXIED_AUTHORIZATION) or request.headers.get("Authorization", "")
    scheme, _, token = header.partition(" ")
    # A browser can send a password, but not a bearer token.
    if scheme.lower() == "basic":
        try:
            token = b64decode(token).decode().partition(":")[2]
        except ValueError:
            raise _unauthorized() from None
    if scheme.lower() not in ("basic", "bearer") or not re.fullmatch("[!-~]+", token):
        raise _unauthorized()
    return token


def _unauthorized() -> web.HTTPUnauthorized:
    return web.HTTPUnauthorized(text="a valid token is needed\n", headers=_CHALLENGES)
