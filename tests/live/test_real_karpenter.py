"""Beside Karpenter itself, with its kwok provider. Needs KARPENTER_BINARY and KARPENTER_CRDS."""

import pytest

from tests.harness import programs
from tests.harness.objects import node, pod
from tests.harness.schedulers import Karpenter, KubeScheduler
from tests.live.observer import DRIFT, until
from tests.live.scenes import delete_unseen

pytestmark = pytest.mark.usefixtures("binary", "own_plane")

ITS_GAUGE = 'karpenter_scheduler_unschedulable_pods_count{controller="provisioner"} 1'


@pytest.fixture
def binary():
    """Skips before a control plane is started in vain."""
    programs.external("KARPENTER_BINARY")


def test_its_unschedulable_gauge_stays_up_after_the_last_pod_is_deleted(plane, api, batch, serve):
    KubeScheduler(plane)
    karpenter = Karpenter(plane)
    vast = api.create(pod("vast", cpu=100_000))
    until(lambda: ITS_GAUGE in karpenter.get("/metrics").text)
    exporter = serve(f"--karpenter={karpenter.url}").wait_until_clean("karpenter")
    assert exporter.waiting() == {"resources": 1}

    api.delete(vast)

    until(exporter.findings, [("info", "gauge_stale", "unschedulable_pods")])
    assert exporter.course(DRIFT, kind="gauge_stale") == [0, 1]
    assert exporter.waiting() == {}
    assert ITS_GAUGE in karpenter.get("/metrics").text


def test_a_lost_node_event_goes_0_1_0(plane, api, proxy, batch, serve):
    leaving = api.create(node("leaving"))
    karpenter = Karpenter(plane, kubeconfig=proxy.kubeconfig)
    exporter = serve(f"--karpenter={karpenter.url}").wait_until_clean("karpenter")

    delete_unseen(api, proxy, leaving)
    until(exporter.findings, [("warning", "node_ghost", "leaving")])
    proxy.heal()
    exporter.wait_until_clean("karpenter")

    assert exporter.course(DRIFT, kind="node_ghost") == [0, 1, 0]
