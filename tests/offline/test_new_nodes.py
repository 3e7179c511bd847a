"""What is said of Karpenter's new nodes, for a pod that fits none that exists."""

import pytest

from tests.harness.objects import GPU, node, pod, queue, resource
from tests.offline.kit.cli import audit, explain
from tests.offline.kit.gangs import admitted
from tests.offline.kit.shapes import expression, taint

STARTING = taint("driver-not-ready")
COULD_ADD = "Karpenter could add a node from NodePool gpus, if an instance type suits the pod"


def pool(limits=None, used=None, ready="True", **template):
    state = {"resources": used or {}, "conditions": [{"type": "Ready", "status": ready}]}
    spec = {"template": {"spec": template}, "limits": limits or {}}
    return resource("karpenter.sh/v1", "NodePool", "gpus", spec=spec, status=state)


def claim(cpu):
    return resource("karpenter.sh/v1", "NodeClaim", "gpus-x1", spec={}, status={"allocatable": {"cpu": cpu}})


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([pool()], COULD_ADD),
        (
            [pool(), claim("16")],
            "Karpenter is launching a node that is large enough, for the NodeClaim gpus-x1",
        ),
        ([pool(), claim("4")], COULD_ADD),
        (
            [pool({"cpu": "20"}, {"cpu": "16"})],
            "Karpenter adds no node, since NodePool gpus has used 16 of its limit of 20 CPUs",
        ),
        (
            [pool({"nodes": "2"}, {"nodes": "2"})],
            "Karpenter adds no node, since NodePool gpus has used 2 of its limit of 2 nodes",
        ),
        ([pool(ready="False")], "Karpenter adds no node, since NodePool gpus is not ready"),
        (
            [
                pool(startupTaints=[STARTING]),
                node("new", cpu=16, labels={"karpenter.sh/nodepool": "gpus"}, taints=[STARTING]),
            ],
            "Karpenter's new node new still has the startup taint driver-not-ready:NoSchedule",
        ),
        ([pool(taints=[taint()])], None),
    ],
    ids=["room", "launching", "too small", "limit", "nodes", "not ready", "startup taint", "repelled"],
)
def test_what_is_coming_or_in_the_way(objects, words):
    assert explain([node("small"), pod("p", cpu=8), *objects])["provisioning"] == words


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        ({"team": "ml"}, COULD_ADD),
        ({"team": "web"}, None),
        ({"rack": "r1"}, None),
        ({"topology.kubernetes.io/zone": "a"}, COULD_ADD),
    ],
    ids=str,
)
def test_a_pool_counts_only_if_its_nodes_could_have_the_labels(selector, words):
    cluster = [
        node("small"),
        pod("p", nodeSelector=selector),
        pool(requirements=[expression("team", "In", "ml")]),
    ]

    assert explain(cluster)["provisioning"] == words


@pytest.mark.parametrize(("limits", "can_ever_start"), [({}, None), ({GPU: "4"}, False)])
def test_a_job_is_not_hopeless_while_a_node_could_come(limits, can_ever_start):
    job = audit([node("small"), queue("a"), *admitted("j", 8), pool(limits)]).jobs["j"]

    assert job["can_ever_start"] is can_ever_start
    assert any("NodePool gpus" in each["message"] for each in job["blockers"])
