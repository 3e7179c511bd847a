"""Half a dump lacks half the nodes. That is a failed read, never a list of missing nodes."""

import signal

import pytest

from tests.harness.objects import node
from tests.live.observer import DRIFT, until
from tests.live.scenes import delete_unseen, signalling_kube_scheduler, signalling_volcano
from tests.live.stand_ins.volcano import FakeVolcano


@pytest.fixture(autouse=True)
def nodes(api):
    api.create_all(*(node(f"spare-{index}") for index in range(6)))


@pytest.mark.parametrize("dump", ["json", "log"])
def test_a_scheduler_that_hangs_in_mid_dump_holds_up_nothing_else(plane, api, batch, serve, dump):
    volcano = FakeVolcano(plane)
    exporter = serve(*signalling_volcano(volcano, dump)).wait_until_clean("volcano")

    volcano.on_signal("hang")
    until(lambda: volcano.times_of("hung"))
    signals = volcano.signals
    exporter.wait_for_audits(8)
    assert volcano.signals == signals

    volcano.on_signal("dump")
    exporter.wait_for_reads(1, "volcano")
    assert exporter.course(DRIFT, kind="node_missing") == [0]
    assert exporter.kinds_ever_found() == set()


def test_a_frozen_scheduler_is_down_and_its_values_hold(api, proxy, batch, scheduler, serve):
    delete_unseen(api, proxy, batch)
    exporter = serve(*signalling_kube_scheduler(scheduler))
    until(exporter.drift, {"pod_ghost": 1})

    scheduler.send(signal.SIGSTOP)
    until(lambda: exporter.up("default-scheduler"), 0)

    assert exporter.course(DRIFT, kind="pod_ghost") == [1]
    assert exporter.kinds_ever_found() == {"pod_ghost"}


def test_a_restart_in_mid_dump_is_a_failed_read(plane, batch, serve):
    volcano = FakeVolcano(plane)
    exporter = serve(*signalling_volcano(volcano)).wait_until_clean("volcano")

    volcano.on_signal("crash")
    until(lambda: exporter.up("volcano"), 0)
    exporter.wait_for_audits(5)

    assert exporter.course(DRIFT, kind="node_missing") == [0]
    assert exporter.kinds_ever_found() == set()


def test_a_change_of_leader_in_mid_dump_is_followed(plane, kubelet, batch, serve):
    old, new = FakeVolcano(plane, isolated=True), FakeVolcano(plane, isolated=True)
    old_pod, new_pod = kubelet.host_volcano(old, "volcano-a"), kubelet.host_volcano(new, "volcano-b")
    old.catch_up()
    new.catch_up()
    kubelet.elect(old_pod, "volcano")
    exporter = serve("--volcano=exec", "--volcano.dump=json").wait_until_clean("volcano")

    old.on_signal("hang")
    until(lambda: old.times_of("hung"))
    kubelet.elect(new_pod, "volcano")
    old.kill()

    until(lambda: new.signals)
    exporter.wait_until_clean("volcano")
    assert exporter.course(DRIFT, kind="node_missing") == [0]
    assert exporter.kinds_ever_found() == set()
