"""Kueue's objects on a real API server, with statuses as Kueue writes them."""

import json
from pathlib import Path

import pytest

from tests.harness import crds, kueue
from tests.harness.objects import HOSTNAME, node
from tests.live.observer import until
from tests.live.scenes import heal
from tests.offline.kit.workloads import FINALIZER, FOUR_CPUS, booking, holding, refused

pytestmark = pytest.mark.usefixtures("own_plane")


def test_nothing_of_theirs_is_asked_for_until_kueue_is_installed_and_then_its_drift_is_found(
    plane, api, proxy, serve
):
    api.create(node("n1"))
    exporter = serve(kubeconfig=proxy.kubeconfig)
    exporter.wait_for_audits(2)
    assert {"workloads", "clusterqueues", "bindrequests"} & {name for _, name in proxy.requests} == set()
    assert exporter.vias() == {}

    api.install(*crds.KUEUE)
    owner = api.create(kueue.job("owner", "a", cpu=4))
    reference = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "name": "owner",
        "uid": owner["metadata"]["uid"],
        "controller": True,
    }
    held = holding("job-owner-12345", "a", 4)
    held["metadata"] |= {"ownerReferences": [reference], "finalizers": [FINALIZER]}
    queue, local = kueue.queues("a", FOUR_CPUS)
    in_use = [{"name": "plain", "resources": [{"name": "cpu", "total": "4"}]}]
    queue["status"] = {
        "pendingWorkloads": 1,
        "reservingWorkloads": 1,
        "admittedWorkloads": 1,
        "flavorsReservation": in_use,
    }
    api.create_all(kueue.flavor("plain"), local, held, refused(kueue.workload("next", "a", cpu=1)), queue)
    until(
        lambda: [each["starts_if_ended"] for each in exporter.audit()["waiting_jobs"]],
        [["default/job-owner-12345"]],
    )
    assert exporter.vias() == {"kueue": "status"}

    api.request("DELETE", api.path(owner), propagationPolicy="Background")
    until(exporter.findings, [("error", "quota_orphan", "default/job-owner-12345")])
    api.patch(held, {"metadata": {"finalizers": None}})
    api.delete(held)
    until(exporter.findings, [("error", "quota_usage", "a")])

    _, steps = heal(plane, f"--server={exporter.url}")
    assert "unusable Workload named default/job-owner-12345" in steps["quota_usage", "a"]["message"]
    assert exporter.value("schedrift_blocked_pods", scheduler="kueue") == 1
    assert exporter.kinds_ever_found() == {"quota_orphan", "quota_usage"}


@pytest.mark.parametrize(("version", "types"), [("v1beta1", crds.KUEUE_V1BETA1), ("v1beta2", crds.KUEUE)])
def test_heal_writes_in_the_one_version_that_is_served(plane, api, serve, version, types):
    api.install(*types)
    held = holding("lost", "a", 4)
    objects = kueue.flavor("plain"), held, *booking(kueue.queues("a", FOUR_CPUS), cpu=4, reserving=1)
    _, held, *_ = api.create_all(*(obj | {"apiVersion": f"{kueue.GROUP}/{version}"} for obj in objects))
    exporter = serve()
    until(exporter.vias, {"kueue": "status"})
    api.delete(held)
    until(exporter.findings, [("warning", "quota_usage", "a")])
    workloads = f"/apis/{kueue.GROUP}/{version}/workloads"
    since = api.request("GET", workloads)["metadata"]["resourceVersion"]

    heal(plane, "--apply", f"--server={exporter.url}")

    stream = api.request("GET", workloads, raw=True, watch=1, resourceVersion=since, timeoutSeconds=1)
    events = [json.loads(line) for line in stream.splitlines()]
    assert [(event["type"], event["object"]["metadata"]["name"]) for event in events] == [
        ("ADDED", "lost"),
        ("DELETED", "lost"),
    ]


def test_a_workload_that_our_own_watch_missed_is_no_ghost_of_kueues(api, proxy, serve):
    api.install(*crds.KUEUE)
    queue, local = kueue.queues("a", FOUR_CPUS)
    api.create_all(node("n1"), kueue.flavor("plain"), local, queue)
    exporter = serve("--grace=8s", kubeconfig=proxy.kubeconfig)
    until(lambda: proxy.requests["watch", "workloads"])

    proxy.lose_events(about=lambda each: each["kind"] == "Workload")
    api.create(refused(kueue.workload("next", "a", cpu=9)))
    api.patch(queue, {"status": {"pendingWorkloads": 1, "reservingWorkloads": 0, "admittedWorkloads": 0}})

    until(lambda: len(exporter.audit()["waiting_jobs"]), 1)
    assert exporter.total("schedrift_watch_repairs_total", resource="workloads") == 1
    assert exporter.kinds_ever_found() == set()


def test_only_room_that_is_sure_starves_a_workload_in_a_topology(api, serve):
    api.install(*crds.KUEUE)
    for found in json.loads((Path(__file__).parents[1] / "cases/kueue-tas-limitrange.json").read_text())[
        "items"
    ]:
        for key in ("uid", "resourceVersion"):
            del found["metadata"][key]
        if found["kind"] != "Pod":
            api.create(found)
    api.create_all(node("n2", cpu=64, memory="64Gi", labels={"pool": "b"}), kueue.topology("hosts", HOSTNAME))
    api.create(kueue.flavor("b", nodeLabels={"pool": "b"}, topologyName="hosts"))
    api.create_all(*kueue.queues("b", kueue.resource_group(b={"cpu": 64})))
    no_room = 'topology "hosts" doesn\'t allow to fit any of 1 pod(s). Total nodes: 1; excluded: '
    one = kueue.pod_set(cpu=1)
    for name, excluded, pod_sets in (
        ("sure", 'resource "cpu": 1', [one]),
        ("no-quota-of-it", 'resource "memory": 1', [one]),
        ("two-pod-sets", 'resource "cpu": 1', [one, kueue.pod_set("side", cpu=1)]),
        ("by-a-plugin", "schedulerLibraryNoFit: 1", [one]),
    ):
        api.create(refused(kueue.workload(name, "b", *pod_sets), no_room + excluded))

    exporter = serve()

    until(exporter.findings, [("error", "job_starved", "default/sure")])
    assert {each["job"]: each["reason"] for each in exporter.audit()["waiting_jobs"]} == {
        "lab/waiter": "resources",
        "default/sure": "starved",
        **dict.fromkeys(("default/no-quota-of-it", "default/two-pod-sets", "default/by-a-plugin"), "unknown"),
    }
