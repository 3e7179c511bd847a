"""Waiting pods and placements, with API access alone, beside the real kube-scheduler."""

import shlex
import subprocess

import pytest

from tests.harness import programs
from tests.harness.objects import ZONE, node, pod, resource
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import until
from tests.offline.kit.cli import explain

WAITING = "schedrift_unschedulable_pods"
OLDEST = "schedrift_unschedulable_oldest_timestamp_seconds"
REASONS = """no_nodes cordoned taint node_affinity node_features host_port resources volume
             topology_spread pod_affinity pod_anti_affinity devices gang queue quota admission_check
             preempting binding scheduler_error starved unknown"""


def test_every_reason_is_0_before_the_first_pod_waits_and_after_the_last(plane, api, serve):
    KubeScheduler(plane)
    api.create(node("n1", cpu=4))
    exporter = serve()
    all_zero = dict.fromkeys(REASONS.split(), 0)
    assert exporter.scrape().by("reason", WAITING, scheduler="default-scheduler") == all_zero

    pods = api.create_all(
        pod("huge", cpu=64), pod("vast", cpu=128), pod("picky", nodeSelector={"disk": "ssd"})
    )
    until(exporter.waiting, {"resources": 2, "node_affinity": 1})
    assert exporter.scrape().by("reason", OLDEST).keys() == {"resources", "node_affinity"}

    for each in pods:
        api.delete(each)
    until(lambda: exporter.scrape().by("reason", WAITING, scheduler="default-scheduler"), all_zero)
    assert exporter.scrape().series(OLDEST) == []
    assert exporter.course(WAITING, scheduler="default-scheduler", reason="node_affinity") == [0, 1, 0]


@pytest.fixture
def first_of_a_group():
    term = {"labelSelector": {"matchLabels": {"app": "ring"}}, "topologyKey": ZONE}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    return pod("ring-0", labels={"app": "ring"}, affinity=affinity)


def test_1_18_binds_a_first_pod_where_no_peer_can_join_it(start_plane, serve, first_of_a_group):
    old = start_plane(version="1.18.8")
    KubeScheduler(old)
    old.api.create_all(node("zoneless"), first_of_a_group)
    until(lambda: old.api.node_of(first_of_a_group), "zoneless")

    exporter = serve(kubeconfig=old.kubeconfig)

    until(exporter.violations, {"topology_key": 1})
    assert exporter.waiting() == {}


def test_1_34_keeps_the_same_pod_waiting(plane, api, serve, first_of_a_group):
    KubeScheduler(plane)
    api.create_all(node("zoneless"), first_of_a_group)
    until(lambda: api.refusal_of(first_of_a_group))

    exporter = serve()

    until(exporter.waiting, {"pod_affinity": 1})
    exporter.wait_for_audits(5)
    assert exporter.kinds_ever_found() == set()


def test_the_command_for_a_stuck_victim_lets_its_preemptor_start(plane, api):
    KubeScheduler(plane)
    api.create_all(node("n1", cpu=4), resource("scheduling.k8s.io/v1", "PriorityClass", "high", value=100))
    api.create(pod("victim", cpu=4, node="n1"))
    urgent = api.create(pod("urgent", cpu=4, priorityClassName="high"))
    until(lambda: api.get(urgent)["status"].get("nominatedNodeName"))
    until(lambda: "deletionTimestamp" in api.get(pod("victim"))["metadata"])
    # The saved copy says that the victim should have gone long ago, so the test need not wait for that.
    saved = [each | {"apiVersion": "v1", "kind": kind} for kind in ("Node", "Pod") for each in api.list(kind)]
    saved[-1]["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"

    (change,) = explain(saved, "urgent")["smallest_change"]
    _, *arguments = shlex.split(change.split("`")[1])
    subprocess.run([programs.kubectl(), f"--kubeconfig={plane.kubeconfig}", *arguments], check=True)

    until(lambda: api.node_of(urgent), "n1")
