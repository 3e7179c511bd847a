"""Probes, beside a real kube-scheduler that schedrift can neither see nor signal."""

import os

import pytest

from tests.differential.volumes import SELECTED_NODE, claim_spec
from tests.harness.exporter import run
from tests.harness.objects import grant, namespace, node, pod, resource, rule
from tests.harness.proxy import Proxy
from tests.harness.schedulers import KubeScheduler
from tests.live.conftest import HASTE
from tests.live.observer import DRIFT, until
from tests.live.scenes import READ_NODES_AND_PODS, heal, marked_objects, outcomes, unseen
from tests.offline.kit.shapes import meta

PROBING = "--kube-scheduler.probe=probes"
SENT = "schedrift_probes_total"
# One probe goes out each second, and each test needs some dozens.
SLOW = 120


@pytest.fixture
def least_rights(plane, api):
    api.ensure(namespace("probes"))
    api.create_all(
        *grant("alice", READ_NODES_AND_PODS),
        *grant("alice", rule("create delete", "pods"), namespace="probes"),
    )
    return plane.write_kubeconfig(plane.tokens["alice"])


@pytest.fixture
def probing(serve, least_rights):
    return lambda *flags: serve(PROBING, *flags, kubeconfig=least_rights)


def settled(exporter):
    until(lambda: exporter.source("default-scheduler").get("notes"), [], timeout=SLOW)
    until(lambda: exporter.value(DRIFT, kind="node_taints"), 0)
    return exporter


@pytest.mark.parametrize("plane", os.environ.get("PROBED_VERSIONS", "1.34.3").split(), indirect=True)
def test_six_missed_events_are_named_and_healed(plane, api, own_plane, probing):
    names = ("cordoned", "tainted", "relabelled", "deleted", "vacated", "sound")
    api.create_all(*(node(name, labels={"pool": "a"}) for name in names))
    leaving = api.create(pod("leaving", cpu=3, node="vacated"))
    proxy = Proxy(plane)
    scheduler = KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    exporter = settled(probing())
    assert exporter.vias() == {"default-scheduler": "probe"}

    with unseen(proxy, "cordoned", "tainted", "relabelled", "deleted", "added", "leaving"):
        api.patch(node("cordoned"), {"spec": {"unschedulable": True}})
        api.patch(node("tainted"), {"spec": {"taints": [{"key": "repair", "effect": "NoSchedule"}]}})
        api.label(node("relabelled"), {"pool": "b"})
        api.delete(node("deleted"))
        api.create(node("added"))
        api.delete(leaving)
    expected = {
        ("node_ghost", "deleted"): "stand_in",
        ("node_labels", "relabelled"): "touch",
        ("node_missing", "added"): "touch",
        ("node_requested", "vacated"): "stand_in",
        ("node_taints", "cordoned"): "touch",
        ("node_taints", "tainted"): "touch",
    }
    until(exporter.findings, [("warning", *each) for each in expected], timeout=SLOW)
    assert all(each["node"] == each["object"] for each in exporter.audit()["findings"])

    # The scheduler may be holding room for this pod, so the next answers about the node prove nothing.
    claim = resource(
        "v1", "PersistentVolumeClaim", "slow", namespace="default", spec=claim_spec(["ReadWriteOnce"])
    )
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "slow"}}]
    slow = api.create_all(meta(claim, annotations={SELECTED_NODE: "vacated"}), pod("slow", volumes=volumes))
    sent = exporter.value(SENT)
    until(lambda: exporter.value(SENT) >= sent + 9, timeout=SLOW)
    for each in slow[::-1]:
        api.delete(each)

    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    assert (code, outcomes(steps)) == (0, {each: (action, True) for each, action in expected.items()})
    assert exporter.drift() == {}
    for kind in ("node_ghost", "node_labels", "node_missing", "node_requested"):
        assert exporter.course(DRIFT, kind=kind) == [0, 1, 0]
    assert exporter.kinds_ever_found() == {kind for kind, _ in expected}
    assert exporter.waiting() == {}
    assert exporter.stop() == 0
    assert marked_objects(api) == []
    assert scheduler.get("/healthz").status == 200


@pytest.fixture
def low_priority(api):
    """Admission hears of it a moment later, so it is made before the scheduler starts."""
    api.ensure(resource("scheduling.k8s.io/v1", "PriorityClass", "low", value=-10))


def test_a_quiet_cluster_gets_no_probes_and_a_full_node_loses_no_pod(
    api, low_priority, scheduler, batch, probing
):
    victim = api.create(pod("victim", cpu=1, node="n1", priorityClassName="low"))
    exporter = settled(probing())
    sent = exporter.value(SENT)

    exporter.wait_for_audits(15)

    assert exporter.value(SENT) == sent
    assert marked_objects(api) == []
    assert "deletionTimestamp" not in api.get(victim)["metadata"]
    assert exporter.kinds_ever_found() == set()


def test_a_probe_that_a_crash_left_is_removed_and_never_waits(api, batch, probing):
    crashing = probing()
    until(lambda: marked_objects(api))
    crashing.kill()
    (left,) = marked_objects(api)
    api.create(pod("someone-elses", namespace="probes", node="n1"))

    exporter = probing()

    until(lambda: left not in marked_objects(api))
    assert api.exists(pod("someone-elses", namespace="probes"))
    until(lambda: exporter.source("default-scheduler")["error"], "no scheduler answered a probe in 5 s")
    assert exporter.waiting() == {}


def test_a_rewritten_probe_is_no_evidence(plane, api, scheduler, serve):
    api.ensure(namespace("limited"))
    defaults = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "2"}}]}
    api.ensure(resource("v1", "LimitRange", "defaults", namespace="limited", spec=defaults))

    exporter = serve("--kube-scheduler.probe=limited")

    until(lambda: "admission rewrote requests" in (exporter.source("default-scheduler")["error"] or ""))
    assert exporter.scrape().series(DRIFT) == []


def test_a_bound_probe_ends_probing(plane, api, batch, probing):
    filters = [{"name": "InterPodAffinity"}, {"name": "PodTopologySpread"}]
    KubeScheduler(plane, config={"profiles": [{"plugins": {"multiPoint": {"disabled": filters}}}]})

    exporter = probing()

    until(lambda: "a probe was bound to n1" in (exporter.source("default-scheduler")["error"] or ""))
    exporter.wait_for_audits(10)
    assert (exporter.value(SENT), marked_objects(api)) == (1, [])


def test_an_answer_in_unknown_words_is_no_evidence(api, batch, probing):
    exporter = probing()
    (name,) = until(lambda: marked_objects(api))
    refusal = {"type": "PodScheduled", "status": "False", "message": "0/1 nodes are available: 1 was asleep."}

    api.set_status(pod(name, namespace="probes"), {"conditions": [refusal]})

    until(lambda: "in words that we do not know" in (exporter.source("default-scheduler")["error"] or ""))
    assert exporter.scrape().series(DRIFT) == []


def test_one_audit_can_require_the_probed_cache(api, proxy, scheduler, least_rights):
    with unseen(proxy, "n1"):
        api.patch(node("n1"), {"spec": {"unschedulable": True}})
    flags = ("audit", f"--kubeconfig={least_rights}", "--require=default-scheduler")

    unprobed, probed = run(*flags, env=HASTE), run(*flags, PROBING, env=HASTE)

    assert unprobed.returncode == 2
    assert "the cache of default-scheduler was not audited" in unprobed.stderr
    assert probed.returncode == 1
    assert "only the node has the taint node.kubernetes.io/unschedulable" in " ".join(probed.stdout.split())
    assert marked_objects(api) == []
