"""Every job of a long backlog gets its answer, and no tenant can use up the work that another's needs."""

from collections import Counter
from pathlib import Path

import pytest

from tests.harness import devices, kueue
from tests.harness.objects import node, pod, queue, save
from tests.offline.kit.cli import audit, run
from tests.offline.kit.gangs import gpu_nodes, queued, quota
from tests.offline.kit.shapes import meta
from tests.offline.kit.shapes import refused as refused_pod
from tests.offline.kit.workloads import FOUR_CPUS, holding, refused

CASES = Path(__file__).parents[1] / "cases"


@pytest.mark.parametrize(
    ("case", "reasons"),
    [
        ("kueue-400-queues", {"quota": 500}),
        ("kueue-strict-fifo", {"quota": 10, "queue": 4990}),
        ("kueue-unlike-requests", {"quota": 5000}),
    ],
)
def test_each_workload_gets_its_reason_blockers_and_position(case, reasons):
    result = audit(CASES / f"{case}.json.gz")

    jobs = result.jobs.values()
    assert Counter(job["reason"] for job in jobs) == reasons
    assert all(job["blockers"][0]["holders"] and job["preemption"]["possible"] is False for job in jobs)
    for name, number in Counter(job["queue"] for job in jobs).items():
        assert sorted(job["position"] for job in jobs if job["queue"] == name) == [*range(1, number + 1)]
    assert "too long" not in result.notes


def test_any_one_of_them_gets_its_set_and_its_causes_when_it_is_asked_about():
    case = CASES / "kueue-400-queues.json.gz"
    key, listed = max(audit(case).jobs.items())

    (asked,) = run("explain", "--job", key, "-o=json", cluster=case).json

    assert (listed["starts_if_ended"], listed["preemption"]["causes"]) == (None, [])
    assert asked["starts_if_ended"]
    assert "off" in [cause["cause"] for cause in asked["preemption"]["causes"]]


@pytest.mark.parametrize(
    ("case", "pods"), [("claims-with-distinct-selectors", 500), ("claim-picks-one-uuid", 1)]
)
def test_each_pod_is_told_that_no_device_suits_its_claim(case, pods):
    assert Counter(audit(CASES / f"{case}.json.gz").waiting.values()) == {"devices": pods}


@pytest.mark.parametrize(
    ("selector", "fitting"),
    [
        ("UUID == 'GPU-7'", ["n7"]),
        ("UUID == 'GPU-7' || (UUID == \"GPU-9\")", ["n7", "n9"]),
        ("UUID != 'GPU-7' && UUID.endsWith('7')", ["n17"]),
        ("UUID == 'GPU-' + '7'", ["n7"]),
        ("'x' + UUID == 'xGPU-7'", ["n7"]),
        ("'x' + // (\nUUID == 'xGPU-7'", ["n7"]),
        ("UUID == 'GPU-70'", []),
    ],
)
def test_a_claim_can_pick_among_devices_that_all_differ(selector, fitting):
    expression = selector.replace("UUID", f"device.attributes['{devices.DRIVER}'].uuid")
    cluster = [devices.device_class(), devices.claim("c", {"selectors": devices.selectors(expression)})]
    for n in range(20):
        cluster += node(f"n{n}"), devices.device_slice(f"n{n}", devices.gpus(1, uuid=f"GPU-{n}"))

    (answer,) = run(
        "explain", "p", "-o=json", cluster=[*cluster, refused_pod(pod("p", **devices.claiming("c")))]
    ).json

    assert answer["fits"] == fitting


def test_a_tenant_with_costly_jobs_uses_up_only_its_own_share_and_that_is_counted(schedrift, tmp_path):
    flavors = {f"f{n}": {"cpu": 1} for n in range(60)}
    cluster = [node("n1"), *map(kueue.flavor, ["plain", *flavors]), holding("runs", "small", 4)]
    cluster += kueue.queues("small", FOUR_CPUS, cohortName="all")
    cluster += kueue.queues("wide", kueue.resource_group(**flavors), namespace="costly", cohortName="all")
    cluster += (refused(kueue.workload(f"own-{n}", "small", cpu=f"{1000 + n}m")) for n in range(600))
    for n in range(100):
        pod_sets = (kueue.pod_set(f"s{index}", cpu=2 + n) for index in range(8))
        cluster.append(refused(kueue.workload(f"wide-{n}", "wide", *pod_sets, namespace="costly")))

    exporter = schedrift(
        "serve", f"--cluster-file={save(tmp_path / 'cluster.json', cluster)}", until="/readyz"
    )

    result = exporter.audit()
    unknown = Counter(
        job["job"].partition("/")[0] for job in result["waiting_jobs"] if job["reason"] == "unknown"
    )
    assert [*unknown] == ["costly"]
    assert exporter.value("schedrift_cut_short", what="jobs") == unknown["costly"]
    assert any(f"{unknown['costly']} jobs would take too long" in note for note in result["notes"])


def test_jobs_that_each_breach_very_many_quotas_cannot_fill_the_memory():
    quotas = (meta(quota(8, 8), name=f"t{n}") for n in range(1000))
    jobs = (each for n in range(100) for each in queued(f"j{n}", 1, 1 + n, queue="q0"))

    result = audit([*gpu_nodes(1), queue("q0"), *quotas, *jobs])

    assert 1000 <= sum(len(job["blockers"]) for job in result.json["waiting_jobs"]) < 10_000


def test_pods_that_fit_use_up_no_steps_in_a_search_for_victims():
    roomy = [each for n in range(600) for each in (node(f"n{n}"), pod(f"r{n}", node=f"n{n}"))]
    waiting = (pod(f"w{n}", scheduler=f"s{n}", priority=1 + n) for n in range(600))

    result = audit([*roomy, *waiting]).json

    assert Counter(each["preemption"]["possible"] for each in result["unschedulable"]) == {False: 600}
