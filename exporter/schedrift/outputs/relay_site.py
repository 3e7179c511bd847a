"""A relay's routes."""

import asyncio
import logging
import math

from aiohttp import web
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from schedrift.model import Problem
from schedrift.outputs.exposition import Exposition
from schedrift.outputs.server import application
from schedrift.sources.relay import AGE_HEADER, HEADER, PATH, Relay

log = logging.getLogger(__name__)


class RelaySite(Collector):
    def __init__(self, metrics_path: str, relay: Relay, system: str) -> None:
        self._relay, self._system = relay, system
        self._last_error = ""
        self.app = application(lambda: True)
        self.app.add_routes([web.get(PATH, self._report), web.get(metrics_path, self._metrics)])
        self.app.on_response_prepare.append(self._sign)

    def collect(self) -> list[Metric]:
        text = "Dumps that this relay has taken."
        return [CounterMetricFamily("schedrift_relay_dumps_total", text, self._relay.dumps)]

    async def _report(self, request: web.Request) -> web.Response:
        try:
            if not math.isfinite(max_age := float(request.query.get("max-age", 600))):
                raise ValueError
        except ValueError:
            return web.Response(status=400, text="max-age is a number of seconds\n")
        try:
            # A client that hangs up must not stop a dump halfway.
            allows_json = request.query.get("json") == "true"
            encoded = await asyncio.shield(self._relay.latest(max_age, json_is_safe=allows_json))
        except Problem as problem:
            if str(problem) != self._last_error:
                log.warning("%s", problem)
            self._last_error = str(problem)
            return web.json_response({"message": str(problem)}, status=503)
        self._last_error = ""
        if encoded is None:
            return web.Response(status=204)
        if request.headers.get("If-None-Match") == (tag := f'"{encoded.tag}"'):
            return web.Response(status=304)
        headers = {"ETag": tag, AGE_HEADER: f"{self._relay.clock.monotonic() - encoded.began:.3f}"}
        return web.Response(body=encoded.body, content_type="application/json", headers=headers)

    async def _metrics(self, request: web.Request) -> web.Response:
        return Exposition(self).for_client(request.headers.get("Accept", "")).response(request)

    async def _sign(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers[HEADER] = self._system
