"""Kueue with preemption and its optional features on, and Workloads that are costly to read."""

import tracemalloc
from pathlib import Path

import pytest

from tests.harness import kueue
from tests.harness.kueue import GROUP, flavor, pod_set, queues, resource_group, workload
from tests.harness.objects import GPU, HOSTNAME, node, pod
from tests.offline.kit.cli import audit, explain
from tests.offline.kit.shapes import meta
from tests.offline.kit.workloads import FOUR_CPUS, booking, holding, refused, with_condition

CASES = Path(__file__).parents[1] / "cases"
NO_QUOTA = "insufficient unused quota for cpu in flavor plain, 1 more needed"
PARENT = {f"{GROUP}/concurrent-admission-parent": "true"}
TOPOLOGY = node("t1", cpu=8), kueue.topology("flat", HOSTNAME), flavor("tas", topologyName="flat")


def audited(*objects):
    return audit([node("n", cpu=0), flavor("plain"), *objects])


def on_hosts(*slices):
    return {"topologyAssignment": {"levels": [HOSTNAME], "slices": list(slices)}}


class TestCases:
    def test_an_admission_in_a_topology_has_the_defaults_of_a_limit_range(self):
        result = audit(CASES / "kueue-tas-limitrange.json")

        job = result.jobs["lab/waiter"]
        assert (result.findings, job["reason"], job["starts_if_ended"]) == ([], "resources", ["lab/holder"])

    def test_the_parent_of_a_variant_is_not_counted(self):
        result = audit(CASES / "kueue-concurrent.json")

        assert (result.findings, result.json["queues"][0]["used"]) == ([], {"cpu": 4})

    def test_a_groups_name_can_be_an_annotation(self):
        told = explain(CASES / "kueue-short-group-by-annotations.json", "lab/serve-0")

        assert told["reason"] == "gang"
        assert told["message"].startswith("only 2 of the 4 pods of its group serve exist")

    def test_half_a_cpu_is_a_finding(self):
        result = audit(CASES / "kueue-half-a-cpu.yaml")

        assert result.finding("quota_usage", "level", "blocks") == ("error", ["default/next"])

    def test_a_quota_of_zero_is_a_limit(self):
        assert audit(CASES / "zero-quota.yaml").json["queues"][0]["limit"] == {"cpu": 4, GPU: 0}

    def test_older_releases_match_on_the_label_keys_of_the_whole_group(self):
        jobs = audit(CASES / "kueue-flavor-keys.json").jobs

        assert {key: (job["reason"], job["can_ever_start"]) for key, job in jobs.items()} == {
            "lab/too-big": ("quota", False),
            "lab/waiter": ("quota", True),
        }


class TestCounts:
    @pytest.mark.parametrize(
        ("spec", "booked", "findings"),
        [
            ({"concurrentAdmissionPolicy": {}}, 1, []),
            ({"concurrentAdmissionPolicy": {}}, 2, ["quota_usage a"]),
            # Without the policy, the label is only a tenant's.
            ({}, 2, []),
            ({}, 3, ["quota_usage a"]),
        ],
    )
    def test_a_parent_counts_only_where_admission_is_not_concurrent(self, spec, booked, findings):
        queue = booking(queues("a", FOUR_CPUS, **spec), cpu=booked, reserving=booked)
        parent = meta(holding("parent", "a", 1), labels=PARENT)

        assert audited(*queue, parent, holding("variant", "a", 1)).findings == findings

    def test_the_quota_of_a_false_parent_is_not_taken_for_free(self):
        queue = booking(queues("a", FOUR_CPUS), cpu=4, reserving=1, pending=1)
        others = meta(holding("false", "a", 4), labels=PARENT), refused(workload("w", "a", cpu=1))

        result = audited(*queue, *others)

        assert (result.findings, result.jobs["w"]["reason"]) == ([], "quota")

    def test_a_variant_that_kueue_has_deactivated_does_not_wait(self):
        variant = meta(
            workload("v", "a", cpu=1), annotations={f"{GROUP}/workload-allowed-resource-flavors": "x"}
        )
        variant["spec"]["active"] = False

        assert audited(*queues("a", FOUR_CPUS), variant).jobs == {}

    @pytest.mark.parametrize(("evicted", "findings"), [("True", []), ("False", ["quota_usage a"])])
    def test_a_deactivated_holder_may_count_once_kueue_has_heard_of_it(self, evicted, findings):
        held = with_condition(holding("held", "a", 4), "Evicted", evicted)
        held["spec"]["active"] = False

        assert audited(*booking(queues("a", FOUR_CPUS), cpu=4, reserving=1), held).findings == findings

    def test_a_ghost_of_one_millicore_is_a_finding(self):
        queue = booking(queues("a", FOUR_CPUS), cpu="3001m", reserving=1)

        assert audited(*queue, holding("held", "a", 3)).findings == ["quota_usage a"]


class TestTurns:
    """The Workload `w` has its quota, and Kueue's last answer to it is out of date."""

    def reason(self, *others, **spec):
        queue = queues("a", FOUR_CPUS, **spec)
        return audited(*queue, *others, refused(workload("w", "a", cpu=1, priority=1))).jobs["w"]["reason"]

    def test_alone_it_is_starved(self):
        assert self.reason() == "starved"

    @pytest.mark.parametrize(
        "answer",
        [
            f"{NO_QUOTA}. Pending the preemption of 1 workload(s)",
            "Workload has overlapping preemption targets with another workload",
            "Workload no longer fits after processing another workload",
        ],
    )
    @pytest.mark.parametrize(("evicted", "reason"), [("True", "queue"), ("False", "unknown")])
    def test_behind_a_workload_that_kueue_tries_again_and_again(self, answer, evicted, reason):
        victim = with_condition(holding("victim", "a", 2), "Evicted", evicted)

        assert self.reason(victim, refused(workload("head", "a", cpu=4), answer)) == reason

    def test_the_like_of_a_workload_that_preempts_is_not_said_to_preempt(self):
        first = refused(workload("first", "a", cpu=4), f"{NO_QUOTA}. Pending the preemption of 1 workload(s)")
        first["status"]["resourceRequests"] = [{"name": "main", "resources": {"cpu": "4"}}]

        jobs = audited(
            *queues("a", FOUR_CPUS), holding("victim", "a", 4), first, workload("w", "a", cpu=4)
        ).jobs

        assert (jobs["first"]["reason"], jobs["w"]["reason"]) == ("preempting", "quota")

    @pytest.mark.parametrize(("boost", "reason"), [("5", "queue"), ("-5", "unknown"), ("many", "unknown")])
    def test_a_boost_of_priority_may_or_may_not_be_heeded(self, boost, reason):
        other = meta(refused(workload("big", "a", cpu=9)), annotations={f"{GROUP}/priority-boost": boost})

        assert self.reason(other, strict=True) == reason

    def test_a_gate_that_kueue_does_not_heed_keeps_the_head_in_line(self):
        head = refused(workload("big", "a", cpu=9, priority=2))

        assert (
            self.reason(meta(head, annotations={f"{GROUP}/admission-gated-by": "a/b"}), strict=True)
            == "queue"
        )

    def test_a_holder_with_no_word_on_its_pods_is_not_ready(self):
        answer = "waiting for all admitted workloads to be in PodsReady condition"

        assert self.reason(holding("held", "a", 1), refused(workload("head", "a", cpu=1), answer)) == "queue"

    def test_under_fair_sharing_a_head_that_may_reclaim_keeps_what_its_cohort_has_free(self):
        reclaims = {"reclaimWithinCohort": "LowerPriority"}
        other, local = queues(
            "b", resource_group(plain={"cpu": 0}), strict=True, cohortName="c", preemption=reclaims
        )
        other["status"] = {"fairSharing": {"weightedShare": 0}}
        rivals = holding("held", "b", 2), refused(workload("head", "b", cpu=4, priority=9))
        own = queues("a", resource_group(plain={"cpu": 0}), cohortName="c")
        pool = kueue.cohort("c", FOUR_CPUS)

        result = audited(pool, *own, other, local, *rivals, refused(workload("w", "a", cpu=1)))

        assert (result.findings, result.jobs["w"]["reason"]) == ([], "queue")


class TestTopologies:
    def test_a_made_up_resource_needs_no_topology(self):
        groups = resource_group(tas={"cpu": 1}), resource_group(plain={"credits": 9})
        asking = refused(
            workload("w", "a", pod_set(cpu=1, fields={"topologyRequest": {"required": HOSTNAME}}))
        )
        asking["status"]["resourceRequests"] = [{"name": "main", "resources": {"cpu": "1", "credits": "1"}}]

        result = audited(*TOPOLOGY, *queues("a", *groups), holding("held", "a", 1, of="tas"), asking)

        assert result.jobs["w"]["starts_if_ended"] == ["default/held"]
        assert result.json["queues"][0]["waiting"] == {"cpu": 1, "credits": 1}

    def test_a_default_request_comes_before_a_containers_limit(self):
        limited = [{"name": "main", "resources": {"limits": {"cpu": "16"}}}]
        asking = refused(workload("w", "a", containers=limited))
        asking["status"]["resourceRequests"] = [{"name": "main", "resources": {"cpu": "1"}}]
        queue = queues("a", resource_group(tas={"cpu": 1}))

        job = audited(*TOPOLOGY, *queue, holding("held", "a", 1, of="tas"), asking).jobs["w"]

        assert job["starts_if_ended"] == ["default/held"]

    def test_no_set_is_promised_where_slices_of_the_request_may_not_fit(self):
        sliced = {"topologyRequest": {"podSetSliceRequiredTopology": HOSTNAME, "podSetSliceSize": 1}}
        asking = refused(workload("w", "a", pod_set(cpu=1, fields=sliced)))
        queue = queues("a", resource_group(tas={"cpu": 1}))

        job = audited(*TOPOLOGY, *queue, holding("held", "a", 1, of="tas"), asking).jobs["w"]

        assert (job["reason"], job["starts_if_ended"]) == ("quota", None)


class TestGatedPods:
    def gated(self, name, **annotations):
        named = {f"{GROUP}/{key.replace('_', '-')}": value for key, value in annotations.items()}
        return pod(name, annotations=named, schedulingGates=[{"name": f"{GROUP}/admission"}])

    @pytest.mark.parametrize(
        "names", [{"pod_group_name": "w"}, {"pod_group_name": "g", "prebuilt_workload_name": "w"}]
    )
    def test_an_annotation_leads_to_its_workload(self, names):
        objects = [node("n"), flavor("plain"), *queues("a", FOUR_CPUS), refused(workload("w", "a", cpu=9))]

        assert explain([*objects, self.gated("p", pod_group_total_count="2", **names)])["reason"] == "quota"

    def test_fast_admission_needs_only_one_pod(self):
        first = self.gated(
            "p", pod_group_name="g", pod_group_total_count="2", pod_group_fast_admission="true"
        )

        assert explain([node("n"), *queues("a", FOUR_CPUS), first])["message"] is None


class TestCostlyStatuses:
    def peak_megabytes(self, cluster):
        audit([node("n")])
        tracemalloc.start()
        try:
            return audit(cluster), tracemalloc.get_traced_memory()[1] >> 20
        finally:
            tracemalloc.stop()

    def test_slices_that_repeat_one_node(self):
        result, peak = self.peak_megabytes(CASES / "kueue-topology-slices.json.gz")

        assert [each["object"] for each in result.json["unreadable"]] == ["t0/run0"]
        assert peak < 30

    def test_long_names_that_are_shared_by_many_domains(self):
        levels = [{"universal": "x" * 63}] * 15 + [{"individual": {"roots": [*map(str, range(100_000))]}}]
        one = {"domainCount": 100_000, "valuesPerLevel": levels, "podCounts": {"universal": 1}}
        assigned = {"levels": [f"l{depth}" for depth in range(16)], "slices": [one]}

        result, peak = self.peak_megabytes([node("n"), holding("big", "a", 1, topologyAssignment=assigned)])

        assert [each["object"] for each in result.json["unreadable"]] == ["default/big"]
        assert peak < 30

    def test_an_assignment_of_thousands_of_nodes_is_read(self):
        names = {"individual": {"prefix": "t", "roots": [*map(str, range(5000))]}}
        assigned = on_hosts({"domainCount": 5000, "valuesPerLevel": [names], "podCounts": {"universal": 1}})
        queue = queues("a", resource_group(tas={"cpu": 99}))

        result = audited(
            *TOPOLOGY, *queue, holding("held", "a", 8, of="tas", **assigned), workload("w", "a", cpu=1)
        )

        assert (result.jobs["w"]["reason"], result.jobs["w"]["starts_if_ended"]) == (
            "resources",
            ["default/held"],
        )

    def test_the_quota_of_an_unreadable_holder_is_not_taken_for_free(self):
        repeated = on_hosts({"domainCount": 9, "valuesPerLevel": [{"universal": "t1"}]})
        queue = booking(queues("a", FOUR_CPUS), cpu=4, reserving=1, pending=1)

        result = audited(*queue, holding("odd", "a", 4, **repeated), refused(workload("w", "a", cpu=1)))

        assert (result.findings, result.jobs["w"]["reason"]) == ([], "quota")

    def test_resources_that_only_a_tenant_knows_stay_out_of_the_queues_totals(self):
        made_up = [{"name": "main", "resources": {"requests": {"cpu": "1", "example.com/mine": "1"}}}]

        result = audited(*queues("a", FOUR_CPUS), workload("w", "a", containers=made_up))

        assert result.json["queues"][0]["waiting"] == {"cpu": 1}
