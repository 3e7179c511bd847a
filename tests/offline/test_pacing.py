"""What the signaller keeps between audits."""

import gc
import weakref
from types import SimpleNamespace

import pytest

from schedrift.access.pacing import Signaller
from schedrift.access.settings import InstanceSettings
from schedrift.access.source import Wish
from schedrift.model.launch import Command
from schedrift.model.problem import Problem


class Snapshot:
    pass


async def test_a_lasting_failure_keeps_no_earlier_audit_alive():
    async def crashed():
        return True

    async def send(_signal):
        raise Problem("lost the connection")

    async def no_files():
        return set()

    async def locate(_wish):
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
            await signaller.read(Wish(since=0, json_is_safe=True))
        return weakref.ref(snapshot)

    signaller = Signaller(InstanceSettings(system="volcano", source="exec"), locate)
    snapshots = [await audit(Snapshot()) for _ in range(10)]
    gc.collect()

    assert [each() for each in snapshots[1:-1]] == [None] * 8
