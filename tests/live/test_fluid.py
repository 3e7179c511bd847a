"""Fluid's resource types on a real API server. The test plays the part of its controller."""

import pytest

from tests.harness.objects import namespace, node, pod, resource
from tests.live.observer import until

DATASET_DRIFT = "schedrift_dataset_drift"
REORDERINGS = "schedrift_order_only_updates_total"
CACHED_HERE = {
    "fluid.io/s-ml-imgs": "true",
    "fluid.io/s-alluxio-ml-imgs": "true",
    "fluid.io/dataset-num": "1",
}
NOT_CACHED_HERE = dict.fromkeys(CACHED_HERE)


@pytest.fixture
def runtime(api):
    """The dataset ml/imgs, cached on n1 and not on n2."""
    api.ensure(namespace("ml"))
    worker = {"release": "imgs", "role": "alluxio-worker", "fluid.io/dataset": "ml-imgs"}
    return api.create_all(
        node("n1", labels=CACHED_HERE),
        node("n2"),
        pod("imgs-worker-0", namespace="ml", labels=worker, node="n1"),
        resource("data.fluid.io/v1alpha1", "Dataset", "imgs", namespace="ml"),
        resource(
            "data.fluid.io/v1alpha1",
            "AlluxioRuntime",
            "imgs",
            namespace="ml",
            status=affinity(disk="ssd", pool="a"),
        ),
    )[-1]


def affinity(**labels):
    expressions = [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]
    required = {"nodeSelectorTerms": [{"matchExpressions": expressions}]}
    return {"cacheAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def dataset_drift(exporter):
    return exporter.scrape().by("kind", DATASET_DRIFT)


def test_a_moved_label_goes_0_1_0(api, runtime, serve):
    exporter = serve()
    clean = {"dataset_label_ghost": 0, "dataset_label_missing": 0, "dataset_count": 0}
    until(lambda: dataset_drift(exporter), clean)

    api.label(node("n1"), NOT_CACHED_HERE)
    api.label(node("n2"), CACHED_HERE)
    until(lambda: dataset_drift(exporter), clean | {"dataset_label_ghost": 1, "dataset_label_missing": 1})
    where = {finding["kind"]: finding["node"] for finding in exporter.audit()["findings"]}
    assert where == {"dataset_label_missing": "n1", "dataset_label_ghost": "n2"}

    api.label(node("n1"), CACHED_HERE)
    api.label(node("n2"), NOT_CACHED_HERE)
    until(lambda: dataset_drift(exporter), clean)
    assert exporter.course(DATASET_DRIFT, kind="dataset_label_ghost") == [0, 1, 0]


def test_a_reordering_is_counted_and_a_real_change_is_not(api, runtime, serve):
    exporter = serve()
    until(lambda: exporter.value(REORDERINGS, resource="alluxioruntimes"), 0)

    api.set_status(runtime, affinity(pool="a", disk="ssd"))  # reordered
    api.set_status(runtime, affinity(pool="b", disk="ssd"))  # changed
    api.set_status(runtime, affinity(disk="hdd", pool="b"))  # changed and reordered
    api.set_status(runtime, affinity(pool="b", disk="hdd"))  # reordered
    until(lambda: exporter.value("schedrift_watch_events_total", resource="alluxioruntimes"), 4)

    assert exporter.value(REORDERINGS, resource="alluxioruntimes") == 2
    assert exporter.audit()["flapping"] == [
        {"object": "ml/imgs", "resource": "alluxioruntimes", "updates": 2}
    ]
