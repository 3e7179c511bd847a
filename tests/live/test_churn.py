"""A busy cluster raises no false alarm, and hides no true one. `python -m bench.soak` is the long form."""

from bench import drifts
from bench.churn import Churn
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import until
from tests.live.scenes import signalling_kube_scheduler


def test_churn_gives_no_finding_and_every_drift_injected_into_it_is_found(plane, api, proxy, serve):
    churn = Churn(api, nodes=6, rate=25)
    planned = drifts.prepare(api, count=7)
    scheduler = KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    exporter = serve(*signalling_kube_scheduler(scheduler), "--interval=1s", "--grace=5s")
    exporter.wait_until_clean("default-scheduler")

    with churn:
        exporter.wait_for_reads(8, "default-scheduler")
        until(lambda: churn.writes > 400)
        assert exporter.kinds_ever_found() == set()

        drifts.inject(planned, proxy)
        until(
            exporter.findings,
            [
                ("warning", "node_allocatable", "drift-006"),
                ("warning", "node_ghost", "drift-004"),
                ("warning", "node_missing", "drift-005"),
                ("warning", "pod_ghost", "default/drift-000"),
                ("warning", "pod_missing", "default/drift-001"),
                ("warning", "queue_ghost", "nlp/drift-002"),
                ("warning", "queue_missing", "nlp/drift-003"),
            ],
        )

    assert exporter.kinds_ever_found() == {
        "node_allocatable",
        "node_ghost",
        "node_missing",
        "pod_ghost",
        "pod_missing",
        "queue_ghost",
        "queue_missing",
    }
