"""What `explain` tells a person."""

import pytest

from tests.harness.objects import ZONE, node, pod
from tests.offline.kit.cli import explain, run
from tests.offline.kit.shapes import app, beside, finished, refused, spread, taint


def text(cluster, *words):
    result = run("explain", *words, cluster=cluster)
    assert result.code == 0, result.err
    return [" ".join(line.split()) for line in result.out.splitlines()]


def test_the_verdict_then_the_reasons_then_the_nearest_misses_and_the_smallest_change():
    cluster = [
        node("closed", cpu=8, unschedulable=True),
        node("reserved", cpu=8, taints=[taint()]),
        *(node(f"small-{cpu}", cpu=cpu) for cpu in ("500m", 1, 2)),
        node("busy"),
        pod("q", cpu="1500m", node="busy"),
        refused(pod("p", cpu=3), "0/6 nodes are available: 4 Insufficient cpu."),
    ]

    assert text(cluster, "p") == [
        "default/p is unschedulable: resources.",
        "cordoned 1 node closed",
        "taint 1 node reserved",
        "resources 4 nodes busy, small-1, small-2 and 1 more",
        "Closest:",
        "busy: needs 3 CPUs, 2.5 free",
        "small-2: needs 3 CPUs, 2 free",
        "small-1: needs 3 CPUs, 1 free",
        "Smallest change: free 0.5 CPUs on busy, or request at most 2.5 CPUs",
        "It does not preempt: its priority of 0 is not above that of default/q. "
        "To lift that, give it a priority of 1 or more, through its priorityClassName",
        "default-scheduler said: 0/6 nodes are available: 4 Insufficient cpu.",
    ]


@pytest.mark.parametrize(
    ("p", "verdict"),
    [
        (pod("p"), "fits 1 node. If it stays pending, its scheduler is wrong or silent."),
        (pod("p", schedulingGates=[{"name": "quota"}]), "is gated by quota, so no scheduler tries it."),
        (
            pod("p", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]),
            "is unknown: it depends on device claims, which could not be read.",
        ),
    ],
    ids=["fits", "gated", "unknown"],
)
def test_the_other_verdicts(p, verdict):
    assert text([node("n"), p], "p")[0] == f"default/p {verdict}"


def test_pods_that_each_fit_alone_are_not_all_promised_the_room():
    cluster = [node("n", cpu=8), *(refused(pod(f"p{number}", cpu=8)) for number in range(10))]

    answers = run("explain", "-o", "json", cluster=cluster).json

    assert [(each["verdict"], each["reason"]) for each in answers] == [
        ("fits", "starved"),
        *[("fits", "resources")] * 9,
    ]
    assert text(cluster, "p1")[0].startswith("default/p1 fits 1 node by itself, but waits: resources")


def test_a_change_that_answers_two_rules_is_named_once():
    p = app("p", affinity=beside("web"), topologySpreadConstraints=spread("web"))

    assert explain([node("n"), p])["smallest_change"] == [f"give n the label {ZONE}"]


def test_no_peer_is_advised_that_no_pod_could_be():
    neither = {
        "matchLabels": {"tier": "back"},
        "matchExpressions": [{"key": "tier", "operator": "In", "values": ["front"]}],
    }
    cluster = [node("n", labels={ZONE: "a"}), pod("p", affinity=beside("web", labelSelector=neither))]

    assert explain(cluster)["smallest_change"] == ["drop the pod's pod affinity"]


def test_amounts_in_advice_are_rounded_to_the_side_that_works():
    cluster = [node("n", memory="8Gi"), pod("q", memory=5 * 2**30 + 1, node="n"), pod("p", memory="4Gi")]

    assert explain(cluster)["smallest_change"] == [
        "free 1.001Gi memory on n, or request at most 2.999Gi memory"
    ]


def test_advice_to_request_less_leaves_room_for_the_pods_overhead():
    cluster = [node("n", cpu=4), pod("q", cpu=1, node="n"), pod("p", cpu=3, overhead={"cpu": "250m"})]

    assert explain(cluster)["smallest_change"] == ["free 0.25 CPUs on n, or request at most 2.75 CPUs"]


def test_five_thousand_nodes_take_a_screenful():
    nodes = [
        node(f"n{number}", cpu=f"{number + 1}m", taints=[taint(f"team-{number}")] * (number % 2))
        for number in range(5000)
    ]

    assert text([*nodes, pod("p", cpu=6)]) == [
        "default/p is unschedulable: resources.",
        "taint 2,500 nodes n1, n1001, n1003 and 2,497 more",
        "resources 2,500 nodes n0, n10, n100 and 2,497 more",
        "Closest:",
        "n4998: needs 6 CPUs, 4.999 free",
        "n4996: needs 6 CPUs, 4.997 free",
        "n4994: needs 6 CPUs, 4.995 free",
        "Smallest change: add a node with 6 CPUs, or request at most 4.999 CPUs",
    ]


CLUSTER = [
    node("n"),
    *(pod("twin", namespace=name) for name in "ab"),
    pod("only", namespace="b"),
    pod("bound", node="n"),
    finished(pod("done")),
]


@pytest.mark.parametrize(
    ("words", "pods"),
    [
        ("", ["a/twin", "b/only", "b/twin"]),
        ("-n b", ["b/only", "b/twin"]),
        ("-n c", []),
        ("only", ["b/only"]),
        ("twin -n a", ["a/twin"]),
        ("b/twin", ["b/twin"]),
    ],
)
def test_which_pods_are_meant(words, pods):
    assert [
        each["pod"] for each in run("explain", "-o", "json", *words.split(), cluster=CLUSTER).json
    ] == pods


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("twin", "twin could be a/twin, b/twin: give its namespace"),
        ("only -n a", "there is no pod only in the namespace a"),
        ("bound", "default/bound is not pending: it is bound to n"),
        ("done", "default/done is not pending: it has finished or is being deleted"),
    ],
)
def test_a_name_that_is_no_one_pending_pod(words, cause):
    assert run("explain", *words.split(), cluster=CLUSTER).complaint == f"schedrift: {cause}"


def test_an_idle_cluster_says_so():
    assert text([node("n"), pod("p", node="n")]) == ["No pod is pending."]
