"""Heals and probes on a cluster as sites run it: with controllers, quotas and admission policies."""

import re
import shlex
import subprocess

import pytest

from tests.harness import programs
from tests.harness.admission import FINALIZER, MUTATING_POLICIES, adding_a_finalizer, denying
from tests.harness.controllers import start_controllers, workload
from tests.harness.exporter import SCHEDRIFT, run
from tests.harness.objects import container, grant, namespace, node, pod, resource, rule
from tests.harness.schedulers import KubeScheduler
from tests.live.conftest import HASTE
from tests.live.observer import DRIFT, until
from tests.live.scenes import (
    READ_NODES_AND_PODS,
    heal,
    marked_objects,
    outcomes,
    signalling_kube_scheduler,
    unseen,
)

SELECTOR = ("--volcano.node-selector=train:true", "--volcano=off")
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
TOLERATES_ALL = {"tolerations": [{"operator": "Exists"}]}


@pytest.fixture
def plane(start_plane):
    plane = start_plane(flags=MUTATING_POLICIES)
    start_controllers(plane, "daemonset,garbagecollector,podgc,resourcequota,statefulset")
    return plane


@pytest.fixture
def site(plane, api, proxy):
    """A scheduler behind the proxy, a DaemonSet on every node, and a StatefulSet."""
    api.create_all(node("n1", cpu=16), *(node(f"old-{n}", cpu="50m") for n in range(3)))
    scheduler = KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    api.create(workload("StatefulSet", "db", replicas=2, podManagementPolicy="Parallel"))
    on_linux = {"cpu": None, "nodeSelector": {"agent": "true"}} | TOLERATES_ALL
    api.create(workload("DaemonSet", "agent", pod=on_linux))
    api.label(node("n1"), {"agent": "true"})
    until(lambda: len(bound_pods(api)), 3)
    return scheduler


def bound_pods(api):
    running = (found for found in api.list("Pod") if "deletionTimestamp" not in found["metadata"])
    return {found["metadata"]["uid"] for found in running if found["spec"].get("nodeName")}


def guarded_namespace(api, name, limits=None):
    """It has two pods, `gone` and `stays`, and a quota that `stays` uses up once the other has gone."""
    api.create(namespace(name))
    amounts = {"cpu": "1", "memory": "1Gi"}
    main = container(resources={"requests": amounts, "limits": amounts})
    gone, _ = api.create_all(*(pod(p, namespace=name, node="n1", containers=[main]) for p in (name, "stays")))
    hard = {"requests.cpu": "2" if limits else "1", "limits.memory": "2Gi" if limits else "1Gi"}
    quota = api.create(resource("v1", "ResourceQuota", "team", namespace=name, spec={"hard": hard}))
    if limits:
        api.create(resource("v1", "LimitRange", "team", namespace=name, spec={"limits": limits}))
    api.label(namespace(name), RESTRICTED)
    until(lambda: api.get(quota)["status"].get("used"))
    return gone


def lend(api, name, value):
    """A node that has left Volcano's selector, and still runs a pod of Volcano."""
    labels = {"lent": name} | ({"train": value} if value else {})
    return api.create_all(
        node(name, labels=labels), pod(f"on-{name}", node=name, scheduler="volcano"),
    )[0]  # fmt: skip


def only_on(name, *requirements):
    term = {"matchExpressions": [{"key": "lent", "operator": "In", "values": [name]}, *requirements]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"affinity": {"nodeAffinity": required}}


def pod_of(api, daemon_set):
    found = until(lambda: api.list("Pod", labelSelector=f"app={daemon_set}"))[0]
    until(lambda: api.node_of(found))
    return f"default/{found['metadata']['name']}"


def follow(plane, message):
    """Runs the kubectl command that a message gives."""
    _, *arguments = shlex.split(re.search("`(kubectl .+?)`", message)[1])
    subprocess.run([programs.kubectl(), f"--kubeconfig={plane.kubeconfig}", *arguments], check=True)


def test_every_kind_of_heal_and_probes_lose_no_pod_and_leave_nothing(plane, api, proxy, site, serve):
    least = {"type": "Container", "min": {"cpu": "250m"}, "maxLimitRequestRatio": {"memory": "2"}}
    default = {"type": "Container", "default": {"cpu": "8", "memory": "8Gi"}}
    ghosts = [
        guarded_namespace(api, "quota"),
        guarded_namespace(api, "least", [least]),
        guarded_namespace(api, "defaults", [default, {"type": "Pod", "min": {"memory": "64Mi"}}]),
    ]
    before = lend(api, "free", "false"), lend(api, "serving", "false"), lend(api, "bare", None)
    lend(api, "driven", "false")
    absent = {"key": "train", "operator": "DoesNotExist"}
    api.create_all(
        workload("DaemonSet", "everywhere", pod={"cpu": None} | TOLERATES_ALL),
        workload("DaemonSet", "trainers", pod={"nodeSelector": {"train": "true"}}),
        workload("DaemonSet", "server", pod={"nodeSelector": {"lent": "serving", "train": "false"}}),
        workload("DaemonSet", "idler", pod=only_on("bare", absent)),
        workload(
            "DaemonSet", "driver", pod={"nodeSelector": {"lent": "driven", "train": "true"}} | TOLERATES_ALL
        ),
        namespace("probes", RESTRICTED),
    )
    server, idler = pod_of(api, "server"), pod_of(api, "idler")
    until(lambda: len(bound_pods(api)), 3 + 6 + 4 + 8 + 2)
    exporter = serve(*signalling_kube_scheduler(site), "--kube-scheduler.probe=probes", *SELECTOR)
    exporter.wait_until_clean("default-scheduler")
    with unseen(proxy, "quota", "least", "defaults", "old-0", "old-1"):
        for gone in (*ghosts, node("old-0")):
            api.delete(gone)
        api.set_status(node("old-1"), {"allocatable": {"cpu": "40m"}})
    for left in api.list("Pod", fieldSelector="spec.nodeName=old-0"):
        api.delete(left)
    until(exporter.drift, {"pod_ghost": 3, "node_ghost": 1, "node_allocatable": 1})
    running = bound_pods(api)

    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    assert outcomes(steps) == {
        ("node_allocatable", "old-1"): ("touch", True),
        ("node_ghost", "old-0"): ("stand_in", True),
        **{("pod_ghost", f"{name}/{name}"): ("stand_in", True) for name in ("quota", "least", "defaults")},
        ("outside_scope", "default/on-free"): ("fence", None),
        **{
            ("outside_scope", f"default/on-{name}"): ("none", False) for name in ("serving", "bare", "driven")
        },
    }
    assert code == 1
    for name, harm in {"serving": server, "bare": idler, "driven": "a pod of default/driver"}.items():
        message = steps["outside_scope", f"default/on-{name}"]["message"]
        assert f"delete {harm}" in message
        assert "Restart volcano" in message
    assert exporter.value("schedrift_probes_total") > 0
    assert exporter.stop() == 0
    until(lambda: {found["metadata"]["uid"] for found in api.list("Pod")}, running)
    assert marked_objects(api) == []
    for earlier in before:
        now = api.get(earlier)
        assert (now["spec"], now["metadata"]["labels"]) == (earlier["spec"], earlier["metadata"]["labels"])


def test_a_denied_deletion_leaves_one_stand_in_and_says_so(plane, api, proxy, site, serve):
    exporter = serve(*signalling_kube_scheduler(site)).wait_until_clean("default-scheduler")
    with unseen(proxy, "old-0", "old-1", "old-2"):
        for number in range(3):
            api.delete(node(f"old-{number}"))
    until(exporter.drift, {"node_ghost": 3})
    running, flags = bound_pods(api), ("--apply", f"--server={exporter.url}")

    with denying(
        api, "DELETE", "nodes", "true", lambda: api.request("DELETE", "/api/v1/nodes/n1", dryRun="All")
    ):
        code, steps = heal(plane, *flags)
        assert (code, marked_objects(api)) == (1, ["old-0"])
        assert [step["healed"] for step in steps.values()] == [False] * 3
        assert "the site policy forbids it" in steps["node_ghost", "old-0"]["message"]
        assert (
            steps["node_ghost", "old-2"]["message"] == "No write, since the stand-in Node old-0 has not gone."
        )
        assert exporter.audit()["leftovers"] == [{"kind": "Node", "object": "old-0"}]

        code, steps = heal(plane, *flags)
        assert (code, marked_objects(api), steps["leftover", "old-0"]["healed"]) == (1, ["old-0"], False)

    code, steps = heal(plane, *flags)
    assert (code, marked_objects(api), bound_pods(api)) == (0, [], running)
    until(exporter.drift, {})


def test_an_added_finalizer_gets_no_name_of_a_user_and_one_probe(plane, api, proxy, site, serve):
    api.create(namespace("probes"))
    ghosts = api.create_all(pod("alpha", node="n1"), pod("beta", node="n1"))
    exporter = serve(*signalling_kube_scheduler(site)).wait_until_clean("default-scheduler")
    with unseen(proxy, "alpha", "beta"):
        for gone in ghosts:
            api.delete(gone)
    until(exporter.drift, {"pod_ghost": 2})

    def error(prober):
        return until(lambda: prober.source("default-scheduler")["error"])

    with adding_a_finalizer(api, pod("trial")):
        code, steps = heal(plane, "--apply", f"--server={exporter.url}")
        assert (code, set(outcomes(steps).values()), marked_objects(api)) == (1, {("none", False)}, [])
        assert f"would add the finalizer {FINALIZER}" in steps["pod_ghost", "default/alpha"]["message"]

        crashing = serve("--kube-scheduler.probe=probes")
        complaint = error(crashing)
        crashing.kill()
        prober = serve("--kube-scheduler.probe=probes")
        assert error(prober) == complaint
        (probe,) = api.list("Pod", labelSelector="schedrift/probe")
        assert f"until probes/{probe['metadata']['name']} has gone: the finalizer {FINALIZER}" in complaint
        assert prober.scrape().series(DRIFT) == []

    assert probe["metadata"]["annotations"] == {"cluster-autoscaler.kubernetes.io/pod-scale-up-delay": "1h"}
    api.patch(probe, {"metadata": {"finalizers": None}})
    until(lambda: prober.total("schedrift_probes_total") > 1)
    assert heal(plane, "--apply", f"--server={exporter.url}")[0] == 0


def test_a_stand_in_that_a_finalizer_holds_stops_only_its_namespace(plane, api, proxy, site, serve):
    api.create(namespace("other"))
    ghosts = api.create_all(pod("alpha", node="n1"), pod("beta", namespace="other", node="n1"))
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": "schedrift-stand-in-owner-that-does-not-exist"}
    held = pod("held", scheduler="schedrift-stand-in", labels={"schedrift/stand-in": "true"})
    held["metadata"] |= {"ownerReferences": [owner | {"uid": "0"}], "finalizers": [FINALIZER]}
    api.delete(api.create(held))
    exporter = serve(*signalling_kube_scheduler(site)).wait_until_clean("default-scheduler")
    with unseen(proxy, "alpha", "beta"):
        for gone in ghosts:
            api.delete(gone)
    until(exporter.drift, {"pod_ghost": 2})

    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    assert (code, outcomes(steps)) == (
        1,
        {
            ("leftover", "default/held"): ("stand_in", False),
            ("pod_ghost", "default/alpha"): ("none", False),
            ("pod_ghost", "other/beta"): ("stand_in", True),
        },
    )
    follow(plane, steps["leftover", "default/held"]["message"])
    until(lambda: exporter.audit()["leftovers"], [])
    assert (heal(plane, "--apply", f"--server={exporter.url}")[0], marked_objects(api)) == (0, [])


def test_a_denied_deletion_leaves_one_probe(api, site, serve):
    api.create(namespace("probes"))
    trial = api.path(api.create(pod("trial", namespace="probes", node="n1")))

    with denying(api, "DELETE", "pods", "true", lambda: api.request("DELETE", trial, dryRun="All")):
        prober = serve("--kube-scheduler.probe=probes")
        until(lambda: "the site policy forbids it" in (prober.source("default-scheduler")["error"] or ""))
        assert (prober.total("schedrift_probes_total"), len(marked_objects(api))) == (1, 1)

    until(lambda: prober.total("schedrift_probes_total") > 1, timeout=60)


class TestAnUndoThatFails:
    @pytest.fixture
    def lent(self, api):
        return lend(api, "first", "false"), lend(api, "second", "false")

    def denied(self, api):
        marked = api.create(node("marked", labels={"trial": "true"}))
        was_removed = "key in oldObject.metadata.labels && !(key in object.metadata.labels)"
        removes = f"['schedrift/fence', 'trial'].exists(key, {was_removed})"
        change = {"metadata": {"labels": {"trial": None}}}
        return denying(
            api,
            "UPDATE",
            "nodes",
            removes,
            lambda: api.request("PATCH", api.path(marked), change, dryRun="All"),
        )

    def flags(self, plane):
        return (
            "heal",
            "--apply",
            f"--kubeconfig={plane.kubeconfig}",
            f"--capture-dir={plane.new_path('c')}",
            *SELECTOR,
        )

    def test_is_retried(self, plane, api, lent):
        with self.denied(api):
            healing = subprocess.Popen([*SCHEDRIFT, *self.flags(plane), "--grace=1s"])
            plane.cleanup.callback(healing.kill)
            until(lambda: marked_objects(api), ["first"], timeout=60)
            with pytest.raises(subprocess.TimeoutExpired):
                healing.wait(3)

        assert (healing.wait(60), marked_objects(api)) == (0, [])

    def test_is_said_loudly_and_no_other_node_is_fenced(self, plane, api, lent):
        with self.denied(api):
            done = run(*self.flags(plane), env=HASTE)

        assert (done.returncode, marked_objects(api)) == (1, ["first"])
        assert done.stderr.startswith("NOT UNDONE: Node first may keep the label and the taint of its fence")
        assert run(*self.flags(plane), env=HASTE).returncode == 0
        assert [api.get(before)["spec"] for before in lent] == [{}, {}]


def test_no_fence_without_the_right_to_list_daemon_sets(plane, api):
    before = lend(api, "lent", "false")
    api.create_all(*grant("bob", READ_NODES_AND_PODS, rule("patch", "nodes")))
    as_bob = f"--kubeconfig={plane.write_kubeconfig(plane.tokens['bob'])}"

    done = run("heal", "--apply", as_bob, *SELECTOR, env=HASTE)

    assert (done.returncode, api.get(before)) == (1, before)
    assert 'cannot list resource "daemonsets"' in done.stdout
    assert "Restart volcano" in done.stdout
