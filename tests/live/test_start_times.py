"""`starts_by` and `position`, against jobs that real schedulers start as real deadlines pass."""

import time
from contextlib import suppress
from datetime import datetime

import pytest

from tests.differential.dice import Dice
from tests.differential.preemption.stage import PRIORITIES, name_of, priority_class
from tests.harness import kai, kueue
from tests.harness.api import ApiError
from tests.harness.controllers import start_controllers
from tests.harness.objects import GPU, node, now, pod_group, queue, volcano_pod
from tests.harness.paced_volcano import PacedVolcano
from tests.harness.schedulers import KubeScheduler
from tests.offline.kit.cli import run

pytestmark = pytest.mark.usefixtures("own_plane")


def seconds(stamp):
    return datetime.fromisoformat(stamp).timestamp()


def told(plane):
    """By the name of its owner, or its own."""
    jobs = run("explain", "--job", "-A", "-o=json", f"--kubeconfig={plane.kubeconfig}").json
    return {(job["owner"] or {}).get("name") or job["job"].partition("/")[2]: job for job in jobs}


def act_as_kubelet(api, starts):
    """It notes when each job's pods last got their nodes."""
    for one in api.list("Pod", fieldSelector="spec.nodeName!=,status.phase!=Failed"):
        with suppress(ApiError):
            if "deletionTimestamp" in one["metadata"]:
                api.delete(one)
            elif "startTime" not in one["status"]:
                starts.setdefault(name_of(one).rpartition("-")[0], time.time())
                api.set_status(one, {"phase": "Running", "startTime": now()})
            elif time.time() > seconds(one["status"]["startTime"]) + one["spec"].get(
                "activeDeadlineSeconds", 1e9
            ):
                api.set_status(one, {"phase": "Failed"})
    time.sleep(0.1)


def play(api, starts, *, lasting=300, awaited=()):
    end = time.monotonic() + lasting
    while time.monotonic() < end and not (awaited and starts.keys() >= {*awaited}):
        act_as_kubelet(api, starts)


def late(jobs, starts):
    return {
        name: job["starts_by"]
        for name, job in jobs.items()
        if starts.get(name, 1e12) > seconds(job["starts_by"])
    }


def test_kueue_starts_each_job_by_its_time_and_lists_it_in_its_place(plane, api):
    controller, dice, starts = (
        kueue.Kueue(plane, config={"clientConnection": {"qps": 500, "burst": 500}}),
        Dice(1),
        {},
    )
    controller.serve_webhooks()
    controller.serve_visibility()
    KubeScheduler(plane)
    start_controllers(plane, "job")
    api.create_all(node("n", cpu=64, gpus=200), kueue.flavor("plain"), *map(priority_class, PRIORITIES))
    lines = [f"q{number}" for number in range(8)]
    for number, name in enumerate(lines):
        spec = dice.optional(
            0.5, cohortName=f"c{number // 2}", preemption={"withinClusterQueue": "LowerPriority"}
        )
        api.create_all(
            *kueue.queues(name, kueue.resource_group(plain={GPU: 8}), strict=dice.chance(0.3), **spec)
        )
    for number in range(64):
        job = kueue.job(
            f"w{number}",
            lines[number % 8],
            gpus=dice.one_of(2, 4, 4, 8),
            priorityClassName=f"p{dice.choice(PRIORITIES)}",
            terminationGracePeriodSeconds=1,
        )
        if dice.chance(0.5):
            job["spec"]["activeDeadlineSeconds"] = dice.randint(25, 35)
        else:
            job["metadata"]["labels"][f"{kueue.GROUP}/max-exec-time-seconds"] = str(dice.randint(25, 35))
        api.create(job)
        play(api, {}, lasting=0.1)
    play(api, {}, lasting=4)

    jobs = told(plane)
    pending = f"/apis/visibility.{kueue.API}/clusterqueues/{{}}/pendingworkloads"
    places = {
        name_of(one): one["positionInClusterQueue"] + 1
        for name in lines
        for one in api.request("GET", pending.format(name))["items"]
    }
    play(api, starts, awaited=jobs)

    assert len(jobs) > 30
    assert {job["job"].removeprefix("default/"): job["position"] for job in jobs.values()} == places
    assert late(jobs, starts) == {}
    print(len(jobs), sorted(round(seconds(job["starts_by"]) - starts[name]) for name, job in jobs.items()))


def start_volcano(plane):
    PacedVolcano(plane)
    plane.api.create(queue("a"))
    return lambda name, group, **pod: [
        pod_group(name, queue="a", **group),
        volcano_pod(f"{name}-0", name, **pod),
    ]


def start_kai(plane):
    kai.Kai(plane, flags=["--schedule-period=200ms"])
    kai.start_binder(plane)
    plane.api.create_all(kai.queue("root"), kai.queue("a", "root"))
    return lambda name, group, **pod: kai.gang(name, "a", group=group, **pod)


@pytest.mark.parametrize("start", [start_volcano, start_kai])
def test_gangs_start_in_the_order_of_their_places_and_by_their_times(plane, api, start):
    gang, dice, starts = start(plane), Dice(1), {}
    api.create_all(node("n", cpu=64, gpus=8), *map(priority_class, PRIORITIES))
    for number in range(9):
        group = {"priorityClassName": f"p{dice.choice(PRIORITIES) if number else 30}"}
        deadline = {"activeDeadlineSeconds": dice.randint(2, 5) if number else 25}
        api.create_all(*gang(f"w{number}", group, gpus=8, terminationGracePeriodSeconds=1, **deadline))
        play(api, starts, lasting=1.1)

    jobs = told(plane)
    play(api, starts, awaited=jobs)

    assert [jobs[name]["position"] for name in starts if name != "w0"] == [1, 2, 3, 4, 5, 6, 7, 8]
    assert late(jobs, starts) == {}
