"""The gauges of who waits for what, from an exporter of saved files."""

import pytest

from tests.harness.objects import GPU, container, pod, queue
from tests.offline.kit.cli import file_flags
from tests.offline.kit.gangs import admitted, gpu_nodes, queued, running
from tests.offline.kit.shapes import refused


@pytest.fixture
def serve(schedrift, tmp_path):
    return lambda cluster: schedrift("serve", *file_flags(tmp_path, cluster=cluster), until="/readyz")


def test_each_gauge_by_queue_and_namespace(serve):
    waiting = admitted("frag", 8, namespace="nlp")
    lone = refused(pod("notebook", cpu="500m", memory="1Ki", gpus=6))
    halves = running("r", 4, "n0", "n1")

    scrape = serve([*gpu_nodes(2), queue("a"), queue("idle"), *halves, *waiting, lone]).scrape()

    assert scrape.by("queue", "schedrift_waiting_jobs") == {"a": 1, "idle": 0}
    assert scrape.value("schedrift_waiting_job_oldest_timestamp_seconds", reason="resources") == 1772355600
    wanted = "schedrift_waiting_resource"
    assert scrape.by("resource", wanted, queue="a", object_namespace="nlp") == {"cpu": 1, GPU: 8}
    assert scrape.by("resource", wanted, scheduler="default-scheduler") == {
        "cpu": 0.5,
        "memory": 1024,
        GPU: 6,
    }
    assert scrape.nonzero("resource", "schedrift_stranded_resource") == {GPU: 8}


def test_a_job_without_pods_is_counted_under_its_scheduler(serve):
    scrape = serve([*gpu_nodes(1), queue("a"), *queued("vast", 16)]).scrape()

    assert scrape.by("scheduler", "schedrift_waiting_resource", resource=GPU) == {"volcano": 16}


def test_a_job_that_can_never_start_or_blocks_others_is_named(serve):
    cluster = [*gpu_nodes(2, gpus=1), queue("a"), *admitted("wide", 2, namespace="nlp"), *queued("small", 1)]

    series = serve(cluster).scrape().series("schedrift_problem_job_timestamp_seconds")

    owner = {"scheduler": "volcano", "queue": "a", "object_namespace": "nlp", "object_name": "wide"}
    assert sorted((each.labels for each in series), key=str) == sorted(
        (owner | {"problem": each} for each in ("blocks_others", "never_starts")), key=str
    )


def test_made_up_queues_and_namespaces_are_capped_and_no_job_is_lost(serve):
    flood = [each for n in range(2500) for each in queued("j", 1, queue=f"q{n}", namespace=f"t{n}")]

    exporter = serve([*gpu_nodes(1), queue("a"), *running("r", 8, "n0"), *queued("real", 8), *flood])

    scrape, audit = exporter.scrape(), exporter.audit()
    by_queue = scrape.by("queue", "schedrift_waiting_jobs")
    assert (len(by_queue), by_queue["a"], by_queue["other"]) == (12, 1, 2490)
    assert scrape.by("resource", "schedrift_waiting_resource") == {"cpu": 2501, GPU: 2508}
    assert len(scrape.samples) < 1400
    assert (len(audit["waiting_jobs"]), audit["waiting_jobs_omitted"]) == (2000, 501)
    assert len(exporter.get("/").text) < 300_000


def test_made_up_resources_are_capped(serve):
    made_up = pod("odd", containers=[container(requests={f"example.com/r{n}": 1 for n in range(200)})])

    scrape = serve([*gpu_nodes(1), made_up, pod("real", gpus=9)]).scrape()

    wanted = scrape.by("resource", "schedrift_waiting_resource")
    assert (len(wanted), wanted[GPU], wanted["other"]) == (13, 9, 190)
