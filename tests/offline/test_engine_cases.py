"""Saved clusters on which pods and jobs, or two systems, must tell one story.

A YAML file gives its right answer in its first lines. The real Kueue or Volcano wrote most of the others.
"""

import json
from pathlib import Path

import pytest

from schedrift.outputs.document import audit_document, dumps
from schedrift.outputs.served_audit import read_audit
from tests.harness.objects import GPU
from tests.offline.kit.cli import audit, explain, run

CASES = Path(__file__).parents[1] / "cases"


def jobs_of(case, **files):
    """By the name of each job's owner, or else by its own."""
    records = audit(CASES / case, **files).json["waiting_jobs"]
    return {(job["owner"] or {}).get("name") or job["job"].partition("/")[2]: job for job in records}


def ended(job):
    return [(holder["owner"] or {}).get("name") or holder["job"] for holder in job["ending"] or ()]


def story(case, name):
    return " ".join(run("explain", name, cluster=CASES / case).out.split())


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.glob("*.json")))
def test_what_an_exporter_serves_is_read_back_whole(case):
    served = audit(CASES / case)

    read_back = json.loads(dumps(audit_document(read_audit(served.out.encode()))))

    assert read_back == served.json


def test_a_gated_pod_does_not_hide_what_kueue_said():
    jobs = jobs_of("../recordings/kueue/0.19/healthy/cluster.json")

    assert "insufficient unused quota for cpu in flavor plain" in jobs["no-quota"]["scheduler_said"]


class TestWorkThatIsShortOfPods:
    def test_an_admitted_workload_fits_no_node_and_its_quota_blocks_the_next(self):
        jobs = jobs_of("kueue-admitted-pods-pending.json")

        train = jobs["train"]
        assert (train["state"], train["reason"]) == ("admitted", "resources")
        assert train["blocks"] == ["vision/job-next-5f967"]
        assert ended(train) == ["default/notebook-0", "gang"]
        assert "2 Insufficient nvidia.com/gpu" in train["scheduler_said"]
        assert (ended(jobs["next"]), jobs["next"]["ending"][0]["running"]) == (["train"], False)
        assert "is admitted, but waits: resources." in story(
            "kueue-admitted-pods-pending.json", "vision/train"
        )

    def test_an_elastic_job_is_told_why_the_rest_of_its_pods_wait(self):
        elastic = jobs_of("volcano-elastic-and-dependson.json")["elastic"]

        assert (elastic["state"], elastic["reason"], elastic["can_ever_start"]) == (
            "partial",
            "resources",
            True,
        )
        words = story("volcano-elastic-and-dependson.json", "default/elastic")
        assert "runs 2 of its 5 pods, and waits: resources." in words
        assert "For one more pod: end " in words

    def test_a_task_that_awaits_pods_which_need_it_never_starts(self):
        job = jobs_of("volcano-elastic-and-dependson.json")["dep2"]

        assert (job["reason"], job["can_ever_start"]) == ("gang", False)
        assert (
            job["blockers"][0]["change"]
            == "submit the Job with a minAvailable of at most 2, or without dependsOn"
        )

    def test_a_suspended_job_with_no_workload(self):
        job = jobs_of("kueue-suspended-without-workload.yaml")["backup"]

        assert (job["state"], job["kind"], job["queue"], job["requests"]) == (
            "suspended",
            "Job",
            "shared",
            {"cpu": 1},
        )
        assert "is suspended and has no Workload" in story(
            "kueue-suspended-without-workload.yaml", "tools/backup"
        )

    def test_a_gang_is_not_told_to_end_its_own_pod(self):
        job = jobs_of("gang-lost-node-volcano.yaml")["train"]

        assert (job["state"], job["can_ever_start"], job["starts_if_ended"]) == ("partial", False, None)
        assert [blocker["holders"] for blocker in job["blockers"]] == [[], []]


class TestOneStory:
    def test_one_room_starves_only_one(self):
        result = audit(CASES / "one-room-two-errors.yaml")

        assert (result.findings, result.jobs["train"]["reason"]) == (["pod_starved web"], "resources")

    def test_pods_and_their_jobs_agree(self):
        result = audit(CASES / "pod-and-job-disagree.yaml")

        assert result.waiting == {"urgent-0": "starved", "old-0": "resources"}
        assert {name: job["reason"] for name, job in result.jobs.items()} == {
            "urgent": "starved",
            "old": "resources",
        }

    def test_two_kinds_of_job_with_one_name_are_both_listed(self):
        cluster = CASES / "same-name-two-kinds.yaml"

        for records in (
            audit(cluster).json["waiting_jobs"],
            run("explain", "train", "-o=json", cluster=cluster).json,
        ):
            assert {job["kind"]: job["reason"] for job in records} == {
                "PodGroup": "resources",
                "Workload": "quota",
            }

    def test_a_backlog_hides_no_starved_job_of_another_cohort(self):
        result = audit(CASES / "kueue-backlog-hides-starved.json.gz")

        assert [finding["live"] for finding in result.json["findings"]] == [{"queue": "own"}]
        assert "unknown" not in {job["reason"] for job in result.jobs.values()}


class TestAdvice:
    def test_a_job_that_runs_nothing_is_ended_before_one_that_runs(self):
        metrics = {"volcano.metrics": CASES / "volcano-hopeless-job-takes-share.metrics"}

        jobs = jobs_of("volcano-hopeless-job-takes-share.json", **metrics)

        assert ended(jobs["b"]) == ["typo"]
        assert (jobs["typo"]["can_ever_start"], jobs["typo"]["blocks"]) == (False, [jobs["b"]["job"]])

    def test_8_gpus_are_ended_and_not_16(self):
        """Of the two jobs of 8, one is in the asker's own queue."""
        (holder,) = jobs_of("volcano-ends-16gpu-job-where-8-would-do.json")["v1"]["ending"]

        assert (holder["requests"][GPU], holder["queue"]) == (8, "vision")

    def test_a_slice_is_charged_less_the_slice_that_it_replaces(self):
        job = jobs_of("kueue-slice.json")["grow"]

        assert job["starts_if_ended"] == job["blockers"][0]["holders"] == ["lab/other"]

    def test_the_room_of_a_system_critical_pod_cannot_be_freed(self):
        job = jobs_of("system-critical-holder.yaml")["train"]

        assert (job["can_ever_start"], job["starts_if_ended"], job["blockers"][0]["holders"]) == (
            False,
            None,
            [],
        )

    def test_an_autoscaler_is_asked_about_the_pods_that_lack_room(self):
        job = jobs_of("karpenter-for-workers.yaml")["train"]

        assert job["can_ever_start"] is None
        assert job["blockers"][-1]["message"].startswith("Karpenter could add a node from NodePool gpu")

    def test_a_gang_beside_many_empty_nodes(self):
        assert jobs_of("volcano-gang-of-264.json.gz")["w0"]["starts_if_ended"] == ["t0/run0"]

    def test_a_victim_that_never_leaves(self):
        answer = explain(CASES / "preemptor-waits-on-stuck-victim.yaml", "ml/urgent")

        assert "ml/stuck has been terminating for 3h past its grace period" in answer["message"]
        assert "`kubectl delete pod -n ml stuck --force --grace-period=0`" in answer["smallest_change"][0]

    def test_a_known_fault_of_kueue_is_not_met_with_a_restart(self):
        finding = audit(CASES / "kueue-fitting-flavor-passed-over.yaml").finding("job_starved")

        assert finding["object"] == "ml/job-next-fe268"
        assert "a restart does not help. Upgrade Kueue, or remove `preference: Pre" in finding["remedy"]

    def test_flavors_in_the_wrong_order(self):
        (blocker,) = jobs_of("kueue-greedy-flavors.yaml")["tune"]["blockers"]

        assert blocker["change"] == (
            "list the flavor small first in ClusterQueue ml, "
            "or have the pod set master select that flavor's nodes"
        )

    def test_nodes_that_lack_a_level_of_the_topology(self):
        (blocker,) = jobs_of("kueue-topology-label-missing.yaml")["ring"]["blockers"]

        assert blocker["change"] == "give gpu-a, gpu-b the label example.com/island"
