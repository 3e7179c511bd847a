"""A faulty road to the API server: how a real scheduler, or schedrift itself, is made to drift."""

import asyncio
import json
import time
from collections import Counter
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from schedrift.text.nesting import decode_json
from tests.harness.network import ThreadedServer

_EXPIRED = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}
_THROTTLED = _EXPIRED | {"reason": "TooManyRequests", "code": 429}


@dataclass(eq=False)
class _Watch:
    silent: bool = False
    expired: asyncio.Event = field(default_factory=asyncio.Event)


class Proxy:
    """Passes its clients' own tokens on. It speaks TLS because client-go sends no token without."""

    def __init__(self, plane):
        self.requests = Counter()  # by (verb, last path segment), such as ("watch", "pods")
        self.lost = 0
        self.throttled = 0
        self._plane = plane
        self._is_lost = self._timing_out = self._after_a_write = None
        self._throttled_until = 0
        self._retry_after = 1
        self._watches = set()
        app = web.Application(client_max_size=1 << 24)
        app.cleanup_ctx.append(self._connect)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._server = ThreadedServer(app, plane.serving.server_context())
        plane.cleanup.callback(self._server.stop)
        self.url = self._server.url
        self.kubeconfig = plane.write_kubeconfig(server=self.url)

    def lose_events(self, about=lambda obj: obj["kind"] in ("Pod", "Node")):
        """From now on drops the watch events of the objects that `about` accepts."""
        self._is_lost = about

    def pass_events(self):
        """Stops the loss. What was lost stays lost, so the drift stands."""
        self._is_lost = None

    def go_silent(self):
        """The watches now open stay open and never say another word. New ones work."""
        for watch in list(self._watches):
            watch.silent = True

    def throttle(self, seconds, retry_after=1):
        """Answers every new request with 429 for that long."""
        self._retry_after = retry_after
        self._throttled_until = time.monotonic() + seconds

    def time_out(self, plural):
        """Answers every request for that resource with 504."""
        self._timing_out = plural

    def after_a_write(self, callback):
        """Calls back once a node or pod has been written, before the client learns that."""
        self._after_a_write = callback

    def heal(self):
        """Ends every fault, and makes the clients list again."""
        self.pass_events()
        self._throttled_until = 0
        self.expire_watches()

    def expire_watches(self):
        """Ends the open watches with 410 Gone."""

        async def expire():
            for watch in self._watches:
                watch.expired.set()

        self._server.call(expire())

    async def _connect(self, _app):
        connector = aiohttp.TCPConnector(ssl=self._plane.authority.client_context(), limit=0)
        async with aiohttp.ClientSession(
            connector=connector, timeout=aiohttp.ClientTimeout(), read_bufsize=1 << 22
        ) as self._session:
            yield

    async def _handle(self, request):
        watching = request.query.get("watch", "").lower() in ("true", "1")
        self.requests["watch" if watching else request.method.lower(), request.path.rpartition("/")[2]] += 1
        if request.path.rpartition("/")[2] == self._timing_out:
            return web.json_response(_EXPIRED | {"reason": "Timeout", "code": 504}, status=504)
        if time.monotonic() < self._throttled_until:
            self.throttled += 1
            return web.json_response(_THROTTLED, status=429, headers={"Retry-After": str(self._retry_after)})
        try:
            async with self._session.request(
                request.method,
                self._plane.url + request.raw_path,
                headers=_asking_for_json(request.headers),
                data=await request.read() or None,
            ) as upstream:
                if self._after_a_write and upstream.ok and _writes_a_node_or_pod(request):
                    self._after_a_write()
                response = web.StreamResponse(
                    status=upstream.status, headers=_only(upstream.headers, "Content-Type", "Retry-After")
                )
                await response.prepare(request)
                if watching and upstream.ok:
                    await self._relay_watch(upstream, response)
                else:
                    async for chunk in upstream.content.iter_any():
                        await response.write(chunk)
                return response
        except (aiohttp.ClientError, ConnectionError):
            # The client should see what we saw: a broken connection.
            if request.transport:
                request.transport.abort()
            return web.Response(status=502)

    async def _relay_watch(self, upstream, response):
        watch = _Watch()
        self._watches.add(watch)
        tasks = [
            asyncio.create_task(self._relay_events(watch, upstream, response)),
            asyncio.create_task(watch.expired.wait()),
        ]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._watches.discard(watch)
            for task in tasks:
                task.cancel()
        for task in done:
            task.result()
        if watch.expired.is_set():
            await response.write(json.dumps({"type": "ERROR", "object": _EXPIRED}).encode() + b"\n")

    async def _relay_events(self, watch, upstream, response):
        async for line in upstream.content:
            if not watch.silent and not self._loses(line):
                await response.write(line)
        if watch.silent:
            await watch.expired.wait()

    def _loses(self, line):
        if not (is_lost := self._is_lost):
            return False
        event = decode_json(line, dict)
        lost = event["type"] not in ("BOOKMARK", "ERROR") and bool(is_lost(event["object"]))
        self.lost += lost
        return lost


def _writes_a_node_or_pod(request):
    is_write = request.method in ("POST", "PATCH") and "dryRun" not in request.query
    return is_write and not {"nodes", "pods"}.isdisjoint(request.path.split("/"))


def _asking_for_json(headers):
    """JSON events are lines, which can be dropped one by one."""
    accepted = [kind for kind in headers.get("Accept", "").split(",") if "json" in kind]
    forwarded = _only(headers, "Authorization", "Content-Type", "User-Agent")
    return forwarded | {"Accept": ",".join(accepted) or "application/json, */*"}


def _only(headers, *names):
    return {name: headers[name] for name in names if name in headers}
