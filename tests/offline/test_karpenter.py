"""Karpenter's state, as far as its gauges show it."""

import pytest

from tests.harness.objects import ZONE, container, node, pod
from tests.offline.kit.cli import audit
from tests.offline.kit.dumps import karpenter_metrics
from tests.offline.kit.shapes import (
    bystander,
    finished,
    node_claim,
    nominated,
    not_ready,
    owned_by,
    refused,
    system_pod,
    taint,
    terminating,
    zoned,
)

BASE = node("base"), pod("web", node="base")
POOL = {"karpenter.sh/nodepool": "default"}
TYPED = POOL | {"node.kubernetes.io/instance-type": "c5.large"}
HUGE = refused(pod("huge", cpu=64))


def compare(live=(), cached=(), **gauges):
    return audit([*BASE, *live], karpenter=karpenter_metrics(*BASE, *cached, **gauges))


@pytest.mark.parametrize(
    ("live", "cached", "kind", "values"),
    [
        ([zoned("n", "b")], [zoned("n", "a")], "node_labels", ({ZONE: "a"}, {ZONE: "b"})),
        ([node("n", cpu="1900m")], [node("n", cpu=2)], "node_allocatable", ({"cpu": 2}, {"cpu": 1.9})),
        (
            [node("n"), finished(pod("p", cpu=1, node="n"))],
            [node("n"), pod("p", cpu=1, node="n")],
            "node_requested",
            ({"cpu": 1, "pods": 1}, {"cpu": 0, "pods": 0}),
        ),
        (
            [node("n"), pod("p", cpu=None, node="n")],
            [node("n")],
            "node_requested",
            ({"pods": 0}, {"pods": 1}),
        ),
    ],
)
def test_a_stale_node_gives_both_values(live, cached, kind, values):
    result = compare(live, cached)

    assert result.findings == [f"{kind} n"]
    assert result.finding(kind, "scheduler", "cached", "live") == ("karpenter", *values)


def test_respelled_resources_and_labels_that_it_does_not_show_are_no_drift():
    amounts = {
        "cpu": "1001m",
        "ephemeral-storage": "20Gi",
        "hugepages-2Mi": "4Mi",
        "vpc.amazonaws.com/pod-eni": 9,
    }
    p = owned_by("DaemonSet", pod("p", node="n", containers=[container(requests=amounts)]))
    live, cached = (node("n", allocatable=amounts, labels={"rack": rack}) for rack in "12")

    assert compare([live, p], [cached, p]).findings == []


ABSENT = {
    "unmanaged": ([node("n")], True),
    "not ready": ([not_ready(node("n"))], True),
    "being deleted": ([terminating(node("n"))], True),
    "launched": ([node("n", labels=TYPED, providerID="aws:///1")], True),
    "initialised": (
        [node("n", labels=POOL | {"karpenter.sh/initialized": "true"}, providerID="aws:///1")],
        True,
    ),
    "without a provider ID": ([node("n", labels=TYPED)], False),
    "without an instance type": ([node("n", labels=POOL, providerID="aws:///1")], False),
    "offering nothing yet": ([node("n", cpu=None, memory=None, pods=None)], False),
    "only a claim": ([node_claim("n", "aws:///1")], False),
}


@pytest.mark.parametrize(("live", "is_missing"), ABSENT.values(), ids=ABSENT)
def test_a_node_is_missing_unless_karpenter_skips_it_on_purpose(live, is_missing):
    assert compare(live).findings == ["node_missing n"] * is_missing


def test_two_nodes_with_one_provider_id_have_one_entry():
    twins = [node(name, providerID="aws:///1") for name in ("n", "m")]

    assert compare(twins, twins[:1]).findings == []


def test_a_node_caught_with_its_old_and_its_new_series_is_skipped():
    metrics = karpenter_metrics(*BASE, zoned("n", "new"))
    doubled = "".join(
        line + line.replace("new", "old") if 'node_name="n"' in line else line
        for line in metrics.splitlines(keepends=True)
    )

    assert audit([*BASE, zoned("n", "new")], karpenter=doubled).findings == []


def test_a_standby_is_not_read_as_every_node_missing():
    assert "standby" in audit([*BASE], karpenter=karpenter_metrics()).complaint


def test_nodes_without_any_pod_have_no_totals():
    metrics = karpenter_metrics(node("n"), unschedulable=0)

    assert audit([node("n"), bystander()], karpenter=metrics).findings == []


def leaving(n):
    return [n, pod("p", node="n")]


GAUGE_AT_ONE = {
    "nothing waits": ([], True),
    "a refused pod": ([HUGE], False),
    "two refused pods": ([HUGE, refused(pod("other", cpu=64))], False),
    "only a pod that was never tried": ([pod("p", cpu=64)], True),
    "only a nominee": ([nominated(HUGE, "base")], True),
    "only a DaemonSet's pod": ([owned_by("DaemonSet", HUGE)], True),
    "a pod on a disrupted node": (leaving(node("n", taints=[taint("karpenter.sh/disrupted")])), False),
    "a pod on a node being deleted": (leaving(terminating(node("n"))), False),
    "a pod whose node's claim is being deleted": (
        [*leaving(node("n", providerID="aws:///1")), terminating(node_claim("c", "aws:///1"))],
        False,
    ),
}


class TestItsUnschedulableGauge:
    @pytest.mark.parametrize(("objects", "is_stale"), GAUGE_AT_ONE.values(), ids=GAUGE_AT_ONE)
    def test_it_is_stale_only_above_what_a_simulation_could_be_given(self, objects, is_stale):
        result = compare(objects, objects, unschedulable=1)

        assert result.findings == ["gauge_stale unschedulable_pods"] * is_stale

    def test_that_is_information_and_fails_no_audit(self):
        result = compare(unschedulable=3)

        assert result.code == 0
        assert result.finding("gauge_stale", "level", "cached", "live") == (
            "info",
            {"unschedulable": 3},
            {"unschedulable": 0},
        )

    def test_an_absent_gauge_is_not_checked(self):
        assert "gauge_stale" not in compare().sources["karpenter"]["checked"]

    def test_capacity_buffers_count_pods_that_do_not_exist(self):
        labels, gates = {"app.kubernetes.io/name": "karpenter"}, {"FEATURE_GATES": "CapacityBuffer=true"}
        karpenter = [system_pod("karpenter-0", "karpenter", labels, env=gates, node="base")]

        assert compare(karpenter, karpenter, unschedulable=1).findings == []


@pytest.mark.parametrize(
    ("seconds", "provider_id", "findings"),
    [(600, "aws:///1", ["cache_unsynced synced"]), (5, "aws:///1", []), (600, None, [])],
    ids=["lasting", "brief", "during a launch"],
)
def test_an_unsynced_state(seconds, provider_id, findings):
    assert compare([node_claim("c", provider_id)], unsynced_for=seconds).findings == findings


def test_unread_node_claims_are_not_taken_for_no_launch():
    message, live = compare(unsynced_for=600).finding("cache_unsynced", "message", "live")

    assert "NodeClaims could not be read" in message
    assert live is None
