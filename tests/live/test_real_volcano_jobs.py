"""Jobs beside Volcano and its controller. Each piece of advice is followed.

Needs VOLCANO_BINARY, VOLCANO_CONTROLLER_BINARY and VOLCANO_CRDS.
"""

import pytest

from tests.harness import programs
from tests.harness.controllers import start_controllers, start_volcano_controller
from tests.harness.objects import GPU, node, pod, pod_group, queue, resource, volcano_job, volcano_pod
from tests.harness.paced_volcano import PacedVolcano
from tests.harness.pod_lifecycle import run_pods
from tests.live.observer import until
from tests.live.scenes import heal, outcomes, unseen

pytestmark = pytest.mark.usefixtures("binary", "own_plane")


@pytest.fixture
def binary():
    """Skips before a control plane is started in vain."""
    programs.external("VOLCANO_CONTROLLER_BINARY")


@pytest.fixture
def start_volcano(plane, api):
    def start(*plugin, **options):
        api.create_all(*(node(f"n{number}", cpu=32, gpus=8) for number in range(4)))
        volcano = PacedVolcano(plane, *plugin, **options)
        start_volcano_controller(plane)
        return volcano

    return start


def job(name, in_queue, gpus=8, size=1, **rules):
    return volcano_job(
        name, ("w", size, pod("", cpu=1, gpus=gpus, scheduler="volcano", **rules)), queue=in_queue
    )


def has_started(api, name):
    return any(each["metadata"]["name"] == f"{name}-w-0" and api.node_of(each) for each in api.list("Pod"))


def blockers(exporter, field):
    return [each[field] for waiting in exporter.audit()["waiting_jobs"] for each in waiting["blockers"]]


def limit(gpus):
    return {"capability": {GPU: str(gpus)}}


def test_a_job_that_can_never_start_does_once_each_change_is_made(api, start_volcano, serve):
    start_volcano()
    exporter = serve("--grace=4s")
    api.create_all(pod_group("j", queue="a", minResources={GPU: "8"}), volcano_pod("j-w-0", "j", gpus=8))

    until(lambda: blockers(exporter, "change"), ["create the queue a"])
    api.create(queue("a", "Closed", **limit(4)))
    raise_it = "raise the capability of queue a to 8 nvidia.com/gpu or more"
    until(lambda: blockers(exporter, "change"), ["open the queue a", raise_it])
    api.set_status(queue("a"), {"state": "Open"})
    until(lambda: blockers(exporter, "change"), [raise_it])
    assert not has_started(api, "j")
    api.patch(queue("a"), {"spec": limit(8)})

    until(lambda: has_started(api, "j"))
    assert exporter.kinds_ever_found() == set()


@pytest.mark.parametrize("also", [(), ("resourcequota",)], ids=["by the API server", "by the plugin"])
def test_a_resource_quota_holds_a_job_until_it_is_raised(plane, api, start_volcano, serve, also):
    start_volcano(also=also)
    start_controllers(plane, "resourcequota")
    name = f"requests.{GPU}"
    quota = api.create(
        resource("v1", "ResourceQuota", "team", namespace="default", spec={"hard": {name: "8"}})
    )
    until(lambda: api.get(quota)["status"].get("used"))
    exporter = serve("--grace=4s")

    api.create(job("j", "default", size=2))
    until(lambda: [*filter(None, blockers(exporter, "change"))], [f"raise {name} in default/team to 16"])
    exporter.wait_for_audits(20)
    assert not has_started(api, "j")
    api.patch(quota, {"spec": {"hard": {name: "16"}}})

    until(lambda: has_started(api, "j"), timeout=90)
    assert exporter.kinds_ever_found() <= {"quota_usage"}


def test_a_dead_volcano_starves_jobs_until_it_runs_again(api, start_volcano, serve):
    volcano = start_volcano()
    exporter = serve("--grace=3s")
    volcano.kill()

    api.create(job("j", "default"))
    until(lambda: [each[:2] for each in exporter.findings()], [("error", "job_starved")])
    volcano.restart()

    until(lambda: has_started(api, "j"))
    until(exporter.findings, [])


def test_a_missed_raise_of_a_capability_starves_a_job(plane, api, proxy, start_volcano, serve):
    volcano = start_volcano(kubeconfig=proxy.kubeconfig)
    api.create_all(queue("nlp", **limit(8)), job("first", "nlp"))
    until(lambda: has_started(api, "first"))
    api.create(job("next", "nlp"))
    exporter = serve("--grace=3s")
    until(lambda: blockers(exporter, "reason"), ["queue"])
    volcano.wait_for_cycles(20)

    with unseen(proxy, "nlp"):
        api.patch(queue("nlp"), {"spec": limit(32)})
    until(lambda: [each[:2] for each in exporter.findings()], [("error", "job_starved")])
    code, steps = heal(plane, "--apply", f"--server={exporter.url}")

    assert (code, [*outcomes(steps).values()]) == (0, [("touch", True)])
    until(lambda: has_started(api, "next"))


def test_its_metrics_are_found_and_tell_the_fair_share(api, kubelet, start_volcano, serve):
    volcano = start_volcano()
    api.set_status(kubelet.host_volcano(volcano), {"podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]})
    api.create_all(queue("a"), queue("b"), job("own", "a", size=2))
    until(lambda: has_started(api, "own"))
    elsewhere = {"nodeSelector": {"model": "h100"}}
    api.create_all(
        pod_group("greedy", queue="b"), *(volcano_pod(f"g{n}", "greedy", gpus=8, **elsewhere) for n in "01")
    )
    volcano.wait_for_cycles(5)

    api.create(job("next", "a"))
    exporter = serve("--grace=3s")

    share = "a fair share of 16 nvidia.com/gpu, of which 16 are in use; it needs 8"
    until(lambda: f"the proportion plugin gives queue a {share}" in blockers(exporter, "message"))
    exporter.wait_for_audits(15)
    assert (has_started(api, "next"), exporter.kinds_ever_found()) == (False, set())


@pytest.mark.parametrize("remedy", ["minAvailable", "dependsOn"])
def test_either_change_starts_a_job_whose_task_awaits_its_gang(plane, api, start_volcano, serve, remedy):
    start_volcano()
    run_pods(plane)
    api.create(queue("a"))
    exporter = serve("--grace=4s")

    def submit(name, least, depends):
        member = pod("", cpu=1, scheduler="volcano")
        mpi = volcano_job(name, ("w", 2, member), ("launcher", 1, member), queue="a", min_available=least)
        mpi["spec"]["tasks"][1]["dependsOn"] = {"name": ["w"]} if depends else None
        return api.create(mpi)

    submit("stuck", 3, depends=True)
    advice = "submit the Job with a minAvailable of at most 2, or without dependsOn"
    until(lambda: blockers(exporter, "change"), [advice])
    submit("again", *((2, True) if remedy == "minAvailable" else (3, False)))

    until(lambda: sum(bool(api.node_of(each)) for each in api.list("Pod")), 3)
    assert (has_started(api, "again"), has_started(api, "stuck")) == (True, False)


def test_a_pod_that_was_once_nominated_preempts_only_when_that_is_cleared(
    api, start_volcano, serve, tmp_path
):
    volcano = start_volcano("capacity")
    volcano.actions = "allocate, preempt"
    volcano.tiers[0]["plugins"][1]["enablePreemptable"] = False
    volcano.tiers[1]["plugins"][1]["enablePreemptable"] = False
    volcano.resume()
    (tmp_path / "conf").write_text(volcano.conf)
    api.create_all(resource("scheduling.k8s.io/v1", "PriorityClass", "high", value=9), queue("a"))
    api.create(job("low", "a", gpus=5, size=4))
    until(lambda: [bool(api.node_of(each)) for each in api.list("Pod")], [True] * 4)
    volcano.pause()
    urgent = volcano_pod("urgent-0", "urgent", gpus=8)
    api.create_all(pod_group("urgent", queue="a", priorityClassName="high"), urgent)
    api.set_status(urgent, {"nominatedNodeName": "n0"})
    volcano.resume()
    exporter = serve("--grace=2s", f"--volcano.config-file={tmp_path / 'conf'}")

    def victims():
        return sum("deletionTimestamp" in each["metadata"] for each in api.list("Pod"))

    exporter.wait_for_audits(8)
    (waiting,) = exporter.audit()["waiting_jobs"]
    changes = [cause["change"] for cause in waiting["preemption"]["causes"]]
    assert changes == ["clear status.nominatedNodeName of default/urgent-0"]
    assert (victims(), exporter.audit()["unschedulable"][0]["reason"]) == (0, "resources")
    assert exporter.kinds_ever_found() == set()
    api.set_status(urgent, {"nominatedNodeName": None})
    until(victims, 1)
