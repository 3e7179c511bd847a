"""Which pods belong to each PodGroup.

A GPU that pods share is requested by a reservation pod, which KAI removes when the last of them ends.
"""

from collections import defaultdict
from collections.abc import Sequence

from schedrift.integrations.kai.conventions import SHARES_A_GPU
from schedrift.integrations.kai.resources import GPU, POD_GROUPS, priority_of
from schedrift.model import Cluster, Holder, Pod, Ref
from schedrift.scheduling import Jobs
from schedrift.scheduling.holders import holder_of_pods

_GROUP_LABEL = "runai-gpu-group"


class PodGroups(Jobs):
    """A reservation pod belongs to the gang that uses its GPU, if only one does."""

    kinds = (POD_GROUPS.group_kind,)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._groups = POD_GROUPS.objects(cluster) or {}
        reservations = _reservations(cluster) if self._groups else []
        self._owners = {
            pod.key: first for pod, (first, *others) in reservations if not others and first in self._groups
        }
        self.shared_pods = {pod.key for pod, _ in reservations} - self._owners.keys()
        self._reservation_pods = defaultdict(list)
        for key, owner in self._owners.items():
            self._reservation_pods[owner].append(cluster.pods[key])

    def job_of(self, pod: Pod) -> Ref | None:
        key = pod.own_group_key if pod.spec.own_group else self._owners.get(pod.key)
        return POD_GROUPS.ref(key) if key and key in self._groups else None

    def pods_of(self, job: Ref) -> Sequence[Pod]:
        return [*self.cluster.pods_by_own_group.get(job.key, ()), *self._reservation_pods.get(job.key, ())]

    def holder(self, job: Ref) -> Holder:
        group = self._groups[job.key]
        priority = priority_of(group, self.cluster)
        return holder_of_pods(job, self.pods_of(job), group.owner, group.queue, priority)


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
