"""The wall clock jumps, as after a resumed virtual machine or a first NTP sync."""

import time

import pytest

from tests.live.observer import DRIFT, until
from tests.live.scenes import signalling_volcano
from tests.live.stand_ins.volcano import FakeVolcano

DAY = 86400

SITECUSTOMIZE = """
import os, time

def shift():
    return int(os.readlink(os.path.join(os.path.dirname(__file__), "shift")))

real_time, real_time_ns = time.time, time.time_ns
time.time = lambda: real_time() + shift()
time.time_ns = lambda: real_time_ns() + shift() * 10**9
"""


class Clock:
    """The wall clock of a Python process that is started with `env`."""

    def __init__(self, folder):
        self._folder = folder
        self.env = {"PYTHONPATH": folder}
        (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
        self._shift(0)

    def jump(self, seconds, exporter):
        self._shift(seconds)
        last_audit = "schedrift_audit_last_success_timestamp_seconds"
        until(lambda: abs(exporter.value(last_audit) - time.time() - seconds) < 3600)

    def _shift(self, seconds):
        (self._folder / "next").symlink_to(str(seconds))
        (self._folder / "next").replace(self._folder / "shift")


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path)


def test_a_jump_forward_does_not_cut_the_grace_short(plane, api, batch, serve, clock):
    volcano = FakeVolcano(plane)
    exporter = serve(*signalling_volcano(volcano), "--grace=1h", env=clock.env).wait_until_clean("volcano")
    api.delete(batch)
    exporter.wait_for_reads(2, "volcano")

    clock.jump(DAY, exporter)
    exporter.wait_for_reads(3, "volcano")

    assert exporter.kinds_ever_found() == set()
    assert exporter.up("volcano") == 1


def test_a_jump_back_does_not_stop_the_audits(plane, api, batch, serve, clock):
    volcano = FakeVolcano(plane)
    exporter = serve(*signalling_volcano(volcano), env=clock.env).wait_until_clean("volcano")

    clock.jump(-DAY, exporter)
    api.delete(batch)
    until(exporter.drift, {"pod_ghost": 1})
    volcano.catch_up()
    exporter.wait_until_clean("volcano")

    assert exporter.course(DRIFT, kind="pod_ghost") == [0, 1, 0]
