"""A GPU that pods share is requested by a reservation pod, which KAI removes when the last of them ends."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from schedrift.checks.jobs.holders import Holders, Membership
from schedrift.checks.jobs.placer import Placer
from schedrift.integrations.kai.conventions import SHARES_A_GPU
from schedrift.integrations.kai.resources import GPU, POD_GROUPS
from schedrift.model import Cluster, Pod

_GROUP_LABEL = "runai-gpu-group"


class KaiHolders(Holders):
    """A reservation pod belongs to the gang that uses its GPU. Nobody is told to end one that several use."""

    def __init__(self, placer: Placer, being_bound: Mapping[str, Sequence[Pod]]) -> None:
        cluster = placer.snapshot.cluster
        groups = POD_GROUPS.objects(cluster) or {}
        self._owners: dict[str, str | None] = {}
        more_pods = defaultdict(list, {key: [*pods] for key, pods in being_bound.items()})
        for pod, (first, *others) in _reservations(cluster):
            self._owners[pod.key] = None if others or first not in groups else first
            more_pods[first] += [] if others else [pod]

        # A method of `self` would be a cycle, and would keep the cluster alive.
        def pods_of(key: str) -> list[Pod]:
            return [*cluster.pods_by_own_group.get(key, ()), *more_pods.get(key, ())]

        super().__init__(placer, groups, Membership(lambda pod: pod.own_group_key, pods_of))

    def name(self, pod: Pod) -> str | None:
        return self._owners[pod.key] if pod.key in self._owners else super().name(pod)


def gpu_groups(pod: Pod) -> list[str]:
    """A pod with shares of several GPUs has a label for each."""
    return [value for key, value in pod.labels.items() if key.partition("/")[0] == _GROUP_LABEL]


def _reservations(cluster: Cluster) -> list[tuple[Pod, list[str]]]:
    """Each reservation pod that is in use, with the gangs that share its GPU."""
    gangs: dict[tuple[str, str], set[str]] = defaultdict(set)
    for sample, pods in cluster.equivalence_classes:
        for pod in pods if SHARES_A_GPU in sample.spec.marks else ():
            for group in gpu_groups(pod):
                gangs[pod.node, group].add(pod.own_group_key)
    return [
        (pod, sorted(gangs[node, group]))
        for node in sorted({node for node, _ in gangs})
        for pod in cluster.pods_by_node[node]
        if GPU in pod.spec.requests and not (pod.spec.own_group or pod.status.terminating)
        if (node, group := pod.labels.get(_GROUP_LABEL, "")) in gangs
    ]
