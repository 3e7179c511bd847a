"""Random work of two tenants in all four systems. Every word that the other tenant chose has a mark."""

from tests.harness import kai, kueue
from tests.harness.objects import (
    GPU,
    container,
    namespace,
    node,
    pod,
    pod_group,
    queue,
    resource,
    volcano_pod,
)
from tests.offline.kit import workloads
from tests.offline.kit.shapes import at, away_from, meta, refused, status

MARK, OURS = "zq7", "nlp"
THEIRS = f"{MARK}team"
SHARED, THEIR_QUEUE = "shared", f"{MARK}queue"
NODES = [f"n{number}" for number in range(5)]


def setting():
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
    gpus = kueue.resource_group(plain={"cpu": 64, GPU: 8})
    yield from (namespace(OURS), namespace(THEIRS), kueue.flavor("plain"), kai.queue("root"))
    yield from (node(name, cpu=32, gpus=8) for name in NODES)
    yield from (resource("scheduling.k8s.io/v1", "PriorityClass", f"p{n}", value=n) for n in range(3))
    for name in (SHARED, THEIR_QUEUE):
        yield from kueue.queues(name, gpus, namespace=THEIRS, cohortName="all", preemption=preemption)
        yield from (
            queue(name, capability={GPU: "16"}, deserved={GPU: "8"}),
            kai.queue(name, "root", quota=8),
        )
    yield kueue.queues(SHARED, namespace=OURS)[1]
    guard = {"minAvailable": 1, "selector": {}}
    yield resource("policy/v1", "PodDisruptionBudget", f"{MARK}budget", namespace=THEIRS, spec=guard)


def work(dice):
    """The other tenant fills the nodes, and both then wait."""
    free = dict.fromkeys(NODES, 8)
    for number in range(40):
        is_ours, gpus = dice.chance(0.15 if number < 18 else 0.6), dice.one_of(1, 2, 2, 4, 8)
        hosts = [name for name in NODES if free[name] >= gpus and number < 18]
        if host := hosts and dice.choice(hosts):
            free[host] -= gpus
        name = f"job{number}" if is_ours else f"{MARK}job{number}"
        yield from _job(dice, name, OURS if is_ours else THEIRS, gpus, host or None)


def _job(dice, name, space, gpus, host):
    line = SHARED if space == OURS else dice.one_of(SHARED, THEIR_QUEUE)
    system, priority = dice.one_of("kube", "volcano", "kai", "kueue"), dice.randint(0, 2)
    own = {"namespace": space, "cpu": 1, "gpus": gpus, "node": host, "priorityClassName": f"p{priority}"}
    own |= _marked_rules(dice, gpus) if space == THEIRS else dice.optional(0.2, **away_from("any"))
    if system == "kube":
        made = [pod(name, **own)]
    elif system == "volcano":
        group = pod_group(name, queue=line, namespace=space, priorityClassName=f"p{priority}")
        made = [status(group, phase="Running" if host else "Inqueue"), volcano_pod(f"{name}-0", name, **own)]
    elif system == "kai":
        made = kai.gang(name, line, group={"priorityClassName": f"p{priority}"}, **own)
    elif host:
        usage = {"flavors": {GPU: "plain"}, "resourceUsage": {GPU: str(gpus)}}
        held = meta(workloads.holding(name, line, 0, **usage), namespace=space)
        made = [held, pod(f"{name}-0", annotations={f"{kueue.GROUP}/workload": name}, **own)]
    else:
        waiting = kueue.workload(name, line, namespace=space, priority=priority, gpus=gpus)
        made = [workloads.refused(waiting, f"Preempted to accommodate {MARK}job1 of {THEIRS}")]
    owner = {"apiVersion": "example.com/v1", "kind": name.title(), "name": f"{name}-owner", "uid": name}
    made[0] = meta(made[0], ownerReferences=[owner | {"controller": True}])
    if not host and made[-1]["kind"] == "Pod":
        made[-1] = refused(made[-1], f"0/5 nodes are available: {MARK}job2 in {THEIRS} is in the way.")
    if not host and space == OURS and dice.chance(0.3):
        made.append(_preemption_of(made[-1]))
    return made


def _marked_rules(dice, gpus):
    marked = {f"{MARK}key": f"{MARK}value"}
    shuns_all = {"labelSelector": {}, "namespaceSelector": {}, "topologyKey": "kubernetes.io/hostname"}
    rules = dice.optional(
        0.1,
        affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [shuns_all]}},
        containers=[container(f"{MARK}main", {GPU: gpus, f"{MARK}.example.com/thing": 1})],
        nodeSelector=marked,
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": f"{MARK}claim"}}],
    )
    return rules | {"labels": marked | {"app": "any"}}


def _preemption_of(victim):
    about = {"apiVersion": victim["apiVersion"], "kind": victim["kind"], "namespace": OURS}
    return resource(
        "v1",
        "Event",
        f"{victim['metadata']['name']}.1",
        namespace=OURS,
        reason="Preempted",
        message=f"Preempted by pod {THEIRS}/{MARK}job3",
        involvedObject=about | {"name": victim["metadata"]["name"]},
        related={"kind": "Pod", "namespace": THEIRS, "name": f"{MARK}job3"},
        lastTimestamp=at("09:00:00"),
    )
