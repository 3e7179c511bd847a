"""Device claims and volumes, beside the real kube-scheduler and controller manager."""

import json
import re
import shlex
import subprocess

import pytest

from bench import claims
from bench.churn import Churn
from tests.differential.volumes import SELECTED_NODE, claim_spec, volume_for
from tests.harness import crds, programs
from tests.harness.controllers import start_controllers
from tests.harness.devices import claim, claiming, device_class, device_slice, gpus
from tests.harness.exporter import run
from tests.harness.objects import grant, namespace, node, pod, resource, rule
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import until
from tests.live.scenes import delete_unseen, signalling_kube_scheduler
from tests.test_docs import ROOT

pytestmark = pytest.mark.usefixtures("own_plane")


def paste(plane, advice):
    """Runs the kubectl command that the advice gives."""
    _, *arguments = shlex.split(re.search(r"`(kubectl .*)`", advice)[1])
    subprocess.run([programs.kubectl(), f"--kubeconfig={plane.kubeconfig}", *arguments], check=True)


def smallest_change(plane, name):
    done = run("explain", name, "-o=json", f"--kubeconfig={plane.kubeconfig}")
    return json.loads(done.stdout)[0]["smallest_change"]


def test_a_claim_that_outlives_its_pod_is_found_and_its_remedy_lets_the_next_pod_in(plane, api, serve):
    api.create_all(
        node("n1"), device_class(), device_slice("n1", gpus(1)), claim("old", {}), claim("new", {})
    )
    KubeScheduler(plane)
    exporter = serve()
    old = api.create(pod("old", **claiming("old")))
    until(lambda: api.node_of(old))
    new = api.create(pod("new", **claiming("new")))
    until(exporter.waiting, {"devices": 1})
    assert exporter.findings() == []

    api.delete(old)

    until(exporter.findings, [("warning", "claim_orphan", "default/old")])
    (finding,) = exporter.audit()["findings"]
    assert finding["blocks"] == ["default/new"]
    paste(plane, finding["remedy"])
    until(lambda: api.node_of(new), "n1")
    until(exporter.findings, [])


def test_a_pod_is_bound_once_its_node_has_the_devices_that_it_was_told_of(plane, api):
    api.create_all(node("n1"), device_class(), claim("c", {"count": 2}))
    KubeScheduler(plane)
    waiting = api.create(pod("p", **claiming("c")))
    until(lambda: api.refusal_of(waiting))

    assert smallest_change(plane, "p") == [
        "give n1 devices for resource claim c, or do without resource claim c"
    ]
    api.create(device_slice("n1", gpus(2)))

    until(lambda: api.node_of(waiting), "n1")


def test_a_claim_that_selected_a_gone_node_is_released_by_the_advised_command(plane, api):
    late = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    api.create_all(node("n1"), resource("storage.k8s.io/v1", "StorageClass", "local", **late))
    about = {"namespace": "default", "annotations": {SELECTED_NODE: "gone"}}
    spec = claim_spec(["ReadWriteOnce"]) | {"storageClassName": "local"}
    data = api.create(resource("v1", "PersistentVolumeClaim", "data", spec=spec, **about))
    start_controllers(plane, claims.CONTROLLERS)
    KubeScheduler(plane)
    waiting = api.create(pod("p", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]))
    until(lambda: api.refusal_of(waiting))

    release, add = smallest_change(plane, "p")
    assert add == "add a volume that n1 can reach, with a claimRef to default/data"
    paste(plane, release)
    api.create(volume_for(data, "disk"))

    until(lambda: api.node_of(waiting), "n1", timeout=60)


def test_what_the_manual_says_to_save_is_enough_to_judge_a_claim(plane, api, tmp_path):
    api.install(*crds.VOLCANO)
    api.create_all(node("n1"), node("n2"), device_class(), device_slice("n1", gpus(1)), claim("c", {}))
    api.create(pod("p", **claiming("c")))
    flags = []
    for kinds in re.findall(r"(?m)^kubectl get (\S+) -A -o json", (ROOT / "docs/sources.md").read_text()):
        kubectl = [programs.kubectl(), f"--kubeconfig={plane.kubeconfig}"]
        file = tmp_path / f"{len(flags)}.json"
        file.write_bytes(subprocess.check_output([*kubectl, "get", kinds, "-A", "-o", "json"]))
        flags.append(f"--cluster-file={file}")

    (answer,) = json.loads(run("explain", "p", "-o=json", *flags).stdout)

    assert (answer["fits"], [*answer["refused"]]) == (["n1"], ["n2"])


def test_without_the_right_to_list_claims_a_note_says_so_and_the_pod_is_unknown(plane, api):
    api.create_all(node("n1"), device_class(), device_slice("n1", gpus(1)), claim("c", {}))
    api.create_all(pod("p", **claiming("c")), *grant("alice", rule("get list watch", "nodes pods")))

    done = run("audit", "-o=json", f"--kubeconfig={plane.write_kubeconfig(plane.tokens['alice'])}")

    audit = json.loads(done.stdout)
    assert [each["reason"] for each in audit["unschedulable"]] == ["unknown"]
    assert any("resourceclaims is unknown" in note for note in audit["notes"])


def test_probes_find_a_lost_deletion_while_a_pod_awaits_its_volume_on_another_node(plane, api, proxy, serve):
    late = {"provisioner": "disk.example.com", "volumeBindingMode": "WaitForFirstConsumer"}
    api.create_all(node("n1"), node("n2"), namespace("probes"))
    api.create(resource("storage.k8s.io/v1", "StorageClass", "slow", **late))
    spec = claim_spec(["ReadWriteOnce"]) | {"storageClassName": "slow"}
    data = api.create(resource("v1", "PersistentVolumeClaim", "data", namespace="default", spec=spec))
    batch = api.create(pod("batch", cpu=4, node="n2"))
    KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    api.create(pod("p", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]))
    until(lambda: api.get(data)["metadata"].get("annotations", {}).get(SELECTED_NODE), "n1")
    delete_unseen(api, proxy, batch)

    exporter = serve("--kube-scheduler.probe=probes")

    until(exporter.findings, [("warning", "node_requested", "n2")], timeout=120)
    exporter.wait_for_audits(10)
    assert [each["node"] for each in exporter.audit()["findings"]] == ["n2"]


def test_churn_with_claims_and_volumes_raises_no_alarm(plane, api, serve):
    churn = Churn(api, nodes=6, rate=25, claims=True)
    start_controllers(plane, f"garbagecollector,{claims.CONTROLLERS}")
    exporter = serve(*signalling_kube_scheduler(KubeScheduler(plane)), "--grace=8s")

    with churn:
        until(lambda: churn.writes > 700, timeout=120)
        bound = [each["spec"] for each in api.list("Pod") if "nodeName" in each["spec"]]

    assert any("resourceClaims" in each for each in bound)
    assert exporter.kinds_ever_found() == set()
