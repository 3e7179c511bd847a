"""Each PodGroup with its pods, and what holds it whatever else runs."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple

from schedrift.integrations.kai import messages
from schedrift.integrations.kai.conventions import SHARES_A_GPU
from schedrift.integrations.kai.namesakes import Namesakes, counted_for, merged_with
from schedrift.integrations.kai.queues import Queues, holds_room
from schedrift.integrations.kai.resources import BIND_REQUESTS, PodGroup
from schedrift.integrations.kai.settings import IGNORES_PARENTS
from schedrift.model import Cluster, Pod, Reason
from schedrift.model.selectors import INTEGER
from schedrift.model.words import count
from schedrift.scheduling import Blocker, Scheduler


class GroupPods(NamedTuple):
    key: str
    group: PodGroup
    placed: list[Pod]
    waiting: list[Pod]
    gated: list[Pod]

    @property
    def missing(self) -> int:
        return self.group.min_member - len(self.placed)

    @property
    def in_order(self) -> list[Pod]:
        return sorted(self.waiting, key=_task_order)


class Gangs:
    def __init__(self, cluster: Cluster, schedulers: Sequence[Scheduler]) -> None:
        scopes = [scheduler.scope for scheduler in schedulers]
        self.queues = Queues(cluster, ignores_parents=any(IGNORES_PARENTS in scope.marks for scope in scopes))
        self.namesakes = Namesakes(cluster)
        self._cluster, self._names = cluster, {name for scheduler in schedulers for name in scheduler.names}
        self._has_unknown_nodes = any(scope.sharded for scope in scopes)
        self._known: dict[str, GroupPods] = {}
        self._blockers: dict[str, list[Blocker]] = {}

    def __getitem__(self, key: str) -> GroupPods:
        if key not in self._known:
            gang = self._known[key] = GroupPods(key, self.queues.groups[key], [], [], [])
            for pod in self._cluster.pods_by_own_group.get(key, ()):
                if holds_room(pod, self._cluster):
                    gang.placed.append(pod)
                elif pod.is_pending and pod.spec.scheduler in self._names:
                    (gang.gated if pod.spec.gates else gang.waiting).append(pod)
        return self._known[key]

    def blockers(self, key: str) -> list[Blocker]:
        """No other job's end would lift these."""
        if key not in self._blockers:
            self._blockers[key] = list(self._find_blockers(self[key]))
        return self._blockers[key]

    def doubt(self, gang: GroupPods) -> str | None:
        """What may hold a gang that has room, and is within its queue's bounds."""
        if gang.group.unmodelled:
            return gang.group.unmodelled
        if self._has_unknown_nodes:
            return "which nodes its scheduler's shard holds"
        if any(SHARES_A_GPU in pod.spec.marks for pod in gang.waiting):
            return "how KAI shares GPUs"
        if not (self._cluster.is_saved or self._cluster.has_all(BIND_REQUESTS.group_kind)):
            return "BindRequests, which could not be read"
        refused = {pod.refusal_message: pod for pod in gang.waiting}
        doubts = (messages.unmodelled(pod) or self.queues.doubt(gang.group, pod) for pod in refused.values())
        return next(filter(None, doubts), None)

    def merger(self, gang: GroupPods) -> Blocker | None:
        """How a gang of the same name may hold one that has room, and is within its queue's bounds."""
        if other := self.namesakes.any(gang.key):
            return Blocker(Reason.GANG, merged_with(other))
        if self._overcharged and any(
            messages.OVER_A_BOUND.search(pod.refusal_message) for pod in gang.waiting
        ):
            causes = (self._overcharged.get(name) for name in self.queues.ancestry(gang.group.queue))
            return next((Blocker(Reason.QUEUE, cause) for cause in causes if cause), None)
        return None

    def _find_blockers(self, gang: GroupPods) -> Iterator[Blocker]:
        if closure := self.queues.closure(gang.group):
            yield Blocker(*closure)
        if len(gang.waiting) < max(gang.missing, bool(gang.gated)):
            members, gated = len(gang.waiting) + len(gang.placed), len(gang.gated)
            words = f"its group needs {count(gang.group.min_member, 'pod')}, and has {members or 'none'}"
            yield Blocker(Reason.GANG, words + f", besides {gated} with scheduling gates" * bool(gated))

    @cached_property
    def _overcharged(self) -> dict[str, str]:
        """The queues that are charged for the pods of other namespaces, each with the cause."""
        return {
            name: counted_for(other, key)
            for key, group in sorted(self.queues.groups.items())
            if (other := self.namesakes.running(key))
            for name in self.queues.ancestry(group.queue)
        }


def _task_order(pod: Pod) -> tuple[object, ...]:
    """That of the plugins kubeflow, ray and taskorder, which are on by default."""
    labels = pod.labels
    priority = labels.get("kai.scheduler/task-priority")
    return (
        labels.get("training.kubeflow.org/job-role") not in ("master", "launcher"),
        labels.get("ray.io/node-type") != "head",
        priority is None,
        -int(priority) if priority and INTEGER.fullmatch(priority) else inf,
        pod.created or 0,
        pod.uid,
    )
