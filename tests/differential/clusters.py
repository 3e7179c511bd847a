"""A whole random cluster, as objects to post in order."""

from dataclasses import dataclass, field

from tests.differential import devices, pods, volumes
from tests.differential.dice import Dice
from tests.differential.vocabulary import (
    DRIVER,
    EFFECTS,
    NAMESPACE_LABELS,
    NAMESPACES,
    NODE_LABELS,
    OLD_ZONE,
    PRIORITIES,
    REGION,
    SANDBOX,
    TAINTS,
    ZONES,
)
from tests.harness import objects
from tests.harness.objects import HOSTNAME, ZONE, resource

# Both gates are on by default from 1.36.
FEATURE_GATES = "--feature-gates=DRAExtendedResource=true,DRADeviceTaints=true"
SERVER_FLAGS = (FEATURE_GATES, "--runtime-config=resource.k8s.io/v1alpha3=true")


@dataclass
class Cluster:
    node_names: list[str]
    pod_namespaces: tuple[str, ...]
    objects: list[dict] = field(default_factory=list)
    terminating: list[dict] = field(default_factory=list)
    server_flags: list[str] = field(default_factory=lambda: [*SERVER_FLAGS])


def random_cluster(seed, waiting):
    """With exactly that many unbound pods."""
    dice = Dice(seed)
    cluster = Cluster(
        node_names=[f"n{n:02}" for n in range(dice.randint(6, 18))],
        # A spread counts one namespace, and its finer points show only where every domain has a match.
        pod_namespaces=dice.one_of(NAMESPACES, NAMESPACES[:1] * 8 + NAMESPACES),
    )
    if dice.chance(0.5):
        # Before 1.34 the server stored a spread's matchLabelKeys without adding them to its selector.
        cluster.server_flags.append("--feature-gates=MatchLabelKeysInPodTopologySpreadSelectorMerge=false")
    cluster.objects += _classes()
    # Where nodes are small, a lack of room hides what the later rules would say.
    scale = dice.one_of(1, 2, 8)
    for name in cluster.node_names:
        cluster.objects += [_node(dice, name, scale), _csi_node(dice, name)]
    for namespace in NAMESPACES:
        cluster.objects.append(objects.namespace(namespace, dice.labels(NAMESPACE_LABELS, 0.8)))
        for name in pods.SHARED_CLAIMS:
            volumes.add_claim(dice, cluster, name, namespace)
    volumes.add_storage(dice, cluster)
    devices.add_devices(dice, cluster)
    for n in range(len(cluster.node_names) * dice.randint(2, 4)):
        pods.add_bound(dice, cluster, f"bound-{n:03}")
    nominated = min(waiting, dice.randint(2, 8))
    for n in range(nominated):
        pods.add_nominated(dice, cluster, f"nominated-{n}")
    for n in range(waiting - nominated):
        pods.add_waiting(dice, cluster, f"waiting-{n:03}")
    return cluster


def _classes():
    overhead = {"podFixed": {"cpu": "750m", "memory": "512Mi"}}
    return [
        *volumes.CLASSES,
        *devices.CLASSES,
        resource("node.k8s.io/v1", "RuntimeClass", SANDBOX, handler=SANDBOX, overhead=overhead),
        *(
            resource("scheduling.k8s.io/v1", "PriorityClass", name, value=value)
            for name, value in PRIORITIES.items()
        ),
    ]


def _node(dice, name, scale):
    taints = [
        {"key": key, "value": value, "effect": dice.choice(EFFECTS)}
        for key, value in dice.labels(TAINTS, 0.12).items()
    ]
    node = objects.node(
        name,
        cpu=scale * dice.one_of(4, 6, 7.5, 8),
        memory=str(scale * dice.one_of(6, 8, 12)) + dice.one_of("G", "Gi"),
        pods=dice.randint(2, 6) if dice.chance(0.2) else 110,
        gpus=dice.one_of(None, 0, 1, 2, 4),
        # A kubelet lists huge pages even if it has none. With our gates, 1.34 checks only those listed.
        allocatable={"hugepages-2Mi": 0}
        | dice.optional(0.7, **{"ephemeral-storage": "10Gi", "hugepages-2Mi": "512Mi"}),
        labels=dice.labels(NODE_LABELS, 0.88) | dice.optional(0.15, **{OLD_ZONE: dice.choice(ZONES)}),
        taints=taints,
        unschedulable=dice.chance(0.08),
    )
    for keys in ([HOSTNAME], [ZONE, OLD_ZONE, REGION]):
        if dice.chance(0.05):
            for key in keys:
                node["metadata"]["labels"].pop(key, None)
    return node


def _csi_node(dice, name):
    driver = {"name": DRIVER, "nodeID": name} | dice.optional(0.5, allocatable={"count": dice.randint(0, 3)})
    return resource("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [driver]})
