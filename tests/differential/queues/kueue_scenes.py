"""Each scene is a tree of cohorts with flavors and nodes of its own, so that many can share one Kueue."""

from tests.harness import kueue
from tests.harness.kueue import (
    API,
    cohort,
    flavor,
    has_condition,
    pod_set,
    queues,
    quota,
    resource_group,
    workload,
)
from tests.harness.objects import GPU, HOSTNAME, node

KINDS = [("Node", "v1")] + [
    (kind, API) for kind in ("Workload", "LocalQueue", "ClusterQueue", "Cohort", "ResourceFlavor", "Topology")
]
RACK = "example.com/rack"


def start(plane):
    kueue.Kueue(plane, config={"clientConnection": {"qps": 1000, "burst": 1000}})


def scene(dice, name, *, jobs=None, topology_chance=0.25):
    """The setting, and the jobs, each as a list of objects."""
    has_topology = dice.chance(topology_chance)
    setting, flavors = (_topology if has_topology else _flavors)(dice, name)
    cohorts = dice.one_of([], [name], [name], [f"{name}-left", f"{name}-right"])
    if cohorts[1:]:
        for each in cohorts:
            setting.append(cohort(each, _group(dice, flavors, most=4, has_parent=True), parentName=name))
    names = [f"{name}-q{each}" for each in range(dice.randint(2, 3) if cohorts else 1)]
    for each in names:
        spec = {"cohortName": dice.choice(cohorts)} if cohorts else {}
        spec |= dice.optional(0.25, flavorFungibility={"whenCanBorrow": "TryNextFlavor"})
        group = _group(dice, flavors, most=30 if has_topology else 8, has_parent=bool(cohorts))
        setting += queues(each, group, strict=dice.chance(0.35), **spec)
    made = [
        [_workload(dice, f"{name}-w{each}", dice.choice(names), flavors, has_topology)]
        for each in range(jobs or dice.randint(6, 12))
    ]
    return setting, made


def started(api):
    return {each["metadata"]["name"] for each in api.list("Workload", API) if has_condition(each, "Admitted")}


def _flavors(dice, name):
    tainted = dice.optional(0.4, nodeTaints=[{"key": "spot", "effect": "NoSchedule"}])
    made = [
        flavor(f"{name}-a", nodeLabels={"type": f"{name}-a"}),
        flavor(f"{name}-b", nodeLabels={"type": f"{name}-b"}, **tainted),
    ]
    made = made[: dice.randint(1, 2)]
    return made, [each["metadata"]["name"] for each in made]


def _topology(dice, name):
    nodes = [
        node(
            f"{name}-n{each}", cpu=16, gpus=dice.one_of(2, 4, 4), labels={"type": name, RACK: f"r{each % 2}"}
        )
        for each in range(dice.randint(2, 5))
    ]
    return [
        *nodes,
        kueue.topology(name, RACK, HOSTNAME),
        flavor(name, nodeLabels={"type": name}, topologyName=name),
    ], [name]


def _group(dice, flavors, *, most, has_parent):
    def of_gpus():
        nominal = dice.randint(most // 4, most)
        limits = dice.optional(0.3, borrow=dice.randint(0, 4), lend=dice.randint(0, nominal))
        return quota(nominal, **(limits if has_parent else {}))

    return resource_group(**{each: {"cpu": dice.randint(most, 3 * most), GPU: of_gpus()} for each in flavors})


def _workload(dice, name, queue, flavors, has_topology):
    def one(set_name):
        count, fields = dice.one_of(1, 1, 2, 3), {}
        if has_topology:
            fields = dice.optional(
                0.6, topologyRequest={dice.one_of("required", "preferred"): dice.one_of(RACK, HOSTNAME)}
            )
        pod = dice.optional(
            0.3,
            tolerations=[{"key": "spot", "operator": "Exists"}],
            nodeSelector={"type": dice.choice(flavors)},
        )
        return pod_set(
            set_name,
            count,
            fields=fields,
            cpu=dice.randint(1, 3),
            gpus=dice.one_of(None, 1, 1, 2, 2, 4),
            **pod,
        )

    pod_sets = [one(each) for each in ("main", "side")[: dice.one_of(1, 1, 1, 2)]]
    if dice.chance(0.1):
        pod_sets[0]["minCount"] = 1
    return workload(name, queue, *pod_sets, priority=dice.one_of(0, 0, 0, 5))
