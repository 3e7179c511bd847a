"""Whatever a tenant can create is read or set aside, and the rest of the cluster is still audited."""

import json
import re

import pytest

from schedrift.fit import work_budget
from tests.harness.objects import (
    HOSTNAME,
    ZONE,
    container,
    node,
    pod,
    pod_group,
    queue,
    resource,
    volcano_pod,
)
from tests.offline.kit.cli import audit, explain, run
from tests.offline.kit.dumps import karpenter_metrics, kube_dump, kube_resources, volcano_json
from tests.offline.kit.shapes import (
    REQUIRED,
    app,
    as_list,
    at,
    away_from,
    expression,
    meta,
    refused,
    status,
    zoned,
)

N, GHOST = node("n"), pod("ghost", node="n")
MEGABYTE = "x" * 1_000_000
TOLERATIONS = [{"key": f"k{number}", "operator": "Exists"} for number in range(2000)]


def unreadable(result):
    return [(each["kind"], each["object"]) for each in result.json["unreadable"]]


class TestQuantities:
    @pytest.mark.parametrize(
        ("memory", "reason", "set_aside"),
        [
            ("1Ei", "resources", False),
            ("100Ei", "resources", False),
            ("1e102", "unknown", False),
            ("1e999999", "unknown", False),
            ("10e18", "unknown", True),
            ("9" * 400, "unknown", True),
        ],
        ids=lambda each: str(each)[:10],
    )
    def test_a_waiting_pod_that_asks_for_too_much(self, memory, reason, set_aside):
        result = audit([N, pod("p", memory=memory)])

        assert (result.waiting, result.findings) == ({"p": reason}, [])
        assert unreadable(result) == [("Pod", "default/p")] * set_aside

    @pytest.mark.parametrize("memory", ["1e102", "10e18"])
    def test_such_a_bound_pod_is_no_ghost_and_hides_none(self, memory):
        dump = kube_dump(N, GHOST, pod("p", node="n"), booked={"n": {"memory": 12345678}})

        assert audit([N, pod("p", memory=memory, node="n")], kube_scheduler=dump).findings == [
            "pod_ghost ghost on n"
        ]

    def test_a_queues_limit_that_overflows_to_0_is_no_limit(self):
        job = status(pod_group("g"), phase="Inqueue"), refused(volcano_pod("p", "g"))

        result = audit([N, queue("default", capability={"cpu": "1e100"}), *job])

        assert (result.waiting, unreadable(result)) == ({"p": "starved"}, [])

    @pytest.mark.parametrize("value", ["1e+102", "+Inf"])
    def test_in_metrics(self, value):
        metrics = kube_resources(GHOST, pod("p", memory=7, node="n")).replace("} 7\n", f"}} {value}\n")

        assert audit([N, pod("p", memory="1e102", node="n")], kube_scheduler=metrics).findings == [
            "pod_ghost ghost on n"
        ]


class TestAnObjectThatIsSetAside:
    def test_is_named_and_only_its_node_is_in_doubt(self):
        large = pod("large", node="n", tolerations=TOLERATIONS)
        on_n, on_m = (refused(pod(f"on-{name}", nodeSelector={HOSTNAME: name})) for name in "nm")

        result = audit([N, node("m"), large, on_n, on_m])

        assert result.waiting == {"on-n": "unknown", "on-m": "starved"}
        assert "Pod default/large could not be read whole" in result.notes
        assert "32 KiB" in result.json["unreadable"][0]["cause"]

    def test_still_takes_the_room_that_could_be_read(self):
        assert audit([N, pod("large", cpu=4, node="n", tolerations=TOLERATIONS), pod("p")]).waiting == {
            "p": "resources"
        }

    def test_may_keep_pods_out_of_its_whole_zone(self):
        large = pod("large", node="n", tolerations=TOLERATIONS, affinity=away_from("web", ZONE))
        told = "0/2 nodes are available: 2 node(s) didn't satisfy existing pods anti-affinity rules."

        assert audit([zoned("n", "a"), zoned("m", "a"), large, refused(app("p"), told)]).waiting == {
            "p": "unknown"
        }

    def test_a_pod_with_5000_resource_names_still_lacks_the_first(self):
        greedy = pod("p", containers=[container(requests={f"x.io/r{number}": 1 for number in range(5000)})])

        assert audit([N, greedy]).waiting == {"p": "resources"}

    @pytest.mark.parametrize(
        "objects",
        [
            [queue("default"), pod_group("g", min_member="many")],
            [queue("default", capability={"cpu": "10e18"}), pod_group("g")],
            [queue("default", parent="top"), queue("top", capability={"cpu": "lots"}), pod_group("g")],
        ],
        ids=["its group", "its queue", "its queue's parent"],
    )
    def test_a_volcano_pod_that_rests_on_one_is_unknown(self, objects):
        result = audit([N, *objects, volcano_pod("p", "g")])

        assert (result.waiting, len(unreadable(result))) == ({"p": "unknown"}, 1)

    def test_a_node_is_neither_a_ghost_nor_stale_nor_gone(self):
        odd = node("odd", memory="10e18")
        cluster = [odd, pod("bound", node="odd", nodeSelector={HOSTNAME: "odd"}), pod("p")]

        result = audit(cluster, kube_scheduler=kube_dump(node("odd"), *cluster[1:]))

        assert (result.findings, result.waiting, unreadable(result)) == (
            [],
            {"p": "unknown"},
            [("Node", "odd")],
        )

    def test_stays_so_in_a_capture(self, tmp_path):
        cluster = [N, pod("large", node="n", tolerations=TOLERATIONS), refused(pod("p"))]
        run("capture", tmp_path / "saved", cluster=cluster)

        assert run("audit", "-o", "json", "--capture", tmp_path / "saved").json == audit(cluster).json


class TestLongText:
    @pytest.mark.parametrize(
        "objects",
        [
            [pod("p", scheduler=MEGABYTE)],
            [volcano_pod("p", MEGABYTE), pod_group("g")],
            [volcano_pod("p", "g"), pod_group("g", queue=MEGABYTE), queue("default")],
            [
                pod("p", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": MEGABYTE}}]),
                resource("v1", "PersistentVolumeClaim", "c", namespace="default", spec={}),
            ],
            [
                pod(
                    "p",
                    topologySpreadConstraints=[
                        {"topologyKey": MEGABYTE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
                    ],
                )
            ],
            [refused(pod("p"), MEGABYTE, reason="SchedulerError")],
        ],
        ids=["schedulerName", "group", "queue", "claimName", "topologyKey", "message"],
    )
    def test_is_cut_where_it_is_read(self, objects):
        result = audit([N, *objects])

        assert ([*result.waiting], result.findings, unreadable(result)) == (["p"], [], [])
        assert len(result.out) < 6000

    def test_two_long_names_stay_different(self):
        result = audit([N, pod("p", scheduler=f"{MEGABYTE}a"), pod("q", scheduler=f"{MEGABYTE}b")])

        assert len({each["scheduler"] for each in result.json["unschedulable"]}) == 2

    def test_in_a_schedulers_metrics(self):
        long = pod("p", node="n", scheduler=MEGABYTE)

        assert audit([N, long], kube_scheduler=kube_resources(long, GHOST)).findings == [
            "pod_ghost ghost on n"
        ]

    def test_more_of_it_on_one_node_than_a_value_may_hold(self):
        pods = [pod(f"p{number}", cpu="1m", node="n") for number in range(40)]
        dump = volcano_json(N, GHOST, *(meta(each, annotations={"note": MEGABYTE}) for each in pods))

        assert audit([N, *pods], volcano=dump).findings == ["pod_ghost ghost on n"]


def test_managed_fields_as_deep_as_the_api_server_accepts():
    deep = meta(pod("deep", node="n"), managedFields=[{"fieldsV1": "HERE"}])
    nest = '{"f:a":' * 9000 + "{}" + "}" * 9000
    cluster, dump = (
        text.replace('"HERE"', nest)
        for text in (json.dumps(as_list([N, deep])), volcano_json(N, deep, GHOST))
    )

    assert audit(cluster, volcano=dump).findings == ["pod_ghost ghost on n"]


class TestASchedulersOwnError:
    FAILED = refused(pod("p"), 'running Bind plugin "DefaultBinder": denied', reason="SchedulerError")

    def test_is_the_reason_and_no_finding(self):
        result = audit([N, self.FAILED])

        assert (result.waiting, result.findings) == ({"p": "scheduler_error"}, [])
        assert '"DefaultBinder": denied' in explain([N, self.FAILED])["message"]

    def test_the_next_attempt_is_no_ghost(self):
        assert audit([N, self.FAILED], kube_scheduler=kube_dump(N, pod("p", node="n"))).findings == []


@pytest.mark.parametrize(("last_bind", "ghosts"), [("09:59:58", 0), ("09:00:00", 2)])
def test_saved_pods_that_are_booked_while_binds_go_on_are_no_ghosts(last_bind, ghosts):
    scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": at(last_bind)}
    bound = status(pod("bound", node="n"), conditions=[scheduled])
    waiting = [meta(pod(name), creationTimestamp=at("10:00:00")) for name in "pq"]

    result = audit(
        [N, bound, *waiting], kube_scheduler=kube_dump(N, bound, pod("p", node="n"), pod("q", node="n"))
    )

    assert len(result.findings_of("cache")) == ghosts


@pytest.mark.parametrize("names", ["pq", "qp"])
def test_replicas_with_different_refusals_each_get_their_own_verdict(names):
    told = "0/1 nodes are available: 1 Insufficient memory."
    full = pod("full", memory="9Gi", node="n")
    # Neither fits, so no assumed pod comes between the two verdicts.
    pods = [refused(pod(name, cpu=9), message) for name, message in zip(names, (told, ""), strict=True)]

    messages = {each["pod"][-1]: each["message"] for each in audit([N, full, *pods]).json["unschedulable"]}

    assert ["overcommitted" in messages[name] for name in names] == [True, False]


def test_a_replica_that_was_refused_for_an_overcommitted_node_is_not_starved():
    told = refused(pod("q"), "0/1 nodes are available: 1 Insufficient memory.")
    first = refused(pod("p"), "0/1 nodes are available: 1 no licence left.")

    result = audit([N, pod("full", memory="9Gi", node="n"), first, told])

    assert result.waiting == {"p": "unknown", "q": "resources"}


@pytest.mark.parametrize(
    ("version", "later_gauges", "is_compared"),
    [
        (None, False, False),
        ("0.37.0", False, False),
        ("unspecified", False, False),
        ("unspecified", True, True),
        ("v1.0.0", False, True),
    ],
)
def test_karpenters_totals_are_compared_only_if_they_are_known_to_count_daemon_sets(
    version, later_gauges, is_compared
):
    web = pod("web", node="n")
    metrics = re.sub(r".*karpenter_build_info.*\n", "", karpenter_metrics(N, web))
    metrics = f'karpenter_build_info{{version="{version}"}} 1\n' * bool(version) + metrics
    metrics = metrics if later_gauges else re.sub(r".*unsynced_time.*\n", "", metrics)

    assert (
        audit([N, web, pod("agent", node="n")], karpenter=metrics).findings
        == ["node_requested n"] * is_compared
    )


def test_a_namespace_whose_rules_cost_too_much_spoils_only_its_own_verdicts(monkeypatch):
    monkeypatch.setattr(work_budget, "_SMALLEST_POOL", 0)

    def avoids_the_others(number, **keywords):
        others = {"matchExpressions": [expression("job", "NotIn", f"j{number}")]}
        rule = {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, "labelSelector": others}]}}
        return pod(f"p{number}", namespace="costly", labels={"job": f"j{number}"}, affinity=rule, **keywords)

    nodes = [node(f"n{number}") for number in range(101)]
    costly = [
        *(avoids_the_others(number, node=f"n{number}") for number in range(100)),
        avoids_the_others(100),
    ]
    ours = app("web", node="n0"), app("p", affinity=away_from("web"), nodeSelector={HOSTNAME: "n0"})

    result = audit([*nodes, *costly, *ours])

    assert result.waiting == {"costly/p100": "unknown", "p": "pod_anti_affinity"}
    assert "The rules between pods in costly take too long" in result.notes


def test_a_flood_of_findings_leaves_drift_its_series_and_its_place_in_the_json(schedrift, tmp_path):
    flood = [pod(f"p{number}", node="gone", scheduler="aaa") for number in range(2100)]
    (tmp_path / "cluster").write_text(json.dumps(as_list([N, *flood])))
    (tmp_path / "dump").write_text(kube_dump(N, GHOST))

    exporter = schedrift(
        "serve", f"--cluster-file={tmp_path}/cluster", f"--kube-scheduler={tmp_path}/dump", until="/readyz"
    )

    assert exporter.value("schedrift_finding_since_timestamp_seconds", kind="pod_ghost")
    assert "pod_ghost" in {each["kind"] for each in exporter.audit()["findings"]}
