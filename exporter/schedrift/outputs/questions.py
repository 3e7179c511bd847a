"""Answers requests about one pod, job or node, from the cluster that the exporter already holds."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from schedrift.audit.auditor import Peek
from schedrift.explain.questions import Reply, ask, ask_about
from schedrift.explain.wanted import Wanted
from schedrift.model import Cluster, Pod, Problem
from schedrift.outputs.body import Body

_MOST_WAITING = 8
# A fresh look at a cluster with more pods than this would keep the caller waiting.
_MANY_PODS = 20_000


class Questions:
    """They are answered one at a time, with a rest after each, so that no caller can hold up audits."""

    def __init__(self, peek: Callable[[], Awaitable[Peek]]) -> None:
        self._peek, self._turn = peek, asyncio.Lock()
        self._waiting, self._rest_until = 0, 0.0

    async def answer(self, render: Callable[[Peek], Body]) -> Body:
        """`render` runs in a thread."""
        if self._waiting >= _MOST_WAITING:
            raise web.HTTPTooManyRequests(text="too many questions wait\n", headers={"Retry-After": "5"})
        self._waiting += 1
        try:
            async with self._turn:
                await asyncio.sleep(self._rest_until - time.monotonic())
                return await self._timed_answer(render)
        finally:
            self._waiting -= 1

    async def _timed_answer(self, render: Callable[[Peek], Body]) -> Body:
        began = time.monotonic()
        try:
            peek = await self._peek()
        except Problem as problem:
            raise web.HTTPServiceUnavailable(text=f"{problem}\n") from None
        try:
            return await asyncio.to_thread(render, peek)
        except Problem as problem:
            raise web.HTTPUnprocessableEntity(text=f"{problem}\n") from None
        finally:
            self._rest_until = 2 * time.monotonic() - began


def reply_to(wanted: Wanted, peek: Peek) -> Reply:
    """In a large cluster the last audit answers, unless what is asked about is new or has changed since."""
    if peek.audited and len(peek.cluster.pods) > _MANY_PODS:
        with contextlib.suppress(Problem):
            reply = ask_about(wanted, peek.audited)
            if not wanted.name or all(_still_waits(pod, peek.cluster) for pod in reply.pods):
                return reply
    return ask(wanted, peek.cluster, peek.schedulers, is_budgeted=True)


def age(reply: Reply, peek: Peek) -> int:
    """For how many seconds the cluster has moved on since the instant that the reply tells of."""
    return max((peek.cluster.now or 0) - (reply.work.cluster.now or 0), 0)


def _still_waits(pod: Pod, cluster: Cluster) -> bool:
    now = cluster.pods.get(pod.key)
    return bool(now and now.is_pending and (now.uid, now.spec) == (pod.uid, pod.spec))
