"""Clusters whose statuses real schedulers wrote. tests/recordings/README.md says what is true of each."""

import pytest

from tests.offline.kit.cli import audit, explain
from tests.offline.kit.recordings import RECORDINGS

CASES = RECORDINGS / "cases"


def test_a_job_that_can_never_start_reserves_what_another_needs():
    result = audit(CASES / "inqueue-job-holds-gpus.yaml")

    small, wide = result.jobs["small"], result.jobs["wide"]
    assert (small["reason"], small["can_ever_start"]) == ("queue", True)
    assert small["blockers"][0]["holders"] == small["starts_if_ended"] == ["default/wide"]
    assert (wide["can_ever_start"], wide["blocks"], result.findings) == (False, ["default/small"], [])


def test_a_quota_that_counts_the_pods_twice():
    result = audit(CASES / "quota-counted-twice.yaml")

    (blocker,) = result.jobs["job"]["blockers"]
    assert blocker["message"] == (
        "the ResourceQuota default/team allows 4 of cpu, of which 3 are in use; "
        "Volcano's resourcequota plugin adds its minResources of 3, though its pods count already"
    )
    assert blocker["change"] == "raise cpu in default/team to 6"
    assert (result.waiting, result.findings) == ({"job-0": "quota"}, [])


def test_free_gpus_in_pieces():
    result = audit(CASES / "gpu-fragmentation.yaml")

    job = result.jobs["train"]
    assert job["blockers"][0]["message"] == (
        "the nodes that it may use have 4 nvidia.com/gpu free, but split over 3 nodes with at most 2 on one; "
        "it needs 4 for one pod"
    )
    assert (len(job["starts_if_ended"]), result.json["stranded"]["nvidia.com/gpu"]) == (1, 4)


def test_more_shared_gpus_than_a_node_has_cards():
    result = audit(CASES / "vgpu-more-than-cards.yaml")

    job = result.jobs["infer"]
    assert (job["reason"], job["can_ever_start"], result.waiting) == (
        "devices",
        False,
        {"infer-0": "devices"},
    )
    assert "needs 4 vGPUs on as many cards in one container, and it has 2" in job["blockers"][0]["message"]


def test_a_node_pool_at_its_limit():
    answer = explain(CASES / "nodepool-limit.yaml", "web-1")

    assert answer["provisioning"] == (
        "Karpenter adds no node, since NodePool general has used 8 of its limit of 8 CPUs"
    )
    assert answer["smallest_change"] == [
        "raise the limits of NodePool general by one node that is large enough"
    ]


def test_the_closest_node_is_the_one_with_least_to_change():
    answer = explain(CASES / "max-pods-with-affinity.yaml", "backend")

    assert answer["smallest_change"] == ["free 1 pod slot on node-a, keeping default/client"]


def test_a_job_with_no_pods_behind_its_queues_limit():
    job = audit(CASES / "podgroup-without-pods.json").jobs["vcjob"]

    assert [each["message"] for each in job["blockers"]] == [
        "queue a is limited to 8 nvidia.com/gpu, of which 8 are in use; it needs 8"
    ]
    assert job["starts_if_ended"] == ["default/run"]


@pytest.mark.parametrize(
    ("case", "findings"),
    [
        ("lost-queue-update.json", ["job_starved next"]),
        ("volcano-dead.json", ["job_starved new", "job_starved next", "quota_usage a"]),
    ],
)
def test_jobs_that_nothing_holds_are_starved(case, findings):
    result = audit(CASES / case)

    assert (result.code, result.findings) == (1, findings)
    assert {each["level"] for each in result.json["findings"]} == {"error"}


def test_a_terminating_pod_is_waited_for_and_no_healthy_job_is_ended():
    job = audit(CASES / "terminating-holder.json").jobs["b1"]

    assert job["starts_if_ended"] == job["terminating"] == ["default/a3-0"]
