"""Anyone can give a pod the label of a scheduler. That earns no token, no signal and no trust."""

import json

import pytest

from tests.harness import crds
from tests.harness.exporter import run
from tests.harness.objects import node, pod
from tests.live.observer import DRIFT, until
from tests.live.scenes import host_karpenter, host_relay
from tests.live.stand_ins.endpoints import Endpoint, FakeKarpenter
from tests.live.stand_ins.volcano import FakeVolcano


def test_no_impostor_is_contacted_or_believed(plane, api, kubelet, serve_in_cluster, tmp_path):
    plain, secure = Endpoint(plane, {}), Endpoint(plane, {}, tls=True)
    kubelet.elect(host_karpenter(kubelet, api, plain, namespace="tenant"), "karpenter-leader-election")
    labels, args = {"component": "kube-scheduler"}, [f"--secure-port={secure.port}", "--leader-elect=false"]
    kubelet.host(None, "kube-scheduler", namespace="tenant", labels=labels, args=args)
    args = ["--node-selector=no:where", "--leader-elect=false"]
    kubelet.host_volcano(None, namespace="tenant", args=args)
    kubelet.host_volcano(None, args=["--leader-elect=false"])
    host_relay(kubelet, plain.port, namespace="tenant")
    api.create_all(node("n1"), pod("trainer", node="n1", scheduler="volcano"))
    (tmp_path / "relay-token").write_text("for-relays-only")

    exporter = serve_in_cluster(f"--relay.token-file={tmp_path / 'relay-token'}", "--kube-scheduler.insecure")
    exporter.wait_for_audits(8)

    assert (plain.paths, secure.paths) == ([], [])
    assert exporter.scrape().series(DRIFT) == []
    assert exporter.kinds_ever_found() == set()


@pytest.mark.usefixtures("own_plane")
def test_openshifts_namespace_is_trusted_only_on_openshift(plane, api, kubelet):
    def schedulers():
        said = run("audit", "-o=json", f"--kubeconfig={plane.kubeconfig}").stdout
        return [each["name"] for each in json.loads(said)["sources"] if each["name"] != "cluster"]

    name = "openshift-kube-scheduler"
    args = ["--leader-elect=false", "--bind-address=127.0.0.1"]
    kubelet.host(None, name, namespace=name, labels={"app": name}, args=args)
    assert schedulers() == []

    api.install(crds.schemaless("config.openshift.io", "v1", "ClusterVersion", "Cluster"))
    until(schedulers, ["default-scheduler"])


def test_exec_does_not_fall_for_an_impostor(plane, kubelet):
    impostor = FakeVolcano(plane, flags=["--leader-elect=false"], isolated=True)
    kubelet.host_volcano(impostor, namespace="tenant")

    result = run("audit", f"--kubeconfig={plane.kubeconfig}", "--volcano=exec")

    assert result.returncode == 2
    assert (kubelet.commands, impostor.signals) == ([], [])


def test_a_namespace_that_the_operator_trusts_is_read_but_shown_no_token(
    plane, api, kubelet, serve_in_cluster
):
    karpenter = FakeKarpenter(plane)
    kubelet.elect(host_karpenter(kubelet, api, karpenter, namespace="tenant"), "karpenter-leader-election")
    karpenter.catch_up()

    serve_in_cluster("--trusted-namespace=tenant").wait_until_clean("karpenter")

    assert karpenter.tokens == set()
