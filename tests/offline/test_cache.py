"""The cache check. Each case gives the cluster, and then what the scheduler believes."""

import pytest

from tests.harness.objects import GPU, container, node, pod
from tests.offline.kit.cli import audit
from tests.offline.kit.dumps import kube_counts, kube_dump, kube_resources
from tests.offline.kit.shapes import (
    bystander,
    finished,
    init,
    nominated,
    owned_by,
    recreated,
    refused,
    resizing,
    sidecar,
    terminating,
    uid,
)

N, M = node("n"), node("m")
P = pod("p", cpu=2, node="n")
HUGE = refused(pod("p", cpu=64))


def compare(live, cached, **options):
    return audit([*live, bystander()], kube_scheduler=kube_dump(*cached, **options))


ROOM = {"cpu": 4, "memory": 8 * 2**30, "pods": 110}
DRIFTS = {
    "a lost node deletion": ([N], [N, M], {"node_ghost m": (ROOM, None)}),
    "a lost node": ([N, M], [N], {"node_missing m": (None, ROOM)}),
    "devices that came later": ([node("n", gpus=8)], [N], {"node_allocatable n": ({GPU: 0}, {GPU: 8})}),
    "a node that shrank": ([node("n", cpu="3500m")], [N], {"node_allocatable n": ({"cpu": 4}, {"cpu": 3.5})}),
    "a lost pod deletion": ([N], [N, P], {"pod_ghost p on n": ({"cpu": 2}, None)}),
    "a lost completion": ([N, finished(P)], [N, P], {"pod_ghost p on n": ({"cpu": 2}, {"finished": True})}),
    "a lost pod": ([N, P], [N], {"pod_missing p on n": (None, {"cpu": 2})}),
    "a lost resize": ([N, pod("p", cpu=3, node="n")], [N, P], {"node_requested n": ({"cpu": 2}, {"cpu": 3})}),
    "a pod recreated under its name": (
        [N, recreated(P)],
        [N, P],
        {"pod_ghost p on n": ({"cpu": 2}, None), "pod_missing p on n": (None, {"cpu": 2})},
    ),
    "a pod booked elsewhere": (
        [N, M, pod("p", cpu=2, node="m")],
        [N, M, P],
        {"pod_wrong_node p on n": ({"node": "n"}, {"node": "m"})},
    ),
    "a node that returned without its pods": (
        [recreated(N), P],
        [N],
        {"pod_missing p on n": (None, {"cpu": 2})},
    ),
    "a node that returned with its old pods": (
        [recreated(N)],
        [N, P],
        {"pod_ghost p on n": ({"cpu": 2}, None)},
    ),
    "a pod that outlived its deleted node": ([M], [M, P], {"pod_ghost p on n": ({"cpu": 2}, None)}),
    "a room given away twice": (
        [N, P, finished(pod("second", cpu=4, node="n"), "Failed")],
        [N],
        {"pod_missing p on n": (None, {"cpu": 2})},
    ),
    "a deleted pod still queued": ([N], [N, HUGE], {"queue_ghost p": ({"queued": True}, None)}),
    "a waiting pod never seen": ([N, pod("p", cpu=64)], [N], {"queue_missing p": (None, {"queued": True})}),
    "a deleted pod still nominated": (
        [N],
        [N, nominated(HUGE, "n")],
        {"nomination_ghost p on n": ({"nominated": "n"}, None), "queue_ghost p": ({"queued": True}, None)},
    ),
}


@pytest.mark.parametrize(("live", "cached", "expected"), DRIFTS.values(), ids=DRIFTS)
def test_each_drift_is_a_warning_that_gives_both_values(live, cached, expected):
    result = compare(live, cached)

    assert result.findings == list(expected)
    for headline, values in expected.items():
        assert result.finding(headline.split()[0], "cached", "live") == values
    assert {(each["check"], each["level"], each["scheduler"]) for each in result.json["findings"]} == {
        ("cache", "warning", "default-scheduler")
    }
    assert all(each["message"] and each["remedy"] for each in result.json["findings"])


GATED = pod("p", schedulingGates=[{"name": "quota"}])
AGREEMENTS = {
    "a finished pod is not booked": ([N, finished(P)], [N]),
    "a terminating pod is still booked": ([N, terminating(P)], [N, P]),
    "a mirror pod is booked, though never scheduled": ([N, owned_by("Node", P)], [N, P]),
    "a node deleted ahead of its pod is kept": ([M, P], [M, P]),
    "a gated pod is queued": ([N, GATED], [N, GATED]),
    "another scheduler's pod is not queued": ([N, pod("p", cpu=64, scheduler="other")], [N]),
    "a nominee still waits": ([N, nominated(HUGE, "n")], [N, nominated(HUGE, "n")]),
    "amounts are spelled otherwise": ([node("n", cpu="4000m", memory="8589934592")], [N]),
    "no device is the same as none listed": ([node("n", gpus=0)], [N]),
    "attach limits are not resources": ([node("n", allocatable={"attachable-volumes-aws-ebs": 25})], [N]),
    "a pod's room is held while its volume binds": (
        [N, pod("p", cpu=2, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}])],
        [N, P],
    ),
}


@pytest.mark.parametrize(("live", "cached"), AGREEMENTS.values(), ids=AGREEMENTS)
def test_differences_by_design_are_no_drift(live, cached):
    assert compare(live, cached).findings_of("cache") == []


def test_a_ghost_and_its_successor_are_told_apart_by_uid():
    result = compare([N, recreated(P)], [N, P])

    assert result.finding("pod_ghost")["uid"] == uid(P)
    assert result.finding("pod_missing")["uid"] == uid(recreated(P))


@pytest.mark.parametrize("queued", [[], [P]], ids=["leaked", "stuck in the queue too"])
def test_an_assumption_that_never_became_a_binding(queued):
    result = compare([N, pod("p", cpu=2)], [N, P], queued=queued)

    assert result.findings_of("cache") == ["pod_ghost p on n"]
    assert result.finding("pod_ghost", "live") == ({"node": None},)
    assert len(result.json["unschedulable"]) == 1


def test_a_pod_that_the_scheduler_never_saw_is_kept_waiting_by_that():
    result = compare([N, pod("p")], [N])

    assert result.blocks == {"queue_missing p": ["default/p"]}


def test_ghosts_whose_sizes_no_dump_gives_are_not_each_given_the_sum():
    result = compare([N], [N, P, pod("q", cpu=1, node="n")])

    assert [each["cached"] for each in result.json["findings"]] == [{"cpu_among_2_ghosts": 3}] * 2


def test_a_ghost_is_not_given_the_room_of_a_pod_whose_volume_binds():
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]

    result = compare([N, pod("q", cpu=1, volumes=volumes)], [N, P, pod("q", cpu=1, node="n")])

    assert result.finding("pod_ghost", "pod", "cached") == ("default/p", {"cpu": 2})


class TestTotals:
    @pytest.mark.parametrize(
        ("booked", "findings"),
        [(2576980378, []), (2576980380, []), (2578028954, ["node_requested n"])],
        ids=["by node", "by container", "1Mi more"],
    )
    def test_fractions_of_a_byte_may_be_rounded_at_any_step(self, booked, findings):
        containers = [container("a", {"memory": "1.1Gi"}), container("b", {"memory": "0.1Gi"})]
        cluster = [N, *(pod(name, node="n", containers=containers) for name in "pq")]

        assert compare(cluster, cluster, booked={"n": {"memory": booked}}).findings == findings

    @pytest.mark.parametrize(
        ("resident", "accepted"),
        [
            (pod("p", cpu=1, node="n", initContainers=[sidecar("s", 1), init("i", 2)]), {2, 3}),
            (pod("p", cpu=1, node="n", overhead={"cpu": "1"}), {2}),
            (pod("p", cpu=1, node="n", resources={"requests": {"cpu": "3"}}), {1, 3}),
            (resizing(pod("p", cpu=1, node="n"), 3), {1, 3}),
        ],
        ids=["sidecar", "overhead", "pod-level", "resize"],
    )
    def test_the_accounting_of_any_scheduler_version_is_accepted_and_no_other(self, resident, accepted):
        cluster = [N, resident]
        totals = {cpu: compare(cluster, cluster, booked={"n": {"cpu": cpu}}).findings for cpu in (1, 2, 3, 4)}

        assert totals == {cpu: [] if cpu in accepted else ["node_requested n"] for cpu in totals}

    def test_every_kind_of_resource_is_added_up(self):
        wants = {"memory": "1Gi", "ephemeral-storage": "2Gi", "hugepages-2Mi": "4Mi", GPU: 1}
        n = node("n", allocatable={"ephemeral-storage": "9Gi", "hugepages-2Mi": "1Gi", GPU: 2})
        cluster = [n, *(pod(name, node="n", containers=[container(requests=wants)]) for name in "pq")]

        result = compare(cluster, cluster, booked={"n": {GPU: 1}})

        assert result.finding("node_requested", "cached", "live") == ({GPU: 1}, {GPU: 2})


class TestBlocks:
    STARVED = refused(pod("starved", cpu=3))

    @pytest.mark.parametrize(
        ("live", "cached", "culprits"),
        [
            ([N], [N, P], ["pod_ghost p on n"]),
            (
                [N],
                [N, pod("p", cpu=1, node="n"), pod("q", cpu=1, node="n")],
                ["pod_ghost p on n", "pod_ghost q on n"],
            ),
            ([node("m", cpu=1), N], [node("m", cpu=1)], ["node_missing n"]),
            ([N], [node("n", cpu=2)], ["node_allocatable n"]),
            ([N], [N, nominated(pod("p", cpu=2), "n")], ["nomination_ghost p on n"]),
            ([N, pod("p", cpu=1, node="n")], [N, P], ["node_requested n"]),
            ([N], [N, pod("p", cpu=1, node="n")], []),
            ([N, M], [N, M, P], []),
            ([N], [N, M], []),
        ],
        ids=[
            "a ghost",
            "two ghosts together",
            "a missing node",
            "stale allocatable",
            "a ghost's nomination",
            "a wrong total",
            "a ghost that leaves enough room",
            "the scheduler sees another node that fits",
            "a ghost node only adds room",
        ],
    )
    def test_drift_is_an_error_exactly_where_it_keeps_a_pod_off(self, live, cached, culprits):
        result = compare([*live, self.STARVED], [*cached, self.STARVED])

        assert result.blocks == dict.fromkeys(culprits, ["default/starved"])  # noqa: RUF024
        for finding in result.json["findings"]:
            is_harmful = finding.get("blocks") or finding["kind"] == "pod_starved"
            assert finding["level"] == ("error" if is_harmful else "warning")

    @pytest.mark.parametrize(
        "cause",
        ["didn't have free ports for the requested pod ports", "didn't match pod anti-affinity rules"],
    )
    def test_a_ghost_that_leaves_room_can_still_hold_a_port_or_repel(self, cause):
        starved = refused(pod("starved"), f"0/1 nodes are available: 1 node(s) {cause}.")

        assert compare([N, starved], [N, P, starved]).blocks == {"pod_ghost p on n": ["default/starved"]}

    def test_a_pod_that_would_not_fit_anyway_is_not_blocked(self):
        huge = refused(pod("huge", cpu=5))

        assert compare([N, huge], [N, P, huge]).blocks == {}

    def test_a_ghost_blocks_only_as_many_pods_as_its_room_would_hold(self):
        pods = [refused(pod(f"w{number}", cpu=3)) for number in range(10)]

        assert compare([N, *pods], [N, P, *pods]).blocks == {"pod_ghost p on n": ["default/w0"]}


class TestMetricsOfKubeScheduler:
    @pytest.mark.parametrize("name", ["scheduler_cache_size", "scheduler_scheduler_cache_size"])
    @pytest.mark.parametrize(
        ("counts", "cached", "live"),
        [
            ({"nodes": 2, "pods": 1}, {"nodes": 2}, {"nodes": 1}),
            ({"nodes": 1, "pods": 0}, {"pods": 0}, {"pods": 1}),
            ({"nodes": 1, "pods": 1, "waiting": 3}, {"waiting_pods": 3}, {"waiting_pods": 0}),
        ],
    )
    def test_a_count_that_is_off(self, counts, cached, live, name):
        result = audit([N, P], kube_scheduler=kube_counts(**counts, name=name))

        assert result.finding("cache_size", "level", "cached", "live") == ("warning", cached, live)

    def test_a_node_deleted_ahead_of_its_pod_may_still_be_counted(self):
        assert audit([M, P], kube_scheduler=kube_counts(nodes=2, pods=1)).findings_of("cache") == []

    @pytest.mark.parametrize(
        "unlisted",
        [
            pod("q", cpu=None, node="n"),
            pod("q", cpu=None),
            finished(pod("q", node="n")),
            resizing(pod("q", cpu=None, node="n"), "2m"),
        ],
    )
    def test_pods_that_the_list_of_requests_leaves_out_are_not_missing(self, unlisted):
        assert audit([N, P, unlisted], kube_scheduler=kube_resources(P)).findings_of("cache") == []

    def test_pods_are_matched_by_name_where_there_is_no_uid(self):
        assert audit([N, recreated(P)], kube_scheduler=kube_resources(P)).findings == []


POD_KINDS = {"pod_ghost", "pod_missing", "pod_wrong_node", "queue_ghost", "queue_missing"}
NODE_KINDS = {"node_ghost", "node_missing", "node_allocatable", "node_requested"}


@pytest.mark.parametrize(
    ("dump", "via", "kinds"),
    [
        (kube_dump(N, P), "log", {*POD_KINDS, *NODE_KINDS, "nomination_ghost"}),
        (kube_resources(P), "metrics", POD_KINDS),
        (kube_counts(1, 1), "metrics", {"cache_size"}),
        (kube_counts(1, 1) + kube_resources(P), "metrics", {*POD_KINDS, "cache_size"}),
    ],
    ids=["dump", "requests", "counts", "both"],
)
def test_a_source_claims_only_the_kinds_that_it_can_show(dump, via, kinds):
    source = audit([N, P], kube_scheduler=dump).sources["default-scheduler"]

    assert (source["up"], source["via"], source["checked"]) == (True, via, sorted(kinds))


@pytest.mark.parametrize("layout", ["records", "value", "json"])
class TestLayoutsOfKubeScheduler:
    def test_an_idle_cluster(self, layout):
        result = compare([N], [N], layout=layout)

        assert (result.code, result.findings) == (0, [])

    def test_deleted_nodes_nominees_and_the_queue(self, layout):
        nominee = nominated(pod("nominee"), "m")

        assert compare([M, P], [M, P, nominee], layout=layout).findings_of("cache") == [
            "nomination_ghost nominee on m",
            "queue_ghost nominee",
        ]

    def test_the_empty_cache_of_a_standby_is_no_report(self, layout):
        assert "empty" in compare([N, P], [], layout=layout).complaint
