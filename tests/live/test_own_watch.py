"""schedrift's view is a cache too. When it is the one that drifts, the scheduler must not take the blame."""

import pytest

from tests.harness.objects import node, pod
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import until
from tests.live.scenes import signalling_kube_scheduler

REPAIRS = "schedrift_watch_repairs_total"


@pytest.mark.parametrize("fault", ["lose_events", "go_silent"])
def test_a_faulty_watch_is_noticed_healed_and_counted(plane, api, proxy, batch, serve, fault):
    scheduler = KubeScheduler(plane)
    exporter = serve(*signalling_kube_scheduler(scheduler), "--grace=2s", kubeconfig=proxy.kubeconfig)
    exporter.wait_until_clean("default-scheduler")
    until(lambda: proxy.requests["watch", "pods"] and proxy.requests["watch", "nodes"])

    getattr(proxy, fault)()
    api.delete(batch)
    api.create_all(node("n2"), pod("web-1", node="n1"), pod("web-2", node="n2"))

    until(lambda: (exporter.objects("nodes"), exporter.objects("pods")), (2, 2))
    exporter.wait_for_reads(3, "default-scheduler")
    assert exporter.scrape().nonzero("resource", REPAIRS).keys() == {"nodes", "pods"}
    assert exporter.kinds_ever_found() == set()


def test_a_pod_whose_binding_we_missed_is_not_called_starved(plane, api, proxy, batch, serve):
    KubeScheduler(plane)
    second = api.create(pod("second", cpu=3))
    exporter = serve("--grace=2s", kubeconfig=proxy.kubeconfig)
    until(exporter.waiting, {"resources": 1})

    proxy.lose_events(about=lambda obj: obj["metadata"].get("name") == "second")
    api.delete(batch)
    until(lambda: api.node_of(second), "n1")

    until(lambda: exporter.total(REPAIRS, resource="pods"))
    until(exporter.waiting, {})
    assert exporter.kinds_ever_found() == set()
