"""/api/v1/explain: what `schedrift explain` prints, from the cluster that the exporter already holds."""

import asyncio
import io
import time
from collections.abc import Awaitable, Callable, Mapping

from aiohttp import web

from schedrift.checks.explain import explain, pods_to_explain
from schedrift.checks.schedulers import Scheduler
from schedrift.model import Cluster, Problem
from schedrift.outputs.body import Body
from schedrift.outputs.document import explanations_json
from schedrift.outputs.explanation_text import print_explanations
from schedrift.outputs.terminal import new_console

EXPLAIN_PATH = "/api/v1/explain"

_MOST_WAITING = 8
_MOST_PODS = 1000
# The JSON names every node for every pod.
_MOST_PAIRS = 200_000


class ExplainRoute:
    """Questions are answered one at a time, with a rest after each, so that no caller can hold up audits."""

    def __init__(self, peek: Callable[[], Awaitable[tuple[Cluster, list[Scheduler]]]]) -> None:
        self._peek, self._turn = peek, asyncio.Lock()
        self._waiting, self._rest_until = 0, 0.0

    async def handle(self, request: web.Request) -> web.Response:
        if self._waiting >= _MOST_WAITING:
            raise web.HTTPTooManyRequests(text="too many questions wait\n", headers={"Retry-After": "5"})
        self._waiting += 1
        try:
            async with self._turn:
                await asyncio.sleep(self._rest_until - time.monotonic())
                return (await self._timed_answer(request.query)).response(request)
        finally:
            self._waiting -= 1

    async def _timed_answer(self, query: Mapping[str, str]) -> Body:
        began = time.monotonic()
        try:
            cluster, schedulers = await self._peek()
        except Problem as problem:
            raise web.HTTPServiceUnavailable(text=f"{problem}\n") from None
        try:
            return await asyncio.to_thread(_answer, query, cluster, schedulers)
        except Problem as problem:
            raise web.HTTPUnprocessableEntity(text=f"{problem}\n") from None
        finally:
            self._rest_until = 2 * time.monotonic() - began


def _answer(query: Mapping[str, str], cluster: Cluster, schedulers: list[Scheduler]) -> Body:
    pods = pods_to_explain(cluster, query.get("pod"), query.get("namespace") or None)
    is_text = query.get("format") == "text"
    most = _MOST_PODS if is_text else min(_MOST_PODS, _MOST_PAIRS // (len(cluster.nodes) + 1) + 1)
    if len(pods) > most:
        raise Problem(
            f"{len(pods):,} pods are pending, and the exporter explains {most:,} at a time: "
            "name a pod or a namespace"
        )
    explanations = explain(pods, cluster, schedulers, is_budgeted=True)
    if not is_text:
        return Body.of("".join(explanations_json(explanations)).encode(), "application/json")
    text = io.StringIO()
    print_explanations(explanations, new_console(file=text))
    return Body.of(text.getvalue().encode(), "text/plain; charset=utf-8")
