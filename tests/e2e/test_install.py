from datetime import datetime

import pytest

from tests.deploy.chart import secrets
from tests.e2e.manual import commands
from tests.e2e.node import SCHEDULER_CONFIG, is_ready
from tests.e2e.release import audit, await_findings, await_source, source, upgrade
from tests.harness import objects
from tests.harness.waiting import eventually
from tests.live.scenes import marked_objects, unseen

NAME = "default-scheduler"
ON_N1 = {"nodeSelector": {objects.HOSTNAME: "n1"}}


def leftovers(node):
    kinds = "namespaces,deployments,daemonsets,jobs,services,secrets,serviceaccounts,roles,rolebindings"
    listed = node.shell(f"kubectl get {kinds},clusterroles,clusterrolebindings --all-namespaces -o name")
    return [each for each in listed.split() if "schedrift" in each] + marked_objects(node.api)


def test_the_default_install_sees_a_stale_bind_which_heal_mends(node, add, installed):
    installed()
    add(objects.node("n1"))
    assert "A relay on the control-plane nodes" in " ".join(source(node, NAME)["notes"])
    with unseen(node.proxy, "n1"):
        node.api.patch(objects.node("n1"), {"spec": {"unschedulable": True}})
    began = audit(node)["observed_at"]
    eventually(lambda: seconds_between(began, audit(node)["observed_at"]) > 8, every=1)
    add(objects.pod("misplaced", **ON_N1))
    await_findings(node, ("stale_bind", "default/misplaced"))

    # With no cache to read, only the scheduler's next refusal shows that it has received the event.
    assert "Not verified: stale_bind default/misplaced" in node.follow("Heal a drift")

    refused = add(objects.pod("refused", **ON_N1))
    assert "unschedulable" in eventually(lambda: node.api.refusal_of(refused))
    node.follow("Uninstall")
    eventually(lambda: leftovers(node), [], timeout=120, every=1)


def seconds_between(earlier, later):
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def test_probes_find_a_ghost_node(node, add, installed):
    add(objects.node("n1"))
    installed("kubeScheduler.probe.enabled=true")
    await_source(node, NAME, "probe")
    with unseen(node.proxy, "n1"):
        node.api.delete(objects.node("n1"))
    await_findings(node, ("node_ghost", "n1"))

    node.follow("Heal a drift")

    await_findings(node)
    node.follow("Uninstall")
    eventually(lambda: leftovers(node), [], timeout=120, every=1)


def test_the_chart_heals_a_ghost_node_by_itself(node, add, installed):
    add(objects.node("n1"))
    installed("kubeScheduler.probe.enabled=true")
    node.follow("Heal with no person", 0, "healing.md")
    await_source(node, NAME, "probe")

    with unseen(node.proxy, "n1"):
        node.api.delete(objects.node("n1"))

    eventually(
        lambda: "node_ghost n1" in node.follow("Heal with no person", 1, "healing.md"), timeout=120, every=2
    )
    eventually(lambda: [one["object"] for one in audit(node)["cleared"]], ["n1"], timeout=60, every=1)
    node.follow("Uninstall")
    eventually(lambda: leftovers(node), [], timeout=120, every=1)


@pytest.mark.parametrize("logs", ["file", "api"])
def test_kube_schedulers_relay_finds_a_ghost_pod_and_reads_the_profiles(node, add, installed, logs):
    add(objects.node("n1", cpu=4))
    batch = add(objects.pod("batch", cpu=3, node="n1"))
    installed()
    node.follow("Deep audits")
    upgrade(node, f"kubeScheduler.relay.logs={logs}", f"kubeScheduler.relay.configFile={SCHEDULER_CONFIG}")
    await_source(node, NAME, "log")
    with unseen(node.proxy, "batch"):
        node.api.delete(batch)
    waiting = add(objects.pod("next", cpu=3, scheduler="second-profile", **ON_N1))
    await_findings(node, ("pod_ghost", "default/batch"), ("pod_starved", "default/next"))

    node.follow("Heal a drift")

    eventually(lambda: node.api.node_of(waiting), "n1")
    (scheduler,) = node.pods("kube-system", "component=kube-scheduler")
    assert scheduler["status"]["containerStatuses"][0]["restartCount"] == 0


def test_the_plain_manifest_runs(node):
    node.follow("Install the chart", 1)

    assert [*map(is_ready, node.pods("schedrift", "app.kubernetes.io/component=exporter"))] == [True]
    eventually(lambda: audit(node)["findings"], [], every=1)
    # A second apply, as by a tool that keeps the cluster in step with git, changes nothing.
    filled = secrets(node)
    node.follow("Install the chart", 1)
    assert secrets(node) == filled
    node.shell(commands("Install the chart", 1).replace("kubectl apply", "kubectl diff"))
    node.shell("kubectl delete -f deploy/schedrift.yaml")
