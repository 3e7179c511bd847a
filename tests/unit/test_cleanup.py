"""A stop that comes during a cleanup. With a real server, that moment lasts only milliseconds."""

import asyncio
import re
from types import SimpleNamespace

import pytest

from schedrift.audit.probes.probe_auditor import ProbeAuditor
from schedrift.audit.timing import Timing
from schedrift.clock import Clock
from schedrift.framework import Probes
from schedrift.model import Problem, Question
from schedrift.sources.dumps import DumpFiles
from schedrift.sources.probe_pods import ProbePods


class Held:
    """Holds one step of its subclass until the test has stopped the caller."""

    def __init__(self, step):
        self.objects, self._step = set(), step
        self._reached, self._released = asyncio.Event(), asyncio.Event()

    async def at(self, step):
        if step == self._step:
            self._reached.set()
            await self._released.wait()

    async def stop(self, work):
        task = asyncio.create_task(work)
        await self._reached.wait()
        task.cancel()
        await asyncio.sleep(0.01)
        self._released.set()
        await asyncio.wait([task])
        return task


class Server(Held):
    async def write(self, _verb, _path, pod):
        self.objects.add("uid-1")
        await self.at("create")
        return pod | {"metadata": {"uid": "uid-1"}}

    async def read(self, _path):
        await self.at("read")
        return b'{"spec": {}, "status": {"conditions": [{"type": "PodScheduled"}]}}'

    async def delete(self, _path, uid):
        await self.at("delete")
        self.objects.remove(uid)


class Scheduler(Held):
    name = incarnation = "scheduler"

    async def send(self, _signal):
        self.objects.add("dump.json")

    async def dump_files(self):
        return set(self.objects)

    async def is_writing(self, _name):
        await self.at("read")
        raise Problem("the stream was cut")

    async def remove(self, name):
        await self.at("remove")
        self.objects.remove(name)


@pytest.mark.parametrize("step", ["create", "read", "delete"])
async def test_a_probe_is_deleted_wherever_the_stop_comes(step):
    server = Server(step)
    pods = ProbePods(server, "probes", Probes(lambda _: {}, lambda _: None), Clock(), {})

    task = await server.stop(pods.ask("default-scheduler", Question({}, (), {})))

    assert task.cancelled()
    assert server.objects == set()


@pytest.mark.parametrize("step", ["read", "remove"])
async def test_a_dump_file_is_removed_wherever_the_stop_comes(step):
    scheduler = Scheduler(step)
    files = DumpFiles(SimpleNamespace(signal=None, file_name=re.compile("dump.json")), parse=None)

    task = await scheduler.stop(files.take(scheduler, scheduler.send))

    assert task.cancelled()
    assert scheduler.objects == set()


async def test_probing_stops_though_an_error_replaces_the_cancellation():
    async def peek():
        try:
            await asyncio.Event().wait()
        finally:
            raise Problem("the API server is away")

    view = SimpleNamespace(peek=peek, changed_since=lambda *_: False)
    auditor = ProbeAuditor(None, None, view, Timing(), Clock())
    auditor.start()
    await asyncio.sleep(0)

    await asyncio.wait_for(auditor.stop(), 30)

    assert str(auditor.problem) == "the API server is away"
