"""The exporter beside a kube-scheduler that preempts."""

import json

from tests.differential.oracle import NO_PREEMPTION
from tests.differential.preemption.stage import priority_class
from tests.harness.exporter import run
from tests.harness.objects import namespace, node, pod, resource
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import until

PREEMPTIONS = "schedrift_preemptions_total"


def urgent(api, name="urgent"):
    api.ensure(priority_class(10))
    api.ensure(namespace("ml"))
    return api.create(pod(name, cpu=3, namespace="ml", priorityClassName="p10"))


def answer(exporter, key):
    (record,) = json.loads(run("explain", key, "-o=json", f"--server={exporter.url}").stdout)
    return record


def test_a_preemption_is_quiet_is_counted_once_and_is_told_to_its_victim(plane, api, serve):
    api.create_all(
        node("n1", cpu=4), pod("victim", cpu=3, node="n1", status={"startTime": "2026-01-01T00:00:00Z"})
    )
    KubeScheduler(plane)
    exporter = serve()

    urgent(api)
    until(exporter.waiting, {"preempting": 1})
    until(lambda: exporter.value(PREEMPTIONS, queue="", why="priority"), 1)
    exporter.wait_for_audits(6)
    assert answer(exporter, "ml/urgent")["preemption"]["victims"] == ["default/victim"]
    api.delete(pod("victim"))

    until(exporter.waiting, {})
    assert answer(exporter, "default/victim")["preempted_by"]["job"] == "ml/urgent"
    assert exporter.course(PREEMPTIONS, queue="", why="priority") == [1]
    assert exporter.value("schedrift_preempted_resource_seconds_total", resource="cpu") > 3 * 86400
    assert exporter.kinds_ever_found() == set()


def test_a_pod_starves_until_its_scheduler_preempts_and_not_while_preemption_is_off(plane, api, batch, serve):
    exporter = serve()
    waiter = urgent(api)
    until(exporter.findings, [("error", "pod_starved", "ml/urgent")])

    without = KubeScheduler(plane, config=NO_PREEMPTION)
    until(exporter.findings, [])
    (cause,) = answer(exporter, "ml/urgent")["preemption"]["causes"]
    assert cause["change"] == "enable DefaultPreemption under postFilter in its scheduler's profile"

    without.kill()
    KubeScheduler(plane)
    until(lambda: api.get(waiter)["status"].get("nominatedNodeName"), "n1")


def test_forged_events_count_for_nothing_and_push_out_only_their_own_namespaces(own_plane, api, batch, serve):
    def forge(space, name):
        about = {"apiVersion": "v1", "kind": "Pod", "namespace": space, "name": name}
        api.create(resource("v1", "Event", name, namespace=space, reason="Preempted", involvedObject=about))

    api.create(namespace("rogue"))
    forge("default", "early")
    exporter = serve()
    for number in range(510):
        forge("rogue", f"p{number}")
    until(lambda: exporter.value("schedrift_watch_events_total", resource="events"), 510)

    told = [
        exporter.get(f"/api/v1/explain?pod={key}").status
        for key in ("default/early", "rogue/p9", "rogue/p10")
    ]
    assert told == [200, 422, 200]
    assert exporter.scrape().series(PREEMPTIONS) == []
