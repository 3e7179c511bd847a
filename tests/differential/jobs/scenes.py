"""Random queues and gangs on a few GPU nodes."""

from dataclasses import dataclass

from tests.differential.dice import Dice
from tests.harness.objects import (
    GPU,
    HOSTNAME,
    node,
    pod,
    pod_group,
    queue,
    resource,
    volcano_job,
    volcano_pod,
)
from tests.offline.kit.shapes import away_from, meta, taint, tolerate

PRIORITY_CLASS = resource("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=100)


@dataclass
class Scene:
    # These are the nodes, the queues and the lone pods.
    fixed: list[dict]
    # Each job is a Volcano Job, or a PodGroup and its pods. They arrive in the order of their names.
    jobs: dict[str, list[dict]]
    is_small: bool


def random_scene(seed, plugin):
    dice = Dice(seed)
    is_small = dice.chance(0.3)
    nodes = [
        _node(dice, f"n{number}") for number in range(dice.randint(2, 3) if is_small else dice.randint(3, 6))
    ]
    gpus = sum(int(each["status"]["allocatable"][GPU]) for each in nodes)
    queues, leaves = _queues(dice, plugin, gpus)
    lone = [pod(f"lone-{each['metadata']['name']}", gpus=1, node=each["metadata"]["name"]) for each in nodes]
    names = [f"j{number:02}" for number in range(dice.randint(5, 6) if is_small else dice.randint(9, 15))]
    jobs = {name: _job(dice, name, leaves) for name in names}
    return Scene([*nodes, *queues, *(each for each in lone if dice.chance(0.12))], jobs, is_small)


def _node(dice, name):
    taints = [taint("reserved")] if dice.chance(0.12) else []
    labels = {"model": dice.one_of("a100", "a100", "h100")}
    cpu, gpus = dice.one_of((16, 4), (32, 8), (32, 8), (24, 8))
    return node(
        name,
        cpu=cpu,
        memory="256Gi",
        gpus=gpus,
        labels=labels,
        taints=taints,
        unschedulable=dice.chance(0.05),
    )


def _queues(dice, plugin, gpus):
    def spec():
        limits = dice.optional(0.45, **{GPU: dice.one_of(4, 8, 12, 16)}) | dice.optional(
            0.15, cpu=dice.one_of(16, 32)
        )
        shared = dice.optional(0.15, guarantee={"resource": {GPU: "4"}})
        shared |= {"capability": {name: str(amount) for name, amount in limits.items()}} if limits else {}
        if plugin == "proportion":
            return shared | {"weight": dice.one_of(1, 1, 2, 3)}
        return shared | dice.optional(0.8, deserved={GPU: str(dice.randint(1, gpus // 2))})

    leaves = ["a", "b", "c"][: dice.randint(1, 3)]
    queues = [queue(name, **spec(), **dice.optional(0.1, priority=5)) for name in leaves]
    if plugin == "hierarchy":
        parent = queue("lab", capability={GPU: str(dice.one_of(8, 12, 16))}, deserved={GPU: "8"})
        queues = [
            parent,
            *(each | {"spec": each["spec"] | {"parent": "lab"}} for each in queues[:2]),
            *queues[2:],
        ]
    return [*queues, queue("shut", "Closed")], leaves


def _job(dice, name, leaves):
    its_queue = dice.choice(leaves) if dice.chance(0.95) else dice.one_of("shut", "missing")
    rules = dice.optional(0.15, nodeSelector={"model": dice.one_of("a100", "h100")})
    rules |= dice.optional(0.3, tolerations=[tolerate("reserved")])
    gpus = dice.one_of(1, 2, 2, 4, 4, 4, 8, 8)
    workers = dice.one_of(1, 1, 2, 2, 3) if gpus > 1 else dice.randint(1, 5)
    tasks = [("worker", workers, {"cpu": gpus * dice.one_of(1, 2, 3, 4), "gpus": gpus, **rules})]
    if dice.chance(0.2):
        tasks.insert(0, ("master", 1, {"cpu": dice.one_of(1, 4)}))
    total = sum(replicas for _, replicas, _ in tasks)
    least = dice.randint(1, workers) if len(tasks) == 1 and dice.chance(0.2) else total
    priority = dice.optional(0.12, priorityClassName="urgent")
    if dice.chance(0.4) and its_queue != "missing":
        templates = ((task, replicas, pod("", scheduler="volcano", **asks)) for task, replicas, asks in tasks)
        return [volcano_job(name, *templates, queue=its_queue, min_available=least, **priority)]
    apart = dice.optional(0.12, affinity=away_from(name, HOSTNAME))
    pods = [
        meta(volcano_pod(f"{name}-{task}-{number}", name, **asks, **apart), labels={"app": name})
        for task, replicas, asks in tasks
        for number in range(replicas)
    ]
    asked = [asks for _, replicas, asks in tasks for _ in range(replicas)][:least]
    minimum = {"cpu": sum(each["cpu"] for each in asked), GPU: sum(each.get("gpus", 0) for each in asked)}
    stated = dice.optional(0.85, minResources={key: str(amount) for key, amount in minimum.items()})
    return [pod_group(name, min_member=least, queue=its_queue, **stated, **priority), *pods]
