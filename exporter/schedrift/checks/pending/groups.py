"""Which pods belong to which of Volcano's PodGroups."""

from collections import defaultdict
from functools import cached_property

from schedrift.model.cluster import Cluster
from schedrift.model.extensions import PodGroup
from schedrift.model.pod import Pod


class Groups:
    def __init__(self, cluster: Cluster) -> None:
        self.by_key = cluster.pod_groups or {}
        self._cluster = cluster

    def of(self, pod: Pod) -> PodGroup | None:
        return self.by_key.get(pod.group_key)

    @cached_property
    def members(self) -> dict[str, list[Pod]]:
        """Those that count towards a group's minimum."""
        members = defaultdict(list)
        for pod in self._cluster.pods.values():
            if pod.spec.group and not (pod.status.terminating or pod.status.failed or pod.spec.gates):
                members[pod.group_key].append(pod)
        return members
