"""Loopback ports, plain requests and servers that run beside the test."""

import asyncio
import random
import socket
import threading
import urllib.error
import urllib.request
from typing import NamedTuple

from aiohttp import web

LOOPBACK = "127.0.0.1"

# Below the kernel's ephemeral range, so that no outgoing connection takes a port before its server does.
_PORTS = range(20000, 32000)
_claims = []


def free_port():
    """A TCP port that stays ours: holding its UDP twin keeps parallel test workers off it."""
    for port in random.SystemRandom().sample(_PORTS, 200):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((LOOPBACK, port))
            with socket.socket() as trial:
                trial.bind((LOOPBACK, port))
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise RuntimeError("no free port")


class Reply(NamedTuple):
    status: int
    text: str
    headers: dict


def fetch(url, *, token=None, tls=None, timeout=30, body=None):
    """A GET, or the POST of a body, that returns error statuses too."""
    request = urllib.request.Request(url, body, headers={"Authorization": f"Bearer {token}"} if token else {})
    direct = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    try:
        response = direct.open(request, timeout=timeout)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return Reply(response.status, response.read().decode(), dict(response.headers))


class ThreadedServer:
    """Serves an aiohttp application from a thread of its own."""

    def __init__(self, app, tls=None):
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self.port}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        self.call(self._runner.setup())
        self.call(web.TCPSite(self._runner, LOOPBACK, self.port, ssl_context=tls).start())

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(timeout=30)

    def stop(self):
        if self._thread.is_alive():
            self.call(self._runner.cleanup())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
