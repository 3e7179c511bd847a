"""An audit that builds on the one before says what an audit from scratch says."""

import dataclasses
import json
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from schedrift.audit.cluster_checks import ClusterChecks
from schedrift.cli.assembly import assembled
from schedrift.cli.options import ClusterOptions, SchedulerOptions, TimingOptions
from schedrift.explain import job_records
from schedrift.integrations.kueue.workloads import WORKLOADS
from schedrift.model import History
from tests.differential.test_recorded_jobs import recorded
from tests.harness.objects import HOSTNAME, pod
from tests.offline.kit.shapes import as_list

APART = {"labelSelector": {"matchLabels": {"app": "a"}}, "topologyKey": HOSTNAME}
AFFINITY = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}}


async def read(objects, folder):
    host = next(each["metadata"]["name"] for each in objects if each["kind"] == "Node")
    others = [pod(f"apart-{n}", node=host, labels={"app": "a"}, affinity=AFFINITY) for n in range(2)]
    (saved := folder / "cluster.json").write_text(json.dumps(as_list([*objects, *others])))
    options = ClusterOptions(files=(saved,)), SchedulerOptions(), TimingOptions().timing()
    async with assembled(*options) as auditor:
        return await auditor.discover()


def changed(cluster, versions, dice):
    """Time passes, and perhaps an object comes, goes or changes. The others stay the same objects."""
    stores = {"nodes": dict(cluster.nodes), "pods": dict(cluster.pods)}
    custom = {kind: dict(objects) for kind, objects in cluster.custom_objects.items()}
    now, other = (cluster.now or 1_798_760_000) + dice.choice((0, 1, 20, 400)), dice.choice(versions)
    pairs = [(stores["nodes"], other.nodes), *[(stores["pods"], other.pods)] * 3]
    pairs += ((custom[kind], objects) for kind, objects in other.custom_objects.items() if kind in custom)
    pairs += (
        [(custom[WORKLOADS.group_kind], WORKLOADS.objects(other))] * 8 if WORKLOADS.objects(other) else ()
    )
    for store, theirs in dice.choices([pair for pair in pairs if pair[1]], k=dice.choice((0, 1, 1, 2))):
        key, value = dice.choice(sorted(theirs.items()))
        if hasattr(value, "requeue_at") and dice.random() < 0.5:
            change = dice.choice(({"requeue_at": now + 30}, {"priority": dice.randrange(400)}))
            store[key] = replace(value, **change)
        elif store.get(key) == value:
            del store[key]
        else:
            store[key] = value
    return dataclasses.replace(
        cluster, **stores, custom_objects=custom, now=now, history=History(recent_from=now - 60)
    )


def said(checks):
    return checks.conclude(checks.differences), [*checks.notes]


@pytest.mark.parametrize(
    ("system", "long_backlog", "scenes", "steps"),
    [
        ("kueue", 1, 12, 25),
        *((system, 500, 2, 8) for system in ("kueue", "volcano", "kube-scheduler", "kai")),
    ],
)
async def test_it_equals_an_audit_from_scratch(system, long_backlog, scenes, steps, tmp_path, monkeypatch):
    monkeypatch.setattr(job_records, "LONG_BACKLOG", long_backlog)
    kept = Counter()
    for scene in [each for each in recorded("preemption", system) if each["settled"]][:scenes]:
        dice, earlier = random.Random(scene["seed"]), None
        cluster, schedulers = await read(scene["settled"], tmp_path)
        versions = [cluster, *[(await read(each["cluster"], tmp_path))[0] for each in scene["arrivals"][:2]]]
        for step in range(steps):
            cluster = changed(cluster, versions, dice)
            rest = schedulers, SchedulerOptions.registry, ()

            checks = ClusterChecks(cluster, *rest, earlier)

            afresh = ClusterChecks(dataclasses.replace(cluster), *rest)
            assert said(checks) == said(afresh), (scene["seed"], step)
            for name in ("free", "pods_by_node", "equivalence_classes"):
                assert getattr(cluster, name) == getattr(afresh.work.cluster, name), (scene["seed"], step)
            if earlier and checks.work.jobs is earlier.work.jobs:
                kept["whole"] += 1
            elif earlier:
                pairs = ((job, earlier.work.jobs.get(ref)) for ref, job in checks.work.jobs.items())
                kept["records"] += sum(bool(old) and job.blockers is old.blockers != () for job, old in pairs)
            earlier = checks.kept
    assert kept["whole"] > 0
    assert (kept["records"] > 100) == (long_backlog == 1)
