"""Each PodGroup with its pods, and what holds it whatever else runs."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from schedrift.checks.wait_policy import Hold
from schedrift.integrations.kai import messages
from schedrift.integrations.kai.conventions import SHARES_A_GPU
from schedrift.integrations.kai.queues import Queues, holds_room
from schedrift.integrations.kai.resources import BIND_REQUESTS, POD_GROUPS, PodGroup
from schedrift.model import Cluster, Pod, Reason
from schedrift.model.words import count


class Gang(NamedTuple):
    key: str
    group: PodGroup
    placed: list[Pod]
    waiting: list[Pod]
    gated: list[Pod]

    @property
    def missing(self) -> int:
        return self.group.min_member - len(self.placed)


class Gangs:
    def __init__(self, cluster: Cluster, scheduler_names: Collection[str]) -> None:
        self.queues = Queues(cluster)
        self._cluster, self._names = cluster, scheduler_names
        self._known: dict[str, Gang] = {}
        self._holds: dict[str, list[Hold]] = {}

    def __getitem__(self, key: str) -> Gang:
        if key not in self._known:
            gang = self._known[key] = Gang(key, self.queues.groups[key], [], [], [])
            for pod in self._cluster.pods_by_own_group.get(key, ()):
                if holds_room(pod, self._cluster):
                    gang.placed.append(pod)
                elif pod.is_pending and pod.spec.scheduler in self._names:
                    (gang.gated if pod.spec.gates else gang.waiting).append(pod)
        return self._known[key]

    def holds(self, key: str) -> list[Hold]:
        """No other job's end would lift these."""
        if key not in self._holds:
            self._holds[key] = list(self._find_holds(self[key]))
        return self._holds[key]

    def doubt(self, gang: Gang) -> str | None:
        """What may hold a gang that has room, and is within its queue's bounds."""
        if gang.group.unmodelled:
            return gang.group.unmodelled
        if any(SHARES_A_GPU in pod.spec.marks for pod in gang.waiting):
            return "how KAI shares GPUs"
        if not (self._cluster.is_saved or self._cluster.has_all(BIND_REQUESTS.group_kind)):
            return "BindRequests, which could not be read"
        refused = {pod.refusal_message: pod for pod in gang.waiting}
        doubts = (messages.unmodelled(pod) or self.queues.doubt(gang.group, pod) for pod in refused.values())
        return next(filter(None, doubts), None)

    def _find_holds(self, gang: Gang) -> Iterator[Hold]:
        if self._uses_of_names[gang.key.partition("/")[2]] > 1:
            words = "depends on a gang of the same name in another namespace, which KAI 0.17 merges with it"
            yield Hold(Reason.UNKNOWN, words)
            return
        if closure := self.queues.closure(gang.group):
            yield Hold(*closure)
        if len(gang.waiting) < gang.missing:
            members, gated = len(gang.waiting) + len(gang.placed), len(gang.gated)
            words = f"only {members} of the {count(gang.group.min_member, 'pod')} of its group exist"
            yield Hold(Reason.GANG, words + f", besides {gated} with scheduling gates" * bool(gated))

    @cached_property
    def _uses_of_names(self) -> Counter[str]:
        keys = {*self._cluster.pods_by_own_group, *(POD_GROUPS.objects(self._cluster) or ())}
        return Counter(key.partition("/")[2] for key in keys)
