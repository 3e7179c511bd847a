"""Drift that shows in a real kube-scheduler's refusals of users' pods, with read rights alone."""

import itertools

import pytest

from tests.harness.objects import GPU, namespace, node, pod
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import until
from tests.live.scenes import heal, outcomes, unseen
from tests.offline.kit.shapes import pinned_to, refused

NAME, TEAMS = "default-scheduler", ("default", "vision")
NEVER_TRIED = {"cpu": 99, "schedulingGates": [{"name": "example.com/mine"}]}
TAINTS = [{"key": "bad", "effect": "NoSchedule"}]


@pytest.fixture
def exporter(plane, api, proxy, batch, serve):
    api.ensure(namespace(TEAMS[1]))
    api.create_all(*(node(name, labels={"pool": "a"}) for name in ("a", "b", "c", "d", "e")))
    KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    return serve()


@pytest.fixture
def asking(api, exporter):
    """Has each team make a pod that no node can hold, and returns the findings."""
    serial = itertools.count()

    def ask(teams=TEAMS, **rules):
        for team in teams:
            api.create(
                pod(f"wide-{next(serial)}", namespace=team, memory="1Ti", **{"cpu": 2, "gpus": 1, **rules})
            )
        exporter.wait_for_audits(1)
        return exporter.findings()

    return ask


def test_each_missed_change_is_named_and_healed(plane, api, proxy, batch, exporter, asking):
    # Without a taint, the deleted node could be the one that is said to lack CPU.
    api.patch(node("a"), {"spec": {"taints": TAINTS}})
    until(lambda: (asking(), exporter.vias()), ([], {NAME: "refusals"}))
    with unseen(proxy, "a", "b", "c", "d", "e", "batch"):
        api.delete(node("a"))
        api.patch(node("b"), {"spec": {"taints": TAINTS}})
        api.patch(node("c"), {"spec": {"unschedulable": True}})
        api.label(node("d"), {"pool": "b"})
        api.set_status(node("e"), {"allocatable": {GPU: "1"}})
        api.delete(batch)

    def ask():
        asking(nodeSelector={"pool": "a"})
        return [finding[1:] for finding in asking()]

    expected = [
        ("node_allocatable", "e"),
        ("node_ghost", "a"),
        ("node_labels", "d"),
        ("node_requested", "n1"),
        ("node_taints", "b"),
        ("node_taints", "c"),
    ]
    until(ask, expected, timeout=60)
    assert exporter.value("schedrift_misbooked_capacity", resource="cpu", direction="withheld") == 3

    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    assert (code, {action for action, _ in outcomes(steps).values()}) == (0, {"touch", "stand_in"})
    before = exporter.value("schedrift_refusals_total", result="differs")
    until(lambda: ask() == [] and exporter.value("schedrift_refusals_total", result="agrees") > 10)
    assert exporter.value("schedrift_refusals_total", result="differs") == before


def test_one_of_two_like_changes_gives_both_as_candidates(api, proxy, exporter, asking):
    until(lambda: (asking(), exporter.vias()), ([], {NAME: "refusals"}))
    api.patch(node("a"), {"spec": {"taints": TAINTS}})
    with unseen(proxy, "b"):
        api.patch(node("b"), {"spec": {"taints": TAINTS}})

    until(asking, [("warning", "node_taints", "nodes")])

    assert sorted(exporter.audit()["findings"][0]["candidates"]["nodes"]) == ["a", "b"]


def test_a_daemon_sets_pod_shows_an_unknown_node_and_later_pods_one_that_is_not_queued(
    api, proxy, exporter, asking
):
    with unseen(proxy, "new", "unheard"):
        api.create_all(node("new"), *(pod("unheard", namespace=team, cpu=99) for team in TEAMS))
    api.create_all(*(pod("agent", namespace=team, affinity=pinned_to("new")) for team in TEAMS))

    expected = {("node_missing", "new"), *(("queue_missing", f"{team}/unheard") for team in TEAMS)}
    until(lambda: {one[1:] for one in asking() if one[1] != "pod_starved"}, expected, timeout=60)


def test_one_namespace_that_forges_refusals_raises_no_warning_and_causes_no_write(plane, api, exporter):
    api.patch(node("a"), {"spec": {"unschedulable": True}})
    serial = itertools.count()

    def forge():
        words = "0/6 nodes are available: 6 Insufficient cpu."
        forged = pod(f"forged-{next(serial)}", **NEVER_TRIED)
        api.create_all(
            refused(forged, words), refused(pod(f"odd-{next(serial)}", **NEVER_TRIED), "Tra la la.")
        )
        exporter.wait_for_audits(1)
        return exporter.findings()

    until(forge, [("info", "node_taints", "a")])

    assert exporter.value("schedrift_refusals_total", result="unreadable") > 0
    assert outcomes(heal(plane, f"--server={exporter.url}")[1]) == {("node_taints", "a"): ("none", None)}
