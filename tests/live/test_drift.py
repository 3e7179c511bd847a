"""`serve` beside a real kube-scheduler that loses watch events."""

import pytest

from tests.harness.objects import node, pod
from tests.live.observer import DRIFT, until
from tests.live.scenes import (
    delete_unseen,
    make_a_pod_starve,
    scraping_kube_scheduler,
    signalling_kube_scheduler,
)

NAME = "default-scheduler"


def test_each_lost_event_goes_0_1_0_and_no_series_is_ever_lost(api, proxy, batch, scheduler, serve):
    shrinking, leaving = api.create_all(node("shrinking", gpus=2), node("leaving"))
    until(lambda: "Node name: leaving" in scheduler.dump())
    exporter = serve(*signalling_kube_scheduler(scheduler)).wait_until_clean(NAME)
    kinds = exporter.scrape().by("kind", DRIFT)

    proxy.lose_events()
    api.delete(batch)
    api.delete(leaving)
    api.create_all(node("joining"), pod("agent", node="n1"))
    api.set_status(shrinking, {"allocatable": {"nvidia.com/gpu": "1"}})
    drift = {"node_allocatable": 1, "node_ghost": 1, "node_missing": 1, "pod_ghost": 1, "pod_missing": 1}
    until(exporter.drift, drift)
    assert exporter.findings() == [
        ("warning", "node_allocatable", "shrinking"),
        ("warning", "node_ghost", "leaving"),
        ("warning", "node_missing", "joining"),
        ("warning", "pod_ghost", "default/batch"),
        ("warning", "pod_missing", "default/agent"),
    ]

    proxy.heal()
    exporter.wait_until_clean(NAME)
    courses = {kind: exporter.course(DRIFT, kind=kind) for kind in kinds}
    assert courses == {kind: [0, 1, 0] if kind in drift else [0] for kind in kinds}
    assert exporter.findings() == []


def test_its_metrics_show_a_lost_pod_event_with_no_signal(api, proxy, batch, scheduler, serve):
    api.create(pod("web", node="n1"))
    exporter = serve(*scraping_kube_scheduler(scheduler)).wait_until_clean(NAME)

    delete_unseen(api, proxy, batch)
    until(lambda: exporter.drift(kind="pod_ghost"), {"pod_ghost": 1})
    proxy.heal()
    exporter.wait_until_clean(NAME)

    assert exporter.course(DRIFT, kind="pod_ghost") == [0, 1, 0]
    assert exporter.vias() == {NAME: "metrics"}
    assert "Dump of" not in scheduler.log


def test_a_starving_pod_brings_the_dump_forward_and_names_the_ghost(api, proxy, batch, scheduler, serve):
    exporter = serve(*signalling_kube_scheduler(scheduler), "--dump-interval=1h").wait_until_clean(NAME)

    starved = pod("starved", cpu=3)
    make_a_pod_starve(api, proxy, batch, starved)
    until(
        exporter.findings,
        [("error", "pod_ghost", "default/batch"), ("error", "pod_starved", "default/starved")],
    )
    scrape = exporter.scrape()
    assert scrape.value("schedrift_blocked_pods", scheduler=NAME) == 1
    assert scrape.value("schedrift_misbooked_capacity", resource="cpu", direction="withheld") == 3
    assert exporter.waiting() == {"starved": 1}

    proxy.heal()
    until(lambda: api.node_of(starved), "n1")
    until(exporter.findings, [])
    assert exporter.course("schedrift_blocked_pods", scheduler=NAME) == [0, 1, 0]


@pytest.mark.parametrize("reading", [signalling_kube_scheduler, scraping_kube_scheduler])
def test_values_hold_when_the_scheduler_dies(api, proxy, batch, scheduler, serve, reading):
    api.create(pod("web", node="n1"))
    delete_unseen(api, proxy, batch)
    exporter = serve(*reading(scheduler))
    until(lambda: exporter.drift(kind="pod_ghost"), {"pod_ghost": 1})

    scheduler.kill()
    until(lambda: exporter.up(NAME), 0)
    exporter.wait_for_audits(5)

    assert exporter.course(DRIFT, kind="pod_ghost") == [1]
    assert exporter.up("cluster") == 1
    assert exporter.source(NAME)["error"]


def test_our_restart_during_a_drift_never_shows_a_0(api, proxy, batch, scheduler, serve):
    exporter = serve(*signalling_kube_scheduler(scheduler)).wait_until_clean(NAME)
    delete_unseen(api, proxy, batch)
    until(exporter.drift, {"pod_ghost": 1})
    assert exporter.stop() == 0

    successor = serve(*signalling_kube_scheduler(scheduler), "--grace=4s")
    until(lambda: successor.audit()["in_doubt"], [{"scheduler": NAME, "kind": "pod_ghost"}])
    until(successor.drift, {"pod_ghost": 1})

    assert successor.course(DRIFT, kind="pod_ghost") == [1]
    assert successor.course("schedrift_findings", check="cache", level="warning") == [1]
    assert successor.course(DRIFT, kind="node_ghost") == [0]
