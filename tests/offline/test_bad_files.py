"""A file that is cut off, empty, swapped or missing is one clear error, and never a list of findings."""

import gzip
import json
import random

import pytest
import yaml

from tests.harness.objects import node, pod
from tests.offline.kit.cli import audit, run
from tests.offline.kit.dumps import klog
from tests.offline.kit.recordings import (
    KARPENTER,
    KUBE_JSON_LOG,
    KUBE_LOG,
    KUBE_RECORDS,
    KUBE_RESOURCES,
    LOGS,
    VOLCANO_JSON,
    VOLCANO_LOG,
    read,
)
from tests.offline.kit.shapes import as_list

FLAGS = ["cluster", "kube-scheduler", "volcano", "karpenter"]


def with_file(flag, content):
    """The one file is bad, and the other is good."""
    return run("audit", **{"cluster": KUBE_LOG.cluster, flag: content})


def line_ends(text):
    return [position + 1 for position, character in enumerate(text[:-1]) if character == "\n"]


def cuts(text):
    """After every line, and at some places within lines."""
    return sorted({*line_ends(text), *random.Random(1).sample(range(1, len(text) - 1), 15)})


def outcomes(recording, ends):
    """What became of the dump when cut at each of these places, unless it was refused or lost nothing."""
    text, whole = recording.text, recording.audit().findings
    results = {end: recording.audit(dump=text[:end]) for end in ends}
    for result in results.values():
        assert result.code != 2 or f"my-{recording.system}" in result.complaint
    return {end: each.findings for end, each in results.items() if each.code != 2 and each.findings != whole}


class TestCutOff:
    @pytest.mark.parametrize("recording", [KUBE_LOG, KUBE_JSON_LOG, VOLCANO_LOG, VOLCANO_JSON], ids=str)
    def test_a_dump_that_ends_early(self, recording):
        assert outcomes(recording, cuts(recording.text)) == {}

    def test_the_old_layout_has_no_end_mark_so_only_its_queue_can_end_unseen(self):
        text = KUBE_RECORDS.text
        queue_starts = text.index("\n", text.index("Dump of scheduling queue")) + 1

        misread = outcomes(KUBE_RECORDS, cuts(text))

        assert {*misread} <= {end for end in line_ends(text) if end >= queue_starts}

    @pytest.mark.parametrize("recording", [KUBE_RESOURCES, KARPENTER], ids=str)
    def test_metrics_that_end_within_a_line(self, recording):
        assert outcomes(recording, {*cuts(recording.text)} - {*line_ends(recording.text)}) == {}

    def test_karpenters_metrics_that_end_before_their_last_node_series(self):
        last = KARPENTER.text.rindex("karpenter_nodes_total_pod_requests{")

        assert outcomes(KARPENTER, [end for end in line_ends(KARPENTER.text) if end <= last]) == {}

    @pytest.mark.parametrize("recording", LOGS, ids=str)
    def test_a_log_whose_start_was_rotated_away(self, recording):
        lines = recording.text.splitlines(keepends=True)
        title = next(number for number, line in enumerate(lines) if "Dump of" in line)

        for start in range(title + 1, len(lines)):
            complaint = recording.audit(dump="".join(lines[start:])).complaint
            assert "start of its dump is lost" in complaint or "holds no" in complaint

    @pytest.mark.parametrize(
        ("recording", "lost"),
        [
            (KUBE_LOG, "name: batch"),
            (KUBE_LOG, "Node name: node-b"),
            (KUBE_LOG, "Node name: node-a"),
            (KUBE_LOG, "Allocatable"),
            (KUBE_RECORDS, "Node name: node-a"),
            (VOLCANO_LOG, "default/agent"),
            (VOLCANO_LOG, "Node (gpu-c)"),
            (VOLCANO_LOG, "default/gang-1):"),
        ],
        ids=str,
    )
    def test_a_log_that_lost_a_line_in_the_middle(self, recording, lost):
        lines = recording.text.splitlines(keepends=True)
        lines.remove(next(line for line in lines if lost in line))

        assert "lines in the middle of its dump are lost" in recording.audit(dump="".join(lines)).complaint

    def test_a_one_line_dump_that_a_log_shipper_shortened(self):
        nodes = klog('"Dump of cached NodeInfo" nodes="Node name: node-a\\nDeleted: fal')
        queue = KUBE_LOG.text[KUBE_LOG.text.rindex("I1225") :]

        assert "is cut off" in KUBE_LOG.audit(dump=nodes + queue).complaint

    def test_a_cluster_in_json(self):
        text = read(KUBE_LOG.cluster)

        for end in random.Random(1).sample(range(1, len(text) - 2), 40):
            assert "my-cluster-file is cut off" in KUBE_LOG.audit(cluster=text[:end]).complaint

    def test_a_cluster_in_yaml(self):
        text = yaml.dump(as_list([node("n"), pod("p", node="n"), pod("q", node="n")]))

        for end in line_ends(text):
            assert "my-cluster-file" in audit(text[:end]).complaint

    def test_one_page_of_a_longer_list(self):
        page = {"kind": "PodList", "apiVersion": "v1", "metadata": {"continue": "next"}, "items": [pod("p")]}

        assert "page" in audit(([node("n")], json.dumps(page))).complaint

    @pytest.mark.parametrize(
        ("flag", "path"), [("cluster", KUBE_LOG.cluster), ("kube-scheduler", KUBE_LOG.dump)]
    )
    def test_gzip(self, flag, path):
        assert "is cut off" in with_file(flag, gzip.compress(path.read_bytes())[:-20]).complaint


@pytest.mark.parametrize("flag", FLAGS)
class TestNothingToRead:
    @pytest.mark.parametrize(
        "content", [b"", b" \r\n", b"\xef\xbb\xbf", gzip.compress(b"", mtime=0)], ids=repr
    )
    def test_an_empty_file(self, flag, content):
        assert with_file(flag, content).complaint.endswith(" is empty")

    def test_a_missing_file(self, flag, tmp_path):
        assert f"{tmp_path / 'absent'}: No such file" in with_file(flag, tmp_path / "absent").complaint

    def test_a_folder(self, flag, tmp_path):
        expected = "holds no nodes" if flag == "cluster" else f"{tmp_path}: Is a directory"

        assert expected in with_file(flag, tmp_path).complaint

    @pytest.mark.parametrize(
        "content",
        [
            random.Random(1).randbytes(2000),
            b"\x1f\x8b and then no gzip",
            "NAME     STATUS   ROLES\nnode-a   Ready    <none>\n",
            'Error from server (Forbidden): pods is forbidden: User "me" cannot list resource "pods"\n',
            json.dumps(
                {"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "Unauthorized"}
            ),
            "<html><body>Sign in</body></html>\n",
        ],
        ids=["noise", "false gzip", "a table", "kubectl's error", "the server's error", "a login page"],
    )
    def test_something_else_entirely(self, flag, content):
        assert f"my-{flag}" in with_file(flag, content).complaint


SWAPS = {
    "a saved cluster": ("cluster", KUBE_LOG.cluster),
    "kube-scheduler's log": ("kube-scheduler", KUBE_LOG.dump),
    "kube-scheduler's metrics": ("kube-scheduler", KUBE_RESOURCES.dump),
    "Volcano's log": ("volcano", VOLCANO_LOG.dump),
    "Volcano's JSON dump": ("volcano", VOLCANO_JSON.dump),
    "Karpenter's metrics": ("karpenter", KARPENTER.dump),
}


@pytest.mark.parametrize(
    ("flag", "what"), [(flag, what) for flag in FLAGS for what, (own, _) in SWAPS.items() if flag != own]
)
def test_a_file_under_the_wrong_flag_is_called_what_it_is(flag, what):
    assert f"it looks like {what}" in with_file(flag, SWAPS[what][1]).complaint


@pytest.mark.parametrize(("left_out", "named"), [("Pod", "pods"), ("Node", "nodes")])
def test_a_cluster_saved_without_pods_or_nodes_makes_no_ghosts(left_out, named):
    rest = [each for each in KUBE_LOG.objects if each["kind"] != left_out]

    assert f"no {named}" in KUBE_LOG.audit(cluster=rest).complaint


def test_a_list_of_pods_that_is_really_empty_is_believed():
    no_pods = json.dumps({"kind": "PodList", "apiVersion": "v1", "items": []})

    assert audit(([node("n")], no_pods)).code == 0


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        (pod("p", cpu="lots"), "'lots' is not a quantity"),
        (pod("p", tolerations="all"), "tolerations"),
        (node("m", cpu="4 cores"), "'4 cores' is not a quantity"),
    ],
)
def test_an_object_that_makes_no_sense_is_named(bad, named):
    complaint = audit([node("n"), pod("q"), bad]).complaint

    assert named in complaint
    assert f"{bad['kind']} {'default/' * (bad['kind'] == 'Pod')}{bad['metadata']['name']}" in complaint
