"""What the exporter's and the relay's servers share: the socket, TLS, the token and the health routes."""

import contextlib
import hmac
import logging
import re
import socket
import ssl
from base64 import b64decode
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from schedrift.model import Problem
from schedrift.sources.config import read_token

log = logging.getLogger(__name__)

_OPEN_ROUTES = ("/healthz", "/readyz")
# Chromium reads only the first scheme of each line.
_CHALLENGES = [
    ("WWW-Authenticate", "Bearer"),
    ("WWW-Authenticate", 'Basic realm="schedrift: any user, with the token as password"'),
]
# A connection that sends no whole request for this long is closed.
_IDLE_SECONDS = 20


@dataclass(frozen=True)
class Listener:
    address: str
    cert_file: Path | None = None
    key_file: Path | None = None
    token_file: Path | None = None
    # It starts without that file too, and admits nobody until the file is there.
    awaits_token: bool = False

    def application(self, is_ready: Callable[[], bool]) -> web.Application:
        async def health(request: web.Request) -> web.Response:
            is_well = request.path == "/healthz" or is_ready()
            return web.Response(text="ok\n") if is_well else not_ready()

        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            if request.path not in _OPEN_ROUTES and not self._admits(
                request.headers.get("Authorization", "")
            ):
                return web.Response(status=401, text="a valid token is needed\n", headers=_CHALLENGES)
            return await handler(request)

        try:
            if self.token_file:
                read_token(self.token_file)
        except Problem as problem:
            if not self.awaits_token:
                raise
            log.warning("every request is refused for now: %s", problem)
        app = web.Application(middlewares=[guard] if self.token_file else [])
        app.add_routes(web.get(route, health) for route in _OPEN_ROUTES)
        return app

    @contextlib.asynccontextmanager
    async def serving(self, app: web.Application) -> AsyncIterator[None]:
        tls = self._tls()
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, keepalive_timeout=_IDLE_SECONDS)
        with self._socket() as listening:
            await runner.setup()
            try:
                await web.SockSite(runner, listening, ssl_context=tls).start()
                host = self.address.rpartition(":")[0] or "localhost"
                log.info(
                    "listening on %s://%s:%d", "https" if tls else "http", host, listening.getsockname()[1]
                )
                yield
            finally:
                await runner.cleanup()

    def _admits(self, authorization: str) -> bool:
        scheme, _, shown = authorization.partition(" ")
        try:
            # A browser can send a password, but not a bearer token.
            token = b64decode(shown).partition(b":")[2] if scheme.lower() == "basic" else shown.encode()
            return scheme.lower() in ("basic", "bearer") and hmac.compare_digest(
                token, read_token(self.token_file or "").encode()
            )
        except (Problem, ValueError):
            return False

    def _socket(self) -> socket.socket:
        parts = re.fullmatch(r"(?:\[(.+)\]|([^:]*)):([0-9]{1,5})", self.address)
        if not parts or int(parts[3]) > 65535:
            raise Problem(f"cannot listen on {self.address!r}: give :PORT, HOST:PORT or [::1]:PORT")
        host = parts[1] or parts[2]
        both = not host and socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if parts[1] or both else socket.AF_INET
        try:
            return socket.create_server((host, int(parts[3])), family=family, dualstack_ipv6=both)
        except OSError as error:
            raise Problem(f"cannot listen on {self.address}: {error.strerror}") from None

    def _tls(self) -> ssl.SSLContext | None:
        if not (self.cert_file or self.key_file):
            return None
        if not (self.cert_file and self.key_file):
            raise Problem("TLS needs both --web.tls-cert-file and --web.tls-key-file")
        files = self.cert_file, self.key_file
        try:
            tls = _server_tls(*files, files[0].stat().st_mtime)
        except OSError as error:
            raise Problem(f"cannot use {files[0]} and {files[1]} for TLS: {error.strerror}") from None

        def renew(connection: ssl.SSLObject, *_: object) -> None:
            with contextlib.suppress(OSError):  # In mid-renewal the two files may not match.
                connection.context = _server_tls(*files, files[0].stat().st_mtime)

        tls.sni_callback = renew
        return tls


@lru_cache(maxsize=1)
def _server_tls(cert_file: Path, key_file: Path, _written: float) -> ssl.SSLContext:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(cert_file, key_file)
    return tls


def not_ready() -> web.Response:
    return web.Response(
        status=503, text="the first audit is under way\n", headers={"Retry-After": "2", "Refresh": "2"}
    )
