"""No input is known to break a check, so these tests break the checks themselves."""

import json
import threading

import pytest

from schedrift.audit import cache_auditor, cluster_checks
from schedrift.checks import isolation
from schedrift.checks.placement import overcommit
from schedrift.integrations.volcano.jobs.policy import VolcanoPolicy
from tests.harness.objects import node, pod, pod_group, queue, volcano_pod
from tests.offline.kit.cli import audit, run
from tests.offline.kit.dumps import kube_dump

RUNNING = [node("n1"), pod("web", node="n1", nodeSelector={"disk": "ssd"})]
CLUSTER = [
    *RUNNING,
    pod("vast", cpu=99),
    queue("default"),
    pod_group("train"),
    volcano_pod("train-0", "train", cpu=99),
]
DUMP = kube_dump(*RUNNING, node("gone"), pod("vast", cpu=99))
GHOST, MISPLACED = "node_ghost", "node_affinity"


def broken(*_, **__):
    raise KeyError("oops")


def audited():
    result = audit(CLUSTER, kube_scheduler=DUMP)
    found = json.loads(result.out)
    return (
        result.code,
        [check["name"] for check in found["failed_checks"]],
        {finding["kind"] for finding in found["findings"]},
        {waiting["pod"]: waiting["reason"] for waiting in found["unschedulable"]},
    )


BOTH_WAIT = {"default/train-0": "resources", "default/vast": "resources"}


@pytest.mark.parametrize(
    ("owner", "part", "expected"),
    [
        (overcommit, "check", (1, ["overcommit"], {GHOST, MISPLACED}, BOTH_WAIT)),
        (cluster_checks, "with_blocks", (1, ["what drift blocks"], {GHOST, MISPLACED}, BOTH_WAIT)),
        (cache_auditor, "check_cache", (2, ["the cache of default-scheduler"], {MISPLACED}, BOTH_WAIT)),
        (
            VolcanoPolicy,
            "blockers",
            (
                1,
                ["the waiting work of volcano"],
                {GHOST, MISPLACED},
                BOTH_WAIT | {"default/train-0": "unknown"},
            ),
        ),
    ],
)
def test_each_fails_alone(monkeypatch, owner, part, expected):
    monkeypatch.setattr(owner, part, broken)

    assert audited() == expected


def test_one_that_does_not_end_is_given_up_and_runs_only_once(monkeypatch):
    released, threads = threading.Event(), []

    def endless(*_):
        threads.append(threading.current_thread())
        released.wait()
        return []

    def join(thread, timeout=None, join=threading.Thread.join):
        join(
            thread, 0.2 if thread.name == "overcommit" and timeout == isolation.DEADLINE_SECONDS else timeout
        )

    monkeypatch.setattr(overcommit, "check", endless)
    monkeypatch.setattr(threading.Thread, "join", join)
    try:
        assert audited() == audited() == (1, ["overcommit"], {GHOST, MISPLACED}, BOTH_WAIT)
    finally:
        released.set()
    (thread,) = threads
    thread.join()
    monkeypatch.undo()

    assert audited()[1] == []


def test_the_table_and_explain_say_so(monkeypatch):
    monkeypatch.setattr(VolcanoPolicy, "blockers", broken)
    cause = (
        "The check of the waiting work of volcano failed, which is a fault of schedrift: KeyError('oops') at "
    )

    table, job = run("audit", cluster=CLUSTER), run("explain", "--job", "train", cluster=CLUSTER)

    assert (table.code, job.code) == (2, 2)
    assert table.out.startswith(f"Failed: {cause}")
    assert table.out.endswith("but 1 check failed.\n")
    assert cause in job.err
