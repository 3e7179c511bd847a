"""Beside KAI itself. Needs KAI_BINARY, KAI_BINDER_BINARY and KAI_CRDS."""

import pytest

from tests.harness import programs
from tests.harness.kai import NAME, POOL, Kai, bind_request, gang, queue, start_binder
from tests.harness.objects import node, pod, resource
from tests.live.observer import until
from tests.live.scenes import heal, marked_objects, outcomes, unseen

pytestmark = pytest.mark.usefixtures("binary", "own_plane")

# KAI decides once a second.
PACE = "--interval=1s", "--grace=3s"


@pytest.fixture
def binary():
    programs.external("KAI_BINDER_BINARY")


@pytest.fixture
def kai(plane, api, proxy):
    started = Kai(plane, kubeconfig=proxy.kubeconfig)
    api.create_all(node("n1", gpus=2), queue("root"), queue("team", "root"))
    return started


def reasons(exporter):
    return {
        each["pod"].removeprefix("default/"): each["reason"] for each in exporter.audit()["unschedulable"]
    }


def test_lost_events_are_found_and_healed(plane, api, proxy, kai, serve):
    start_binder(plane)
    _, old = api.create_all(*gang("old", "team", gpus=2))
    api.create_all(node("leaving"), node("moved"))
    until(lambda: api.node_of(old))
    exporter = serve(*PACE, f"--kai={kai.url}").wait_until_clean(NAME)
    with unseen(proxy, "old-0", "leaving", "joining", "moved", "agent"):
        api.delete(old)
        api.delete(node("leaving"))
        api.create_all(node("joining"), pod("agent", node="n1"))
        api.label(node("moved"), {POOL: "other"})
    _, *members = api.create_all(*gang("next", "team", 2, gpus=1))
    expected = {
        ("node_ghost", "leaving"): ("stand_in", True),
        ("node_labels", "moved"): ("touch", True),
        ("node_missing", "joining"): ("touch", True),
        ("pod_ghost", "default/old-0"): ("stand_in", True),
        ("pod_missing", "default/agent"): ("touch", True),
    }
    starved = {("pod_starved", f"default/next-{each}") for each in (0, 1)}
    until(lambda: {each[1:] for each in exporter.findings()}, {*expected, *starved})
    assert [each["blocks"] for each in exporter.audit()["findings"] if each["blocks"]] == [
        ["default/next-0", "default/next-1"]
    ]

    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    assert (code, outcomes(steps), marked_objects(api)) == (0, expected, [])
    until(lambda: [*map(api.node_of, members)], ["n1", "n1"])
    until(exporter.findings, [])


def test_a_gang_waits_quietly_for_its_victim_which_is_told_for_whom(plane, api, kai, serve):
    start_binder(plane)
    api.create(resource("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=90))
    group, low = gang("low", "team", gpus=2)
    low["spec"]["terminationGracePeriodSeconds"] = 600
    api.create_all(group, low)
    until(lambda: api.node_of(low))
    exporter = serve(*PACE)
    _, urgent = api.create_all(*gang("urgent", "team", gpus=2, group={"priorityClassName": "urgent"}))

    until(lambda: reasons(exporter), {"urgent-0": "preempting"})
    exporter.wait_for_audits(6)
    assert exporter.audit()["waiting_jobs"][0]["preemption"]["victims"] == ["default/low"]
    # The kubelet and the garbage collector would do this.
    api.delete(low)
    api.delete(bind_request("low-0", "n1"))
    until(lambda: api.node_of(urgent))
    api.create(low)

    def preemptors():
        return [job["preempted_by"]["job"] for job in exporter.audit()["waiting_jobs"] if job["preempted_by"]]

    until(preemptors, ["default/urgent"])
    assert exporter.kinds_ever_found() == set()


def test_a_bind_request_holds_its_room_while_no_binder_runs(plane, api, kai, serve):
    api.create_all(*gang("first", "team", gpus=2))
    until(lambda: api.list("BindRequest", "scheduling.run.ai/v1alpha2"))
    api.create_all(*gang("second", "team", gpus=2))
    exporter = serve(*PACE, f"--kai={kai.url}").wait_until_clean(NAME)

    exporter.wait_for_audits(8)

    assert (reasons(exporter), exporter.kinds_ever_found()) == (
        {"first-0": "binding", "second-0": "resources"},
        set(),
    )
    assert [(each["job"], each["starts_if_ended"]) for each in exporter.audit()["waiting_jobs"]] == [
        ("default/second", ["default/first"])
    ]


def test_what_it_rightly_refuses_is_no_finding(plane, api, kai, serve):
    start_binder(plane)
    bare = resource("scheduling.run.ai/v2", "Queue", "bare", spec={"parentQueue": "root"})
    api.create_all(
        queue("capped", "root", limit=1), queue("small", "root", quota=0), queue("stray", "gone"), bare
    )
    api.create(node("pooled", gpus=8, labels={POOL: "other"}))
    config = [{"name": "settings", "configMap": {"name": "missing"}}]
    container = {"name": "main", "image": "none", "volumeMounts": [{"name": "settings", "mountPath": "/s"}]}
    api.create_all(
        *gang("over-limit", "capped", gpus=2),
        *gang("over-quota", "small", gpus=1, group={"preemptibility": "non-preemptible"}),
        *gang("in-parent", "root"),
        *gang("stray", "stray"),
        *gang("bare", "bare"),
        *gang("wide", "team", 3, gpus=1),
        *gang("for-the-pool", "team", gpus=4),
        *gang("unconfigured", "team", containers=[container], volumes=config),
        *gang("silent", "team", containers=[container], volumes=config, group={"markUnschedulable": False}),
        *gang("fraction", "team", annotations={"gpu-memory": "999999"}),
    )
    exporter = serve(*PACE, f"--kai={kai.url}").wait_until_clean(NAME)

    exporter.wait_for_audits(8)

    assert reasons(exporter) == {
        **dict.fromkeys(("over-limit-0", "in-parent-0", "stray-0", "bare-0"), "queue"),
        **dict.fromkeys(("unconfigured-0", "silent-0", "fraction-0"), "unknown"),
        **dict.fromkeys(("wide-0", "wide-1", "wide-2"), "gang"),
        "for-the-pool-0": "resources",
        "over-quota-0": "quota",
    }
    assert exporter.kinds_ever_found() == set()


def test_a_relay_follows_its_shard_and_keeps_config_maps_to_itself(
    plane, api, proxy, kubelet, kai, serve, launch, tmp_path
):
    other = Kai(plane, flags=["--partition-label-value=other"])
    api.create(node("pooled", labels={POOL: "other"}))
    api.create(resource("v1", "ConfigMap", "secrets", namespace="default", data={"password": "hunter2"}))
    api.create(pod("noted", node="n1", annotations={"note": "hunter2"}))
    kubelet.host_kai(kai)
    kubelet.host_kai(other, "kai-scheduler-other-0", shard="other")
    token = tmp_path / "token"
    token.write_text("t0ken")
    relay = launch(
        "relay",
        "--kai=portforward",
        f"--kubeconfig={plane.kubeconfig}",
        f"--web.token-file={token}",
        token="t0ken",
    )
    arguments = ["relay", "--kai=portforward", f"--web.listen-address=:{relay.port}"]
    labels = {"schedrift/relay": "kai"}
    kubelet.host(None, "relay", namespace=NAME, labels=labels, container="schedrift-relay", args=arguments)
    exporter = serve(*PACE, f"--relay.token-file={token}").wait_until_clean(NAME)
    assert "kai.scheduler/node-pool=other is not audited" in " ".join(exporter.source(NAME)["notes"])
    report = relay.get("/api/v1/report").text
    assert ("default/noted" in report, "hunter2" in report) == (True, False)

    with unseen(proxy, "noted"):
        api.delete(pod("noted"))

    until(exporter.findings, [("warning", "pod_ghost", "default/noted")])


def test_a_failover_clears_a_ghost(plane, api, proxy, serve):
    leader = Kai(plane, kubeconfig=proxy.kubeconfig, flags=["--leader-elect=true"])
    until(lambda: "get-snapshot" in leader.log)
    standby = Kai(plane, flags=["--leader-elect=true"])
    api.create_all(node("n1"), pod("old", node="n1"))
    of_leader = serve(*PACE, f"--kai={leader.url}").wait_until_clean(NAME)
    of_standby = serve(*PACE, f"--kai={standby.url}")
    with unseen(proxy, "old"):
        api.delete(pod("old"))
    until(of_leader.findings, [("warning", "pod_ghost", "default/old")])
    assert of_standby.source(NAME)["error"].endswith("a standby has no snapshot")

    leader.kill()

    until(lambda: of_standby.up(NAME), 1, timeout=60)
    of_standby.wait_until_clean(NAME)
