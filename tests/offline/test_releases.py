"""Kubernetes 1.35 to 1.37. The cases were made from their source, since none of them can be run."""

import json

import pytest

from tests.harness.objects import container, node, pod
from tests.offline.kit.cli import audit, fit
from tests.offline.kit.recordings import RECORDINGS
from tests.offline.kit.shapes import status


def case(name, kubelet=None):
    folder = RECORDINGS / "cases" / name
    cluster = json.loads((folder / "cluster.json").read_text())["items"]
    if kubelet:
        cluster = [of_release(kubelet, each) if each["kind"] == "Node" else each for each in cluster]
    return cluster, folder / "scheduler.log"


def of_release(version, obj):
    return status(obj, nodeInfo={"kubeletVersion": version})


@pytest.mark.parametrize("name", ["dra-extended", "podlevel-deferred", "multi-resize-1.37", "overhead-1.37"])
def test_a_healthy_cluster_has_no_finding(name):
    cluster, dump = case(name)

    assert audit(cluster, kube_scheduler=dump).findings == []


def test_overhead_that_counts_twice_is_noted():
    cluster, dump = case("overhead-1.37")

    assert "counts the overhead of 1 pod twice" in audit(cluster, kube_scheduler=dump).notes


@pytest.mark.parametrize("name", ["gang-incomplete", "gang-permit-1.35"])
def test_a_member_that_awaits_its_gang_is_neither_starved_nor_a_ghost(name):
    cluster, dump = case(name)

    result = audit(cluster, kube_scheduler=dump)

    assert (result.findings, set(result.waiting.values())) == ([], {"gang"})


@pytest.mark.parametrize(("kubelet", "level"), [("v1.37.1", "warning"), ("v1.38.0", "info")])
def test_a_total_that_differs_is_in_doubt_on_a_newer_release(kubelet, level):
    cluster, dump = case("multi-resize-1.37", kubelet)
    larger = dump.read_text().replace("Requested Resources: &{MilliCPU:", "Requested Resources: &{MilliCPU:1")

    result = audit(cluster, kube_scheduler=larger)

    found, message = result.finding("node_requested", "level", "message")
    assert (found, "in doubt" in message) == (level, level == "info")


@pytest.mark.parametrize(("version", "on_old"), [("v1.35.3", "fits"), ("v1.36.0", "node_features")])
def test_a_feature_must_be_declared_from_1_36(version, on_old):
    rule = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [42]}}
    restarting = pod("p", containers=[container(restartPolicy="Never", restartPolicyRules=[rule])])

    assert fit(of_release(version, node("old")), restarting) == {"old": on_old}
