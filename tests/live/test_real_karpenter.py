"""Beside Karpenter itself, with its kwok provider. Needs KARPENTER_BINARY and KARPENTER_CRDS."""

import json

import pytest

from tests.harness import programs
from tests.harness.exporter import run
from tests.harness.objects import namespace, node, pod, resource
from tests.harness.schedulers import Karpenter, KubeScheduler
from tests.live.observer import DRIFT, until
from tests.live.scenes import delete_unseen, heal, marked_objects, outcomes, unseen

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


def test_it_launches_nothing_for_probes(plane, api, proxy, batch, serve):
    api.create_all(namespace("probes"), node("n2"), node("retired"))
    KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    karpenter = Karpenter(plane, flags=["--log-level=debug"])
    exporter = serve("--kube-scheduler.probe=probes", f"--karpenter={karpenter.url}")
    until(lambda: exporter.value(DRIFT, kind="node_taints"), 0, timeout=60)
    with unseen(proxy, "batch", "retired", "n2"):
        api.delete(batch)
        api.delete(node("retired"))
        api.patch(node("n2"), {"spec": {"unschedulable": True}})
    events = api.request("GET", "/api/v1/namespaces/probes/pods", raw=True, watch="true", timeoutSeconds=40)
    until(exporter.drift, {"node_ghost": 1, "node_requested": 1, "node_taints": 1}, timeout=60)
    exporter.stop()

    # A probe is gone before Karpenter looks at it, so these copies stay, as after a crash.
    sent = (each["object"] for each in map(json.loads, events.splitlines()) if each["type"] == "ADDED")
    specs = {each["metadata"]["name"]: each["spec"] for each in sent}
    api.create_all(*(resource("v1", "Pod", name, namespace="probes", spec=specs[name]) for name in specs))
    until(lambda: [name for name in specs if name not in karpenter.log], [], timeout=60)

    assert len(specs) >= 10
    assert api.list("NodeClaim") == []
    api.create(pod("real", cpu=20))
    until(lambda: api.list("NodeClaim"))


def test_its_missed_events_are_healed(plane, api, proxy, batch, serve):
    api.create_all(node("leaving"), node("moved", labels={"topology.kubernetes.io/zone": "a"}))
    karpenter = Karpenter(plane, kubeconfig=proxy.kubeconfig)
    exporter = serve(f"--karpenter={karpenter.url}", "--interval=3s").wait_until_clean("karpenter")
    with unseen(proxy, "leaving", "joining", "moved", "batch"):
        api.delete(node("leaving"))
        api.create(node("joining"))
        api.label(node("moved"), {"topology.kubernetes.io/zone": "b"})
        api.delete(batch)
    expected = {
        ("node_ghost", "leaving"): ("stand_in", True),
        ("node_labels", "moved"): ("touch", True),
        ("node_missing", "joining"): ("touch", True),
        ("node_requested", "n1"): ("stand_in", True),
    }
    until(exporter.findings, [("warning", *each) for each in expected])

    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    assert (code, outcomes(steps)) == (0, expected)
    assert (api.list("NodeClaim"), marked_objects(api)) == ([], [])


def test_a_pools_limit_is_named_and_raising_it_brings_the_node(plane, api, batch):
    KubeScheduler(plane)
    Karpenter(plane)
    pool = resource("karpenter.sh/v1", "NodePool", "default")
    api.patch(pool, {"spec": {"limits": {"cpu": "8"}}})
    wide = api.create(pod("wide", cpu=20))

    def answer():
        return json.loads(run("explain", "wide", "-o=json", f"--kubeconfig={plane.kubeconfig}").stdout)[0]

    # Karpenter's own refusal blames the instance types that the limit leaves, and not the limit.
    until(lambda: any("no instance type" in each["message"] for each in api.list("Event", "v1")), timeout=60)
    advice = ["raise the limits of NodePool default by one node that is large enough"]
    assert (answer()["smallest_change"], api.list("NodeClaim")) == (advice, [])
    api.patch(pool, {"spec": {"limits": {"cpu": "40"}}})

    until(lambda: api.node_of(wide), timeout=90)


def test_a_startup_taint_is_named_and_its_removal_lets_the_pod_in(plane, api, batch):
    KubeScheduler(plane)
    Karpenter(plane)
    template = {"spec": {"startupTaints": [{"key": "driver", "effect": "NoSchedule"}]}}
    api.patch(resource("karpenter.sh/v1", "NodePool", "default"), {"spec": {"template": template}})
    wide = api.create(pod("wide", cpu=20))

    def provisioning():
        answers = run("explain", "wide", "-o=json", f"--kubeconfig={plane.kubeconfig}").stdout
        return json.loads(answers)[0]["provisioning"]

    until(lambda: provisioning().endswith("still has the startup taint driver:NoSchedule"), timeout=90)
    api.patch(node(provisioning().split()[3]), {"spec": {"taints": None}})

    until(lambda: api.node_of(wide))
