"""Kueue's recordings, and clusters whose answers follow from its documented rules."""

import json

import pytest

from tests.harness import kueue
from tests.harness.kueue import cohort, flavor, pod_set, queues, quota, resource_group, workload
from tests.harness.objects import HOSTNAME, node, pod, resource
from tests.offline.kit.cli import audit, explain, run
from tests.offline.kit.recordings import RECORDINGS
from tests.offline.kit.shapes import meta
from tests.offline.kit.workloads import FINALIZER, FOUR_CPUS, holding, refused

HEALTHY, DRIFTED = (RECORDINGS / "kueue/0.19" / scene for scene in ("healthy", "drifted"))
REPORTS = (None, "dump.log", "pendingworkloads.json", "metrics.txt")
FROM_THE_CLUSTER = {
    "quota_usage ghost": ["default/pod-ghost-next-e3067"],
    "quota_usage fifo": ["default/pod-fifo-behind-0cad1"],
    "quota_orphan job-orphan-old-d1892": ["default/pod-orphan-next-df65a"],
}


def recorded(scene, report=None, *flags):
    return audit(scene / "cluster.json", *flags, kueue=report and scene / report)


def cluster(*objects):
    return [node("n"), flavor("plain"), *objects]


def answer(*objects, name="w"):
    job = audit(cluster(*objects)).jobs[name]
    return job["reason"], job["can_ever_start"], job["starts_if_ended"]


class TestRecordings:
    @pytest.mark.parametrize("report", REPORTS)
    def test_healthy_has_no_finding(self, report):
        result = recorded(HEALTHY, report)

        assert (result.code, result.findings, result.waiting) == (0, [], {})
        assert {each["owner"]["name"]: each["reason"] for each in result.jobs.values()} == {
            **dict.fromkeys(("fifo-head", "too-big", "full-suspended", "no-quota"), "quota"),
            **dict.fromkeys(("fifo-behind", "no-queue", "on-hold"), "queue"),
            "unchecked": "admission_check",
        }

    @pytest.mark.parametrize("report", REPORTS)
    def test_drifted_has_exactly_its_findings(self, report):
        result = recorded(DRIFTED, report)

        of_dump = {"node_requested node-tas": ["default/pod-tas-next-3ac2d"]} if report == "dump.log" else {}
        assert result.blocks == FROM_THE_CLUSTER | of_dump
        assert result.findings == sorted(result.blocks)
        assert (len(result.jobs), [each for each in result.jobs.values() if each["reason"] == "unknown"]) == (
            10,
            [],
        )

    @pytest.mark.parametrize(
        ("report", "named"),
        [
            (None, []),
            ("pendingworkloads.json", ["default/job-fifo-head-5b7e7"]),
            ("dump.log", ["default/job-fifo-head-5b7e7", "default/job-ghost-old-49bdd"]),
        ],
    )
    def test_reports_name_the_ghosts(self, report, named):
        usages = (
            each for each in recorded(DRIFTED, report).json["findings"] if each["kind"] == "quota_usage"
        )

        assert [
            key for each in usages for kind, key in each["candidates"]["objects"] if kind == "Workload"
        ] == named

    def test_a_ghost_comes_with_the_local_queue_that_its_stand_in_names(self):
        findings = {found["object"]: found for found in recorded(DRIFTED, "dump.log").json["findings"]}

        assert findings["ghost"]["candidates"]["queues"] == ["default/ghost"]

    def test_a_capture_replays_them(self, tmp_path):
        run("capture", tmp_path / "saved", cluster=DRIFTED / "cluster.json", kueue=DRIFTED / "dump.log")

        replayed, direct = audit(None, f"--capture={tmp_path}/saved"), recorded(DRIFTED, "dump.log")
        assert (replayed.json["findings"], replayed.jobs) == (direct.json["findings"], direct.jobs)

    def test_a_gated_pod_tells_its_workloads_story(self):
        told = explain(HEALTHY / "cluster.json", "no-quota")

        assert (told["reason"], told["smallest_change"]) == ("quota", ["end default/job-full-old-fdc25"])
        assert told["job"]["blockers"][0]["holders"] == ["default/job-full-old-fdc25"]

    def test_a_suspended_job_is_found_by_its_own_name(self):
        assert (
            explain(HEALTHY / "cluster.json", "full-suspended")["job"] == "default/job-full-suspended-ed642"
        )

    def test_a_pod_group_that_lacks_members_has_no_workload(self):
        told = explain(HEALTHY / "cluster.json", "half-group")

        assert (told["reason"], told["job"]) == ("gang", None)
        assert told["message"].startswith("only 1 of the 2 pods")

    def test_a_dump_that_is_cut_off_and_a_standbys_metrics_are_refused(self):
        dump, metrics = ((DRIFTED / name).read_text() for name in ("dump.log", "metrics.txt"))

        for end in range(200, len(dump) - 5, 400):
            assert "is cut off" in audit(DRIFTED / "cluster.json", kueue=dump[:end]).complaint
        assert (
            "standby"
            in audit(DRIFTED / "cluster.json", kueue=metrics.replace('"leader"', '"follower"')).complaint
        )

    def test_the_plan_mends_the_owner_before_its_workload(self):
        steps = run("heal", "-o=json", cluster=DRIFTED / "cluster.json", kueue=DRIFTED / "dump.log").json

        (message,) = (each["message"] for each in steps if each["object"] == "fifo")
        assert message.index("Job named default/fifo-head") < message.index(
            "Workload named default/job-fifo-head"
        )


class TestQuota:
    @pytest.mark.parametrize(
        ("own", "other", "expected"),
        [
            (quota(2), quota(4), ("quota", True, ["default/held"])),
            (quota(2, borrow=1), quota(4), ("quota", False, None)),
            (quota(2), quota(4, lend=1), ("quota", False, None)),
            # What the other queue uses is its own, and the 2 that it lends are free.
            (quota(2), quota(6, lend=2), ("starved", True, None)),
        ],
    )
    def test_borrowing_and_lending(self, own, other, expected):
        a, b = (
            queues(name, resource_group(plain={"cpu": each}), cohortName="c")
            for name, each in (("a", own), ("b", other))
        )

        assert answer(*a, *b, holding("held", "b", 3), refused(workload("w", "a", cpu=4))) == expected

    def test_a_cohorts_own_quota_and_limit_count(self):
        tree = (
            cohort("top", resource_group(plain={"cpu": 10})),
            cohort("c", resource_group(plain={"cpu": quota(0, borrow=3)}), parentName="top"),
        )
        own = queues("a", resource_group(plain={"cpu": 1}), cohortName="c")

        assert answer(*tree, *own, refused(workload("w", "a", cpu=4)))[0] == "starved"
        assert answer(*tree, *own, refused(workload("w", "a", cpu=5))) == ("quota", False, None)

    def test_cohorts_in_a_cycle_admit_nothing(self):
        cycle = cohort("c", parentName="d"), cohort("d", parentName="c")

        assert answer(*cycle, *queues("a", FOUR_CPUS, cohortName="c"), workload("w", "a", cpu=1)) == (
            "queue",
            False,
            None,
        )

    @pytest.mark.parametrize(
        ("spec", "pod", "reason"),
        [
            ({"nodeTaints": [{"key": "spot", "effect": "NoSchedule"}]}, {}, "taint"),
            ({"nodeLabels": {"type": "a"}}, {"nodeSelector": {"type": "b"}}, "node_affinity"),
            ({"nodeLabels": {"type": "a"}}, {"nodeSelector": {"other": "b"}}, "starved"),
        ],
    )
    def test_a_flavors_taints_and_labels(self, spec, pod, reason):
        waiting = refused(
            workload("w", "a", cpu=1, **pod), "insufficient unused quota for cpu in flavor f, 1 more needed"
        )

        assert answer(flavor("f", **spec), *queues("a", resource_group(f={"cpu": 4})), waiting)[0] == reason

    def test_a_rival_that_would_take_the_freed_quota_must_end_too(self):
        rivals = holding("held", "a", 4), refused(workload("first", "a", cpu=4, priority=1))

        assert answer(*queues("a", FOUR_CPUS), *rivals, refused(workload("w", "a", cpu=1)))[2] == [
            "default/first",
            "default/held",
        ]

    def test_a_rival_that_fits_only_when_kueue_tries_its_next_flavor_must_end_too(self):
        two_flavors = *queues("a", resource_group(plain={"cpu": 4}, small={"cpu": 1})), flavor("small")
        first = workload("first", "a", pod_set("master", cpu=1), pod_set("worker", cpu=4), priority=1)
        rivals = holding("held", "a", 4), refused(first)

        _, _, ended = answer(*two_flavors, *rivals, refused(workload("w", "a", cpu=4)))

        assert ended == ["default/first", "default/held"]

    @pytest.mark.parametrize(("tried", "reason"), [(["small"], "unknown"), (["plain", "small"], "starved")])
    def test_an_answer_from_a_retry_that_skipped_a_flavor_shows_no_starvation(self, tried, reason):
        two_flavors = *queues("a", resource_group(plain={"cpu": 1}, small={"cpu": 4})), flavor("small")
        lacks = ", ".join(
            f"insufficient unused quota for cpu in flavor {name}, 1 more needed" for name in tried
        )
        waiting = workload("w", "a", pod_set("main", cpu=4), pod_set("side", cpu=1))

        assert answer(*two_flavors, refused(waiting, lacks))[0] == reason

    def test_the_head_of_another_strict_queue_keeps_the_cohorts_quota(self):
        both = (
            *queues("a", resource_group(plain={"cpu": 0}), cohortName="c"),
            *queues("b", FOUR_CPUS, strict=True, cohortName="c"),
        )
        others = holding("held", "b", 2), refused(workload("head", "b", cpu=4, priority=1))

        job = audit(cluster(*both, *others, refused(workload("w", "a", cpu=1)))).jobs["w"]

        assert (job["reason"], job["starts_if_ended"]) == ("queue", ["default/head"])

    def test_a_first_choice_of_flavor_that_fails_the_next_pod_set_is_not_called_hopeless(self):
        flavors = flavor("a", nodeLabels={"type": "a"}), flavor("b", nodeLabels={"type": "b"})
        two = workload("w", "q", pod_set("any", cpu=3), pod_set("picky", cpu=3, nodeSelector={"type": "a"}))

        assert (
            answer(*flavors, *queues("q", resource_group(a={"cpu": 4}, b={"cpu": 4})), refused(two))[1]
            is None
        )

    def test_a_required_level_needs_one_domain(self):
        nodes = (node(f"r{each}", cpu=4, labels={"rack": f"r{each}"}) for each in (1, 2))
        setting = *nodes, kueue.topology("t", "rack", HOSTNAME)
        racked = flavor("racked", topologyName="t"), *queues("q", resource_group(racked={"cpu": 99}))
        wide = workload("w", "q", pod_set(count=2, cpu=2, fields={"topologyRequest": {"required": "rack"}}))
        others = pod("small", cpu=1, node="r1"), pod("large", cpu=3, node="r2", priority=2_000_000_000)

        assert answer(*setting, *racked, *others, wide) == ("resources", True, ["default/small"])


class TestOrphans:
    def orphan(self, kind="Job", api_version="batch/v1", *, controller=True, **metadata):
        owner = {
            "apiVersion": api_version,
            "kind": kind,
            "name": "owner",
            "uid": "u1",
            "controller": controller,
        }
        held = meta(
            holding("held", "a", 4), ownerReferences=[owner], **({"finalizers": [FINALIZER]} | metadata)
        )
        other_job = resource("batch/v1", "Job", "other", namespace="default")
        return cluster(*queues("a", FOUR_CPUS), held, refused(workload("w", "a", cpu=1)), other_job)

    @pytest.mark.parametrize(("uid", "findings"), [("u1", []), ("u2", ["quota_orphan held"])])
    def test_an_owner_is_known_by_its_uid(self, uid, findings):
        owner = meta(resource("batch/v1", "Job", "owner", namespace="default"), uid=uid)

        assert audit([*self.orphan(), owner]).findings == findings

    def test_a_pod_that_is_gone(self):
        assert audit(self.orphan("Pod", "v1")).blocks == {"quota_orphan held": ["default/w"]}

    def test_an_owner_of_a_kind_that_is_not_watched_presumed_until_the_workload_is_deleted(self):
        assert audit(self.orphan("JobSet", "jobset.x-k8s.io/v1")).findings == []

    @pytest.mark.parametrize(
        "forged",
        [
            {"controller": False},
            {"finalizers": ["example.com/mine"]},
            {"kind": "Mine", "api_version": "example.com/v1"},
        ],
    )
    def test_one_that_a_tenant_can_make_pages_nobody(self, forged):
        result = audit(self.orphan(deletionTimestamp="2026-12-26T09:00:00Z", **forged))

        assert [(each["kind"], each["level"]) for each in result.json["findings"]] == [
            ("quota_orphan", "warning")
        ]


class TestTenants:
    @pytest.mark.parametrize(
        "odd",
        [
            refused(workload("w", "a", cpu=1), "a reason that a later Kueue gives"),
            workload("w", "a", cpu=1),
            refused(workload("w", "a", memory="10e18")),
            refused(workload("w", "a", cpu=1, tolerations=[{"key": f"k{each}"} for each in range(5000)])),
        ],
    )
    def test_a_workload_that_we_cannot_judge_is_unknown_and_hides_no_ghost(self, odd):
        in_use = [{"name": "plain", "resources": [{"name": "cpu", "total": "1"}]}]
        queue, local = queues("a", FOUR_CPUS)
        queue["status"] = {"pendingWorkloads": 1, "reservingWorkloads": 1, "flavorsReservation": in_use}

        result = audit(cluster(queue, local, odd))

        assert (result.findings, result.jobs["w"]["reason"]) == (["quota_usage a"], "unknown")

    def test_v1beta1_reads_as_v1beta2(self):
        objects = cluster(*queues("a", FOUR_CPUS, cohortName="c"), *queues("b", FOUR_CPUS, cohortName="c"))
        objects += holding("held", "b", 6), refused(workload("w", "a", cpu=6))
        older = json.dumps(objects).replace("v1beta2", "v1beta1").replace("cohortName", "cohort")

        assert audit(json.loads(older)).jobs["w"]["starts_if_ended"] == ["default/held"]
