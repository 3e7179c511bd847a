"""Bound pods whose hard rules no longer hold."""

import pytest

from tests.harness.objects import GPU, ZONE, container, namespace, node, pod
from tests.offline.kit.cli import audit
from tests.offline.kit.recordings import TRAIN
from tests.offline.kit.shapes import (
    app,
    at,
    away_from,
    beside,
    expression,
    finished,
    meta,
    owned_by,
    resizing,
    spread,
    taint,
    terminating,
    tolerate,
    zoned,
)

ZONES = zoned("a", "a"), zoned("b", "b")
NOT_RED = {"matchExpressions": [expression("team", "NotIn", "red")]}
EVICTING = taint(effect="NoExecute", timeAdded=at("10:00:00"))


def clock(time):
    """A saved cluster is taken to be as old as the latest time in it."""
    return meta(node("clock"), creationTimestamp=at(time))


def tolerating_for(*seconds, created="09:00:00"):
    tolerations = [tolerate(effect="NoExecute", tolerationSeconds=each) for each in seconds]
    return meta(pod("p", node="n", tolerations=tolerations), creationTimestamp=at(created))


VIOLATIONS = {
    "node_affinity p on a": (
        [*ZONES, pod("p", node="a", nodeSelector={ZONE: "b"})],
        "info",
        {"unmet": f"{ZONE}=b"},
    ),
    "taint p on n": (
        [node("n", taints=[EVICTING]), pod("p", node="n")],
        "warning",
        {"taint": "dedicated:NoExecute"},
    ),
    "pod_affinity p on a": (
        [*ZONES, pod("p", node="a", affinity=beside("db")), app("q", "db", node="b")],
        "info",
        {"alone_in": f"{ZONE}=a"},
    ),
    "pod_anti_affinity p on a": (
        [*ZONES, pod("p", node="a", affinity=away_from("db")), app("q", "db", node="a")],
        "info",
        {"beside": "default/q"},
    ),
    "topology_key p on n": (
        [node("n"), app("p", node="n", affinity=beside("web"))],
        "warning",
        {"missing_label": ZONE},
    ),
    "outside_scope p on n": (
        [node("n"), pod("p", node="n", scheduler="volcano")],
        "warning",
        {"unmet": "train:true"},
    ),
    "node_gone p on gone": ([node("n"), pod("p", node="gone")], "warning", None),
    "node_overcommitted n": (
        [node("n", gpus=6), pod("p", gpus=8, node="n")],
        "warning",
        {GPU: {"requested": 8, "allocatable": 6}},
    ),
}


def wanting(resource):
    return pod("p", node="n", containers=[container(requests={resource: 1})])


NEAR_MISSES = {
    "a NoSchedule taint": [node("n", taints=[taint()]), pod("p", node="n")],
    "a cordon": [node("n", unschedulable=True), pod("p", node="n")],
    "a taint tolerated for ever": [
        node("n", taints=[EVICTING]),
        pod("p", node="n", tolerations=[tolerate()]),
    ],
    "an eviction under way": [node("n", taints=[EVICTING]), terminating(pod("p", node="n"))],
    "a toleration with no known start": [node("n", taints=[taint(effect="NoExecute")]), tolerating_for(30)],
    "a group's lone first pod": [*ZONES, app("p", node="a", affinity=beside("web"))],
    "a peer on another node of the zone": [
        *(zoned(name, "a") for name in ("n1", "n2")),
        pod("p", node="n1", affinity=beside("db")),
        app("q", "db", node="n2"),
    ],
    "anti-affinity to its own label": [node("n"), app("p", node="n", affinity=away_from("web"))],
    "a rival that is leaving": [
        node("n"),
        pod("p", node="n", affinity=away_from("web")),
        terminating(app("q", node="n")),
    ],
    "rivals on a node without the key": [
        node("n"),
        pod("p", node="n", affinity=away_from("web", ZONE)),
        app("q", node="n"),
    ],
    "a rival in a namespace that is excluded": [
        node("n"),
        namespace("ml", {"team": "red"}),
        pod("p", node="n", affinity=away_from("web", namespaceSelector=NOT_RED)),
        app("q", node="n", namespace="ml"),
    ],
    "a spread that turned uneven": [
        *ZONES,
        *(app(name, node="a", topologySpreadConstraints=spread("web")) for name in "pqr"),
    ],
    "another scheduler's pod outside the scope": [node("n"), pod("p", node="n")],
    "a finished pod on a node that is gone": [node("n"), finished(pod("p", node="gone"))],
    "a node that is exactly full": [node("n", cpu=4, pods=1), pod("p", cpu=4, node="n")],
    "a resource that an extender counts, and no node lists": [node("n"), wanting("nvidia.com/gpumem")],
    "a deferred resize": [
        node("n", cpu=4),
        pod("q", cpu=2, node="n"),
        resizing(pod("p", cpu=4, node="n"), 1, "Deferred"),
    ],
    "a pod that lost a race with a mirror pod": [
        node("n", cpu=1),
        finished(pod("p", cpu=1, node="n"), "Failed"),
        owned_by("Node", pod("mirror", node="n")),
    ],
}


@pytest.mark.parametrize("headline", VIOLATIONS)
def test_each_violation(headline):
    cluster, level, live = VIOLATIONS[headline]

    result = audit(cluster, TRAIN)

    assert result.findings == [headline]
    assert result.finding(headline.split()[0], "check", "level", "live") == ("placement", level, live)


@pytest.mark.parametrize("cluster", NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_near_misses_stay_quiet(cluster):
    assert audit(cluster, TRAIN).findings == []


@pytest.mark.parametrize(
    ("p", "now", "findings"),
    [
        (tolerating_for(30), "10:00:29", []),
        (tolerating_for(30), "10:10:00", ["taint p on n"]),
        (tolerating_for(30, created="10:09:45"), "10:10:00", []),
    ],
    ids=["not yet", "run out", "timed from the pod's arrival"],
)
def test_a_timed_toleration(p, now, findings):
    assert audit([node("n", taints=[EVICTING]), p, clock(now)]).findings == findings


def test_a_violation_carries_the_scheduler_name_of_its_pod():
    result = audit([node("n"), pod("p", node="gone", scheduler="yunikorn")])

    assert result.finding("node_gone", "scheduler", "pod") == ("yunikorn", "default/p")


@pytest.mark.parametrize(
    ("nodes", "resource"),
    [
        ([node("n", allocatable={"rdma/hca": 0})], "rdma/hca"),
        ([node("n"), node("m", allocatable={"rdma/hca": 1})], "rdma/hca"),
        ([node("n")], GPU),
    ],
    ids=["listed as none", "listed by another node", "a GPU"],
)
def test_a_node_that_lost_all_its_devices_is_overcommitted(nodes, resource):
    assert audit([*nodes, wanting(resource)]).findings == ["node_overcommitted n"]


@pytest.mark.parametrize(("resource", "findings"), [("cpu", []), ("memory", ["node_overcommitted n"])])
def test_a_node_that_volcano_oversubscribes_is_overcommitted_only_in_the_rest(resource, findings):
    elastic = meta(node("n", cpu=4), annotations={f"volcano.sh/oversubscription-{resource}": "2000"})

    assert audit([elastic, pod("p", cpu=5, node="n")]).findings == findings
