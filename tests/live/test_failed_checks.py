"""What the metrics say while a check is broken, and what a timed-out audit may still do."""

import asyncio
import threading

import pytest

from schedrift.audit.poller import AuditStats
from schedrift.audit.timing import Timing
from schedrift.checks.placement import node_constraints
from schedrift.cli.assembly import assembled
from schedrift.cli.options import ClusterOptions, SchedulerOptions
from schedrift.integrations.volcano.jobs.policy import VolcanoPolicy
from schedrift.outputs.catalog import METRICS, MetricInputs
from schedrift.outputs.job_series import JobGauges
from tests.harness.objects import node, pod, pod_group, queue, volcano_pod


@pytest.fixture
async def auditor(plane):
    cluster = ClusterOptions(kubeconfig=plane.kubeconfig)
    async with assembled(cluster, SchedulerOptions(), Timing(interval=0.1, grace=0.1)) as auditor:
        yield auditor


def broken(*_):
    raise KeyError("oops")


async def test_a_failed_check_holds_its_findings_and_gives_no_0(api, auditor, monkeypatch):
    misplaced = pod("web", node="n1", nodeSelector={"disk": "ssd"})
    api.create_all(
        node("n1"), misplaced, queue("q"), pod_group("train", queue="q"), volcano_pod("t", "train", cpu=99)
    )
    gauges = JobGauges()

    async def state():
        await asyncio.sleep(0.1)
        audit = await auditor.audit()
        inputs = MetricInputs(audit, AuditStats(), 10, jobs=gauges.update(audit))
        series = {metric.name.removeprefix("schedrift_"): metric.series(inputs) for metric in METRICS}
        kinds = ("node_affinity", "taint", "node_overcommitted")
        return (
            series["failed_checks"].get(()),
            [series["placement_violations"].get(("default-scheduler", kind)) for kind in kinds],
            series["waiting_jobs"].get(("volcano", "q", "resources")),
            series["findings"].get(("pending", "error")),
        )

    async def reaches(expected):
        for _ in range(200):
            if (seen := await state()) == expected:
                return
        assert seen == expected

    await reaches((0, [1, 0, 0], 1, 0))
    monkeypatch.setattr(node_constraints, "check", broken)
    monkeypatch.setattr(VolcanoPolicy, "blockers", broken)
    api.delete(misplaced)
    for _ in range(5):
        assert await state() == (2, [1, None, 0], None, None)
    monkeypatch.undo()
    await reaches((0, [0, 0, 0], 1, 0))


async def test_an_audit_that_is_given_up_has_stopped_writing_when_it_returns(auditor, monkeypatch):
    entered, released = threading.Event(), threading.Event()

    def slow(*_):
        entered.set()
        released.wait()
        return []

    monkeypatch.setattr(node_constraints, "check", slow)
    audit = asyncio.create_task(auditor.audit())
    await asyncio.to_thread(entered.wait)

    audit.cancel()

    ended, _ = await asyncio.wait([audit], timeout=0.2)
    released.set()
    await asyncio.wait([audit])
    assert (ended, audit.cancelled()) == (set(), True)
