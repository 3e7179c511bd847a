"""The usual remedy, a restart, destroys the evidence. A capture keeps it."""

import gzip
import json
import subprocess

import pytest

from tests.harness.exporter import SCHEDRIFT, run
from tests.harness.objects import container, node, pod
from tests.live.observer import summary, until
from tests.live.scenes import make_a_pod_starve, signalling_kube_scheduler, signalling_volcano
from tests.live.stand_ins.volcano import FakeVolcano

CAPTURES = "schedrift_captures_total"
STARVATION = [("error", "pod_ghost", "default/batch"), ("error", "pod_starved", "default/starved")]


def test_a_capture_replays_to_the_findings_of_the_live_audit(plane, api, proxy, batch, scheduler, tmp_path):
    make_a_pod_starve(api, proxy, batch, pod("starved", cpu=3))
    live = f"--kubeconfig={plane.kubeconfig}", "--grace=1s", *signalling_kube_scheduler(scheduler)
    audited = json.loads(run("audit", *live, "-o", "json").stdout)

    captured = run("capture", tmp_path / "evidence", *live)
    scheduler.kill()
    replay = run("audit", "--capture", tmp_path / "evidence", "-o", "json")

    assert (captured.returncode, replay.returncode) == (0, 1), captured.stderr + replay.stderr
    assert summary(audited) == STARVATION
    assert timeless(json.loads(replay.stdout)) == timeless(audited)


def test_a_capture_holds_no_environment_and_no_annotation(plane, api, batch, tmp_path):
    with_password = container(env=[{"name": "PASSWORD", "value": "hunter2"}], args=["--key=hunter2"])
    api.create(pod("keeper", node="n1", containers=[with_password], annotations={"note": "hunter2"}))
    volcano = FakeVolcano(plane)

    run("capture", tmp_path / "evidence", f"--kubeconfig={plane.kubeconfig}", *signalling_volcano(volcano))

    saved = b"".join(content(file) for file in (tmp_path / "evidence").rglob("*") if file.is_file())
    assert b"keeper" in saved
    assert b"hunter2" not in saved


def test_serve_captures_each_new_error_and_keeps_the_latest(api, batch, serve, tmp_path):
    folder = tmp_path / "captures"
    exporter = serve(f"--capture-dir={folder}", "--capture-keep=2")

    for count, name in enumerate(["first", "second", "third"], start=1):
        api.create(refused_though_it_fits(name))
        until(lambda: exporter.value(CAPTURES, result="saved"), count)
    exporter.wait_for_audits(5)

    assert exporter.value(CAPTURES, result="saved") == 3
    replays = [json.loads(run("audit", "--capture", each, "-o", "json").stdout) for each in folder.iterdir()]
    assert sorted([name for _, _, name in summary(replay)] for replay in replays) == [
        ["default/first", "default/second"],
        ["default/first", "default/second", "default/third"],
    ]


def test_one_incident_takes_one_capture_slot(api, proxy, batch, scheduler, serve, tmp_path):
    folder = tmp_path / "captures"
    exporter = serve(*signalling_kube_scheduler(scheduler), f"--capture-dir={folder}")
    exporter.wait_until_clean("default-scheduler")
    other = api.create_all(node("n2"), pod("other", cpu=3, node="n2"))[1]
    until(lambda: "other" in scheduler.dump())

    make_a_pod_starve(api, proxy, batch, pod("starved", cpu=3))
    until(exporter.findings, STARVATION)
    make_a_pod_starve(api, proxy, other, pod("second", cpu=3))
    until(lambda: [level for level, _, _ in exporter.findings()], ["error"] * 4)

    def captured():
        return [
            summary(json.loads(run("audit", "--capture", each, "-o=json").stdout))
            for each in folder.iterdir()
        ]

    exporter.wait_for_audits(10)
    until(lambda: [len(each) for each in captured()], [4])


@pytest.fixture
def full_disk(sandbox, tmp_path):
    """In the sandbox, a file system that has no block left."""
    folder = tmp_path / "disk"
    folder.mkdir()
    subprocess.run([*sandbox, "mount", "-t", "tmpfs", "-o", "size=8k", "tmpfs", folder], check=True)
    subprocess.run([*sandbox, "fallocate", "--length=8k", folder / "ballast"], check=True)
    return folder


def test_capture_on_a_full_disk_gives_exit_2_and_leaves_nothing(plane, batch, sandbox, full_disk):
    command = [*sandbox, *SCHEDRIFT, "capture", full_disk / "evidence", f"--kubeconfig={plane.kubeconfig}"]

    result = subprocess.run(command, capture_output=True, text=True)

    assert result.returncode == 2
    assert "No space left on device" in result.stderr
    assert listing(sandbox, full_disk) == ["ballast"]


def test_serve_on_a_full_disk_counts_the_failure_and_goes_on(api, batch, serve, sandbox, full_disk):
    exporter = serve(f"--capture-dir={full_disk}", within=sandbox)

    api.create(refused_though_it_fits("starved"))
    until(lambda: exporter.value(CAPTURES, result="failed"))
    exporter.wait_for_audits(3)

    assert exporter.findings() == [("error", "pod_starved", "default/starved")]
    assert exporter.value(CAPTURES, result="saved") == 0
    until(lambda: listing(sandbox, full_disk), ["ballast"])


def refused_though_it_fits(name):
    refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    message = "0/1 nodes are available: 1 Insufficient cpu."
    return pod(name, cpu="100m", status={"conditions": [refusal | {"message": message}]})


def timeless(audit):
    return [finding | {"since": None} for finding in audit["findings"]]


def content(file):
    return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()


def listing(sandbox, folder):
    return subprocess.check_output([*sandbox, "ls", "-A", folder], text=True).split()
