"""`serve --heal`, beside a real kube-scheduler that has missed events."""

import json

import pytest

from tests.harness.exporter import run
from tests.harness.objects import node, pod, resource
from tests.harness.proxy import Proxy
from tests.live.observer import until
from tests.live.scenes import marked_objects, signalling_kube_scheduler, unseen

NAME = "default-scheduler"
LEASE = resource("coordination.k8s.io/v1", "Lease", "schedrift-heal", namespace="default")
NEW_NODES = [f"new-{number}" for number in range(5)]


@pytest.fixture
def healer(serve, scheduler, tmp_path):
    def start(*flags, **options):
        flags += "--heal", f"--capture-dir={tmp_path}/evidence", "--interval=1s"
        return serve(*signalling_kube_scheduler(scheduler), *flags, **options)

    return start


def results(exporter):
    return exporter.scrape().nonzero("result", "schedrift_heals_total")


def writes(api):
    return sum(json.loads(api.get(LEASE)["metadata"]["annotations"]["schedrift/state"])["writes"].values())


def events(api):
    since = api.get(LEASE)["metadata"]["creationTimestamp"]
    ours = api.list("Event", fieldSelector="involvedObject.name=schedrift-heal")
    return sorted(one["reason"] for one in ours if one["metadata"]["creationTimestamp"] >= since)


def test_of_two_replicas_one_saves_the_evidence_and_heals(api, proxy, batch, healer, tmp_path):
    replicas = [healer().wait_until_clean(NAME) for _ in range(2)]

    with unseen(proxy, "batch", "new"):
        api.delete(batch)
        api.create(node("new", unschedulable=True))
    waiting = api.create(pod("next", cpu=3))

    until(lambda: api.node_of(waiting), "n1")
    until(lambda: [*map(results, replicas)], [{"healed": 2}, {}])
    assert (writes(api), events(api), marked_objects(api)) == (2, ["StandIn", "Touch"], [])
    first = min((tmp_path / "evidence").iterdir())
    assert json.loads(run("audit", "-o=json", f"--capture={first}").stdout)["findings"]


def test_it_pauses_while_the_watch_is_broken_also_after_a_restart_and_then_goes_on(plane, api, proxy, healer):
    exporter = healer().wait_until_clean(NAME)
    proxy.lose_events(about=lambda obj: obj["metadata"]["name"] in NEW_NODES)
    api.create_all(*map(node, NEW_NODES))

    until(lambda: exporter.value("schedrift_heal_paused", scheduler=NAME), 1, timeout=60)
    assert results(exporter) == {"failed": 3}
    assert "Healing of default-scheduler is paused" in exporter.audit()["notes"][0]

    exporter.close()
    exporter = healer()
    until(lambda: exporter.value("schedrift_heal_paused", scheduler=NAME), 1)
    proxy.pass_events()

    until(lambda: results(exporter), {"healed": 5}, timeout=60)
    assert exporter.value("schedrift_heal_paused", scheduler=NAME) == 0
    assert [one for one in events(api) if one != "Touch"] == ["Paused", "Resumed"]


def test_the_budget_outlasts_a_restart_and_a_pause_can_be_ended(plane, api, proxy, healer):
    exporter = healer("--heal.budget=2").wait_until_clean(NAME)
    with unseen(proxy, *NEW_NODES):
        api.create_all(*map(node, NEW_NODES))
    until(lambda: results(exporter), {"healed": 2})

    exporter.close()
    state = json.loads(api.get(LEASE)["metadata"]["annotations"]["schedrift/state"])
    state["paused"] = {NAME: {"since": 2**33, "last_try": 2**33}}
    api.patch(LEASE, {"metadata": {"annotations": {"schedrift/state": json.dumps(state)}}})
    exporter = healer("--heal.budget=2")

    until(lambda: exporter.value("schedrift_unhealed_findings", scheduler=NAME), 3)
    assert "Nothing is being healed: the budget of 2 writes an hour is used up." in exporter.audit()["notes"]
    assert run("heal", "--resume", f"--kubeconfig={plane.kubeconfig}").returncode == 0
    until(lambda: exporter.value("schedrift_heal_paused", scheduler=NAME), 0)
    assert writes(api) == 2


def test_an_action_that_is_not_turned_on_is_refused(api, proxy, batch, healer):
    exporter = healer("--heal.action=touch").wait_until_clean(NAME)

    with unseen(proxy, "batch"):
        api.delete(batch)

    until(lambda: exporter.value("schedrift_unhealed_findings", scheduler=NAME), 1)
    assert (results(exporter), events(api)) == ({"refused": 1}, ["Refused"])


@pytest.mark.parametrize("action", ["touch", "stand_in"])
def test_what_a_killed_replica_left_is_taken_back_by_the_next(plane, api, proxy, batch, healer, action):
    own = Proxy(plane)
    exporter = healer(kubeconfig=own.kubeconfig).wait_until_clean(NAME)
    own.after_a_write(exporter.kill)
    with unseen(proxy, "new" if action == "touch" else "batch"):
        api.create(node("new")) if action == "touch" else api.delete(batch)
    until(lambda: marked_objects(api))

    healer()

    until(lambda: marked_objects(api), [])
