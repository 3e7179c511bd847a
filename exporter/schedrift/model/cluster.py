from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from schedrift.model.extensions import Dataset, NodeClaim, PodGroup, Queue, Runtime
from schedrift.model.node import Node
from schedrift.model.pod import Pod
from schedrift.model.resources import minus, total
from schedrift.model.storage import Claim, StorageClass, Volume
from schedrift.model.values import FrozenMap, Labels


class Workload(NamedTuple):
    """Pods with one namespace, spec and set of labels, so that a rule is judged once for them all."""

    sample: Pod
    pods: list[Pod]


@dataclass(frozen=True)
class History:
    """The order in which we saw things happen, as resource versions."""

    binds: Mapping[str, int] = field(default_factory=dict)  # by pod
    relabels: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # by node, then label


@dataclass(frozen=True)
class Cluster:
    """One instant of a cluster, keyed by name or namespace/name. None means "could not be read"."""

    nodes: Mapping[str, Node]
    pods: Mapping[str, Pod]
    namespaces: Mapping[str, Labels] | None = None
    claims: Mapping[str, Claim] | None = None
    volumes: Mapping[str, Volume] | None = None
    storage_classes: Mapping[str, StorageClass] | None = None
    attach_limits: Mapping[str, FrozenMap[int]] | None = None  # by node, then CSI driver
    pod_groups: Mapping[str, PodGroup] | None = None
    queues: Mapping[str, Queue] | None = None
    node_claims: Mapping[str, NodeClaim] | None = None
    datasets: Mapping[str, Dataset] | None = None
    runtimes: Mapping[str, Mapping[str, Runtime]] = field(default_factory=dict)  # by kind
    history: History = History()
    # By the API server's clock; for saved files, the latest time in them.
    now: int | None = None

    @cached_property
    def residents(self) -> Mapping[str, list[Pod]]:
        """The pods that use room on each node, whether or not that node exists."""
        by_node = defaultdict(list)
        for pod in self.pods.values():
            if pod.uses_room:
                by_node[pod.node].append(pod)
        return dict(by_node)

    @cached_property
    def free(self) -> Mapping[str, Mapping[str, int]]:
        """What is left on each node. Negative where it is overcommitted."""
        return {
            name: minus(node.allocatable, total(pod.spec.requests for pod in self.residents.get(name, ())))
            for name, node in self.nodes.items()
        }

    @cached_property
    def workloads(self) -> list[Workload]:
        """The residents of nodes that exist."""
        alike = defaultdict(list)
        for name in self.nodes:
            for pod in self.residents.get(name, ()):
                alike[pod.likeness].append(pod)
        return [Workload(pods[0], pods) for pods in alike.values()]

    @cached_property
    def pending(self) -> list[Pod]:
        """Unbound pods, gated ones too, in the order in which a scheduler takes them."""
        pods = (pod for pod in self.pods.values() if not pod.node and pod.is_pending)
        return sorted(pods, key=lambda pod: (-pod.spec.priority, pod.created or 0, pod.key))

    @cached_property
    def system_pods(self) -> list[Pod]:
        return sorted((pod for pod in self.pods.values() if pod.launch), key=lambda pod: pod.key)
