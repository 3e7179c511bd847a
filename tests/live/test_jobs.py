"""Waiting jobs on a real API server, with no Volcano running."""

from tests.harness.objects import GPU, node, queue
from tests.live.observer import until
from tests.offline.kit.gangs import queued, running

JOBS, WANTED = "schedrift_waiting_jobs", "schedrift_waiting_resource"


def test_a_job_waits_then_starves_and_its_series_return_to_0(api, serve):
    api.create_all(node("n0", gpus=8), queue("a"))
    holder = api.create_all(*running("holder", 8, "n0"))
    exporter = serve()

    (job,) = api.create_all(*queued("next", 8))
    until(lambda: exporter.scrape().nonzero("reason", JOBS, queue="a"), {"resources": 1})
    exporter.wait_for_audits(5)
    assert "job_starved" not in exporter.kinds_ever_found()

    for each in holder:
        api.delete(each)
    until(exporter.findings, [("error", "job_starved", "default/next")])
    api.delete(job)
    until(exporter.findings, [])

    assert exporter.course(JOBS, queue="a", reason="resources") == [0, 1, 0]
    assert exporter.course(JOBS, queue="a", reason="starved")[-2:] == [1, 0]
    assert exporter.course(WANTED, queue="a", object_namespace="default", resource=GPU) == [8, 0]
