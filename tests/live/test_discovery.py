"""With no flags, schedrift finds the schedulers and follows their leaders."""

import json

import pytest

from tests.harness import crds
from tests.harness.exporter import run
from tests.harness.objects import node, pod, resource
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import DRIFT, summary, until
from tests.live.scenes import delete_unseen, host_karpenter
from tests.live.stand_ins.endpoints import Endpoint, FakeKarpenter, own_address
from tests.live.stand_ins.volcano import FakeVolcano


@pytest.mark.usefixtures("own_plane")
def test_absent_systems_raise_nothing_and_are_picked_up_once_installed(plane, api, kubelet, serve_in_cluster):
    exporter = serve_in_cluster()
    exporter.wait_for_audits(3)
    assert exporter.scrape().by("source", "schedrift_source_up") == {"cluster": 1}
    assert exporter.scrape().series(DRIFT) == []
    assert exporter.total("schedrift_watch_errors_total") == 0

    api.install(*crds.VOLCANO, *crds.KARPENTER)
    karpenter = FakeKarpenter(plane)
    kubelet.host_volcano(FakeVolcano(plane, flags=["--leader-elect=false"]))
    leader = host_karpenter(kubelet, api, karpenter)
    karpenter.catch_up()
    kubelet.elect(leader, "karpenter-leader-election")

    until(lambda: exporter.vias().items() >= {"volcano": "none", "karpenter": "metrics"}.items())
    exporter.wait_until_clean("karpenter")
    until(lambda: exporter.value("schedrift_watch_events_total", resource="podgroups"), 0)


def test_a_volcano_with_no_dump_source_is_checked_for_scope_and_never_signalled(plane, api, kubelet, serve):
    volcano = FakeVolcano(plane, scope="train:true", flags=["--scheduler-name=gpu"], isolated=True)
    kubelet.elect(kubelet.host_volcano(volcano), "volcano")
    api.create_all(node("cpu-a"), pod("stray", node="cpu-a", scheduler="gpu"))

    exporter = serve()

    until(exporter.findings, [("warning", "outside_scope", "default/stray")])
    assert exporter.vias()["gpu"] == "none"
    assert exporter.up("gpu") is None
    assert "relay" in " ".join(exporter.source("gpu")["notes"])
    assert (volcano.signals, kubelet.commands) == ([], [])


def test_a_selector_that_volcano_drops_is_pointed_out(plane, kubelet):
    kubelet.elect(kubelet.host_volcano(FakeVolcano(plane, flags=["--node-selector=train=true"])), "volcano")

    result = run("audit", f"--kubeconfig={plane.kubeconfig}")

    assert "train=true" in result.stdout


def test_a_standby_that_takes_over_from_a_drifted_leader_brings_the_gauges_to_0(
    plane, api, proxy, kubelet, batch, serve_in_cluster
):
    api.create(pod("web", node="n1"))
    leader = KubeScheduler(plane, kubeconfig=proxy.kubeconfig, leader_elect=True)
    until(lambda: "kube_pod_resource_request" in leader.get("/metrics/resources").text)
    standby = KubeScheduler(plane, leader_elect=True)
    # Both run on this machine, so their own Lease has one host name for both. Their pods point to another.
    flags = ["--leader-elect-resource-name=by-pod"]
    pods = [
        kubelet.host(
            each,
            name,
            namespace="kube-system",
            labels={"component": "kube-scheduler"},
            args=[*flags, f"--secure-port={each.port}"],
        )
        for name, each in [("scheduler-b", leader), ("scheduler-a", standby)]
    ]
    kubelet.elect(pods[0], "by-pod")
    exporter = serve_in_cluster("--kube-scheduler.insecure").wait_until_clean("default-scheduler")
    delete_unseen(api, proxy, batch)
    until(lambda: exporter.drift(kind="pod_ghost"), {"pod_ghost": 1})

    leader.kill()
    kubelet.elect(pods[1], "by-pod")

    exporter.wait_until_clean("default-scheduler")
    assert exporter.course(DRIFT, kind="pod_ghost") == [0, 1, 0]
    assert "pod_missing" not in exporter.kinds_ever_found()


def test_a_new_leader_is_not_judged_before_it_has_a_cache(plane, api, kubelet, batch, serve_in_cluster):
    old, new = FakeKarpenter(plane), FakeKarpenter(plane)
    old_pod, new_pod = (
        host_karpenter(kubelet, api, old, "karp-b"),
        host_karpenter(kubelet, api, new, "karp-a"),
    )
    leaving = api.create(node("leaving"))
    old.catch_up()
    api.delete(leaving)
    kubelet.elect(old_pod, "karpenter-leader-election")
    exporter = serve_in_cluster()
    until(exporter.drift, {"node_ghost": 1})
    assert new.paths == []

    kubelet.elect(new_pod, "karpenter-leader-election")
    until(lambda: len(new.paths) > 5)
    assert exporter.drift() == {"node_ghost": 1}

    new.catch_up()
    exporter.wait_until_clean("karpenter")
    assert exporter.kinds_ever_found() == {"node_ghost"}


def test_audit_from_a_laptop_reaches_karpenter_through_the_pod_proxy(plane, api, proxy, kubelet):
    karpenter = FakeKarpenter(plane, address=own_address())
    kubelet.elect(host_karpenter(kubelet, api, karpenter), "karpenter-leader-election")
    karpenter.catch_up()
    api.create(node("joining"))

    result = run("audit", f"--kubeconfig={proxy.kubeconfig}", "--grace=1s", "-o", "json")

    assert summary(json.loads(result.stdout)) == [("warning", "node_missing", "joining")]
    assert proxy.requests["get", "metrics"] >= len(karpenter.paths) >= 2
    assert karpenter.tokens == set()


@pytest.mark.usefixtures("own_plane")
@pytest.mark.parametrize(("names_pods", "kind"), [(True, "pod_ghost"), (False, "cache_size")])
def test_a_managed_kube_scheduler_is_read_by_the_api_path_of_eks(
    plane, api, proxy, batch, scheduler, serve, names_pods, kind
):
    api.create(pod("web", node="n1"))
    serve_as_eks_does(plane, scheduler, names_pods)
    exporter = serve()
    until(lambda: exporter.value(DRIFT, kind=kind), 0)

    delete_unseen(api, proxy, batch)

    until(lambda: exporter.drift(kind=kind), {kind: 1})
    assert exporter.vias() == {"default-scheduler": "metrics"}


def serve_as_eks_does(plane, scheduler, names_pods):
    """Puts the scheduler's two metrics pages behind an aggregated API of the real server."""
    group = "metrics.eks.amazonaws.com"
    root = f"/apis/{group}/v1"
    pages = {
        root: lambda: json.dumps({"kind": "APIResourceList", "groupVersion": f"{group}/v1", "resources": []}),
        f"{root}/ksh/container/metrics": lambda: scheduler.get("/metrics").text,
        f"{root}/ksh/container/resourcemetrics": lambda: scheduler.get("/metrics/resources").text,
    }
    if not names_pods:
        pages.popitem()
    endpoint = Endpoint(plane, pages, tls=True)
    spec = {
        "group": group,
        "version": "v1",
        "service": {"namespace": "default", "name": "eks-metrics", "port": endpoint.port},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    *_, registration = plane.api.create_all(
        resource("v1", "Service", "eks-metrics", spec={"type": "ExternalName", "externalName": "localhost"}),
        resource("apiregistration.k8s.io/v1", "APIService", f"v1.{group}", spec=spec),
    )
    until(
        lambda: [each["status"] for each in plane.api.get(registration)["status"].get("conditions", [])],
        ["True"],
    )
