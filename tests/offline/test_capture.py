"""`capture`, and `--capture` on what it saved."""

import errno
import gzip
import json
import shutil
from pathlib import Path

import pytest

from tests.harness.objects import container, node, pod, volcano_pod
from tests.offline.kit.cli import run
from tests.offline.kit.dumps import volcano_json
from tests.offline.kit.recordings import CAPTURE, KUBE_LOG, ONE_OF_EACH, VOLCANO_JSON, read
from tests.offline.kit.samples import EVERY_KIND
from tests.offline.kit.shapes import system_pod


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "incident"


@pytest.fixture
def copy(folder):
    return shutil.copytree(CAPTURE, folder)


def replay(folder, command="audit"):
    return run(command, "-o", "json", "--capture", folder)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("recording", ONE_OF_EACH, ids=str)
def test_a_replay_is_the_audit_that_was_captured(recording, folder):
    assert run("capture", folder, *recording.argv).code == 0

    replayed = replay(folder)

    assert (replayed.code, replayed.json) == (1, recording.audit().json)


@pytest.mark.parametrize("command", ["audit", "explain"])
def test_every_kind_of_object_survives(command, folder):
    run("capture", folder, cluster=EVERY_KIND)

    assert replay(folder, command).json == run(command, "-o", "json", cluster=EVERY_KIND).json


def test_the_same_files_give_the_same_bytes(tmp_path):
    for name in "ab":
        run("capture", tmp_path / name, *VOLCANO_JSON.argv)

    assert contents(tmp_path / "a") == contents(tmp_path / "b") != {}


def test_no_environment_argument_or_annotation_is_kept(folder):
    main = container(env=[{"name": "PASSWORD", "value": "hunter2"}], args=["hunter2"], command=["hunter2"])
    labels = {"app": "volcano-scheduler"}
    cluster = [
        node("n"),
        pod("keeper", node="n", containers=[main], annotations={"note": "hunter2"}),
        system_pod("volcano-0", "volcano-system", labels, "--key=hunter2", env={"KEY": "hunter2"}, node="n"),
    ]
    dump = volcano_json(*cluster, volcano_pod("ghost", "g", node="n", containers=[main]))

    run("capture", folder, cluster=cluster, volcano=dump)

    saved = "".join(map(read, folder.iterdir()))
    assert ("keeper" in saved, "ghost" in saved, "hunter2" in saved) == (True, True, False)


class TestWholeOrAbsent:
    def test_a_source_that_fails(self, folder):
        result = run("capture", folder, cluster=KUBE_LOG.cluster, kube_scheduler=KUBE_LOG.text[:300])

        assert "cut off" in result.complaint
        assert [*folder.parent.iterdir()] == []

    @pytest.mark.parametrize(
        ("fault", "code"), [(OSError(errno.ENOSPC, "No space left on device"), 2), (KeyboardInterrupt(), 130)]
    )
    def test_a_fault_at_the_last_file(self, fault, code, folder, monkeypatch):
        def fail(*_):
            raise fault

        monkeypatch.setattr(Path, "write_bytes", fail)

        assert run("capture", folder, *KUBE_LOG.argv).code == code
        assert [*folder.parent.iterdir()] == []

    def test_an_earlier_capture_is_never_overwritten(self, copy):
        assert "already exists" in run("capture", copy, *KUBE_LOG.argv).complaint
        assert contents(copy) == contents(CAPTURE)

    def test_an_empty_folder_is_filled(self, folder):
        folder.mkdir()
        run("capture", folder, *KUBE_LOG.argv)

        assert "pod_ghost batch on node-b" in replay(folder).findings

    @pytest.mark.parametrize("part", sorted(file.name for file in CAPTURE.iterdir()))
    def test_a_copy_that_lacks_a_file_or_its_end_is_refused(self, part, copy):
        (copy / part).write_bytes((CAPTURE / part).read_bytes()[:-10])
        assert part in replay(copy).complaint

        (copy / part).unlink()
        assert part in replay(copy).complaint


class TestFormats:
    def test_format_1_still_opens(self):
        result = replay(CAPTURE)

        assert result.findings == [
            "node_labels gpu-a",
            "node_missing gpu-d",
            "pod_ghost batch-0 on gpu-c",
            "pod_missing logger on gpu-a",
            "pod_starved starved-0",
        ]
        assert result.blocks == {"pod_ghost batch-0 on gpu-c": ["default/starved-0"]}
        assert result.waiting == {
            "choosy": "node_affinity",
            "gang-0": "gang",
            "gang-1": "gang",
            "huge-0": "resources",
            "starved-0": "starved",
        }
        assert result.notes == ""

    def test_a_later_format_is_refused_whatever_else_it_holds(self, copy):
        (copy / "capture.json").write_text(json.dumps({"format": 2, "sources": "changed"}))

        assert "has format 2, and this schedrift reads format 1" in replay(copy).complaint

    def test_fields_that_a_later_release_adds_are_passed_over(self, copy):
        for part in ("capture.json", "pods.jsonl.gz"):
            lines = (json.dumps(json.loads(line) | {"new": 1}) for line in read(copy / part).splitlines())
            text = "\n".join(lines).encode()
            (copy / part).write_bytes(gzip.compress(text) if part.endswith(".gz") else text)

        assert replay(copy).out == replay(CAPTURE).out


def test_a_replay_runs_the_checks_again_and_says_what_it_no_longer_finds(copy):
    nodes = [line for line in read(copy / "nodes.jsonl.gz").splitlines() if "gpu-d" not in line]
    (copy / "nodes.jsonl.gz").write_bytes(gzip.compress("\n".join(nodes).encode()))

    result = replay(copy)

    assert "node_missing gpu-d" not in result.findings
    assert "no longer show 1 finding" in result.notes


def test_a_capture_goes_with_no_other_input():
    assert "supplies all input" in run("audit", "--capture", CAPTURE, cluster=KUBE_LOG.cluster).complaint
