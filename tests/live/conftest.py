import contextlib
import copy
import itertools

import pytest

from tests.harness import crds, programs
from tests.harness.control_plane import ControlPlane
from tests.harness.objects import node, pod
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import Observer
from tests.live.sandbox import open_sandbox

# As variables, so that a test's own flags override them.
HASTE = {"SCHEDRIFT_INTERVAL": "300ms", "SCHEDRIFT_GRACE": "1s", "SCHEDRIFT_DUMP_INTERVAL": "500ms"}

_LEFT_BY_TESTS = [
    ("Pod", "v1"),
    ("Node", "v1"),
    ("Lease", "coordination.k8s.io/v1"),
    *(
        (kind, "rbac.authorization.k8s.io/v1")
        for kind in ("ClusterRoleBinding", "ClusterRole", "RoleBinding", "Role")
    ),
    *((kind, "scheduling.volcano.sh/v1beta1") for kind in ("PodGroup", "Queue")),
    ("Dataset", "data.fluid.io/v1alpha1"),
    ("AlluxioRuntime", "data.fluid.io/v1alpha1"),
]


@pytest.fixture(scope="session")
def shared_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("shared-plane")) as plane:
        plane.api.install(*crds.VOLCANO, *crds.KARPENTER, *crds.FLUID)
        yield plane


@pytest.fixture
def plane(request, start_plane):
    """One control plane serves most tests, emptied in between. Those that harm it ask for `own_plane`."""
    if "own_plane" in request.fixturenames:
        yield start_plane(version=getattr(request, "param", programs.KUBERNETES))
        return
    plane = copy.copy(request.getfixturevalue("shared_plane"))
    before = _objects(plane.api)
    with contextlib.ExitStack() as plane.cleanup:
        yield plane
    for uid, obj in _objects(plane.api).items():
        if uid not in before:
            plane.api.delete(obj)


@pytest.fixture
def own_plane():
    """Makes `plane` a fresh one, with no custom resource types."""


@pytest.fixture
def launch(plane, tmp_path):
    """Starts a long-running command of schedrift, and waits until it listens."""
    serial = itertools.count(1)

    def start(command, *flags, env=None, **options):
        log_file = tmp_path / f"{command}-{next(serial)}.log"
        observer = Observer(log_file, command, *flags, env=env, **options)
        plane.cleanup.callback(observer.close)
        plane.cleanup.callback(lambda: print(f"--- {log_file}\n{observer.log[-3000:]}"))
        return observer.wait_until("/healthz")

    return start


@pytest.fixture
def serve(plane, launch):
    """`schedrift serve` in a hurry, as the admin unless `kubeconfig` or `env` says otherwise."""

    def start(*flags, kubeconfig=plane.kubeconfig, env=None, **options):
        cluster = [f"--kubeconfig={kubeconfig}"] if kubeconfig else []
        return launch("serve", *cluster, *flags, env=HASTE | (env or {}), **options).wait_until("/readyz")

    return start


@pytest.fixture
def in_cluster(plane, tmp_path):
    return plane.pod_environment("admin", tmp_path / "serviceaccount")


@pytest.fixture
def account_dir(in_cluster):
    return in_cluster["SCHEDRIFT_SERVICE_ACCOUNT_DIR"]


@pytest.fixture
def serve_in_cluster(serve, in_cluster):
    return lambda *flags: serve(*flags, kubeconfig=None, env=in_cluster)


@pytest.fixture
def sandbox(plane):
    return open_sandbox(plane)


@pytest.fixture
def batch(api):
    """The smallest cluster that can drift: node n1, three quarters full with this pod."""
    return api.create_all(node("n1", cpu=4), pod("batch", cpu=3, node="n1"))[1]


@pytest.fixture
def scheduler(plane, proxy, batch):
    """A real kube-scheduler that sees the cluster through `proxy`."""
    return KubeScheduler(plane, kubeconfig=proxy.kubeconfig)


def _objects(api):
    return {obj["metadata"]["uid"]: obj for kind in _LEFT_BY_TESTS for obj in api.list(*kind)}
