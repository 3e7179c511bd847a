"""Beside Fluid's own controllers for datasets and JuiceFS, which install their chart and label the nodes.

Needs FLUID_DATASET_BINARY, FLUID_JUICEFS_BINARY and FLUID_SOURCE (a checkout, for its charts and CRDs).
No JuiceFS runs: the test reports the worker pod ready, as a kubelet would.
"""

import os
import signal

import pytest

from tests.harness import crds, programs
from tests.harness.objects import node, resource
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import until

pytestmark = pytest.mark.usefixtures("binaries", "own_plane")

GROUP = "data.fluid.io/v1alpha1"
WORKER = resource("v1", "Pod", "imgs-worker-0")
POOL = {"pool": "cache", "disk": "ssd", "rack": "r1", "tier": "hot"}


@pytest.fixture
def binaries():
    return programs.external("FLUID_DATASET_BINARY"), programs.external("FLUID_JUICEFS_BINARY")


@pytest.fixture
def controller(plane, api, binaries, tmp_path):
    """The JuiceFS controller, once it has labelled n1 for the dataset default/imgs."""
    source = programs.external("FLUID_SOURCE")
    api.install(*crds.in_folder(source / "config/crd/bases"))
    (tmp_path / "charts").symlink_to(source / "charts")
    (tmp_path / "ddc-helm").symlink_to(programs.helm())
    env = {
        "KUBECONFIG": plane.kubeconfig,
        "HOME": tmp_path,
        "TMPDIR": tmp_path,
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "MOUNT_ROOT": "/runtime-mnt",
        "FLUID_RUNTIME_RECONCILE_DURATION": 1,
        "FLUID_SYNC_RETRY_DURATION": "1s",
    }
    _, juicefs = (plane.spawn("fluid", [each, "start", "--metrics-addr=0"], env=env) for each in binaries)
    start_stateful_sets(plane)
    api.create_all(node("n1", labels=POOL), node("n2"), *dataset_with_runtime())
    juicefs.wait_for(lambda: api.exists(WORKER) and api.node_of(WORKER), "its worker")
    api.set_status(WORKER, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
    juicefs.wait_for(lambda: fluid_labels(api, "n1"), "its labels")
    return juicefs


def test_a_moved_label_is_found_and_fluid_heals_it(api, controller, serve):
    exporter = serve()
    exporter.wait_for_audits(10)
    assert exporter.kinds_ever_found() == set()

    controller.send(signal.SIGSTOP)
    labels = fluid_labels(api, "n1")
    api.label(node("n1"), dict.fromkeys(labels))
    api.label(node("n2"), labels)
    until(
        exporter.findings,
        [
            ("warning", "dataset_label_ghost", "default/imgs"),
            ("warning", "dataset_label_missing", "default/imgs"),
        ],
    )

    controller.send(signal.SIGCONT)
    until(exporter.findings, [])
    assert exporter.course("schedrift_dataset_drift", kind="dataset_label_ghost") == [0, 1, 0]


def test_its_needless_status_writes_are_counted(controller, serve):
    exporter = serve()

    until(lambda: exporter.total("schedrift_order_only_updates_total", resource="juicefsruntimes") >= 2)

    until(lambda: [each["object"] for each in exporter.audit()["flapping"]], ["default/imgs"])


def start_stateful_sets(plane):
    KubeScheduler(plane)
    manager = programs.kube_apiserver().with_name("kube-controller-manager")
    flags = "--controllers=statefulset", "--leader-elect=false", "--secure-port=0"
    plane.spawn("kube-controller-manager", [manager, f"--kubeconfig={plane.kubeconfig}", *flags])


def dataset_with_runtime():
    meta_url = {"name": "metaurl", "valueFrom": {"secretKeyRef": {"name": "juicefs", "key": "url"}}}
    mount = {"name": "imgs", "mountPoint": "juicefs:///", "encryptOptions": [meta_url]}
    runtime = {
        "replicas": 1,
        "worker": {"nodeSelector": POOL},
        "tieredstore": {"levels": [{"mediumtype": "SSD", "path": "/cache", "quota": "2Gi"}]},
        "management": {"metadataSyncPolicy": {"autoSync": False}},
    }
    return (
        resource("v1", "Secret", "juicefs", stringData={"url": "sqlite3:///unused"}),
        resource(GROUP, "Dataset", "imgs", spec={"mounts": [mount]}),
        resource(GROUP, "JuiceFSRuntime", "imgs", spec=runtime),
    )


def fluid_labels(api, name):
    return {
        key: value
        for key, value in api.get(node(name))["metadata"]["labels"].items()
        if key.startswith("fluid")
    }
