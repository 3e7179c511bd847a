"""The gangs of Kubernetes itself, and those of scheduler-plugins. Both are known from their source alone."""

import pytest

from tests.harness.objects import node, pod, resource
from tests.offline.kit.cli import audit
from tests.offline.kit.shapes import refused


def native(minimum, members):
    policy = {"schedulingPolicy": {"gang": {"minCount": minimum}}}
    group = resource("scheduling.k8s.io/v1beta1", "PodGroup", "g", namespace="default", spec=policy)
    return [group, *(pod(f"m{n}", cpu=3, schedulingGroup={"podGroupName": "g"}) for n in range(members))]


def coscheduled(minimum, members):
    spec, labels = {"minMember": minimum}, {"scheduling.x-k8s.io/pod-group": "g"}
    group = resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", namespace="default", spec=spec)
    return [group, *(pod(f"m{n}", cpu=3, labels=labels) for n in range(members))]


pytestmark = pytest.mark.parametrize("gang", [native, coscheduled])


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
