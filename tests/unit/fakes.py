"""A clock and an API server that a test drives, for timings that real ones cannot be held to."""

import asyncio
import contextlib
import json
from collections import Counter

import msgspec

from schedrift.cluster.api import Refused
from schedrift.cluster.client import Client
from schedrift.cluster.view import ApiStats
from schedrift.framework import Registry
from schedrift.integrations import INTEGRATIONS

START_OF_WALL_CLOCK = 1_800_000_000


class FakeClock:
    def __init__(self):
        self.now = 0.0
        self.sleeps = []
        self._moved = asyncio.Event()

    def monotonic(self):
        return self.now

    def wall(self):
        return self.wall_at(self.now)

    def wall_at(self, monotonic):
        return START_OF_WALL_CLOCK + monotonic

    async def sleep(self, seconds):
        self.sleeps.append(seconds)
        end = self.now + seconds
        await asyncio.sleep(0)
        while self.now < end:
            await self._moved.wait()

    async def advance(self, seconds):
        self.now += seconds
        moved, self._moved = self._moved, asyncio.Event()
        moved.set()
        await settle()


async def settle():
    """Lets every task run until it waits for the test."""
    for _ in range(100):
        await asyncio.sleep(0)


class FakeApi:
    """Serves nodes and pods. `failures` are raised, in turn, in place of the next answers."""

    def __init__(self, *objects):
        self.failures = []
        self.requests = Counter()
        self.watched_from = []
        self._version = 0
        self._objects = {}
        self._watches = {"nodes": asyncio.Queue(), "pods": asyncio.Queue()}
        for obj in objects:
            self.put(obj, seen=False)

    def client(self, clock):
        return Client(self, Registry(INTEGRATIONS).decoder, ApiStats(), clock)

    def put(self, obj, seen=True):
        self._objects[_path(obj)] = stored = self._stamped(obj)
        if seen:
            self.send(_plural(obj), {"type": "MODIFIED", "object": stored})

    def delete(self, obj, seen=True):
        stored = self._stamped(self._objects.pop(_path(obj)))
        if seen:
            self.send(_plural(obj), {"type": "DELETED", "object": stored})

    def send(self, plural, event):
        """An event is a dict or raw bytes. None ends the watch, and an exception breaks it."""
        self._watches[plural].put_nowait(
            json.dumps(event).encode() + b"\n" if isinstance(event, dict) else event
        )

    async def get(self, path, shape, verb="get", **query):
        self._answer(verb)
        items = [obj for obj in self._objects.values() if path.endswith(_plural(obj))]
        if node := query.get("fieldSelector", "").removeprefix("spec.nodeName="):
            items = [obj for obj in items if obj["spec"].get("nodeName") == node]
        first = int(query.get("continue", 0))
        end = first + query.get("limit", len(items))
        rest = {"continue": str(end), "remainingItemCount": len(items) - end} if end < len(items) else {}
        page = {"metadata": {"resourceVersion": str(self._version), **rest}, "items": items[first:end]}
        return msgspec.json.decode(json.dumps(page), type=shape)

    async def version(self):
        return 1, 18

    async def find(self, path):
        self._answer("get")
        return json.dumps(self._objects[path]).encode() if path in self._objects else None

    @contextlib.asynccontextmanager
    async def open(self, path, verb, **query):
        self._answer(verb)
        self.watched_from.append(query["resourceVersion"])
        yield _Response(self._watches[path.rpartition("/")[2]])

    def _answer(self, verb):
        self.requests[verb] += 1
        if self.failures:
            failure = self.failures.pop(0)
            raise Refused(failure, f"status {failure}") if isinstance(failure, int) else failure

    def _stamped(self, obj):
        self._version += 1
        return obj | {"metadata": obj["metadata"] | {"resourceVersion": str(self._version)}}


class _Response:
    def __init__(self, queue):
        self.content, self._queue = self, queue

    async def iter_chunked(self, _size):
        while (chunk := await self._queue.get()) is not None:
            if isinstance(chunk, Exception):
                raise chunk
            yield chunk


def _plural(obj):
    return f"{obj['kind'].lower()}s"


def _path(obj):
    namespace = obj["metadata"].get("namespace")
    return (
        f"/api/v1/{f'namespaces/{namespace}/' if namespace else ''}{_plural(obj)}/{obj['metadata']['name']}"
    )
