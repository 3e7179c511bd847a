"""The exporter seldom collects garbage in full, so a cycle would keep one copy of the cluster per audit."""

import contextlib
import gc
import json
from pathlib import Path

import pytest

from schedrift.cli.assembly import assembled
from schedrift.cli.options import ClusterOptions, SchedulerOptions, TimingOptions
from schedrift.integrations import INTEGRATIONS
from tests.harness.objects import node
from tests.offline import test_fluid
from tests.offline.kit.recordings import KARPENTER, KUBE_LOG, RECORDINGS, VOLCANO_JSON, VOLCANO_LOG
from tests.offline.kit.shapes import as_list

CASES = Path(__file__).parents[1] / "cases"
KAI, KUEUE = RECORDINGS / "kai/0.17/drifted", RECORDINGS / "kueue/0.19/drifted"
FLUID = [node("n1"), node("n2", labels=test_fluid.labels()), *test_fluid.IMGS, test_fluid.worker()]
# Each integration has clusters, with its report if it has one, in which it makes a finding.
DRIFTS = {
    "fluid": [(FLUID, None)],
    "kai": [(KAI / "cluster.json", KAI / "snapshot.zip")],
    "karpenter": [(KARPENTER.cluster, KARPENTER.dump)],
    "kube-scheduler": [(KUBE_LOG.cluster, KUBE_LOG.dump)],
    "kueue": [(KUEUE / "cluster.json", KUEUE / name) for name in ("dump.log", "metrics.txt")],
    "volcano": [(dump.cluster, dump.dump) for dump in (VOLCANO_JSON, VOLCANO_LOG)],
    "volcano-agent": [(VOLCANO_JSON.cluster, VOLCANO_JSON.dump)],
}


@pytest.mark.parametrize(
    "name", [integration.name for integration in INTEGRATIONS if integration.name != "cluster-autoscaler"]
)
async def test_no_integration_leaves_anything_to_the_garbage_collector(name, tmp_path):
    for cluster, report in DRIFTS[name]:
        if isinstance(objects := cluster, list):
            (cluster := tmp_path / "cluster.json").write_text(json.dumps(as_list(objects)))
        source = {f"{name.replace('-', '_')}_source": str(report)} if report else {}

        left, findings = await _left_by_audits(cluster, SchedulerOptions(**source))

        assert left == set()
        assert findings


@pytest.mark.parametrize(
    "cluster",
    sorted(
        [
            *RECORDINGS.glob("feasible/*/cluster.json*"),
            *RECORDINGS.glob("devices/1/cluster.json*"),
            *(case / "cluster.json" if case.is_dir() else case for case in RECORDINGS.glob("cases/*")),
            *(case for system in ("kai", "kueue", "volcano") for case in CASES.glob(f"{system}-*.[jy]*")),
            *CASES.glob("autoscaler-*"),
        ]
    ),
    ids=lambda path: "-".join(path.parts[-2:]),
)
async def test_answering_for_pods_and_jobs_leaves_nothing_to_the_garbage_collector(cluster):
    left, _ = await _left_by_audits(cluster, SchedulerOptions())

    assert left == set()


async def _left_by_audits(cluster, schedulers):
    """The names of our own types that only the collector could free, and the number of findings."""
    async with assembled(ClusterOptions(files=(cluster,)), schedulers, TimingOptions().timing()) as auditor:
        with _keeping_garbage():
            for _ in range(2):
                audit = await auditor.audit()
                assert audit.cluster_error is None
            gc.collect()
            types = {type(garbage) for garbage in gc.garbage}
    return {kind.__name__ for kind in types if kind.__module__.startswith("schedrift")}, len(audit.findings)


@contextlib.contextmanager
def _keeping_garbage():
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        yield
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
