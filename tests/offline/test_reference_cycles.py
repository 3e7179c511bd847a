"""The exporter seldom collects garbage in full, so a cycle would keep one copy of the cluster per audit."""

import contextlib
import gc

import pytest

from schedrift.cli.assembly import assembled
from schedrift.cli.options import ClusterOptions, SchedulerOptions, TimingOptions
from tests.offline.kit.recordings import KARPENTER, KUBE_LOG, RECORDINGS, VOLCANO_JSON, VOLCANO_LOG

SOURCES = {
    KUBE_LOG: "kube_scheduler_source",
    VOLCANO_JSON: "volcano_source",
    VOLCANO_LOG: "volcano_source",
    KARPENTER: "karpenter_source",
}


@pytest.mark.parametrize("recording", SOURCES, ids=str)
async def test_comparing_a_cache_leaves_nothing_to_the_garbage_collector(recording):
    schedulers = SchedulerOptions(**{SOURCES[recording]: str(recording.dump)})

    assert await _left_by_audits(recording.cluster, schedulers) == set()


@pytest.mark.parametrize(
    "cluster",
    sorted([*RECORDINGS.glob("feasible/*/cluster.json*"), *RECORDINGS.glob("devices/1/cluster.json*")]),
    ids=lambda path: "-".join(path.parts[-3:-1]),
)
async def test_placing_waiting_pods_leaves_nothing_to_the_garbage_collector(cluster):
    assert await _left_by_audits(cluster, SchedulerOptions()) == set()


@pytest.mark.parametrize("cluster", sorted(RECORDINGS.glob("cases/*")), ids=lambda path: path.stem)
async def test_answering_for_jobs_leaves_nothing_to_the_garbage_collector(cluster):
    file = cluster / "cluster.json" if cluster.is_dir() else cluster

    assert await _left_by_audits(file, SchedulerOptions()) == set()


async def _left_by_audits(cluster, schedulers):
    """The names of our own types that only the collector could free."""
    async with assembled(ClusterOptions(files=(cluster,)), schedulers, TimingOptions().timing()) as auditor:
        with _keeping_garbage():
            for _ in range(2):
                assert (await auditor.audit()).cluster_error is None
            gc.collect()
            types = {type(each) for each in gc.garbage}
    return {each.__name__ for each in types if each.__module__.startswith("schedrift")}


@contextlib.contextmanager
def _keeping_garbage():
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        yield
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
