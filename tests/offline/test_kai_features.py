"""Where KAI 0.17 departs from kube-scheduler. The answers are model-labelled, from its source."""

import pytest

from tests.harness.kai import NAME, gang, queue
from tests.harness.objects import container, node, pod
from tests.offline.kit.cli import audit
from tests.offline.kit.shapes import refused, system_pod

TREE = [queue("root"), queue("team", "root")]
SETTING = [node("n", gpus=2), *TREE]
OVER_LIMIT = "OverLimit: team quota has reached the allowable limit of GPUs."


def sharing(name, queue, fraction, **more):
    return gang(name, queue, annotations={"gpu-fraction": fraction}, **more)


class TestGangsOfOneName:
    def test_the_merger_is_named_as_the_cause(self):
        result = audit([*SETTING, *gang("twin", "team"), *gang("twin", "team", namespace="other")])

        assert result.findings == []
        assert [(job["job"], job["reason"]) for job in result.json["waiting_jobs"]] == [
            ("default/twin", "gang"),
            ("other/twin", "gang"),
        ]
        assert "takes it for one with other/twin" in result.json["waiting_jobs"][0]["blockers"][0]["message"]

    def test_a_namesake_hides_no_other_cause(self):
        running = gang("twin", "team", node="n", namespace="other")

        assert audit([*SETTING, *gang("twin", "none"), *running]).jobs["twin"]["reason"] == "queue"

    def test_a_queue_that_is_charged_for_a_namesake_starves_no_other_gang(self):
        group, member = gang("next", "small", gpus=1)
        twins = gang("twin", "small")[0], *gang("twin", "team", gpus=1, node="n", namespace="other")

        result = audit(
            [*SETTING, queue("small", "root", limit=1), *twins, group, refused(member, OVER_LIMIT)]
        )

        assert (result.findings, result.waiting) == ([], {"next-0": "queue"})


class TestWhatAQueueIsCharged:
    @pytest.mark.parametrize(
        "held",
        [
            {"gpus": 1},
            {"annotations": {"gpu-fraction": "0.5"}},
            {"containers": [container(requests={"amd.com/gpu": 1})]},
            {"containers": [container(requests={"nvidia.com/mig-1g.10gb": 1})]},
        ],
    )
    def test_any_sort_of_gpu_counts(self, held):
        limited = queue("one", "root", limit=1)
        cluster = [*SETTING, limited, *gang("held", "one", node="n", **held), *gang("next", "one", gpus=1)]

        assert audit(cluster).jobs["next"]["starts_if_ended"] == ["default/held"]

    def test_a_limit_can_be_a_fraction(self):
        cluster = [*SETTING, queue("half", "root", limit=0.5), *sharing("most", "half", "0.75")]

        job = audit(cluster).jobs["most"]

        assert (job["reason"], job["can_ever_start"]) == ("queue", False)

    def test_without_hierarchy_a_parents_limit_does_not_count(self):
        cluster = [
            node("n", gpus=2),
            queue("root", limit=0),
            queue("team", "root"),
            *gang("a", "team", gpus=1),
        ]
        flat = system_pod(
            "kai", NAME, {"app": f"{NAME}-default"}, "--full-hierarchy-fairness=false", node="n"
        )

        assert audit(cluster).waiting == {"a-0": "queue"}
        assert audit([*cluster, flat]).waiting == {"a-0": "starved"}


class TestNodes:
    def test_a_node_under_pressure_is_refused_whatever_a_pod_tolerates(self):
        pressed = node("n", taints=[{"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}])
        tolerant = gang("a", "team", tolerations=[{"operator": "Exists"}])

        assert audit([pressed, *TREE, *tolerant]).waiting == {"a-0": "taint"}

    def test_a_node_with_mixed_mig_takes_no_whole_gpu(self):
        labels = {"nvidia.com/mig.strategy": "mixed", "node-role.kubernetes.io/mig-enabled": "true"}

        result = audit([node("n", gpus=2, labels=labels), *TREE, *gang("a", "team", gpus=1)])

        assert result.waiting == {"a-0": "node_affinity"}

    def test_a_topology_spread_refuses_no_node(self):
        spread = {"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule"}

        result = audit([*SETTING, *gang("a", "team", topologySpreadConstraints=[spread])])

        assert result.waiting == {"a-0": "starved"}

    def test_nobody_is_told_to_end_the_reservation_of_a_shared_gpu(self):
        shared = {"runai-gpu-group": "g"}
        reservation = pod(
            "reservation", namespace="kai-resource-reservation", gpus=1, node="n", labels=shared
        )
        half = sharing("half", "team", "0.5", node="n", labels=shared)

        job = audit([*SETTING, reservation, *half, *gang("next", "team", gpus=2)]).jobs["next"]

        assert job["starts_if_ended"] == ["default/half"]


def test_a_gang_waits_for_the_pod_that_kai_tries_first():
    group, small = gang("elastic", "team", gpus=1)
    _, _, first = gang("elastic", "team", 2, gpus=4, labels={"kai.scheduler/task-priority": "9"})

    result = audit([*SETTING, group, small, first])

    assert (result.findings, result.waiting) == ([], {"elastic-0": "gang", "elastic-1": "resources"})
