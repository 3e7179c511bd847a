"""Why a pod waits, and when it waits for no reason."""

import pytest

from tests.harness.objects import HOSTNAME, ZONE, container, node, pod, pod_group, queue, volcano_pod
from tests.offline.kit.cli import audit
from tests.offline.kit.dumps import kube_dump, volcano_json
from tests.offline.kit.recordings import TRAIN
from tests.offline.kit.shapes import (
    app,
    at,
    away_from,
    beside,
    expression,
    finished,
    meta,
    nominated,
    pinned_to,
    refused,
    spread,
    status,
    taint,
    terminating,
    zoned,
)

NOT_RED = {"matchExpressions": [expression("team", "NotIn", "red")]}
PORT = [container(ports=[{"containerPort": 80, "hostPort": 80}])]
REASONS = {
    "cordoned": [node("n", unschedulable=True), pod("p")],
    "taint": [node("n", taints=[taint()]), pod("p")],
    "node_affinity": [node("n"), pod("p", nodeSelector={ZONE: "a"})],
    "host_port": [node("n"), pod("q", node="n", containers=PORT), pod("p", containers=PORT)],
    "resources": [node("n"), pod("p", cpu=5)],
    "topology_spread": [node("n"), pod("p", topologySpreadConstraints=spread("web"))],
    "pod_affinity": [zoned("n", "a"), pod("p", affinity=beside("db"))],
    "pod_anti_affinity": [node("n"), app("q", node="n"), pod("p", affinity=away_from("web"))],
    "preempting": [node("n"), terminating(pod("q", cpu=4, node="n")), nominated(pod("p"), "n")],
    "unknown": [node("n"), refused(pod("p", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]))],
}


@pytest.mark.parametrize(("reason", "cluster"), REASONS.items(), ids=REASONS)
def test_a_pod_that_rightly_waits_has_a_reason_and_is_no_finding(reason, cluster):
    result = audit(cluster)

    assert (result.code, result.waiting, result.findings) == (0, {"p": reason}, [])


def test_the_reason_is_the_rule_that_stopped_the_closest_node():
    nodes = [node(f"tainted-{number}", taints=[taint()]) for number in range(5)]

    assert audit([*nodes, node("small", cpu=1), pod("p", cpu=2)]).waiting == {"p": "resources"}


@pytest.mark.parametrize(
    "p",
    [pod("p", schedulingGates=[{"name": "quota"}]), terminating(pod("p")), finished(pod("p"), "Failed")],
    ids=["gated", "terminating", "failed"],
)
def test_pods_that_are_unbound_but_not_waiting(p):
    result = audit([node("n"), p])

    assert (result.waiting, result.findings) == ({}, [])


def test_a_nomination_to_a_node_that_is_gone_excuses_nothing():
    assert audit([node("n"), nominated(pod("p", cpu=5), "gone")]).waiting == {"p": "resources"}


class TestStarvation:
    def test_a_refused_pod_that_fits_is_an_error(self):
        result = audit([node("n"), refused(pod("p"))])

        assert result.waiting == {"p": "starved"}
        assert result.finding("pod_starved", "check", "level", "live") == (
            "pending",
            "error",
            {"fits": ["n"]},
        )

    def test_a_pod_that_was_never_tried_is_not_called_refused(self):
        assert "has no recorded attempt" in audit([node("n"), pod("p")]).finding("pod_starved")["message"]

    def test_a_clean_cache_does_not_clear_the_scheduler(self):
        cluster = [node("n"), refused(pod("p", affinity=pinned_to("n")))]

        result = audit(cluster, kube_scheduler=kube_dump(*cluster))

        assert (result.findings, result.blocks) == (["pod_starved p"], {})

    def test_a_pod_that_was_not_woken_when_a_new_node_lost_its_taint(self):
        message = "0/1 nodes are available: 1 node(s) didn't match pod anti-affinity rules."
        p = refused(pod("p", affinity=away_from("web")), message)

        result = audit([node("old"), app("q", node="old"), node("new"), p])

        assert result.finding("pod_starved", "live") == ({"fits": ["new"]},)

    def test_ten_pods_that_want_one_room_are_one_starved_pod(self):
        pods = [refused(pod(f"p{number}", cpu=8)) for number in range(10)]

        result = audit([node("n", cpu=8), *pods])

        assert result.findings == ["pod_starved p0"]
        assert sorted(result.waiting.values()) == ["resources"] * 9 + ["starved"]

    def test_the_room_goes_to_the_highest_priority_and_then_to_the_oldest(self):
        pods = [
            meta(refused(pod(name, cpu=4, priority=priority)), creationTimestamp=at(created))
            for name, priority, created in [("a", 0, "08:00:00"), ("b", 9, "09:30:00"), ("c", 9, "09:00:00")]
        ]

        assert audit([node("n"), *pods]).findings == ["pod_starved c"]

    def test_replicas_that_avoid_each_other_starve_one_to_a_node(self):
        pods = [refused(app(name, affinity=away_from("web"))) for name in "pqr"]

        assert audit([node("n1"), node("n2"), *pods]).waiting == {
            "p": "starved",
            "q": "starved",
            "r": "pod_anti_affinity",
        }

    def test_room_that_is_kept_for_a_nominee_starves_no_one_else(self):
        victim = terminating(pod("victim", cpu=2, node="n"))
        pods = nominated(pod("high", cpu=4, priority=9), "n"), refused(pod("low", cpu=2))

        assert audit([node("n"), victim, *pods]).waiting == {"high": "preempting", "low": "resources"}

    @pytest.mark.parametrize(
        "p",
        [
            pytest.param(refused(pod("p"), "0/1 nodes are available: 1 no licence left."), id="an extender"),
            pytest.param(refused(pod("p", scheduler="yunikorn")), id="a scheduler that is not modelled"),
            pytest.param(
                refused(app("p", affinity=beside("web", HOSTNAME, namespaceSelector=NOT_RED))),
                id="a rule that versions read differently",
            ),
        ],
    )
    def test_a_refusal_that_may_be_right_is_unknown(self, p):
        result = audit([node("n"), p])

        assert (result.waiting, result.findings) == ({"p": "unknown"}, [])


def members(group, number, cpu=1, **keywords):
    message = "0/1 nodes are unavailable: 1 Insufficient cpu."
    return [
        refused(volcano_pod(f"{group}-{each}", group, cpu=cpu, **keywords), message) for each in range(number)
    ]


def admitted(name="g", **keywords):
    return status(pod_group(name, **keywords), phase="Inqueue")


def in_volcano(*objects):
    """One node of four CPUs, and a Volcano whose cache is right."""
    cluster = [node("n", cpu=4), *objects]
    return audit(cluster, volcano=volcano_json(*cluster))


OPEN = queue("default")
LIMITED = queue("default", capability={"cpu": "2"})
GANGS = {
    "the whole gang fits": ([OPEN, admitted(min_member=2), *members("g", 2)], ["starved"] * 2),
    "each fits, but not both": ([OPEN, admitted(min_member=2), *members("g", 2, cpu=3)], ["gang"] * 2),
    "the minimum fits": ([OPEN, admitted(min_member=1), *members("g", 2, cpu=3)], ["starved", "resources"]),
    "none fits": ([OPEN, admitted(min_member=2), *members("g", 2, cpu=5)], ["resources"] * 2),
    "too few exist": ([OPEN, admitted(min_member=3), *members("g", 2)], ["gang"] * 2),
    "a running member makes up the number": (
        [OPEN, admitted(min_member=2), volcano_pod("running", "g", node="n"), *members("g", 1)],
        ["starved"],
    ),
    "a role is short": ([OPEN, admitted(minTaskMember={"master": 1}), *members("g", 1)], ["gang"]),
    "no such group": ([OPEN, admitted("other"), *members("g", 1)], ["gang"]),
    "no group named": ([OPEN, admitted(), pod("p", scheduler="volcano")], ["gang"]),
    "no such queue": ([OPEN, admitted(queue="other"), *members("g", 1)], ["queue"]),
    "a closed queue": ([queue("default", "Closed"), admitted(), *members("g", 1)], ["queue"]),
    "not admitted": ([OPEN, status(pod_group("g"), phase="Pending"), *members("g", 1)], ["queue"]),
    "the queue's limit cuts it short": (
        [LIMITED, admitted(), *members("g", 3)],
        ["starved", "starved", "queue"],
    ),
    "the queue's limit breaks the gang": ([LIMITED, admitted(min_member=3), *members("g", 3)], ["queue"] * 3),
    "the limit of the queue's parent": (
        [LIMITED, queue("child", parent="default"), admitted(queue="child"), *members("g", 1, cpu=3)],
        ["queue"],
    ),
    "groups not saved": ([OPEN, *members("g", 1)], ["unknown"]),
    "queues not saved": ([admitted(), *members("g", 1)], ["unknown"]),
}


class TestVolcano:
    @pytest.mark.parametrize(("objects", "reasons"), GANGS.values(), ids=GANGS)
    def test_gangs_and_queues(self, objects, reasons):
        result = in_volcano(*objects)

        assert list(result.waiting.values()) == reasons
        assert len(result.findings) == reasons.count("starved")

    def test_a_gang_that_cannot_start_leaves_its_room_to_the_next(self):
        gangs = admitted("a", min_member=2), *members("a", 2, cpu=3), admitted("b"), *members("b", 1, cpu=3)

        assert in_volcano(OPEN, *gangs).waiting == {"a-0": "gang", "a-1": "gang", "b-0": "starved"}

    def test_room_outside_its_selector_does_not_count(self):
        cluster = [node("n"), OPEN, admitted(), *members("g", 1)]

        assert audit(cluster, TRAIN).waiting == {"g-0": "no_nodes"}

    @pytest.mark.parametrize(("tried", "reason"), [("deselected", "gang"), ("gone", "no_nodes")])
    def test_a_gang_that_volcano_still_tries_on_a_deselected_node_waits_as_a_gang(self, tried, reason):
        first, second = members("g", 2, cpu=3)
        first = refused(first, f"Pod default/g-0 can possibly be assigned to {tried}", "Schedulable")

        result = audit([node("deselected"), OPEN, admitted(min_member=2), first, second], TRAIN)

        assert result.waiting == {"g-0": reason, "g-1": reason}


def told(message, name, group="g", reason="Unschedulable", **keywords):
    return refused(volcano_pod(name, group, **keywords), message, reason)


def given(on, name, **keywords):
    message = f"Pod default/{name} can possibly be assigned to {on}, once minAvailable is satisfied"
    return told(message, name, reason="Schedulable", **keywords)


def awaiting(on, name, **keywords):
    message = f"Pod default/{name} can possibly be assigned to {on}, once resource is released"
    return told(f"{message} and minAvailable is satisfied", name, **keywords)


def of_task(task, obj):
    return meta(obj, labels={"volcano.sh/task-spec": task})


NO_CPU = "0/1 nodes are unavailable: 1 Insufficient cpu."
PASSED_OVER = "pod group is not ready, 1 Pending, 1 minAvailable; Pending: 1 Unschedulable"
SPARE = f"pod group is ready, 1 Bound, 1 minAvailable, 2 Pending. Origin reason is big: {NO_CPU}"
SKIPPED = "Task q with role spec w has already predicated failed, skip"
LOST = "pod group is not ready, 1 Pending, 1 Unknown, 2 minAvailable; Pending: 1 Unschedulable"
RIVAL = queue("rival"), admitted("r", queue="rival")
BUSY_RIVAL = *RIVAL, volcano_pod("r", "r", cpu=None, node="n")
LEAVING = terminating(pod("leaving", cpu=3, node="n"))
# The messages are those of Volcano 1.15.1 in each scene.
TESTIMONY = {
    "an overcommitted node refuses a pod that asks for no CPU": (
        [admitted(), pod("hog", cpu=5, node="n"), told(NO_CPU, "p", cpu=None, memory="1Gi")],
        {"p": "resources"},
    ),
    "room is kept for a pod that waits for others to leave": (
        [admitted(), admitted("h"), LEAVING, awaiting("n", "p", cpu=4), told(NO_CPU, "q", "h", priority=9)],
        {"p": "resources", "q": "resources"},
    ),
    "a preemptor holds to its node": (
        [admitted(), node("free"), LEAVING, status(awaiting("n", "p", cpu=4), nominatedNodeName="n")],
        {"p": "preempting"},
    ),
    "the awaited pod has left": ([admitted(), *BUSY_RIVAL, awaiting("n", "p", cpu=4)], {"p": "starved"}),
    "the first member took the only node of the second": (
        [
            admitted(min_member=2),
            node("z"),
            told(NO_CPU, "p", cpu=3, nodeSelector={HOSTNAME: "z"}),
            given("z", "q", cpu=3),
        ],
        {"p": "gang", "q": "gang"},
    ),
    "the same, as the preempt action words it": (
        [
            admitted(min_member=2),
            node("z"),
            told(NO_CPU, "p", cpu=3, nodeSelector={HOSTNAME: "z"}),
            awaiting("z", "q", cpu=3),
        ],
        {"p": "gang", "q": "gang"},
    ),
    "a member that was given a node does not wait for its share": (
        [admitted(min_member=2), *BUSY_RIVAL, given("n", "p"), told(PASSED_OVER, "q", cpu=9)],
        {"p": "gang", "q": "resources"},
    ),
    "the share ends within the gang": (
        [admitted(min_member=2), *BUSY_RIVAL, given("n", "p"), told(PASSED_OVER, "q")],
        {"p": "queue", "q": "queue"},
    ),
    "a spare pod is passed over beside one that is too large": (
        [admitted(), *BUSY_RIVAL, told(NO_CPU, "big", cpu=9), told(SPARE, "p")],
        {"big": "resources", "p": "queue"},
    ),
    "gated pods claim a share": (
        [admitted(), *RIVAL, volcano_pod("r", "r", schedulingGates=[{"name": "x"}]), told(PASSED_OVER, "p")],
        {"p": "queue"},
    ),
    "a queue that does not exist claims none": (
        [admitted(), admitted("r", queue="none"), volcano_pod("r", "r"), told(PASSED_OVER, "p")],
        {"p": "starved", "r": "queue"},
    ),
    "a queue is charged for pods on a node that is gone": (
        [admitted(), admitted("h"), volcano_pod("h", "h", cpu=4, node="gone"), told(PASSED_OVER, "p")],
        {"p": "queue"},
    ),
    "a group in a parent queue stops every queue": (
        [admitted(), *RIVAL, queue("child", parent="rival"), told(PASSED_OVER, "p")],
        {"p": "queue"},
    ),
    "a failed bind is no matter of shares": (
        [admitted(), *BUSY_RIVAL, told("binding denied", "p", reason="SchedulerError")],
        {"p": "scheduler_error"},
    ),
    "an idle queue's guarantee is kept from others": (
        [admitted(), queue("idle", guarantee={"resource": {"cpu": "3"}}), told(PASSED_OVER, "p", cpu=2)],
        {"p": "queue"},
    ),
    "a group that it never looked at": ([pod_group("g"), volcano_pod("p", "g")], {"p": "starved"}),
    "a member's phase is Unknown": (
        [admitted(min_member=2), volcano_pod("lost", "g", node="n"), told(LOST, "p")],
        {"p": "gang"},
    ),
    "task minimums above the group's are ignored": (
        [admitted(minTaskMember={"m": 1, "w": 1}), of_task("w", told(NO_CPU, "p"))],
        {"p": "starved"},
    ),
    "a pod is skipped for its like": (
        [admitted(minTaskMember={"w": 1}), of_task("w", told(NO_CPU, "p")), of_task("w", told(SKIPPED, "q"))],
        {"p": "starved", "q": "starved"},
    ),
    "a pod is skipped for an unlike one": (
        [admitted(), of_task("w", told(NO_CPU, "p", cpu=9)), of_task("w", told(SKIPPED, "q"))],
        {"p": "resources", "q": "unknown"},
    ),
}


@pytest.mark.parametrize(("objects", "waiting"), TESTIMONY.values(), ids=TESTIMONY)
def test_what_volcano_wrote_on_a_pod_tells_why_it_waits(objects, waiting):
    assert in_volcano(OPEN, *objects).waiting == waiting


def test_volcano_need_not_queue_a_pod_whose_device_claim_may_not_exist():
    cached = node("n"), OPEN, admitted()
    p = volcano_pod("p", "g", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])

    result = audit([*cached, p], volcano=volcano_json(*cached))

    assert (result.waiting, result.findings) == ({"p": "unknown"}, [])
