"""Saved clusters in the forms that support tools and shells give them."""

import json
import os
import threading

import pytest
import yaml

from tests.harness import exporter
from tests.harness.objects import node, pod, pod_group, resource, volcano_pod
from tests.offline.kit.cli import audit
from tests.offline.kit.recordings import KARPENTER, KUBE_LOG, KUBE_RESOURCES, RECORDINGS, read
from tests.offline.kit.shapes import as_list, meta

FULL, WAITING = pod("full", cpu=4, node="n"), pod("p", cpu=1, namespace="ml")


def folder_of(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        dump = yaml.dump if name.endswith(".yaml") else json.dumps
        (path / name).write_text(content if isinstance(content, str) else dump(content))
    return path


def raw_list(kind, *items, api_version="v1"):
    bare = [
        {key: value for key, value in each.items() if key not in ("kind", "apiVersion")} for each in items
    ]
    return {"kind": f"{kind}List", "items": bare, "apiVersion": api_version}


@pytest.mark.parametrize("is_old", [False, True])
def test_a_support_bundle_is_read_whole(tmp_path, is_old):
    def listed(kind, *items):
        return raw_list(kind, *items)["items"] if is_old else raw_list(kind, *items)

    bundle = {
        "cluster-resources/nodes.json": listed("Node", node("n")),
        "cluster-resources/pods/default.json": listed("Pod", FULL),
        "cluster-resources/pods/ml.json": listed("Pod", WAITING),
        "cluster-resources/pods/logs/ml/p/main.log": "{",
        "cluster-resources/pods/._ml.json": "\0",
        "cluster-resources/services/ml.json": raw_list("Service", resource("v1", "Service", "s")),
        "cluster-resources/nodes-errors.json": ["forbidden"],
        "analysis.json": "",
    }

    result = audit(folder_of(tmp_path, bundle))

    assert result.waiting == {"ml/p": "resources"}
    assert "Passed over 1 object of kinds that are not read: 1 Service." in result.notes
    assert "Passed over 2 files with no Kubernetes objects: analysis.json" in result.notes


def test_of_a_pod_that_a_must_gather_saved_twice_the_later_counts(tmp_path):
    gathered = {
        "cluster-scoped-resources/core/nodes/n.yaml": node("n"),
        "namespaces/ml/core/pods.yaml": as_list(
            [FULL, meta(pod("p", node="n", cpu=0), resourceVersion="10")]
        ),
        "namespaces/ml/pods/p/p.yaml": meta(pod("p", cpu=0), resourceVersion="9"),
        "timestamp": "2026",
    }

    assert audit(folder_of(tmp_path, gathered)).waiting == {}


@pytest.mark.parametrize("name", ["pods.json", "pods/ml.json", "anything.json"])
def test_a_cut_off_file_in_a_folder_is_an_error(tmp_path, name):
    cut = json.dumps(as_list([FULL, WAITING]))[:-40]

    assert (
        f"{name} is cut off"
        in audit(folder_of(tmp_path, {"nodes.json": as_list([node("n")]), name: cut})).complaint
    )


def test_pipes_are_read_once(tmp_path):
    os.mkfifo(dump := tmp_path / "dump")
    threading.Thread(target=dump.write_text, args=(KUBE_LOG.text,), daemon=True).start()

    done = exporter.run(
        "audit", "-o=json", "--cluster-file", "-", f"--kube-scheduler={dump}", stdin=read(KUBE_LOG.cluster)
    )

    assert json.loads(done.stdout)["findings"] == KUBE_LOG.audit().json["findings"]


def test_a_raw_list_of_another_groups_pod_groups_is_not_volcanos():
    member, foreign = (
        volcano_pod("member", "g"),
        raw_list("PodGroup", pod_group("g"), api_version="example.com/v1"),
    )

    result = audit(([node("n"), member], json.dumps(foreign)))

    assert (result.jobs, "1 PodGroup.example.com" in result.notes) == ({}, True)


@pytest.mark.parametrize("recording", [KUBE_RESOURCES, KARPENTER], ids=str)
def test_metrics_that_lack_only_the_last_line_break_are_whole(recording):
    assert recording.audit(dump=recording.text.rstrip("\n")).findings == recording.audit().findings != []


def test_a_long_token_is_read_whole(schedrift, tmp_path):
    (token_file := tmp_path / "token").write_text((token := "t" * 5000) + "\n")

    served = schedrift(
        "serve", *KUBE_LOG.argv, f"--web.token-file={token_file}", token=token, until="/readyz"
    )

    assert served.get("/metrics").status == 200


def test_the_leader_of_k3s_is_no_standby():
    case = RECORDINGS / "cases/k3s-leader-metric"

    assert audit(case / "cluster.json", kube_scheduler=case / "metrics.txt").sources["default-scheduler"][
        "up"
    ]


def test_openshifts_scheduler_is_found():
    assert "default-scheduler" in audit(RECORDINGS / "cases/openshift/cluster.json").sources
