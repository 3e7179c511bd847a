"""Beside Cluster Autoscaler itself, with its kwok provider. Needs CLUSTER_AUTOSCALER_BINARY."""

import json
import statistics
import time

import pytest

from tests.harness import programs
from tests.harness.admission import denying
from tests.harness.cluster_autoscaler import GROUP_LABEL, node_group, start_cluster_autoscaler
from tests.harness.controllers import start_volcano_controller
from tests.harness.exporter import run
from tests.harness.objects import namespace, node, pod, queue, volcano_job
from tests.harness.paced_volcano import PacedVolcano
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import until

pytestmark = pytest.mark.usefixtures("binary", "own_plane")

# It lets a pod that asks for a GPU wait 30 seconds before it acts.
PATIENCE = 90


@pytest.fixture
def binary():
    programs.external("CLUSTER_AUTOSCALER_BINARY")


@pytest.fixture
def ask(plane, api):
    """It does nothing in a cluster with no ready node."""
    api.create(node("system", cpu=1))

    def answer(*words):
        (record,) = json.loads(run("explain", *words, "-o=json", f"--kubeconfig={plane.kubeconfig}").stdout)
        return record

    return answer


def new_nodes(api):
    return sorted(
        one["metadata"]["labels"][GROUP_LABEL] for one in api.list("Node", labelSelector=GROUP_LABEL)
    )


def test_a_node_is_coming_and_then_the_group_is_at_its_maximum(plane, api, ask):
    KubeScheduler(plane)
    start_cluster_autoscaler(
        plane,
        node_group(
            "cpu",
            1,
            cpu=8,
            is_ready=False,
            unschedulable=False,
            taints=[{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}],
        ),
    )
    first = api.create(pod("first", cpu=6))

    until(
        lambda: ask("first")["provisioning"],
        "Cluster Autoscaler is adding a node for it to the node group cpu",
        timeout=PATIENCE,
    )
    assert ask("first")["smallest_change"] == ["wait for the new node of the node group cpu"]
    (coming,) = api.list("Node", labelSelector=GROUP_LABEL)
    api.patch(coming, {"spec": {"taints": None}})
    api.set_status(coming, {"conditions": [{"type": "Ready", "status": "True"}]})
    until(lambda: api.node_of(first), coming["metadata"]["name"])

    api.create(pod("second", cpu=6))
    at_its_maximum = (
        "Cluster Autoscaler adds no node, since each node group is at its maximum: cpu has 1 of 1"
    )
    until(lambda: ask("second")["provisioning"], at_its_maximum, timeout=PATIENCE)
    until(
        lambda: [event["message"] for event in api.list("Event", fieldSelector="reason=NotTriggerScaleUp")],
        ["pod didn't trigger scale-up: 1 max node group size reached"],
    )
    assert new_nodes(api) == ["cpu"]


def test_no_group_has_nodes_that_suit_the_pod(plane, api, ask):
    KubeScheduler(plane)
    start_cluster_autoscaler(plane, node_group("small", 2, cpu=4), node_group("large", 2, cpu=8))
    api.create(pod("vast", cpu=12))

    until(
        lambda: ask("vast")["provisioning"],
        "Cluster Autoscaler adds no node, since those of the node groups large, small would not suit it: "
        "Insufficient cpu",
        timeout=PATIENCE,
    )
    assert new_nodes(api) == []


def test_a_group_that_failed_to_grow_is_in_backoff(plane, api, ask):
    KubeScheduler(plane)

    def trial():
        api.request("POST", "/api/v1/nodes", node("trial"), dryRun="All")

    with denying(api, "CREATE", "nodes", "true", trial):
        start_cluster_autoscaler(plane, node_group("cpu", 2, cpu=8))
        api.create(pod("waiter", cpu=6))
        until(
            lambda: "has stopped growing the node group cpu" in (ask("waiter")["provisioning"] or ""),
            timeout=PATIENCE,
        )

    assert "couldn't create new node" in ask("waiter")["provisioning"]
    assert new_nodes(api) == []


@pytest.mark.parametrize("way", ["enqueue", "minResources"])
def test_it_cannot_see_a_job_with_no_pods_until_the_advice_is_followed(plane, api, ask, way):
    volcano = PacedVolcano(plane, "capacity")
    start_volcano_controller(plane)
    api.set_status(queue("root"), {"state": "Open"})
    start_cluster_autoscaler(plane, node_group("cpu", 4, cpu=8))
    api.create(volcano_job("etl", ("w", 2, pod("", cpu=6, scheduler="volcano"))))
    until(
        lambda: (
            api.list("PodGroup")
            and api.list("ConfigMap", fieldSelector="metadata.name=cluster-autoscaler-status")
        )
    )

    until(lambda: "cannot see it" in ask("--job", "etl")["blockers"][-1]["message"])
    job = ask("--job", "etl")
    assert job["can_ever_start"] is None
    assert job["blockers"][-1]["change"].startswith("take enqueue out of Volcano's actions")
    assert new_nodes(api) == []

    if way == "enqueue":
        volcano.actions = "allocate, backfill"
        volcano.resume()
    else:
        api.patch(api.list("PodGroup")[0], {"spec": {"minResources": {"cpu": "1"}}})

    until(
        lambda: [bool(one["spec"].get("nodeName")) for one in api.list("Pod")], [True, True], timeout=PATIENCE
    )


def test_it_adds_no_node_for_probes_and_grows_for_each_pod_beside_them(plane, api, ask, serve):
    """The delays are printed, since a timed test would fail on a busy machine."""
    api.create_all(namespace("probes"), node("gpu", cpu=1, gpus=8))
    KubeScheduler(plane)
    start_cluster_autoscaler(plane, node_group("cpu", 20, cpu=8), node_group("gpu", 2, cpu=1, gpus=8))

    def delay(name):
        waiter, began = api.create(pod(name, cpu=6)), time.monotonic()
        until(lambda: api.node_of(waiter), timeout=PATIENCE)
        return time.monotonic() - began

    delay("first")
    without = [delay(f"without-{number}") for number in range(8)]
    exporter = serve("--kube-scheduler.probe=probes")
    exporter.wait_for_more(3, "schedrift_probes_total")
    sent = exporter.total("schedrift_probes_total")
    beside = [delay(f"beside-{number}") for number in range(8)]

    print(
        "Seconds to a node, without probes and with:",
        *(round(statistics.median(run), 1) for run in (without, beside)),
    )
    assert exporter.total("schedrift_probes_total") > sent
    assert new_nodes(api) == ["cpu"] * 17
