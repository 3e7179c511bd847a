import subprocess

import pytest

from tests.e2e.manual import ROOT, commands
from tests.e2e.node import Node
from tests.e2e.release import upgrade
from tests.harness.network import fetch

FOR_TESTS = {"key": "no-kubelet", "effect": "NoSchedule"}
_REPORT = """
kubectl get pods -A --selector='!test' -o wide
kubectl get events -A | tail -n 20
tail -n 8 /var/log/pods/*/*/*.log | cut -c 1-300
"""


@pytest.fixture(scope="session")
def started_node(tmp_path_factory):
    with Node(tmp_path_factory.mktemp("node")) as node:
        try:
            node.start()
        except Exception:
            print(node.shell(_REPORT))
            raise
        yield node


@pytest.fixture
def node(started_node, request):
    failed_before = request.session.testsfailed
    yield started_node
    if request.session.testsfailed > failed_before:
        print(started_node.shell(_REPORT))
    started_node.proxy.pass_events()
    subprocess.run(
        ["helm", "uninstall", "schedrift", "-n=schedrift", "--wait"],
        env=started_node.environment,
        capture_output=True,
    )
    for path in ("/api/v1/namespaces/default/pods", "/api/v1/nodes"):
        started_node.api.request("DELETE", path, labelSelector="test", gracePeriodSeconds=0)


@pytest.fixture
def add(node):
    """Creates nodes that have no kubelet, and pods that may use them."""

    def create(obj):
        obj["metadata"]["labels"] = obj["metadata"].get("labels", {}) | {"test": "true"}
        obj["spec"] |= {"taints": [FOR_TESTS]} if obj["kind"] == "Node" else {"tolerations": [FOR_TESTS]}
        return node.api.create(obj)

    return create


@pytest.fixture
def installed(node):
    """Installs as the manual says. The audits are then made quicker than the default."""

    def install(*settings):
        forwarding = node.spawn(
            "install", ["bash", "-c", f"cd {ROOT}\n{commands('Install the chart')}"], env=node.environment
        )
        page = forwarding.wait_for(lambda: fetch("http://localhost:19684/"), "the page", 300)
        for each in forwarding.process.children():
            each.kill()
        forwarding.kill()
        assert (page.status, "schedrift" in page.text) == (200, True)
        upgrade(node, "interval=2s", "grace=5s", "dumpInterval=10s", *settings)

    return install
