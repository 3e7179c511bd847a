"""What the signaller keeps between audits."""

import gc
import weakref
from types import SimpleNamespace

import pytest

from schedrift.clock import REAL_CLOCK
from schedrift.framework import Registry
from schedrift.integrations import INTEGRATIONS
from schedrift.model.launch import Command
from schedrift.model.problem import Problem
from schedrift.sources.config import InstanceConfig
from schedrift.sources.pacing import Signaller
from schedrift.sources.source import ReportRequest


class Snapshot:
    pass


async def test_a_lasting_failure_keeps_no_earlier_audit_alive():
    async def crashed():
        return True

    async def send(_signal):
        raise Problem("lost the connection")

    async def no_files():
        return set()

    async def locate(_request):
        return SimpleNamespace(
            name="volcano",
            incarnation="1",
            command=Command(),
            age=60,
            send=send,
            dump_files=no_files,
            has_crashed=crashed,
        )

    async def audit(snapshot):
        with pytest.raises(Problem, match="stopped just after our signal"):
            await signaller.read(ReportRequest(since=0, json_is_safe=True))
        return weakref.ref(snapshot)

    config = InstanceConfig.of({"system": "volcano", "source": "exec"}, Registry(INTEGRATIONS))
    signaller = Signaller(config, locate, REAL_CLOCK)
    snapshots = [await audit(Snapshot()) for _ in range(10)]
    gc.collect()

    assert [each() for each in snapshots[1:-1]] == [None] * 8
