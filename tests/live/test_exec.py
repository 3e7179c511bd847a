"""`--volcano exec`, through the real API server's `pods/exec` and `pods/log`."""

import json

import pytest

from tests.harness.exporter import run
from tests.harness.objects import grant, node, rule
from tests.live.observer import DRIFT, summary, until
from tests.live.stand_ins.volcano import FakeVolcano

THEIRS = ["notes.txt", "snapshot-1700000000.json", "snapshot-9999999999.json"]


@pytest.fixture
def volcano(plane, api, kubelet, batch):
    """The leader, with other people's files in its dump folder."""
    api.label(node("n1"), {"train": "true"})
    volcano = FakeVolcano(plane, scope="train:true", isolated=True)
    kubelet.elect(kubelet.host_volcano(volcano), "volcano")
    for name in THEIRS:
        (volcano.dump_dir / name).write_text("theirs")
    return volcano


@pytest.fixture
def audit(plane):
    def once(*flags, kubeconfig=plane.kubeconfig):
        return run("audit", f"--kubeconfig={kubeconfig}", "--grace=1s", *flags)

    return once


@pytest.mark.parametrize(("dump", "signal"), [("json", "SIGUSR1"), ("log", "SIGUSR2")])
def test_a_deselected_node_goes_0_1_0_and_only_our_files_are_removed(api, volcano, serve, dump, signal):
    api.create(node("n2", labels={"train": "true"}))
    volcano.catch_up()
    exporter = serve("--volcano=exec", f"--volcano.dump={dump}").wait_until_clean("volcano")

    api.label(node("n1"), {"train": None})
    until(exporter.drift, {"node_deselected_idle": 1})
    volcano.catch_up()
    exporter.wait_until_clean("volcano")

    assert exporter.course(DRIFT, kind="node_deselected_idle") == [0, 1, 0]
    assert exporter.vias()["volcano"] == dump
    assert set(volcano.signals) == {signal}
    assert exporter.stop() == 0
    until(lambda: volcano.dump_files, THEIRS)


def test_only_the_leader_is_signalled_as_the_lease_moves(plane, api, kubelet, batch, volcano, serve):
    standby = FakeVolcano(plane, scope="train:true", isolated=True)
    standby.on_signal("stand by")
    standby_pod = kubelet.host_volcano(standby, "volcano-scheduler-1")
    api.delete(batch)
    exporter = serve("--volcano=exec")
    until(exporter.drift, {"pod_ghost": 1})
    assert standby.signals == []

    standby.catch_up()
    standby.on_signal("dump")
    kubelet.elect(standby_pod, "volcano")
    exporter.wait_until_clean("volcano")
    signals = volcano.signals
    exporter.wait_for_reads(2, "volcano")

    assert exporter.course(DRIFT, kind="pod_ghost") == [1, 0]
    assert volcano.signals == signals


def test_a_pod_can_be_named(api, batch, volcano, audit):
    api.delete(batch)

    result = audit("--volcano=exec:volcano-system/volcano-scheduler-0", "-o", "json")

    assert summary(json.loads(result.stdout)) == [("warning", "pod_ghost", "default/batch")]


def test_no_right_to_exec_gives_exit_2_and_is_named(plane, api, volcano, audit):
    api.create_all(
        *grant("alice", rule("get list watch", "nodes pods"), rule("get", "leases", "coordination.k8s.io"))
    )

    result = audit(
        "--volcano=exec", "--volcano.dump=json", kubeconfig=plane.write_kubeconfig(plane.tokens["alice"])
    )

    assert (result.returncode, volcano.signals) == (2, [])
    assert "pods/exec" in result.stdout + result.stderr


def test_a_refused_exec_holds_the_values_until_it_is_allowed_again(api, kubelet, batch, volcano, serve):
    api.delete(batch)
    exporter = serve("--volcano=exec")
    until(exporter.drift, {"pod_ghost": 1})

    kubelet.refuse_exec = True
    until(lambda: exporter.up("volcano"), 0)
    volcano.catch_up()
    exporter.wait_for_audits(3)
    assert exporter.drift() == {"pod_ghost": 1}

    kubelet.refuse_exec = False
    exporter.wait_until_clean("volcano")


@pytest.mark.parametrize("dump", ["json", "log"])
def test_a_cut_off_stream_is_an_error_and_our_file_is_still_removed(api, kubelet, volcano, audit, dump):
    api.create_all(*(node(f"gpu-{index}", labels={"train": "true"}) for index in range(10)))
    volcano.catch_up()
    kubelet.cut_after = 1500

    result = audit("--volcano=exec", f"--volcano.dump={dump}")

    assert result.returncode == 2
    assert "node_missing" not in result.stdout
    assert len(volcano.signals) == 1
    assert volcano.dump_files == THEIRS
