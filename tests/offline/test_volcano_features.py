"""Volcano with preemption or an optional feature on, and the rules of its older releases."""

from pathlib import Path

import pytest

from tests.harness import devices
from tests.harness.objects import GPU, container, node, pod_group, queue, volcano_pod
from tests.offline.kit.cli import audit
from tests.offline.kit.dumps import volcano_json
from tests.offline.kit.gangs import NOT_READY, admitted, gpu_nodes, queued, running
from tests.offline.kit.shapes import meta, refused, status, terminating

CASES = Path(__file__).parents[1] / "cases"
ROOT = queue("root")
GATE = "scheduling.volcano.sh/queue-allocation-gate"
NPU, NPU_MEMORY = "huawei.com/Ascend310P", "huawei.com/Ascend310P-memory"


def limited(name, gpus, **spec):
    return queue(name, capability={GPU: str(gpus)}, **spec)


def messages(job):
    return [blocker["message"] for blocker in job["blockers"]]


def asking(name, requests, **keywords):
    return volcano_pod(name, "g", containers=[container(requests=requests)], **keywords)


def given(name, host, *, later=False, gpus=8):
    """A member of the group `gang`, for which Volcano has found room."""
    until = "resource is released and minAvailable" if later else "minAvailable"
    message = f"Pod default/{name} can possibly be assigned to {host}, once {until} is satisfied"
    member = volcano_pod(name, "gang", cpu=1, gpus=gpus)
    return refused(member, message, "Unschedulable" if later else "Schedulable")


def gang(states=None):
    message = f"1/2 tasks in gang unschedulable: pod group is not ready, {states}, 2 minAvailable"
    conditions = [{"type": "Unschedulable", "status": "True", "message": message}] if states else []
    return status(pod_group("gang", min_member=2, queue="a"), phase="Inqueue", conditions=conditions)


class TestRoomKeptForAGang:
    VICTIM = terminating(volcano_pod("victim", "gone", gpus=8, node="n0"))
    PREEMPTING = (
        gang(),
        status(given("g0", "n0", later=True), nominatedNodeName="n0"),
        given("g1", "n1"),
        VICTIM,
    )
    SHORT = (given("g1", "n1"), refused(volcano_pod("g0", "gang", gpus=9)))

    def booking(self, gpus):
        return [*gpu_nodes(2), status(queue("a"), allocated={"cpu": "1", GPU: str(gpus)})]

    def test_a_real_queue_that_preempts_books_it(self):
        result = audit(CASES / "volcano-false-quota-usage-while-preempting.json")

        assert (result.findings, result.waiting["gang-w-0"]) == ([], "preempting")

    @pytest.mark.parametrize(("booked", "findings"), [(8, []), (16, ["quota_usage a"])])
    def test_only_for_the_members_that_have_room_now(self, booked, findings):
        assert audit([*self.booking(booked), *self.PREEMPTING]).findings == findings

    @pytest.mark.parametrize(
        ("states", "findings"), [("1 Allocated, 1 Pending", []), ("2 Pending", ["quota_usage a"])]
    )
    def test_with_no_victim_only_if_its_group_says_so(self, states, findings):
        assert audit([*self.booking(8), gang(states), *self.SHORT]).findings == findings

    def test_it_counts_against_the_queue_of_a_pod_that_fits(self):
        result = audit([*gpu_nodes(3), limited("a", 16), *self.PREEMPTING, *admitted("small", 2)])

        assert (result.findings, result.waiting["small-0"]) == ([], "queue")

    def test_the_sla_plugin_keeps_it_from_a_pod_that_fits(self):
        nodes = node("n0", cpu=9), node("n1", cpu=9, gpus=8)
        late = refused(volcano_pod("late", "g", gpus=8), f"0/2 nodes are unavailable: 2 Insufficient {GPU}.")
        group = status(pod_group("g", queue="a"), phase="Inqueue")

        result = audit([*nodes, queue("a"), gang("1 Allocated, 1 Pending"), *self.SHORT, group, late])

        assert (result.findings, result.waiting["late"]) == ([], "resources")


def test_the_overcommit_plugin_counts_an_inqueue_groups_minimum_on_top_of_its_pods():
    result = audit(CASES / "volcano-overcommit-inqueue.json")

    small = result.jobs["lab/small"]
    assert (result.findings, small["reason"], small["starts_if_ended"]) == ([], "queue", ["lab/big"])
    assert "56 are in use and 64 reserved" in messages(small)[0]


class TestLimitOnPods:
    def test_it_is_not_blamed_nor_shown(self):
        result = audit(CASES / "volcano-pods-capability.json")

        assert (result.waiting, result.json["queues"][0]["limit"]) == ({"lab/b": "starved"}, {})

    @pytest.mark.parametrize(("root", "reason"), [([], "unknown"), ([ROOT], "starved")])
    def test_only_a_release_with_no_root_queue_may_heed_it(self, root, reason):
        jobs = [*running("first", 1, "n0"), *admitted("next", 1)]

        result = audit([*gpu_nodes(1), *root, queue("a", capability={"pods": "1"}), *jobs])

        assert result.waiting == {"next-0": reason}

    def test_a_limit_of_no_devices_is_shown(self):
        assert audit([*gpu_nodes(1), limited("a", 0)]).json["queues"][0]["limit"] == {GPU: 0}


class TestResourcesLeftOutOfItsSums:
    GROUP = queue("default"), status(pod_group("g"), phase="Inqueue")

    def test_npu_memory_makes_no_job_hopeless(self):
        job = audit(CASES / "volcano-vnpu-not-offered.json").jobs["lab/b"]

        assert (job["reason"], job["can_ever_start"]) == ("resources", None)
        assert not any(NPU_MEMORY in message for message in messages(job))

    @pytest.mark.parametrize(
        ("card", "amount"),
        [
            (NPU, NPU_MEMORY),
            ("huawei.com/Ascend910B3", "huawei.com/Ascend910B3-memory"),
            ("volcano.sh/vgpu-number", "volcano.sh/vgpu-cores"),
            ("volcano.sh/vgpu-number", "volcano.sh/vgpu-memory-percentage"),
        ],
    )
    def test_what_no_node_offers_is_unknown_until_volcano_refuses_for_it(self, card, amount):
        cluster, p = [node("n", allocatable={card: 4}), *self.GROUP], asking("p", {card: 1, amount: 50})
        waiting = queued("later", 0, queue="default")[0]
        waiting["spec"]["minResources"] = {card: "1", amount: "50"}

        untried = audit([*cluster, p, waiting])
        counted = audit([*cluster, refused(p, f"0/1 nodes are unavailable: 1 Insufficient {amount}.")])

        assert (untried.findings, untried.waiting) == ([], {"p": "unknown"})
        assert {(job["reason"], job["can_ever_start"]) for job in untried.jobs.values()} == {
            ("unknown", None)
        }
        assert (counted.waiting, counted.jobs["g"]["can_ever_start"]) == ({"p": "resources"}, False)

    def test_npu_memory_that_a_node_offers_is_no_drift(self):
        def cluster(**amounts):
            return node("n", allocatable={NPU: 4, **amounts}), asking("p", {NPU: 1, **amounts}, node="n")

        booked = status(queue("default"), allocated={NPU: "1"}), pod_group("g")

        result = audit([*cluster(**{NPU_MEMORY: 4096}), *booked], volcano=volcano_json(*cluster(), *booked))

        assert result.findings == []


class TestTheGateOfAQueue:
    def opted_in(self, member, *, gated):
        member = meta(member, annotations=member["metadata"]["annotations"] | {GATE: "true"})
        gates = {"schedulingGates": [{"name": GATE}]}
        return member | {"spec": member["spec"] | gates, "status": {}} if gated else member

    def test_a_job_behind_it_waits_for_its_queue(self):
        group, member = admitted("next", 8)
        cluster = [*gpu_nodes(2), limited("a", 8), *running("first", 8, "n0")]

        job = audit([*cluster, group, self.opted_in(member, gated=True)]).jobs["next"]

        assert (job["reason"], job["starts_if_ended"]) == ("queue", ["default/first"])
        assert {blocker["reason"] for blocker in job["blockers"]} == {"queue"}

    def test_with_room_in_the_queue_the_feature_may_be_off(self):
        group, member = admitted("next", 8)

        result = audit([*gpu_nodes(1), queue("a"), group, self.opted_in(member, gated=True)])

        assert (result.findings, result.jobs["next"]["reason"]) == ([], "unknown")

    def test_a_pod_past_it_keeps_room_from_others(self):
        group, member = admitted("stuck", 8, nodeSelector={"model": "none"})
        stuck = group, self.opted_in(member, gated=False)

        result = audit([*gpu_nodes(2), limited("a", 8), *stuck, *admitted("next", 8)])

        assert (result.findings, result.waiting["next-0"]) == ([], "unknown")


def test_a_queue_with_node_groups_gets_no_advice_that_ignores_them():
    affinity = {"nodeGroupAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": ["h100"]}}
    queues = queue("org", affinity=affinity), queue("a", parent="org"), queue("b")

    job = audit([*gpu_nodes(1), *queues, *running("other", 8, "n0", queue="b"), *admitted("mine", 8)]).jobs[
        "mine"
    ]

    assert (job["starts_if_ended"], messages(job)[-1]) == (None, "it depends on its queue's node groups")


@pytest.mark.parametrize("name", ["deviceclass/gpu", "memory.deviceclass/gpu"])
def test_a_parents_limit_on_device_claims_starves_no_pod(name):
    offer = node("n"), devices.device_class(), devices.device_slice("n", devices.gpus(2))
    queues = queue("org", capability={name: "1"}), queue("a", parent="org"), ROOT
    p = volcano_pod("p", "g", resourceClaims=[{"name": "gpu", "resourceClaimName": "c"}])
    job = (
        status(pod_group("g", queue="a"), phase="Inqueue"),
        refused(p, NOT_READY),
        devices.claim("c", {"count": 2}),
    )

    result = audit([*offer, *queues, *job])

    assert (result.findings, result.waiting, result.jobs["g"]["reason"]) == ([], {"p": "unknown"}, "unknown")


def test_a_soft_topology_that_is_not_ready_starves_no_pod():
    group, member = admitted("j", 8)
    group["spec"]["networkTopology"] = {"mode": "soft", "highestTierAllowed": 1}

    result = audit([*gpu_nodes(1), queue("a"), group, member])

    assert (result.findings, result.waiting) == ([], {"j-0": "unknown"})


class TestOlderReleases:
    """A job that v1.15 would admit is not starved if an older release would keep it out."""

    def release_blamed(self, *objects):
        result = audit([*gpu_nodes(8), *objects])
        assert (result.findings, result.jobs["j"]["reason"]) == ([], "unknown")
        return messages(result.jobs["j"])[0].partition("before ")[2].partition(":")[0]

    def test_the_placed_pods_of_an_inqueue_group_count_twice(self):
        group, placed, _ = running("half", 8, "n0", "n1")
        half = status(group, phase="Inqueue"), placed

        assert self.release_blamed(ROOT, limited("a", 24), *half, *queued("j", 8)) == "v1.15"

    def test_children_that_deserve_more_than_their_parent_stop_every_queue(self):
        tree = ROOT, queue("org", parent="root"), queue("a", parent="org", deserved={GPU: "8"})

        assert self.release_blamed(*tree, *queued("j", 8)) == "v1.14"
        assert audit([*gpu_nodes(1), *tree, *admitted("j", 8)]).waiting == {"j-0": "unknown"}

    def test_pods_beyond_a_minimum_count(self):
        group, *pods = running("elastic", 8, "n0", "n1")
        group["spec"] |= {"minMember": 1, "minResources": {GPU: "8"}}
        stuck = admitted("stuck", 8, nodeSelector={"model": "none"})

        assert self.release_blamed(limited("a", 24), group, *pods, *stuck, *queued("j", 8)) == "v1.11"

    def test_a_resource_that_the_job_does_not_ask_for_counts(self):
        assert self.release_blamed(limited("a", 4), *running("over", 8, "n0"), *queued("j", 0)) == "v1.10"

    def test_a_root_queue_rules_out_those_before_v1_11(self):
        cluster = [*gpu_nodes(8), ROOT, limited("a", 4), *running("over", 8, "n0")]

        assert audit([*cluster, *queued("j", 0)]).findings == ["job_starved j"]
