import json
from pathlib import Path

import pytest

from tests.harness.objects import node, pod, queue, resource
from tests.offline.kit import gangs
from tests.offline.kit.cli import audit, explain
from tests.offline.kit.shapes import at, meta, refused, system_pod, uid

CASES = Path(__file__).parents[1] / "cases"
WAITER = meta(refused(pod("p", cpu=8)), creationTimestamp=at("09:00:00"))
TEXT = """Cluster-autoscaler status at 2026-03-01 09:00:00.123456789 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=3 unready=0 (resourceUnready=0) notStarted=0 registered=3 longUnregistered=0)
               LastProbeTime:      2026-03-01 09:00:00.1 +0000 UTC m=+10.1
  ScaleUp:     NoActivity (ready=3 registered=3)

NodeGroups:
  Name:        gpu
  Health:      Healthy (ready=2 (resourceUnready=0) cloudProviderTarget=2 (minSize=0, maxSize={most}))
  ScaleUp:     {scale_up} (ready=2 cloudProviderTarget=2)
  ScaleDown:   NoCandidates (candidates=0)
"""


def as_yaml(most, scale_up):
    health = {"status": "Healthy", "cloudProviderTarget": 2, "maxSize": most}
    group = {"name": "gpu", "health": health, "scaleUp": {"status": scale_up}}
    time = "2026-03-01 09:00:00.123456789 +0000 UTC"
    return json.dumps({"time": time, "autoscalerStatus": "Running", "nodeGroups": [group]})


def published(text, namespace="kube-system"):
    return resource(
        "v1", "ConfigMap", "cluster-autoscaler-status", namespace=namespace, data={"status": text}
    )


def told(reason, message, clock="09:00:00"):
    about = {"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": uid(WAITER)}
    stated = {"involvedObject": about, "reason": reason, "message": message, "lastTimestamp": at(clock)}
    return resource("v1", "Event", "p.1", namespace="default", **stated)


def provisioning(*objects):
    return explain([node("n"), WAITER, *objects])["provisioning"]


def can_ever_start(*objects):
    return audit([*gangs.gpu_nodes(1), queue("a"), *gangs.admitted("vast", 8, 2), *objects]).jobs["vast"][
        "can_ever_start"
    ]


@pytest.mark.parametrize("form", [as_yaml, lambda most, scale_up: TEXT.format(most=most, scale_up=scale_up)])
@pytest.mark.parametrize(
    ("most", "scale_up", "words"),
    [
        (2, "NoActivity", "adds no node, since each node group is at its maximum: gpu has 2 of 2"),
        (2, "InProgress", "is adding nodes to the node group gpu, which may suit it"),
        (4, "Backoff", "has stopped growing the node group gpu for now, since that has failed"),
        (4, "NoActivity", "could grow the node group gpu, if such a node suits it"),
    ],
)
def test_both_forms_of_its_status(form, most, scale_up, words):
    assert provisioning(published(form(most, scale_up))) == f"Cluster Autoscaler {words}"


@pytest.mark.parametrize(
    ("message", "clock", "words"),
    [
        (
            "1 node(s) had untolerated taint {a: b}",
            "09:00:00",
            "would not suit it: node(s) had untolerated taint {a: b}",
        ),
        ("1 Insufficient cpu", "08:00:00", "if such a node suits it"),
        ("1 max node group size reached", "09:00:00", "if such a node suits it"),
        ("max total nodes in cluster reached", "09:00:00", "max total nodes in cluster reached”"),
    ],
)
def test_only_a_fresh_event_that_counts_every_group_with_room_says_that_none_suits(message, clock, words):
    event = told("NotTriggerScaleUp", f"pod didn't trigger scale-up: {message}", clock)

    assert provisioning(published(as_yaml(4, "NoActivity")), event).endswith(words)


def test_a_job_can_never_start_only_where_no_group_could_grow():
    statuses = as_yaml(2, "NoActivity"), as_yaml(4, "NoActivity"), as_yaml(4, "Backoff"), "not a status"

    assert [can_ever_start(published(text)) for text in statuses] == [False, None, None, None]
    assert can_ever_start() is False


def test_a_status_that_is_unreadable_or_missing_is_a_note():
    autoscaler = system_pod("autoscaler-0", "kube-system", {"app": "cluster-autoscaler"}, node="n")

    unreadable, missing = (audit([node("n"), WAITER, extra]) for extra in (published("{"), autoscaler))

    assert "the ConfigMap kube-system/cluster-autoscaler-status is" in unreadable.notes
    assert "found no ConfigMap kube-system/cluster-autoscaler-status" in missing.notes
    assert (unreadable.code, missing.code) == (0, 0)


def test_a_status_that_is_old_or_a_tenants_is_not_believed():
    later = meta(node("later"), creationTimestamp=at("12:00:00"))

    assert provisioning(published(as_yaml(2, "NoActivity")), later).endswith("for 3h, so it may be down")
    assert provisioning(published(as_yaml(2, "NoActivity"), "default")) is None


def test_the_case_of_a_template_without_gpus():
    answer = explain(CASES / "autoscaler-template-without-gpus.yaml", "ml/infer-0")

    assert answer["provisioning"].endswith("general, gpu would not suit it: Insufficient nvidia.com/gpu")
    assert answer["smallest_change"][0].endswith("restart the autoscaler, or start one such node yourself")


def test_the_case_of_a_job_that_it_cannot_see():
    (job,) = audit(CASES / "volcano-pending-hides-from-autoscaler.yaml").jobs.values()

    assert job["can_ever_start"] is None
    assert "could grow the node group workers, but cannot see it" in job["blockers"][-1]["message"]
    assert job["blockers"][-1]["change"].startswith("take enqueue out of Volcano's actions")
