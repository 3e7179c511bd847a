"""A made-up scheduler, added from one module, on a real API server."""

import json
import subprocess
import sys

import pytest
from aiohttp import web

from tests.harness import crds
from tests.harness.network import ThreadedServer
from tests.harness.objects import node, pod, queue, resource
from tests.live.observer import summary

pytestmark = pytest.mark.usefixtures("own_plane")

GROUP = "abacus.example.com"


def schedrift(*words):
    return subprocess.run(
        [sys.executable, "-m", "tests.harness.abacus", *map(str, words)], capture_output=True, text=True
    )


def waiting(audit):
    return {each["pod"]: (each["reason"], each["message"]) for each in audit["unschedulable"]}


@pytest.fixture
def debug_port(plane):
    async def nodes(_request):
        return web.Response(text="abacus nodes\nn1\ngone\n")

    app = web.Application()
    app.router.add_get("/debug/nodes", nodes)
    server = ThreadedServer(app)
    plane.cleanup.callback(server.stop)
    return server.port


def test_its_pod_resource_endpoint_waiting_rule_and_flag_all_work(
    plane, api, kubelet, debug_port, in_cluster, tmp_path, monkeypatch
):
    # The group serves v2 as well, but not for queues.
    api.install(
        *crds.VOLCANO, crds.schemaless(GROUP, "v1", "Queue", "Cluster"), crds.schemaless(GROUP, "v2", "Bead")
    )
    api.create_all(
        node("n1"),
        queue("night"),
        resource(f"{GROUP}/v1", "Queue", "night", paused=True),
        resource(f"{GROUP}/v1", "Queue", "day"),
        pod("by-flag", scheduler="abacus"),
        pod("by-annotation", scheduler="abacus", annotations={f"{GROUP}/queue": "day"}),
    )
    its_pod = kubelet.host(
        None,
        "abacus-0",
        namespace="abacus-system",
        labels={"app": "abacus"},
        args=[f"--debug-port={debug_port}"],
    )
    api.set_status(its_pod, {"podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]})
    for name, value in in_cluster.items():
        monkeypatch.setenv(name, str(value))

    saved = schedrift("capture", tmp_path / "incident", "--grace=1s", "--abacus.default-queue=night")
    audit = json.loads(schedrift("audit", "-o", "json", "--capture", tmp_path / "incident").stdout)

    assert saved.returncode == 0, saved.stderr
    assert summary(audit) == [
        ("error", "pod_starved", "default/by-annotation"),
        ("warning", "node_ghost", "gone"),
        ("warning", "node_missing", "control-plane"),
    ]
    assert waiting(audit)["default/by-flag"] == ("queue", "queue night is paused")


def test_a_version_that_we_cannot_read_is_named(plane, api):
    api.install(crds.schemaless(GROUP, "v9", "Queue", "Cluster"))
    api.create_all(node("n1"), pod("p", scheduler="abacus"))

    audit = json.loads(schedrift("audit", "-o", "json", f"--kubeconfig={plane.kubeconfig}").stdout)

    assert waiting(audit)["default/p"][0] == "unknown"
    assert f"Queue.{GROUP} is unknown or unchecked: the cluster serves it as v9" in audit["notes"][0]


def test_its_flags_are_in_the_help():
    assert "--abacus.default-queue" in schedrift("audit", "--help").stdout
