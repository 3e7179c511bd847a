"""What is particular to Volcano: its node selector, its hash ring and the layouts of its dumps."""

import json
from functools import partial

import pytest

from tests.harness.objects import GPU, container, node, pod, pod_group, queue, volcano_pod
from tests.offline.kit.cli import audit
from tests.offline.kit.dumps import volcano_json, volcano_log
from tests.offline.kit.recordings import TRAIN
from tests.offline.kit.shapes import at, bystander, finished, not_ready, refused, status, system_pod, taint

JOB = queue("default"), status(pod_group("g"), phase="Inqueue")
N = node("n")
CORDON = "node.kubernetes.io/unschedulable:NoSchedule"


def compare(live, cached, *flags, dump=volcano_json):
    return audit([*live, *JOB, bystander()], *flags, volcano=dump(*cached, *JOB))


def trainer(name, **keywords):
    return node(name, labels={"train": "true"} | keywords.pop("labels", {}), **keywords)


LAYOUTS = {
    "json to v1.11": partial(volcano_json, documents=1),
    "json of the agent scheduler": partial(volcano_json, documents=3),
    "json to v1.13": partial(volcano_json, documents=5),
    "json": volcano_json,
    "log of v1.8.1": partial(volcano_log, version=(1, 8, 1)),
    "log of v1.10": partial(volcano_log, version=(1, 10)),
    "log of v1.12": partial(volcano_log, version=(1, 12)),
    "log": volcano_log,
}
WITHOUT_JOBS = {"json to v1.11", "json of the agent scheduler"}
HIDING_UNREADY_NODES = {"json to v1.11", "log of v1.8.1", "log of v1.10"}


@pytest.mark.parametrize("layout", LAYOUTS)
class TestLayouts:
    def test_a_true_cache_is_clean_in_volcanos_own_units(self, layout):
        amounts = {
            "cpu": "1500m",
            "memory": "1Gi",
            "ephemeral-storage": "2Gi",
            "hugepages-2Mi": "4Mi",
            GPU: 1,
        }
        taints = [taint(value="ml"), taint("spot", "PreferNoSchedule", timeAdded=at("09:00:00"))]
        cluster = [
            node("n", allocatable=amounts, taints=taints),
            volcano_pod("p", "g", node="n", containers=[container(requests=amounts)]),
            volcano_pod("huge", "g", cpu=64),
        ]

        result = compare(cluster, cluster, dump=LAYOUTS[layout])

        assert (result.code, result.findings) == (0, [])

    def test_resources_that_it_counts_in_its_own_way_are_no_drift(self, layout):
        half = [container(requests={"kubernetes.io/batch-cpu": "500m"})]
        offered = {"kubernetes.io/batch-cpu": "2200m"}
        pods = [volcano_pod(name, "g", node="n", containers=half) for name in "pqr"]

        live, cached = node("n", allocatable=offered | {"count/gpu": 1}), node("n", allocatable=offered)

        assert compare([live, *pods], [cached, *pods], dump=LAYOUTS[layout]).findings == []

    def test_nodes_and_pods_that_differ(self, layout):
        live = [node("n", gpus=1, taints=[taint()]), node("new"), pod("unseen", node="n")]
        cached = [node("n", gpus=2), node("old"), volcano_pod("gone", "g", gpus=1, node="n")]

        result = compare(live, cached, dump=LAYOUTS[layout])

        assert result.findings == [
            "node_allocatable n",
            "node_ghost old",
            "node_missing new",
            "node_taints n",
            "pod_ghost gone on n",
            "pod_missing unseen on n",
        ]
        assert result.finding("pod_ghost", "cached") == ({"cpu": 0.1, GPU: 1},)
        assert result.finding("node_taints", "cached", "live") == ([], ["dedicated:NoSchedule"])

    def test_waiting_pods_are_compared_only_where_jobs_are_listed(self, layout):
        live, cached = ([N, volcano_pod(name, "g", cpu=64)] for name in ("unseen", "gone"))

        result = compare(live, cached, dump=LAYOUTS[layout])

        assert result.findings == (
            [] if layout in WITHOUT_JOBS else ["queue_ghost gone", "queue_missing unseen"]
        )
        assert ("queue_ghost" in result.sources["volcano"]["checked"]) == (layout not in WITHOUT_JOBS)

    def test_an_unready_node_is_missing_only_from_versions_that_would_list_it(self, layout):
        result = compare([N, not_ready(node("m"))], [N], dump=LAYOUTS[layout])

        assert result.findings == ([] if layout in HIDING_UNREADY_NODES else ["node_missing m"])


def test_the_log_of_v1_8_0_has_no_end_mark_so_it_needs_a_task_and_shows_no_queue():
    dump = partial(volcano_log, version=(1, 8, 0))

    result = compare([N], [N, pod("ghost", node="n"), volcano_pod("gone", "g")], dump=dump)

    assert result.findings == ["pod_ghost ghost on n"]
    assert "queue_ghost" not in result.sources["volcano"]["checked"]
    assert "cut off" in compare([N], [N], dump=dump).complaint


class TestFieldsOnlyInJson:
    @pytest.mark.parametrize(
        ("live", "kind", "values"),
        [
            (node("n", labels={"pool": "b"}), "node_labels", ({"pool": None}, {"pool": "b"})),
            (node("n", unschedulable=True), "node_taints", ([], [CORDON])),
        ],
    )
    def test_the_log_claims_nothing_about_them(self, live, kind, values):
        assert compare([live], [N]).finding(kind, "level", "cached", "live") == ("warning", *values)
        assert compare([live], [N], dump=volcano_log).findings == []

    @pytest.mark.parametrize(
        ("cached", "culprit"),
        [
            (node("n", labels={"pool": "a"}), "node_labels n"),
            (node("n", labels={"pool": "b"}, taints=[taint()]), "node_taints n"),
            (node("n", labels={"pool": "b"}, unschedulable=True), "node_taints n"),
            (node("n", labels={"pool": "b", "rack": "1"}), None),
        ],
    )
    def test_a_stale_field_blocks_the_pods_that_care_for_it(self, cached, culprit):
        p = volcano_pod("p", "g", nodeSelector={"pool": "b"})
        p = refused(p, "0/1 nodes are unavailable: 1 node(s) didn't match Pod's node affinity/selector.")

        result = compare([node("n", labels={"pool": "b"}), p], [cached, p])

        assert result.blocks == ({culprit: ["default/p"]} if culprit else {})

    def test_a_pod_that_is_being_bound_is_no_ghost(self):
        live, cached = ([N, volcano_pod("p", "g", node=name)] for name in (None, "n"))

        assert compare(live, cached, dump=partial(volcano_json, binding=["p"])).findings_of("cache") == []

    def test_what_volcano_adds_to_a_node_is_no_drift(self):
        dump = volcano_json(node("n", allocatable={"attachable-volumes-csi-ebs": 25}))
        nodes, rest = dump.split("\n", 1)
        oversubscribed = json.loads(nodes)
        oversubscribed["n"]["Allocatable"]["MilliCPU"] += 2000

        assert audit([N, bystander()], volcano=f"{json.dumps(oversubscribed)}\n{rest}").findings == []


@pytest.mark.parametrize("dump", [volcano_json, volcano_log])
class TestScope:
    def test_a_node_that_was_never_selected_is_not_missing_nor_are_its_pods(self, dump):
        live = [trainer("n"), node("cpu"), pod("web", node="cpu")]

        assert compare(live, [trainer("n")], TRAIN, dump=dump).findings == []

    @pytest.mark.parametrize("cached", [trainer("n"), N], ids=["frozen, from v1.10", "re-read, to v1.9"])
    @pytest.mark.parametrize(
        ("resident", "kind"),
        [
            (pod("p", node="n"), "node_deselected_idle"),
            (volcano_pod("p", "g", node="n"), "node_deselected_busy"),
        ],
    )
    def test_a_deselected_node_is_busy_only_with_volcanos_own_pods(self, resident, kind, cached, dump):
        result = compare([N, resident], [cached, resident], TRAIN, dump=dump)

        assert result.findings_of("cache") == [f"{kind} n"]
        assert result.finding(kind)["level"] == "warning"

    def test_a_finished_pod_keeps_no_node_busy(self, dump):
        live = [N, finished(volcano_pod("p", "g", node="n"))]

        assert compare(live, [trainer("n")], TRAIN, dump=dump).findings == ["node_deselected_idle n"]

    def test_all_that_is_stale_on_a_deselected_node_is_one_finding(self, dump):
        result = compare([node("n", cpu=2, taints=[taint()])], [trainer("n")], TRAIN, dump=dump)

        cached, live = result.finding("node_deselected_idle", "cached", "live")
        assert result.findings == ["node_deselected_idle n"]
        assert (cached["selected"], cached["allocatable"], cached["taints"]) == (True, {"cpu": 4}, [])
        assert (live["selected"], live["allocatable"], live["taints"]) == (
            False,
            {"cpu": 2},
            ["dedicated:NoSchedule"],
        )

    @pytest.mark.parametrize(
        "p",
        [
            pod("p", scheduler="volcano"),
            volcano_pod("p", "no-such-group"),
            volcano_pod("p", "g", scheduler="x"),
        ],
    )
    def test_a_waiting_pod_that_no_job_would_list_is_not_missing(self, p, dump):
        assert compare([N, p], [N], dump=dump).findings_of("cache") == []


@pytest.mark.parametrize(
    ("selectors", "in_scope", "dropped"),
    [
        (["pool:a"], "a", None),
        (["pool:a,pool:b"], "ab", None),
        (["pool:a", "pool:c"], "ac", None),
        ([" pool : b "], "b", None),
        (["pool:a,pool=b"], "a", "pool=b"),
        (["pool=a"], "abc", "pool=a"),
        (["pool:"], "abc", "pool:"),
    ],
    ids=str,
)
def test_the_node_selector_is_read_as_volcano_reads_it(selectors, in_scope, dropped):
    nodes = [node(name, labels={"pool": name}) for name in "abc"]
    flags = [f"--volcano.node-selector={each}" for each in selectors]

    result = compare(nodes, [node("gone")], *flags)

    assert result.findings == ["node_ghost gone", *(f"node_missing {name}" for name in in_scope)]
    assert f"drops the node selector '{dropped}'" in result.notes if dropped else "drops" not in result.notes


class TestHashRing:
    REPLICA = system_pod(
        "volcano-scheduler-0",
        "volcano-system",
        {"app": "volcano-scheduler"},
        env={"MULTI_SCHEDULER_ENABLE": "true", "SCHEDULER_NUM": "2"},
        node="theirs",
    )
    CLUSTER = (N, node("theirs"), REPLICA, refused(volcano_pod("p", "g")))

    def test_the_share_of_another_replica_is_neither_missing_nor_starved(self):
        result = compare(self.CLUSTER, [N])

        assert (result.findings, result.waiting) == ([], {"p": "unknown"})
        assert not {"node_missing", "queue_missing"} & {*result.sources["volcano"]["checked"]}

    def test_what_it_does_hold_is_audited(self):
        result = compare(self.CLUSTER, [N, node("gone"), pod("q", node="n")])

        assert result.findings == ["node_ghost gone", "pod_ghost q on n"]
