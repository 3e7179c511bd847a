"""A Queue's status against its live pods."""

from pathlib import Path

import pytest

from tests.harness.objects import GPU, node, pod, pod_group, queue, volcano_pod
from tests.offline.kit.cli import audit
from tests.offline.kit.dumps import volcano_json, volcano_log
from tests.offline.kit.shapes import finished, status, terminating

CASES = Path(__file__).parents[1] / "cases"
NODE = node("n1", cpu=64, gpus=32)
MEMBER = volcano_pod("train-0", "train", cpu=1, gpus=8, node="n1")


def cluster(gpus, *pods, **spec):
    booked = {"cpu": str(gpus // 8), GPU: str(gpus)}
    return [NODE, status(queue("a", **spec), allocated=booked), pod_group("train", queue="a"), *pods]


@pytest.mark.parametrize(
    ("booked", "pods", "live"),
    [
        (8, [MEMBER], None),
        (16, [MEMBER], 8),
        (0, [MEMBER], 8),
        (8, [finished(MEMBER)], 0),
        (0, [finished(MEMBER)], None),
        (0, [terminating(MEMBER)], None),
    ],
)
def test_the_status_must_equal_what_running_pods_request(booked, pods, live):
    found = audit(cluster(booked, *pods)).json["findings"]

    expected = [] if live is None else [("quota_usage", "a", booked, live)]
    assert [
        (each["kind"], each["object"], each["cached"][GPU], each["live"][GPU]) for each in found
    ] == expected


def test_a_parent_does_not_repeat_its_childs_fault():
    parent = status(queue("org"), allocated={"cpu": "2", GPU: "16"})

    assert audit([*cluster(16, MEMBER, parent="org"), parent]).findings == ["quota_usage a"]


def test_a_ghost_that_explains_it_is_the_only_finding():
    ghost = volcano_pod("train-1", "train", cpu=1, gpus=8, node="n1")

    result = audit(cluster(16, MEMBER), volcano=volcano_json(NODE, MEMBER, ghost))

    assert result.findings == ["pod_ghost train-1 on n1"]


def test_a_ghost_explains_no_other_queue():
    result = audit(CASES / "ghost-hides-other-queue.yaml", volcano=CASES / "ghost-hides-other-queue.log")

    assert result.findings == ["pod_ghost gone-0 on n1", "quota_usage b"]


@pytest.mark.parametrize("dump", [volcano_json, volcano_log])
@pytest.mark.parametrize(
    ("ghost", "left"),
    [
        (volcano_pod("ghost", "train", cpu=1, gpus=8, node="n1"), {"b"}),
        (volcano_pod("ghost", "eval", cpu=1, gpus=8, node="n1"), {"a"}),
        (pod("ghost", cpu=1, gpus=8, node="n1"), {"a", "b"}),
    ],
)
def test_nor_one_that_is_wrong_by_just_as_much(dump, ghost, left):
    other = status(queue("b"), allocated={"cpu": "1", GPU: "8"}), pod_group("eval", queue="b")

    result = audit([*cluster(16, MEMBER), *other], volcano=dump(NODE, MEMBER, ghost))

    assert {*result.findings} == {"pod_ghost ghost on n1", *(f"quota_usage {name}" for name in left)}


def test_a_ghost_whose_group_is_gone_explains_one_queue():
    other = status(queue("b"), allocated={"cpu": "1", GPU: "8"})
    ghost = volcano_pod("ghost", "gone", cpu=1, gpus=8, node="n1")

    result = audit([*cluster(16, MEMBER), other], volcano=volcano_json(NODE, MEMBER, ghost))

    assert [finding.split()[0] for finding in result.findings] == ["pod_ghost", "quota_usage"]


def test_the_message_gives_both_sides():
    (found,) = audit(cluster(16, MEMBER)).json["findings"]

    assert found["message"] == (
        "Queue a reports 2 CPUs, 16 nvidia.com/gpu allocated, but its pods request 1 CPU, 8 nvidia.com/gpu."
    )
