"""The benchmark's cluster: nodes and pods as full as those of a real one."""

import hashlib
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tests.harness import objects

PODS_A_NODE, WORKERS_A_NODE = 30, 2
REPLICAS = 25
NAMESPACES = [f"team-{n:02}" for n in range(50)]

# Letters that no UID or digest holds, so that a name cannot be mistaken for a part of one.
_LETTERS = str.maketrans("0123456789abcdef", "ghjklmnpqrstvwxz")
_EPOCH = datetime(2025, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Size:
    nodes: int
    waiting: int
    unique: bool
    # Each pod has the labels that a StatefulSet gives it, and no owner.
    indexed: bool = False
    # So many Workloads wait. With any, two pods of each node belong to a job that runs, and hold its devices.
    jobs: int = 0

    @property
    def queues(self):
        return max(self.nodes * 3 // 500, 1) * 10

    @property
    def workers(self):
        return self.nodes * WORKERS_A_NODE * bool(self.jobs)

    @property
    def pods(self):
        return self.nodes * PODS_A_NODE + self.waiting


class Shape(NamedTuple):
    waits: bool
    anti_affinity: bool
    indexed: bool


class Details(NamedTuple):
    """All that differs between pods of one shape. Each field always has the same length."""

    uid: str
    namespace: str
    workload: str
    owner_uid: str
    revision: str
    suffix: str
    ordinal: str
    cpu: str
    memory: str
    node: str
    host_ip: str
    pod_ip: str
    container_id: str
    started: datetime

    @property
    def name(self):
        return f"{self.workload}-{self.revision}-{self.suffix}"


def describe_pod(number, size):
    """The waiting pods come last. Replicas are on consecutive nodes, so their anti-affinity holds."""
    bound = size.nodes * PODS_A_NODE - size.workers
    waits = number >= bound
    # The waiting pods' workloads are their own.
    position = number + REPLICAS - bound % REPLICAS if waits else number
    workload = position if size.unique else position // REPLICAS
    details = Details(
        uid=_uid("pod", number),
        namespace=NAMESPACES[workload // 5 % len(NAMESPACES)],
        workload=f"service-{workload:06}",
        owner_uid=_uid("workload", workload),
        revision=_digest("revision", workload)[:10].translate(_LETTERS),
        suffix=f"{number:05x}".translate(_LETTERS),
        ordinal=f"7070{number % REPLICAS:03}",
        cpu=f"{100 + workload % 797}m",
        memory=f"{128 + workload % 787}Mi",
        node=node_name(number % size.nodes),
        host_ip=_address(172, number % size.nodes),
        pod_ip=_address(10, number),
        container_id=_digest("container", number)[:63],
        started=_EPOCH + timedelta(seconds=number),
    )
    return Shape(waits, anti_affinity=workload % 5 == 0, indexed=size.indexed), details


def node(number):
    name, zone = node_name(number), f"region-1{'abc'[number % 3]}"
    labels = {
        objects.ZONE: zone,
        "topology.kubernetes.io/region": "region-1",
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "standard-32",
        "example.com/pool": f"pool-{number % 20}",
        "example.com/rack": f"rack-{number // 40}",
    }
    room = {"ephemeral-storage": "500Gi", "hugepages-1Gi": 0, "hugepages-2Mi": 0}
    made = objects.node(
        name, cpu=32, memory="128Gi", allocatable=room, labels=labels, providerID=f"example://{zone}/{name}"
    )
    healthy = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}
    made["status"] |= {
        "addresses": [{"type": "InternalIP", "address": _address(172, number)}],
        "conditions": [_condition(kind, status, _EPOCH) for kind, status in healthy.items()],
        "nodeInfo": {"machineID": _digest("machine", number)[:32], "bootID": _uid("boot", number)},
        "images": [
            {"names": [f"example.com/image-{n}@sha256:{_digest('image', n)}"], "sizeBytes": 10**8}
            for n in range(20)
        ],
    }
    return made


def pod(shape, details):
    selector = {"app.kubernetes.io/name": details.workload}
    labels = selector | {
        "app.kubernetes.io/part-of": details.namespace,
        "pod-template-hash": details.revision,
    }
    if shape.indexed:
        labels["statefulset.kubernetes.io/pod-name"] = details.name
        labels["apps.kubernetes.io/pod-index"] = details.ordinal
    # A node has 32 CPUs, of which its pods take more than one.
    cpu = f"31{details.cpu}" if shape.waits else details.cpu
    containers = [
        _container("app", details, cpu, details.memory),
        _container("proxy", details, "50m", "64Mi"),
    ]
    apart = {"labelSelector": {"matchLabels": selector}, "topologyKey": objects.HOSTNAME}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    token = {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}}
    made = objects.pod(
        details.name,
        namespace=details.namespace,
        labels=labels,
        annotations={"prometheus.io/scrape": "true", "prometheus.io/port": "9090"},
        node=None if shape.waits else details.node,
        status=None if shape.waits else _running(containers, details),
        containers=containers,
        serviceAccountName=details.workload,
        volumes=[{"name": f"kube-api-access-{details.suffix}", "projected": {"sources": [token]}}],
        **({"affinity": affinity} if shape.anti_affinity else {}),
    )
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True, "uid": details.owner_uid}
    if not shape.indexed:
        made["metadata"]["ownerReferences"] = [owner | {"name": f"{details.workload}-{details.revision}"}]
    return made


def _container(name, details, cpu, memory):
    mount = {"name": f"kube-api-access-{details.suffix}", "mountPath": "/var/run/secrets", "readOnly": True}
    return objects.container(
        name,
        {"cpu": cpu, "memory": memory},
        image=f"example.com/{details.workload}/{name}:1.0",
        env=[
            {"name": f"SETTING_{n}", "value": f"{details.workload}.{details.namespace}.svc"} for n in range(2)
        ],
        volumeMounts=[mount],
    )


def _running(containers, details):
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    return {
        "phase": "Running",
        "hostIP": details.host_ip,
        "podIP": details.pod_ip,
        "startTime": details.started.isoformat(),
        "conditions": [_condition(kind, "True", details.started) for kind in kinds],
        "containerStatuses": [
            {
                "name": each["name"],
                "image": each["image"],
                "containerID": f"containerd://{details.container_id}{position}",
                "ready": True,
                "state": {"running": {"startedAt": details.started.isoformat()}},
                "resources": each["resources"],
                "allocatedResources": each["resources"]["requests"],
            }
            for position, each in enumerate(containers)
        ],
    }


def _condition(kind, status, since):
    return {"type": kind, "status": status, "lastTransitionTime": since.isoformat()}


def node_name(number):
    return f"node-{number:05}"


def _address(network, number):
    return f"{network}.{100 + number // 10_000}.{100 + number // 100 % 100}.{100 + number % 100}"


def _digest(kind, number):
    return hashlib.sha256(f"{kind} {number}".encode()).hexdigest()


def _uid(kind, number):
    return str(uuid.UUID(_digest(kind, number)[:32], version=4))
