"""The gangs of Kubernetes itself, and those of scheduler-plugins. Both are known from their source alone."""

import pytest

from tests.harness.objects import node, pod, resource
from tests.offline.kit.cli import audit, run
from tests.offline.kit.shapes import refused


def native(minimum, members):
    policy = {"schedulingPolicy": {"gang": {"minCount": minimum}}}
    group = resource("scheduling.k8s.io/v1beta1", "PodGroup", "g", namespace="default", spec=policy)
    return [group, *(pod(f"m{n}", cpu=3, schedulingGroup={"podGroupName": "g"}) for n in range(members))]


def of_a_workload(minimum, members):
    """This is how Kubernetes 1.35 spells it."""
    spec = {"podGroups": [{"name": "workers", "policy": {"gang": {"minCount": minimum}}}]}
    workload = resource("scheduling.k8s.io/v1alpha1", "Workload", "w", namespace="default", spec=spec)
    return [
        workload,
        *(pod(f"m{n}", cpu=3, workloadRef={"name": "w", "podGroup": "workers"}) for n in range(members)),
    ]


def coscheduled(minimum, members):
    spec, labels = {"minMember": minimum}, {"scheduling.x-k8s.io/pod-group": "g"}
    group = resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", namespace="default", spec=spec)
    return [group, *(pod(f"m{n}", cpu=3, labels=labels) for n in range(members))]


@pytest.fixture(params=[native, coscheduled])
def gang(request):
    return request.param


def test_a_gang_of_1_35_is_found_by_the_name_of_its_workload():
    (job,) = run("explain", "w", "-o=json", cluster=[node("a"), *of_a_workload(2, members=2)]).json

    assert (job["job"], job["reason"], job["can_ever_start"]) == ("default/w.workers", "resources", False)


def test_a_gang_that_is_short_of_pods_waits_for_them(gang):
    result = audit([node("a"), node("b"), node("c"), *gang(3, members=2)])

    assert (result.findings, result.waiting) == ([], {"m0": "gang", "m1": "gang"})
    assert result.json["unschedulable"][0]["message"] == (
        "only 2 of the 3 pods of its group g exist and have no gate"
    )


def test_a_gang_that_fits_only_in_part_waits(gang):
    result = audit([node("a"), *gang(2, members=2)])

    assert (result.findings, result.waiting) == ([], {"m0": "gang", "m1": "gang"})


def test_a_whole_gang_that_fits_and_is_never_tried_is_starved(gang):
    assert audit([node("a"), node("b"), *gang(2, members=2)]).waiting == {"m0": "starved", "m1": "starved"}


def test_a_member_that_fits_nowhere_keeps_its_own_reason(gang):
    group, member = gang(1, members=1)

    assert audit([node("a", cpu=1), group, refused(member)]).waiting == {"m0": "resources"}


def test_a_gang_is_a_job_with_advice_of_its_own(gang):
    (job,) = audit([node("a"), node("b"), pod("old", cpu=2, node="b"), *gang(2, members=2)]).jobs.values()

    assert (job["job"], job["kind"], job["scheduler"]) == ("default/g", "PodGroup", "default-scheduler")
    assert (job["reason"], job["starts_if_ended"]) == ("resources", ["default/old"])


def test_a_gang_that_has_its_minimum_is_partial(gang):
    group, first, second = gang(1, members=2)
    first["spec"]["nodeName"] = "a"

    (job,) = audit([node("a"), group, first, second]).jobs.values()

    assert (job["state"], job["running_pods"], job["waiting_pods"], job["can_ever_start"]) == (
        "partial",
        1,
        1,
        True,
    )
