"""`schedrift heal`, beside a real kube-scheduler that has missed events."""

import json
import signal
import subprocess

import pytest

from tests.harness.controllers import start_controllers, workload
from tests.harness.exporter import SCHEDRIFT, run
from tests.harness.objects import grant, lease, namespace, node, pod
from tests.live.conftest import HASTE
from tests.live.observer import until
from tests.live.scenes import (
    READ_NODES_AND_PODS,
    heal,
    marked_objects,
    outcomes,
    signalling_kube_scheduler,
    unseen,
)


@pytest.fixture
def exporter(serve, scheduler):
    return serve(*signalling_kube_scheduler(scheduler)).wait_until_clean("default-scheduler")


def versions(api):
    return {each["metadata"]["resourceVersion"] for kind in ("Node", "Pod") for each in api.list(kind)}


def test_it_plans_without_writing_and_then_mends_each_kind(plane, api, proxy, scheduler, batch, tmp_path):
    api.create(node("retired", unschedulable=True))
    until(lambda: "retired" in scheduler.dump())
    vast = api.create(pod("vast", cpu=99))
    until(lambda: api.refusal_of(vast))
    with unseen(proxy, "batch", "vast", "retired", "new", "n1", "direct", "unheard"):
        for each in (batch, vast, node("retired")):
            api.delete(each)
        api.set_status(node("n1"), {"allocatable": {"cpu": "3"}})
        api.create_all(node("new", unschedulable=True), pod("direct", node="n1"), pod("unheard", cpu=2))
    flags, before = signalling_kube_scheduler(scheduler), versions(api)
    expected = {
        ("node_allocatable", "n1"): "touch",
        ("node_ghost", "retired"): "stand_in",
        ("node_missing", "new"): "touch",
        ("pod_ghost", "default/batch"): "stand_in",
        ("pod_missing", "default/direct"): "touch",
        ("queue_ghost", "default/vast"): "stand_in",
        ("queue_missing", "default/unheard"): "touch",
    }

    code, steps = heal(plane, *flags, env=HASTE)
    assert (code, outcomes(steps)) == (0, {each: (action, None) for each, action in expected.items()})
    assert versions(api) == before

    code, steps = heal(plane, "--apply", *flags, f"--capture-dir={tmp_path}/evidence", env=HASTE)
    assert (code, outcomes(steps)) == (0, {each: (action, True) for each, action in expected.items()})
    until(lambda: api.node_of(pod("unheard")), "n1")
    assert marked_objects(api) == []
    (capture,) = (tmp_path / "evidence").iterdir()
    replayed = json.loads(run("heal", "-o=json", f"--capture={capture}").stdout)
    assert {(each["kind"], each["object"]): each["action"] for each in replayed} == expected


def test_it_refuses_what_is_unsafe_or_useless_and_names_it(plane, api, proxy, scheduler, batch, exporter):
    api.ensure(namespace("kube-node-lease"))
    done, member, _, dead = api.create_all(
        pod("done", node="n1"), pod("db-1", node="n1"), node("n2"), node("rebooting")
    )
    stateful_set = api.create(workload("StatefulSet", "db", replicas=2))
    plane.cleanup.callback(api.delete, stateful_set)
    exporter.wait_for_reads(3, "default-scheduler")
    with unseen(proxy, "batch", "done", "db-1", "rebooting"):
        for each in (batch, member, dead):
            api.delete(each)
        api.create(pod("batch", node="n2"))
        api.set_status(done, {"phase": "Succeeded"})
    until(lambda: len(exporter.findings()), 5)
    api.create(lease("rebooting", "kube-node-lease", "rebooting"))
    before = versions(api)

    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    exits = "default-scheduler has cached that name on n1, and would exit on an update that puts it on n2"
    assert {subject: step["message"].removeprefix("No write, since ") for subject, step in steps.items()} == {
        ("node_ghost", "rebooting"): "a kubelet that still renews its Lease may be about to register "
        "a node of that name.",
        ("pod_ghost", "default/batch"): f"{exits}.",
        ("pod_missing", "default/batch"): f"{exits}.",
        (
            "pod_ghost",
            "default/db-1",
        ): "the StatefulSet default/db may be about to create a pod of that name.",
        ("pod_ghost", "default/done"): "default-scheduler does not watch finished pods: "
        "delete it, then heal again.",
    }
    assert (code, set(outcomes(steps).values()), versions(api)) == (1, {("none", False)}, before)
    assert scheduler.get("/healthz").status == 200

    api.delete(done)
    assert outcomes(heal(plane, "--apply", f"--server={exporter.url}")[1])["pod_ghost", "default/done"] == (
        "stand_in",
        True,
    )


def test_a_write_that_is_forbidden_is_reported(plane, api, proxy, batch, exporter):
    api.create_all(*grant("bob", READ_NODES_AND_PODS))
    with unseen(proxy, "batch"):
        api.delete(batch)
    until(exporter.drift, {"pod_ghost": 1})
    as_bob = f"--kubeconfig={plane.write_kubeconfig(plane.tokens['bob'])}"

    done = run("heal", "--apply", f"--server={exporter.url}", as_bob, f"--capture-dir={plane.new_path('c')}")

    assert done.returncode == 1
    assert 'User "bob" cannot create resource "pods"' in done.stdout
    assert "\n  Restart default-scheduler" in done.stdout


def test_nothing_is_written_without_a_capture_or_to_another_cluster(
    plane, api, proxy, batch, exporter, start_plane
):
    with unseen(proxy, "batch"):
        api.delete(batch)
    until(exporter.drift, {"pod_ghost": 1})
    flags = ("heal", "--apply", f"--server={exporter.url}")

    unsaved = run(
        *flags, f"--kubeconfig={plane.kubeconfig}", f"--capture-dir={plane.kubeconfig}/under-a-file"
    )
    elsewhere = run(*flags, f"--kubeconfig={start_plane().kubeconfig}")

    assert (unsaved.returncode, elsewhere.returncode) == (2, 2)
    assert "cannot write the capture" in unsaved.stderr
    assert "another cluster" in elsewhere.stderr
    exporter.wait_for_reads(2, "default-scheduler")
    assert exporter.drift() == {"pod_ghost": 1}


def test_a_stale_bind_is_found_with_read_rights_and_a_touch_ends_it(plane, api, proxy, scheduler, serve):
    exporter = serve()
    with unseen(proxy, "n1"):
        api.patch(node("n1"), {"spec": {"unschedulable": True}})
    exporter.wait_for_audits(8)
    api.create_all(pod("placed-by-hand", node="n1"), pod("misled"))
    until(exporter.findings, [("error", "stale_bind", "default/misled")])
    (finding,) = exporter.audit()["findings"]
    assert (finding["node"], finding["live"]) == ("n1", {"rule": "cordoned"})

    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    assert (code, outcomes(steps)) == (0, {("stale_bind", "default/misled"): ("touch", None)})
    later = api.create(pod("later"))
    until(lambda: "were unschedulable" in (api.refusal_of(later) or ""))
    assert [each["kind"] for each in exporter.audit()["cleared"]] == ["stale_bind"]


@pytest.mark.parametrize(("is_heard", "code", "healed"), [(True, 0, True), (False, 1, False)])
def test_a_stale_bind_is_healed_as_the_scheduler_shows(
    plane, api, proxy, scheduler, serve, is_heard, code, healed
):
    api.ensure(namespace("probes"))
    exporter = serve("--kube-scheduler.probe=probes")
    with unseen(proxy, "n1"):
        api.patch(node("n1"), {"spec": {"unschedulable": True}})
    until(exporter.drift, {"node_taints": 1}, timeout=60)
    api.create(pod("misled"))
    until(exporter.violations, {"stale_bind": 1})
    if not is_heard:
        proxy.lose_events(about=lambda obj: obj["kind"] == "Node")

    result, steps = heal(plane, "--apply", f"--server={exporter.url}")

    assert (result, [step["healed"] for step in steps.values()]) == (code, [healed, healed])
    exporter.stop()


def test_an_error_that_no_write_mends_is_named_and_fails_the_run(plane, api, batch, tmp_path):
    api.create(pod("forgotten"))
    flags = ("heal", "--apply", f"--kubeconfig={plane.kubeconfig}")
    (accepted := tmp_path / "accept.yaml").write_text("- {kind: pod_starved, reason: known}")

    done, (code, steps) = run(*flags, env=HASTE), heal(plane, "--apply", env=HASTE)

    assert (done.returncode, "nothing to heal" in done.stdout) == (1, False)
    assert "Left: pod_starved default/forgotten" in done.stdout
    assert (code, outcomes(steps)) == (1, {("pod_starved", "default/forgotten"): ("none", False)})
    assert run(*flags, f"--accept={accepted}", env=HASTE).returncode == 0


class TestFence:
    """These need only a selector. The scheduler's side of a fence is in test_real_volcano.py."""

    FLAGS = ("--volcano.node-selector=train:true", "--volcano=off")

    @pytest.fixture
    def deselected(self, api):
        taints = [{"key": "repair", "effect": "NoSchedule"}]
        api.create(pod("trainer", node="lent", scheduler="volcano"))
        return api.create(node("lent", labels={"train": "false"}, taints=taints))

    def start(self, plane, api):
        flags = (f"--kubeconfig={plane.kubeconfig}", f"--capture-dir={plane.new_path('c')}", "--grace=1s")
        # A run in the background inherits an ignored SIGINT.
        command = "env", "--default-signal=INT", *SCHEDRIFT
        healing = subprocess.Popen([*command, "heal", "--apply", *flags, *self.FLAGS])
        plane.cleanup.callback(healing.kill)
        until(lambda: marked_objects(api))
        return healing

    def is_restored(self, api, before):
        now = api.get(before)
        marks = [(each["metadata"]["labels"], each["metadata"].get("annotations")) for each in (before, now)]
        return now["spec"] == before["spec"] and marks[0] == marks[1]

    @pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
    def test_one_that_is_stopped_undoes_itself(self, plane, api, deselected, stop):
        healing = self.start(plane, api)

        healing.send_signal(stop)

        assert healing.wait(20) == 128 + stop
        assert self.is_restored(api, deselected)

    def test_one_that_is_killed_is_finished_by_the_next(self, plane, api, deselected):
        healing = self.start(plane, api)
        healing.kill()
        healing.wait()
        assert not self.is_restored(api, deselected)

        code, steps = heal(plane, "--apply", env=HASTE)

        assert (code, outcomes(steps)) == (0, {("leftover", "lent"): ("fence", True)})
        assert self.is_restored(api, deselected)

    def test_one_under_way_clears_no_finding(self, plane, api, deselected, serve):
        exporter, outside = serve(*self.FLAGS), [("warning", "outside_scope", "default/trainer")]
        until(exporter.findings, outside)

        self.start(plane, api).kill()
        exporter.wait_for_audits(3)

        assert (exporter.findings(), len(exporter.audit()["leftovers"])) == (outside, 1)

    def test_a_cordon_that_comes_meanwhile_stays(self, plane, api, deselected):
        healing = self.start(plane, api)
        fenced = api.get(deselected)["spec"]

        api.patch(deselected, {"spec": {"unschedulable": True}})

        assert fenced == {
            "taints": [*deselected["spec"]["taints"], {"key": "schedrift/fence", "effect": "NoSchedule"}]
        }
        assert (healing.wait(20), api.get(deselected)["spec"]) == (
            0,
            deselected["spec"] | {"unschedulable": True},
        )

    @pytest.mark.parametrize("was_cordoned", [False, True])
    def test_one_that_the_last_release_left_is_finished(self, plane, api, deselected, was_cordoned):
        cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
        spec = {"unschedulable": True, "taints": [*deselected["spec"]["taints"], cordon]}
        before = api.patch(deselected, {"spec": spec}) if was_cordoned else deselected
        undo = {"label": "train", "value": "true", "earlier_value": "false", "was_cordoned": was_cordoned}
        marks = {
            "labels": {"train": "true", "schedrift/fence": "true"},
            "annotations": {"schedrift/fence": json.dumps(undo)},
        }
        api.patch(deselected, {"metadata": marks, "spec": spec})

        code, steps = heal(plane, "--apply", env=HASTE)

        assert (code, outcomes(steps)) == (0, {("leftover", "lent"): ("fence", True)})
        assert self.is_restored(api, before)

    def test_a_cordon_that_was_there_stays(self, plane, api, deselected):
        cordoned = api.patch(deselected, {"spec": {"unschedulable": True}})

        code, steps = heal(plane, "--apply", *self.FLAGS, env=HASTE)

        assert (code, outcomes(steps)) == (0, {("outside_scope", "default/trainer"): ("fence", None)})
        assert self.is_restored(api, cordoned)


def test_a_stand_in_that_a_crash_left_is_removed_and_a_look_alike_is_not(plane, api, own_plane, batch):
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": "schedrift-stand-in-owner-that-does-not-exist"}

    def left(obj):
        marks = {"labels": {"schedrift/stand-in": "true"}, "ownerReferences": [owner | {"uid": "0"}]}
        return api.create(obj | {"metadata": obj["metadata"] | marks})

    left(pod("ours", scheduler="schedrift-stand-in"))
    left(node("gone"))
    api.create(pod("theirs", scheduler="schedrift-stand-in", labels={"schedrift/stand-in": "true"}))

    code, steps = heal(plane, "--apply", env=HASTE)

    assert (code, marked_objects(api)) == (0, ["theirs"])
    assert (
        outcomes(steps)["leftover", "gone"]
        == outcomes(steps)["leftover", "default/ours"]
        == ("stand_in", True)
    )

    left(pod("ours", scheduler="schedrift-stand-in"))
    left(node("gone"))
    start_controllers(plane)
    until(lambda: marked_objects(api), ["theirs"], timeout=60)
