"""Beside Volcano itself, which keeps a node that leaves its selector.

Needs VOLCANO_BINARY and VOLCANO_CRDS.
"""

import json

import pytest

from tests.harness import crds, programs
from tests.harness.objects import GPU, container, node, pod, pod_group, queue, volcano_pod
from tests.harness.schedulers import Volcano
from tests.harness.waiting import eventually
from tests.live.observer import DRIFT, until
from tests.live.scenes import delete_unseen, heal, marked_objects, outcomes, signalling_volcano, unseen
from tests.offline.kit.forgeries import FORGERIES
from tests.offline.kit.shapes import meta

pytestmark = pytest.mark.usefixtures("binary", "own_plane")


@pytest.fixture
def binary():
    """Skips before a control plane is started in vain."""
    programs.external("VOLCANO_BINARY")


@pytest.fixture
def volcano(plane, api, kubelet):
    """It selects the nodes `busy`, where it placed a pod, and `idle`, whose only pod is not its own."""
    api.create_all(
        *(node(name, labels={"train": "true"}) for name in ("busy", "idle")), pod("agent", node="idle")
    )
    volcano = Volcano(plane, flags=["--node-selector=train:true"], isolated=True)
    kubelet.host_volcano(volcano)
    place(api, "trainer", on="busy")
    return volcano


def place(api, job, on):
    member = volcano_pod(f"{job}-0", job, nodeSelector={"kubernetes.io/hostname": on})
    api.create_all(pod_group(job), member)
    until(lambda: api.node_of(member), on)


@pytest.mark.parametrize("dump", ["json", "log"])
@pytest.mark.parametrize("source", ["process", "exec"])
def test_deselected_nodes_are_found_and_clear(api, volcano, serve, source, dump):
    flags = (
        signalling_volcano(volcano, dump)
        if source == "process"
        else ("--volcano=exec", f"--volcano.dump={dump}")
    )
    exporter = serve(*flags).wait_until_clean("volcano")

    for name in ("busy", "idle"):
        api.label(node(name), {"train": None})
    until(
        exporter.findings,
        [
            ("warning", "node_deselected_busy", "busy"),
            ("warning", "node_deselected_idle", "idle"),
            ("warning", "outside_scope", "default/trainer-0"),
        ],
    )
    for name in ("busy", "idle"):
        api.label(node(name), {"train": "true"})
    until(exporter.findings, [])

    assert exporter.course(DRIFT, kind="node_deselected_busy") == [0, 1, 0]
    assert exporter.course(DRIFT, kind="node_deselected_idle") == [0, 1, 0]
    assert exporter.stop() == 0
    until(lambda: list(volcano.dump_dir.iterdir()), [])


def test_a_pod_bound_after_its_node_left_the_scope_is_an_error(api, volcano, serve):
    exporter = serve("--volcano=exec", "--dump-interval=1h").wait_until_clean("volcano")
    api.patch(node("idle"), {"metadata": {"labels": {"train": None}}, "spec": {"unschedulable": True}})
    until(exporter.findings, [("warning", "node_deselected_idle", "idle")])

    exporter.wait_for_audits(5)
    place(api, "late", on="idle")

    until(
        exporter.findings,
        [
            ("error", "outside_scope", "default/late-0"),
            ("error", "stale_bind", "default/late-0"),
            ("warning", "node_deselected_busy", "idle"),
        ],
    )


@pytest.mark.parametrize("dump", ["json", "log"])
def test_resources_that_it_counts_in_its_own_way_are_no_drift(api, volcano, serve, dump):
    half = [container(requests={"kubernetes.io/batch-cpu": "500m"})]
    api.create_all(
        node(
            "odd", labels={"train": "true"}, allocatable={"kubernetes.io/batch-cpu": "2200m", "count/gpu": 1}
        ),
        *(pod(name, node="odd", containers=half) for name in "pqr"),
    )

    exporter = serve(*signalling_volcano(volcano, dump)).wait_until_clean("volcano")
    exporter.wait_for_reads(3, "volcano")

    assert exporter.kinds_ever_found() == set()


def test_a_gang_that_cannot_start_whole_is_not_starved(api, volcano, serve):
    exporter = serve("--volcano=exec").wait_until_clean("volcano")

    api.create_all(
        pod_group("gang", min_member=3), *(volcano_pod(f"gang-{n}", "gang", cpu=3) for n in range(3))
    )
    until(exporter.waiting, {"gang": 3})
    exporter.wait_for_reads(3, "volcano")

    assert exporter.findings() == []


@pytest.mark.parametrize("dump", ["json", "log"])
def test_no_annotation_or_amount_blinds_or_alarms_it(api, volcano, serve, dump):
    api.create(queue("boundless", capability={"cpu": "1e100"}))
    for number, text in enumerate(FORGERIES.values()):
        job = f"odd-{number}"
        printed = {f"volcano.sh/{key}": text for key in ("task-spec", "numa-topology-policy")}
        annotations = {"scheduling.k8s.io/group-name": job, **printed}
        api.create(meta(pod_group(job), annotations=printed))
        api.create(pod(f"{job}-0", node="busy", scheduler="volcano", annotations=annotations))
        api.create(pod(f"{job}-1", cpu=9, scheduler="volcano", annotations=annotations))
    api.create(pod("boundless", node="busy", memory="1e102"))
    exporter = serve(*signalling_volcano(volcano, dump)).wait_until_clean("volcano")

    api.label(node("idle"), {"train": None})

    until(exporter.findings, [("warning", "node_deselected_idle", "idle")])
    assert exporter.kinds_ever_found() == {"node_deselected_idle"}
    assert exporter.total("schedrift_source_failures_total") == 0


@pytest.mark.parametrize("dump", ["json", "log", None])
def test_a_fenced_node_gets_no_new_job_and_keeps_its_pods(plane, api, volcano, serve, dump):
    exporter = serve(*(signalling_volcano(volcano, dump) if dump else ()))
    before, trainer = api.label(node("busy"), {"train": None}), api.get(pod("trainer-0"))
    outside = ("warning", "outside_scope", "default/trainer-0")
    until(exporter.findings, [("warning", "node_deselected_busy", "busy")] * bool(dump) + [outside])

    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    fenced = {("node_deselected_busy", "busy"): ("fence", True)} if dump else {outside[1:]: ("fence", None)}
    assert (code, outcomes(steps)) == (0, fenced)
    assert exporter.findings() == [("info", "node_deselected_busy", "busy")] * bool(dump) + [outside]
    pinned = volcano_pod("next-0", "next", nodeSelector={"kubernetes.io/hostname": "busy"})
    api.create_all(pod_group("next"), pinned)
    until(lambda: "untolerated taint" in (api.refusal_of(pinned) or ""))
    place(api, "elsewhere", on="idle")
    after = api.get(before)
    assert (after["spec"], after["metadata"]["labels"]) == (before["spec"], before["metadata"]["labels"])
    assert (api.get(trainer), api.node_of(pinned), marked_objects(api)) == (trainer, None, [])


def test_a_missed_deletion_shows_in_the_queue_and_is_healed_with_api_access_alone(
    plane, api, proxy, kubelet, serve, tmp_path
):
    settings = tmp_path / "scheduler.conf"
    plugins = [{"name": each} for each in ("gang", "predicates", "proportion")]
    settings.write_text(json.dumps({"actions": "enqueue, allocate", "tiers": [{"plugins": plugins}]}))
    api.create(node("n1", cpu=16))
    kubelet.host_volcano(Volcano(plane, kubeconfig=proxy.kubeconfig, flags=[f"--scheduler-conf={settings}"]))
    api.create(queue("nlp", capability={"cpu": "4"}))
    exporter = serve("--grace=4s")
    first, second = (volcano_pod(f"{job}-0", job, cpu=3) for job in ("first", "second"))
    api.create_all(pod_group("first", queue="nlp"), first)
    until(lambda: api.node_of(first))
    until(lambda: exporter.value(DRIFT, kind="quota_usage"), 0)

    with unseen(proxy, "first-0"):
        api.delete(first)
    api.create_all(pod_group("second", queue="nlp"), second)
    until(exporter.findings, [("error", "pod_starved", "default/second-0"), ("error", "quota_usage", "nlp")])
    assert [each["blocks"] for each in exporter.audit()["findings"]] == [[], ["default/second-0"]]

    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    assert (code, outcomes(steps)) == (0, {("quota_usage", "nlp"): ("stand_in", True)})
    until(lambda: api.node_of(second), "n1")
    assert exporter.course(DRIFT, kind="quota_usage") == [0, 1, 0]


def test_jobs_that_come_and_go_give_no_quota_finding(api, volcano, serve):
    exporter = serve("--grace=4s")
    for number in range(25):
        members = [volcano_pod(f"job-{number}-{n}", f"job-{number}", memory="1.1Gi") for n in range(2)]
        group = api.create_all(pod_group(f"job-{number}", min_member=2), *members)[0]
        until(lambda members=members: all(map(api.node_of, members)))
        api.set_status(members[0], {"phase": "Succeeded"})
        api.delete(members[1], grace=30 * (number % 5 == 0))
        if number % 2:
            api.delete(group)
    exporter.wait_for_audits(25)

    assert (exporter.value(DRIFT, kind="quota_usage"), exporter.kinds_ever_found()) == (0, set())


@pytest.mark.parametrize("dump", ["json", "log"])
def test_the_agent_scheduler_misses_a_deletion(plane, api, proxy, batch, serve, dump):
    api.install(*crds.in_folder(programs.external("VOLCANO_CRDS")))
    (program := plane.new_path("agent") / "vc-agent-scheduler").parent.mkdir()
    program.symlink_to(programs.external("VOLCANO_AGENT_BINARY"))
    flags = f"--kubeconfig={proxy.kubeconfig}", f"--cache-dump-dir={program.parent}", "--leader-elect=false"
    agent = plane.spawn("agent", [program, *flags], env={"DEBUG_SOCKET_DIR": program.parent})
    exporter = serve(f"--volcano-agent=process:{agent.pid}", f"--volcano-agent.dump={dump}")
    exporter.wait_until_clean("agent-scheduler")

    delete_unseen(api, proxy, batch)

    until(exporter.drift, {"pod_ghost": 1})


def test_a_ghost_pod_group_is_named_with_its_room_and_healed_unattended(plane, api, proxy, serve, tmp_path):
    api.create(node("n", cpu=64, gpus=16))
    volcano = Volcano(plane, kubeconfig=proxy.kubeconfig)
    old = api.create(pod_group("old", minResources={GPU: "16"}))
    until(lambda: api.get(old).get("status", {}).get("phase"), "Inqueue")
    watching = serve(*signalling_volcano(volcano)).wait_until_clean("volcano")
    with unseen(proxy, "old"):
        api.delete(old)
    new = api.create(pod_group("new", minResources={GPU: "16"}))

    until(watching.findings, [("error", "job_ghost", "default/old"), ("error", "job_starved", "default/new")])
    assert watching.audit()["findings"][0]["blocks"] == ["default/new"]
    assert watching.value("schedrift_misbooked_capacity", resource=GPU, direction="withheld") == 16
    until(lambda: watching.value("schedrift_drift_blocked_job_seconds_total", queue="default"))
    watching.close()

    serve(*signalling_volcano(volcano), "--heal", f"--capture-dir={tmp_path}/evidence")

    until(lambda: api.get(new)["status"]["phase"], "Inqueue")
    until(lambda: [group["metadata"]["name"] for group in api.list("PodGroup")], ["new"])


def test_a_fence_that_was_cut_short_is_finished_by_the_next_replica(api, volcano, serve, tmp_path):
    flags = (
        *signalling_volcano(volcano),
        "--heal",
        "--heal.action=fence",
        f"--capture-dir={tmp_path}/evidence",
    )
    exporter = serve(*flags, "--volcano.node-selector=train:true").wait_until_clean("volcano")
    api.label(node("idle"), {"train": None})
    eventually(lambda: marked_objects(api), ["idle"], every=0.02)

    exporter.close()
    assert marked_objects(api) == ["idle"]
    serve(*flags, "--volcano.node-selector=train:true")

    until(lambda: marked_objects(api), [])
    assert "train" not in api.get(node("idle"))["metadata"]["labels"]
    assert not api.get(node("idle"))["spec"].get("taints")
