"""What must hold on any cluster, under each system alone and under all four at once."""

import copy
import itertools
import json
import random
from collections import Counter

import pytest

from schedrift.cli.assembly import assembled
from schedrift.cli.options import ClusterOptions, SchedulerOptions, TimingOptions
from schedrift.fit import Snapshot
from schedrift.scheduling import SchedulersByName
from schedrift.scheduling.engine import Engine, all_roles
from schedrift.scheduling.simulation import End, blockers_after
from tests.harness.objects import GPU
from tests.offline.kit.cli import audit, run
from tests.offline.kit.gangs import gpu_nodes
from tests.offline.kit.shapes import as_list
from tests.offline.kit.systems import QUEUES, SYSTEMS, Job, kueue_queues, objects_of, unadmitted

NODES, SEEDS = 4, range(12)
MIXES = pytest.mark.parametrize("systems", [*([system] for system in SYSTEMS), SYSTEMS], ids="+".join)


def scene(seed, systems, *, running, waiting):
    """Pairs of a system and a job, on nodes of 8 GPUs."""
    dice, free, jobs = random.Random(seed), Counter({f"n{n}": 8 for n in range(NODES)}), []
    for age in range(running + waiting):
        gpus, hosts = dice.choice((1, 2, 4, 4, 8)), []
        for _ in range(dice.choice((1, 1, 2, 3))):
            if age >= running:
                hosts.append(None)
            elif fitting := [name for name in free if free[name] >= gpus]:
                hosts.append(dice.choice(fitting))
                free[hosts[-1]] -= gpus
        if hosts:
            job = Job(f"j{age}", gpus, tuple(hosts), dice.choice(QUEUES), dice.randrange(3), age)
            jobs.append((dice.choice(systems), job))
    return jobs


def cluster_of(jobs):
    return [*gpu_nodes(NODES), *objects_of(jobs)]


def free_beside(jobs):
    used = Counter()
    for job in jobs:
        used.update(host for host in job.nodes for _ in range(job.gpus))
    return [8 - used[f"n{n}"] for n in range(NODES)]


def can_pack(sizes, free):
    if not sizes:
        return True
    first, *rest = sizes
    ways = {
        (*sorted([*free[:n], room - first, *free[n + 1 :]]),) for n, room in enumerate(free) if room >= first
    }
    return any(can_pack(rest, way) for way in ways)


@MIXES
def test_no_room_is_promised_twice_and_a_pod_agrees_with_its_job(systems):
    verdicts = Counter()
    for seed in SEEDS:
        jobs = scene(seed, systems, running=4, waiting=5)
        by_name, result = {job.name: job for _, job in jobs}, audit(cluster_of(jobs))

        starved = [name.partition("-")[0] for name, reason in result.waiting.items() if reason == "starved"]
        assert can_pack([by_name[name].gpus for name in starved], free_beside(by_name.values())), seed
        assert result.jobs.keys() == {job.name for job in by_name.values() if not job.runs}
        assert {name for name, job in result.jobs.items() if job["reason"] == "starved"} == {*starved}, seed
        verdicts.update(job["reason"] == "starved" for job in result.jobs.values())
    assert min(verdicts[True], verdicts[False]) > 10


def test_no_quota_is_promised_twice():
    promised = []
    for seed in SEEDS:
        jobs = {job.name: job for _, job in scene(seed, ["kueue"], running=0, waiting=6)}

        result = audit([*gpu_nodes(1), *kueue_queues(12), *map(unadmitted, jobs.values())])

        promised.append(
            sum(jobs[name].total for name, job in result.jobs.items() if job["reason"] == "starved")
        )
    assert 0 < min(promised) <= max(promised) <= 12


def harm(ended, asker, system):
    """The order of preference in the manual. kube-scheduler has no queues."""
    is_elsewhere = system != "kube-scheduler" and any(job.queue != asker.queue for job in ended)
    return is_elsewhere, max(job.priority for job in ended), sum(job.total for job in ended), len(ended)


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_set_is_the_least_harmful_that_works_and_has_no_needless_member(system):
    judged = 0
    for seed in range(25):
        *running, (_, asker) = jobs = scene(seed, [system], running=8, waiting=1)
        running = [job for _, job in running]

        def works(ended, running=running, asker=asker):
            return sum(room // asker.gpus for room in free_beside({*running} - {*ended})) >= len(asker.nodes)

        # The pods of a Workload are placed one by one, so it is starved if any fits.
        if works([]) or (system == "kueue" and max(free_beside(running)) >= asker.gpus):
            continue
        (record,) = run("explain", "--job", asker.name, "-o=json", cluster=cluster_of(jobs)).json
        ended = [job for job in running if f"default/{job.name}" in record["starts_if_ended"]]
        subsets = (
            part for size in range(1, len(running) + 1) for part in itertools.combinations(running, size)
        )
        assert works(ended), seed
        assert not any(works({*ended} - {job}) for job in ended), seed
        assert harm(ended, asker, system) == min(
            harm(part, asker, system) for part in filter(works, subsets)
        ), seed
        judged += 1
    assert judged > 10


def state_of(engine):
    world = engine.world
    return copy.deepcopy(
        (
            {node: +Counter(free) for node, free in world.snapshot.free.items()},
            {node: sorted(pod.key for pod in world.snapshot.pods_on(node)) for node in world.cluster.nodes},
            (len(world.ended), len(world.admitted), len(world.placed), len(world.assumed)),
            [list(policy.queues()) for policy in engine.policies],
            [
                [(blocker.message, [*blocker.holders]) for blocker in policy.blockers(unit)]
                for policy in engine.policies
                for unit in policy.units
            ],
        )
    )


@MIXES
async def test_any_trial_restores_the_world_even_if_it_is_cut_short(systems, tmp_path):
    endings = Counter()
    for seed in SEEDS:
        dice, jobs = random.Random(seed), scene(seed, systems, running=6, waiting=5)
        queued = [unadmitted(Job(f"q{n}", 10**6 // 2, (None,))) for n in range(2) if "kueue" in dict(jobs)]
        (saved := tmp_path / "cluster.json").write_text(json.dumps(as_list([*cluster_of(jobs), *queued])))
        async with assembled(
            ClusterOptions(files=(saved,)), SchedulerOptions(), TimingOptions().timing()
        ) as auditor:
            cluster, instances = await auditor.discover()
        schedulers = SchedulersByName(instances, snapshot := Snapshot(cluster))
        engine = Engine(snapshot, schedulers, all_roles(schedulers))
        world = engine.world
        for policy in engine.policies:
            policy.reserve()
        before, holders = (
            state_of(engine),
            sorted({*filter(None, map(world.holders.of, cluster.pods.values()))}),
        )

        for policy, job in [
            (owner, unit) for owner in engine.policies for unit in owner.units if unit.is_job
        ]:
            changes = [End(holder) for holder in dice.sample(holders, 3) if holder != job.ref]
            choices, ending = dice.choice(list(policy.choices(job, thorough=True))), "cut short"
            with world.steps.limit(dice.randrange(3000)), world.journal.trial():
                blockers_after(changes, engine.rivals(policy, job), choices)
                ending = "whole"
            endings[ending] += 1
            assert state_of(engine) == before, seed
    assert min(endings["whole"], endings["cut short"]) > 3


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("holders", [1, 250])
def test_a_gang_of_thousands_gets_advice(system, holders):
    hosts, size = [f"n{n}" for n in range(250)], 250 // holders
    running = [Job(f"r{n}", 8, tuple(hosts[n * size : (n + 1) * size])) for n in range(holders)]
    cluster = [
        *gpu_nodes(250),
        *objects_of([(system, job) for job in (*running, Job("big", 1, (None,) * 1992))]),
    ]

    (record,) = run("explain", "--job", "big", "-o=json", cluster=cluster).json

    assert sum(holder["requests"][GPU] for holder in record["ending"]) == (2000 if holders == 1 else 1992)
