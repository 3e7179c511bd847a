"""Beside Kueue itself. Needs KUEUE_BINARY and KUEUE_CONFIG, and for 0.14 KUEUE_API_VERSION=v1beta1."""

import json
import shlex
import signal
import subprocess
import time

import pytest

from tests.harness import kueue, programs
from tests.harness.controllers import start_controllers
from tests.harness.exporter import run
from tests.harness.kueue import (
    Kueue,
    admitted,
    flavor,
    job,
    queues,
    resource_group,
    workload,
    workloads_by_owner,
)
from tests.harness.objects import HOSTNAME, node, pod, resource
from tests.harness.pod_lifecycle import run_pods
from tests.harness.schedulers import KubeScheduler
from tests.harness.waiting import consistently
from tests.live.observer import DRIFT, until
from tests.live.scenes import heal, outcomes

pytestmark = pytest.mark.usefixtures("binary", "own_plane")

FOUR_CPUS = resource_group(plain={"cpu": 4})
# Kueue writes a status a second after a change, so the grace must be longer than that.
PACE = "--interval=1s", "--grace=4s"

from_0_18 = pytest.mark.skipif(kueue.VERSION == "v1beta1", reason="Kueue 0.14 lacks the feature")


@pytest.fixture
def binary():
    programs.external("KUEUE_BINARY")


@pytest.fixture
def leader(plane, api, proxy):
    """Kueue behind the proxy, with Kubernetes' own scheduler, Job controller and garbage collector."""
    started = Kueue(plane, kubeconfig=proxy.kubeconfig, leader_elect=True)
    started.serve_webhooks()
    start_controllers(plane, "job,garbagecollector")
    KubeScheduler(plane)
    api.create_all(node("n1", cpu=64), flavor("plain"))
    return started


def lose(api, proxy, name, *, keeps_finalizer=False):
    """Deletes the Job, and Kueue hears nothing more of it or of its Workload."""
    held = workloads_by_owner(api)[name]
    proxy.lose_events(about=lambda each: each["metadata"]["name"] in (name, held["metadata"]["name"]))
    api.request("DELETE", api.path(job(name, "")), propagationPolicy="Background")
    until(lambda: "deletionTimestamp" in api.get(held)["metadata"], timeout=60)
    if not keeps_finalizer:
        api.patch(held, {"metadata": {"finalizers": None}})
    time.sleep(0.5)
    proxy.pass_events()
    return f"default/{held['metadata']['name']}"


@pytest.fixture
def three_queues(api, leader):
    api.create_all(
        *queues("ghost", FOUR_CPUS), *queues("orphan", FOUR_CPUS), *queues("fifo", FOUR_CPUS, strict=True)
    )
    api.create_all(job("ghost-old", "ghost", cpu=4), job("orphan-old", "orphan", cpu=4))
    api.create(job("fifo-head", "fifo", cpu=9))
    until(lambda: admitted(api), {"ghost-old", "orphan-old"})
    time.sleep(1)
    api.create_all(*(job(f"{name}-next", name, cpu=2) for name in ("ghost", "orphan", "fifo")))
    until(lambda: len(workloads_by_owner(api)), 6)


def drift(api, proxy, exporter):
    until(lambda: exporter.value(DRIFT, scheduler="kueue", kind="quota_usage"), 0)
    lost = [
        lose(api, proxy, "ghost-old"),
        lose(api, proxy, "fifo-head"),
        lose(api, proxy, "orphan-old", keeps_finalizer=True),
    ]
    expected = [
        ("error", "quota_orphan", lost[2]),
        ("error", "quota_usage", "fifo"),
        ("error", "quota_usage", "ghost"),
    ]
    until(exporter.findings, expected, timeout=40)
    return lost


NEXT = {"ghost-next", "orphan-next", "fifo-next"}


def test_lost_events_are_found_and_healed(plane, api, proxy, leader, three_queues, serve):
    if kueue.HAS_VISIBILITY:
        leader.serve_visibility()
    exporter = serve(*PACE)

    _, head, orphan = drift(api, proxy, exporter)

    keys = {name: f"default/{each['metadata']['name']}" for name, each in workloads_by_owner(api).items()}
    blocks = {each["object"]: each["blocks"] for each in exporter.audit()["findings"]}
    assert blocks == {
        "ghost": [keys["ghost-next"]],
        "fifo": [keys["fifo-next"]],
        orphan: [keys["orphan-next"]],
    }
    until(lambda: f"Kueue still holds {head}." in json.dumps(exporter.audit()), kueue.HAS_VISIBILITY)
    assert exporter.vias() == {"kueue": "status"}

    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    healed = {("quota_usage", "ghost"), ("quota_usage", "fifo"), ("quota_orphan", orphan)}
    assert (code, outcomes(steps)) == (0, dict.fromkeys(healed, ("stand_in", True)))
    until(lambda: admitted(api), NEXT)
    consistently(lambda: workloads_by_owner(api).keys(), NEXT, seconds=3)
    assert {each["metadata"]["name"] for each in api.list("Job", "batch/v1")} == NEXT
    assert exporter.kinds_ever_found() == {"quota_usage", "quota_orphan"}


def test_a_failover_clears_them(plane, api, proxy, leader, three_queues, serve):
    standby, exporter = Kueue(plane, leader_elect=True), serve(*PACE)
    drift(api, proxy, exporter)

    standby.serve_webhooks()
    leader.stop()

    until(exporter.findings, [], timeout=40)
    until(lambda: admitted(api), NEXT)


def test_the_command_in_an_orphans_remedy_frees_its_quota(plane, api, proxy, three_queues, serve):
    exporter = serve(*PACE)
    lose(api, proxy, "orphan-old", keeps_finalizer=True)
    (finding,) = until(lambda: exporter.audit()["findings"])

    _, *arguments = shlex.split(finding["remedy"].split("`")[-2])
    subprocess.run([programs.kubectl(), f"--kubeconfig={plane.kubeconfig}", *arguments], check=True)

    until(lambda: "orphan-next" in admitted(api))
    until(exporter.findings, [])


@from_0_18
def test_stale_room_in_a_topology_starves_a_job_and_a_dump_says_where(plane, api, proxy, leader, serve):
    api.create_all(
        kueue.topology("flat", HOSTNAME), flavor("tas", nodeLabels={"pool": "tas"}, topologyName="flat")
    )
    api.create_all(node("n2", labels={"pool": "tas"}), *queues("tas", resource_group(tas={"cpu": 100})))
    other = api.create(pod("other", cpu=4, node="n2"))
    time.sleep(1)
    api.create(workload("next", "tas", cpu=2))
    leader.send(signal.SIGUSR2)
    until(lambda: "Ended dump" in leader.log)
    exporter = serve(*PACE, f"--kueue={leader.log_file}", "--dump-interval=1m")
    until(lambda: [each["starts_if_ended"] for each in exporter.audit()["waiting_jobs"]], [["default/other"]])

    proxy.lose_events(about=lambda each: each["metadata"]["name"] == "other")
    api.delete(other)
    until(exporter.findings, [("error", "job_starved", "default/next")])
    proxy.pass_events()

    def with_a_new_dump():
        leader.send(signal.SIGUSR2)
        return {each["kind"]: each["blocks"] for each in exporter.audit()["findings"]}

    until(with_a_new_dump, {"job_starved": [], "node_requested": ["default/next"]})
    heal(plane, "--apply", f"--server={exporter.url}")
    until(lambda: admitted(api), {"next"})
    until(with_a_new_dump, {})


def test_a_workload_that_it_never_heard_of_starves_until_it_is_touched(plane, api, proxy, leader, serve):
    api.create_all(*queues("q", FOUR_CPUS))
    exporter = serve(*PACE)
    proxy.lose_events(about=lambda each: each["metadata"]["name"] == "unseen")
    api.create(workload("unseen", "q", cpu=1))
    until(exporter.findings, [("error", "job_starved", "default/unseen"), ("error", "quota_usage", "q")])
    proxy.pass_events()

    code, _ = heal(plane, "--apply", f"--server={exporter.url}")

    assert (code, admitted(api)) == (0, {"unseen"})


def test_what_it_refuses_for_reasons_of_its_own_is_no_finding(plane, api, leader, serve, tmp_path):
    limits = {"limits": [{"type": "Container", "max": {"cpu": "2"}, "default": {"cpu": "1"}}]}
    api.create_all(*queues("q", FOUR_CPUS), *queues("strict", FOUR_CPUS, strict=True))
    api.create_all(
        *queues("stopped", FOUR_CPUS, stopPolicy="Hold"), *queues("closed", FOUR_CPUS, namespaceSelector=None)
    )
    api.create(resource("v1", "LimitRange", "small", namespace="default", spec=limits))
    paused = workload("paused", "q", cpu=1)
    paused["spec"]["active"] = False
    time.sleep(1)
    api.create_all(
        paused,
        workload("past-limit", "strict", cpu=3, priority=1),
        workload("behind", "strict", cpu=1),
        *(workload(f"odd-{each}", "q", gpus=1) for each in "ab"),
        *(workload(name, name, cpu=1) for name in ("stopped", "closed", "nowhere")),
        pod("gated", labels={kueue.QUEUE_LABEL: "stopped"}),
    )
    token = tmp_path / "token"
    token.write_text(plane.tokens["admin"])
    exporter = serve(*PACE, f"--kueue={leader.url}", "--kueue.insecure", f"--kueue.token-file={token}")

    def reasons():
        jobs = exporter.audit()["waiting_jobs"]
        return {(each["owner"] or {}).get("name", each["job"][8:]): each["reason"] for each in jobs}

    in_queue = dict.fromkeys(("paused", "behind", "stopped", "closed", "nowhere", "gated"), "queue")
    until(reasons, in_queue | {"past-limit": "unknown", "odd-a": "quota", "odd-b": "quota"})
    exporter.wait_for_audits(12)
    assert (exporter.kinds_ever_found(), exporter.vias()) == (set(), {"kueue": "metrics"})
    story = run("explain", "gated", f"--server={exporter.url}").stdout
    assert "What must change: set stopPolicy of ClusterQueue stopped to None" in story

    api.patch(queues("stopped")[0], {"spec": {"stopPolicy": "None"}})
    api.patch(paused, {"spec": {"active": True}})
    until(lambda: admitted(api), {"stopped", "gated", "paused"})


def answers(exporter):
    jobs = exporter.audit()["waiting_jobs"]
    return {each["job"].removeprefix("default/"): (each["reason"], each["starts_if_ended"]) for each in jobs}


@pytest.mark.parametrize("added_by", ["LimitRange", "RuntimeClass"])
def test_what_it_adds_to_a_template_takes_room_in_a_topology(api, leader, serve, added_by):
    if added_by == "LimitRange":
        limits = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "3"}}]}
        api.create(resource("v1", "LimitRange", "defaults", namespace="default", spec=limits))
        spec = {}
    else:
        overhead = {"podFixed": {"cpu": "3"}}
        api.create(resource("node.k8s.io/v1", "RuntimeClass", "vm", handler="vm", overhead=overhead))
        spec = {"runtimeClassName": "vm"}
    api.create_all(
        kueue.topology("flat", HOSTNAME), flavor("tas", nodeLabels={"pool": "tas"}, topologyName="flat")
    )
    api.create_all(node("n2", labels={"pool": "tas"}), *queues("tas", resource_group(tas={"cpu": 100})))
    time.sleep(1)
    holder = api.create(workload("holder", "tas", **spec))
    until(lambda: admitted(api), {"holder"})
    api.create(workload("waiter", "tas", **spec))
    exporter = serve(*PACE)

    until(lambda: answers(exporter), {"waiter": ("resources", ["default/holder"])})
    exporter.wait_for_audits(8)
    assert (exporter.kinds_ever_found(), admitted(api)) == (set(), {"holder"})
    api.delete(holder)
    until(lambda: "waiter" in admitted(api))


def test_a_queue_that_stands_still_for_a_slow_victim_is_no_finding(plane, api, leader, serve):
    run_pods(plane)
    api.create_all(*queues("q", FOUR_CPUS, preemption={"withinClusterQueue": "LowerPriority"}))
    (victim,) = api.create_all(*kueue.pod_group("victim", "q", 1, cpu=2, terminationGracePeriodSeconds=600))
    brief = api.create(workload("brief", "q", cpu=2, priority=9))
    until(lambda: (api.get(victim)["status"]["phase"], admitted(api)), ("Running", {"victim-0", "brief"}))
    small = api.create(workload("small", "q", cpu=1))
    until(lambda: "insufficient unused quota" in json.dumps(api.get(small)))
    api.create(workload("whole", "q", cpu=4, priority=20))
    until(lambda: "deletionTimestamp" in api.get(victim)["metadata"])
    api.delete(brief)
    exporter = serve(*PACE)

    until(lambda: answers(exporter), {"whole": ("preempting", None), "small": ("queue", None)})
    exporter.wait_for_audits(8)
    assert (exporter.kinds_ever_found(), "small" in admitted(api)) == (set(), False)
    api.set_status(victim, {"phase": "Failed"})
    until(lambda: admitted(api), {"whole"})


@from_0_18
def test_concurrent_admission_is_no_finding_and_hides_no_ghost(plane, api, proxy, serve):
    Kueue(plane, kubeconfig=proxy.kubeconfig, config={"featureGates": {"ConcurrentAdmission": True}})
    policy = {"migration": {"mode": "TryPreferredFlavors"}}
    both = resource_group(fast={"cpu": 4}, slow={"cpu": 4})
    api.create_all(
        node("n1"), flavor("fast"), flavor("slow"), *queues("q", both, concurrentAdmissionPolicy=policy)
    )
    until(lambda: kueue.has_condition(api.get(queues("q")[0]), "Active"))
    for name in ("first", "second"):
        api.create(workload(f"{name}-12345", "q", cpu=4))
        until(lambda name=name: kueue.has_condition(api.get(workload(f"{name}-12345", "q")), "Admitted"))
    api.create(workload("third-12345", "q", cpu=4))
    exporter = serve(*PACE)

    exporter.wait_for_audits(8)
    assert (exporter.kinds_ever_found(), exporter.audit()["queues"][0]["used"]) == (set(), {"cpu": 8})
    assert set(answers(exporter).values()) == {("unknown", None)}

    proxy.lose_events(about=lambda each: each["metadata"]["name"].startswith("first-"))
    for each in api.list("Workload", kueue.API):
        if each["metadata"]["name"].startswith("first-"):
            api.delete(api.patch(each, {"metadata": {"finalizers": None}}))
    until(lambda: [each[1:] for each in exporter.findings()], [("quota_usage", "q")])


@from_0_18
def test_a_group_that_is_named_by_an_annotation_waits_for_its_members(api, leader, serve):
    api.create_all(*queues("q", FOUR_CPUS))
    members = kueue.pod_group("serve", "q", 2)
    for member in members:
        member["metadata"]["annotations"] |= {kueue.GROUP_LABEL: "serve"}
        member["metadata"]["labels"] = {kueue.QUEUE_LABEL: "q"}
    api.create(members[0])
    exporter = serve(*PACE)

    (told,) = json.loads(run("explain", "serve-0", "-o=json", f"--server={exporter.url}").stdout)

    assert (told["reason"], workloads_by_owner(api)) == ("gang", {})
    api.create(members[1])
    until(lambda: [each["metadata"]["name"] for each in api.list("Workload", kueue.API)], ["serve"])


def test_blocked_admission_outlasts_the_workload_that_was_told_so(plane, api, serve):
    enabled = {"enable": True} if kueue.VERSION == "v1beta1" else {}
    Kueue(plane, config={"waitForPodsReady": {"timeout": "30m", "blockAdmission": True, **enabled}})
    api.create_all(node("n1"), flavor("plain"), *queues("q", FOUR_CPUS), *queues("other", FOUR_CPUS))
    ready = api.create(workload("ready", "q", cpu=4))
    until(lambda: admitted(api), {"ready"})
    condition = {"type": "PodsReady", "status": "True", "reason": "Started", "message": ""}
    conditions = api.get(ready)["status"]["conditions"]
    api.set_status(ready, {"conditions": [*conditions, conditions[0] | condition]})
    refused = api.create(workload("refused", "q", cpu=1))
    until(lambda: "insufficient unused quota" in json.dumps(api.get(refused)))
    unready = api.create(workload("unready", "other", cpu=1))
    until(lambda: "unready" in admitted(api))
    told, exporter = api.create(workload("told", "other", cpu=1)), serve(*PACE)
    until(lambda: answers(exporter).get("told"), ("queue", None))

    api.delete(told)
    api.delete(ready)

    until(lambda: answers(exporter), {"refused": ("unknown", None)})
    exporter.wait_for_audits(8)
    assert (exporter.kinds_ever_found(), admitted(api)) == (set(), {"unready"})
    api.delete(unready)
    until(lambda: admitted(api), {"refused"})


def changes(exporter):
    jobs = exporter.audit()["waiting_jobs"]
    return [blocker["change"] for waiting in jobs for blocker in waiting["blockers"]]


def test_another_order_of_flavors_admits_a_workload_that_the_first_keeps_out(api, leader, serve):
    """With only two pod sets, Kueue finds the way by itself when it tries the next flavor."""
    big, small = {"cpu": 20}, {"cpu": 4}
    queue, *_ = api.create_all(
        *queues("q", resource_group(big=big, small=small)), flavor("big"), flavor("small")
    )
    helpers = (kueue.pod_set(name, cpu=4) for name in ("master", "server"))
    api.create(workload("tune", "q", *helpers, kueue.pod_set("worker", 2, cpu=8)))
    exporter = serve(*PACE)

    until(lambda: changes(exporter), ["list the flavor small first in ClusterQueue q"])
    consistently(lambda: admitted(api), set(), seconds=3)
    api.patch(queue, {"spec": {"resourceGroups": [resource_group(small=small, big=big)]}})

    until(lambda: admitted(api), {"tune"})


@from_0_18
def test_the_missing_label_of_a_topology_admits_the_workload(api, leader, serve):
    racked = flavor("racked", nodeLabels={"pool": "racked"}, topologyName="racks")
    api.create_all(kueue.topology("racks", "rack", HOSTNAME), racked)
    api.create_all(
        node("t1", cpu=8, labels={"pool": "racked"}), *queues("q", resource_group(racked={"cpu": 8}))
    )
    api.create(job("ring", "q", cpu=4))
    exporter = serve(*PACE)

    until(lambda: changes(exporter), ["give t1 the label rack"])
    api.label(node("t1"), {"rack": "a"})

    until(lambda: admitted(api), {"ring"})


@from_0_18
def test_a_suspended_job_gets_its_workload_once_its_namespace_is_selected(plane, api, serve):
    selector = {"matchExpressions": [{"key": "kueue", "operator": "Exists"}]}
    started = Kueue(plane, config={"managedJobsNamespaceSelector": selector})
    api.create_all(flavor("plain"), *queues("q", FOUR_CPUS))
    backup = job("backup", "q", cpu=1)
    api.create(backup | {"spec": backup["spec"] | {"suspend": True}})
    exporter = serve(*PACE)

    until(lambda: [each["state"] for each in exporter.audit()["waiting_jobs"]], ["suspended"])
    consistently(lambda: workloads_by_owner(api), {}, seconds=3)
    assert "managedJobsNamespaceSelector select its namespace" in changes(exporter)[0]
    started.kill()
    Kueue(plane)

    until(lambda: admitted(api), {"backup"})


def test_a_rival_takes_freed_quota_by_trying_its_next_flavor(api, leader, serve):
    api.create_all(flavor("small"), *queues("q", resource_group(plain={"cpu": 4}, small={"cpu": 1})))
    held = api.create(workload("held", "q", cpu=4))
    until(lambda: admitted(api), {"held"})
    parts = kueue.pod_set("master", cpu=1), kueue.pod_set("worker", cpu=4)
    first, _ = api.create_all(workload("first", "q", *parts, priority=1), workload("w", "q", cpu=4))
    exporter = serve(*PACE)

    until(lambda: answers(exporter).get("w"), ("quota", ["default/first", "default/held"]))
    api.delete(held)
    until(lambda: admitted(api), {"first"})
    api.delete(first)

    until(lambda: admitted(api), {"w"})


def test_a_job_that_is_preempted_is_told_for_whom_and_is_counted(plane, api, leader, serve):
    run_pods(plane)
    policies = {"withinClusterQueue": "LowerPriority"}
    api.create_all(*queues("a", FOUR_CPUS, preemption=policies), kueue.priority_class("high", 100))
    api.create(job("low", "a", cpu=4, terminationGracePeriodSeconds=3))
    until(lambda: [one["status"]["phase"] for one in api.list("Pod")], ["Running"])
    exporter = serve(*PACE)

    api.create(job("urgent", "a", cpu=4, labels={kueue.PRIORITY_LABEL: "high"}))
    until(lambda: admitted(api), {"urgent"})
    until(lambda: exporter.value("schedrift_preemptions_total", queue="a", why="priority"), 1)
    exporter.wait_for_audits(5)

    (low,) = exporter.audit()["waiting_jobs"]
    assert (low["preempted_by"]["owner"]["name"], low["preempted_by"]["why"]) == ("urgent", "priority")
    assert exporter.course("schedrift_preemptions_total", queue="a", why="priority") == [0, 1]
    assert exporter.value("schedrift_preempted_resource_seconds_total", queue="a", resource="cpu") > 0
    assert exporter.kinds_ever_found() == set()


def test_deleting_a_victim_that_keeps_its_quota_starts_its_preemptor(plane, api, leader, serve):
    """No controller stops a Workload that has no job."""
    api.create_all(*queues("a", FOUR_CPUS, preemption={"withinClusterQueue": "LowerPriority"}))
    low = api.create(workload("low", "a", cpu=4))
    until(lambda: admitted(api), {"low"})
    api.create(workload("urgent", "a", cpu=4, priority=9))
    until(lambda: kueue.has_condition(api.get(low), "Evicted"))
    exporter = serve(*PACE)
    assert exporter.audit()["waiting_jobs"][0]["reason"] == "preempting"

    long_ago = {"lastTransitionTime": "2026-01-01T00:00:00Z"}
    api.set_status(low, {"conditions": [one | long_ago for one in api.get(low)["status"]["conditions"]]})
    until(exporter.findings, [("warning", "job_starved", "default/urgent")])
    api.delete(low)

    until(lambda: admitted(api), {"urgent"})
    until(exporter.findings, [])
