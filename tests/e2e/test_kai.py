"""Needs a static KAI_BINARY, and KAI_CRDS."""

from tests.e2e.release import await_findings, await_source, upgrade
from tests.harness import crds, objects, programs
from tests.harness.kai import NAME
from tests.harness.proxy import Proxy
from tests.live.scenes import unseen


def test_its_relay_forwards_the_port_of_the_snapshot(node, add, installed):
    image = node.load("localhost/kai:test", programs.external("KAI_BINARY"), "/kai")
    node.api.install(*crds.in_folder(programs.external("KAI_CRDS")))
    proxy = Proxy(node)
    container = {
        "name": "scheduler",
        "image": image,
        "env": [{"name": "KUBECONFIG", "value": "/kubeconfig"}],
        "volumeMounts": [{"name": "kubeconfig", "mountPath": "/kubeconfig"}],
    }
    # On the node's network it can reach the proxy.
    spec = {
        "hostNetwork": True,
        "containers": [container],
        "volumes": [{"name": "kubeconfig", "hostPath": {"path": str(proxy.kubeconfig)}}],
    }
    node.api.create(objects.namespace(NAME))
    add(objects.node("n1"))
    batch = add(objects.pod("batch", node="n1"))
    installed()
    node.api.create(
        objects.resource("v1", "Pod", "kai-0", namespace=NAME, labels={"app": f"{NAME}-default"}, spec=spec)
    )
    upgrade(node, "kai.relay.enabled=true")
    await_source(node, NAME, "json")
    with unseen(proxy, "batch"):
        node.api.delete(batch)
    await_findings(node, ("pod_ghost", "default/batch"))

    node.follow("Heal a drift")

    await_findings(node)
    node.shell(f"kubectl -n {NAME} delete pod kai-0 --force")
