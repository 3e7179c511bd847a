import contextlib
import itertools

import pytest

from tests.harness.control_plane import ControlPlane
from tests.harness.exporter import Exporter
from tests.harness.kubelet import Kubelet
from tests.harness.proxy import Proxy

pytest.register_assert_rewrite("tests.offline.kit")


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start_plane(cleanup, tmp_path_factory):
    """Starts a control plane with options: `version`, `flags`, `audit_log`."""
    return lambda **options: cleanup.enter_context(ControlPlane(tmp_path_factory.mktemp("plane"), **options))


@pytest.fixture
def plane(start_plane):
    return start_plane()


@pytest.fixture
def api(plane):
    return plane.api


@pytest.fixture
def proxy(plane):
    return Proxy(plane)


@pytest.fixture
def kubelet(plane):
    return Kubelet(plane)


@pytest.fixture
def schedrift(cleanup, tmp_path_factory):
    """Starts `serve`, `relay` or `demo` with the given flags, and waits for the route `until`."""
    logs = tmp_path_factory.mktemp("schedrift")
    serial = itertools.count(1)

    def start(command, *args, until="/healthz", **options):
        exporter = Exporter(logs / f"{command}-{next(serial)}.log", command, *args, **options)
        cleanup.callback(exporter.kill)
        # Captured output is shown only for a test that failed.
        cleanup.callback(lambda: print(f"--- {exporter.log_file}\n{exporter.log[-4000:]}"))
        return exporter.wait_until(until)

    return start
