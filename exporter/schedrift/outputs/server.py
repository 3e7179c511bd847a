"""What the exporter's and the relay's servers share: the sockets, their guards and the health routes."""

import contextlib
import errno
import logging
import re
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from schedrift.cluster.credentials import authority
from schedrift.cluster.proxies import is_loopback
from schedrift.cluster.reviews import Reviewer
from schedrift.model import Problem
from schedrift.outputs import server_tls
from schedrift.outputs.guard import Guard, KubernetesGuard, TokenGuard, admit_anyone, admit_nobody

log = logging.getLogger(__name__)

_HEALTH_ROUTES = ("/healthz", "/readyz")
_LOOPBACKS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
# A connection that sends no whole request for this long is closed.
_IDLE_SECONDS = 20


@dataclass(frozen=True)
class Listener:
    address: str
    default_port: int
    metrics_path: str
    # None means that the operator has made no choice.
    auth: Literal["kubernetes", "token", "none"] | None
    token_file: Path | None
    tls_files: tuple[Path, Path] | None
    serves_port_forward: bool

    @contextlib.asynccontextmanager
    async def serving(self, app: web.Application, reviewer: Reviewer | None = None) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            main = stack.enter_context(self._main_socket())
            host, port = main.getsockname()[:2]
            is_local = is_loopback(host)
            forwarded = [*map(stack.enter_context, self._loopback_sockets(main))]
            tls = self._tls(is_local)
            app.middlewares.append(self._guarding(is_local, reviewer, forwarded))
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, keepalive_timeout=_IDLE_SECONDS)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            for listening in forwarded:
                await web.SockSite(runner, listening).start()
            await web.SockSite(runner, main, ssl_context=tls).start()
            log.info("listening on %s://%s", "https" if tls else "http", authority(host, port))
            if self.auth is None and not is_local:
                log.warning("without --web.auth, only the metrics and health routes are served off loopback")
            yield

    def _guarding(
        self, is_local: bool, reviewer: Reviewer | None, forwarded: list[socket.socket]
    ) -> Middleware:
        of_metrics: Guard = TokenGuard(self.token_file) if self.token_file else admit_anyone
        of_rest = of_metrics
        if self.auth == "kubernetes":
            assert reviewer
            of_rest = KubernetesGuard(reviewer)
        elif self.auth is None and not is_local:
            of_rest = admit_nobody
        # Whoever may forward a port has been checked by the API server. Only the address that was dialled
        # tells of that: a mesh's sidecar also connects from inside the pod.
        trusted = [] if self.auth == "token" else [listening.getsockname() for listening in forwarded]

        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            if request.path not in _HEALTH_ROUTES and request.get_extra_info("sockname") not in trusted:
                await (of_metrics if request.path == self.metrics_path else of_rest)(request)
            return await handler(request)

        return guard

    def _main_socket(self) -> socket.socket:
        parts = re.fullmatch(r"(?:\[(.+)\]|([^:]*)):([0-9]{0,5})", self.address)
        if not parts or (port := int(parts[3] or self.default_port)) > 65535:
            raise Problem(f"cannot listen on {self.address!r}: give :PORT, HOST:PORT or [::1]:PORT")
        host = parts[1] or parts[2]
        both = not host and socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if parts[1] or both else socket.AF_INET
        try:
            return socket.create_server((host, port), family=family, dualstack_ipv6=both)
        except OSError as error:
            raise Problem(f"cannot listen on {self.address}: {error.strerror}") from None

    def _loopback_sockets(self, main: socket.socket) -> Iterator[socket.socket]:
        """They share the main socket's port. The kernel gives a connection to the more exact address."""
        host, port = main.getsockname()[:2]
        if not self.serves_port_forward or is_loopback(host):
            return
        main.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        for family, loopback in _LOOPBACKS.items():
            try:
                yield socket.create_server((loopback, port), family=family, reuse_port=True)
            except OSError as error:
                if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):  # IPv6 may be off.
                    raise Problem(f"cannot listen on {authority(loopback, port)}: {error.strerror}") from None

    def _tls(self, is_local: bool) -> ssl.SSLContext | None:
        if self.tls_files:
            return server_tls.from_files(*self.tls_files)
        if is_local or self.auth in (None, "none"):
            return None
        if self.auth == "token":
            return server_tls.from_token(self.token_file)
        log.warning("without --web.tls-cert-file, the certificate is one that no client can verify")
        return server_tls.from_token(None)


def application(is_ready: Callable[[], bool]) -> web.Application:
    async def health(request: web.Request) -> web.Response:
        is_well = request.path == "/healthz" or is_ready()
        return web.Response(text="ok\n") if is_well else not_ready()

    app = web.Application()
    app.add_routes(web.get(route, health) for route in _HEALTH_ROUTES)
    return app


def not_ready() -> web.Response:
    headers = {"Retry-After": "2", "Refresh": "2"}
    return web.Response(status=503, text="the first audit is under way\n", headers=headers)
