"""Volcano's reasons for not starting a pod that fits: its group and its queue."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from schedrift.checks.pending.testimony import was_tried_on_nodes
from schedrift.model.cluster import Cluster
from schedrift.model.extensions import PodGroup
from schedrift.model.pod import Pod
from schedrift.model.resources import describe
from schedrift.model.waiting import Reason
from schedrift.model.words import count


class Gangs:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._groups = cluster.pod_groups or {}
        self._queues = cluster.queues or {}

    def hold(self, pod: Pod) -> tuple[Reason, str] | None:
        if not pod.spec.group:
            return Reason.GANG, "names no PodGroup"
        if self._cluster.pod_groups is None:
            return Reason.UNKNOWN, "depends on its PodGroup, which could not be read"
        if (group := self._group(pod)) is None:
            return Reason.GANG, f"its PodGroup {pod.spec.group} does not exist"
        if self._cluster.queues is None:
            return Reason.UNKNOWN, "depends on its queue, which could not be read"
        if (queue := self._queues.get(group.queue)) is None:
            return Reason.QUEUE, f"its queue {group.queue} does not exist"
        if queue.state != "Open":
            return Reason.QUEUE, f"its queue {group.queue} is not open"
        if len(members := self._members[_key(pod)]) < group.min_member:
            return Reason.GANG, f"only {len(members)} of the {group.min_member} pods of its group exist"
        if limit := self._limit(pod, group):
            return Reason.QUEUE, limit
        if group.unmodelled:
            return Reason.UNKNOWN, f"depends on {', '.join(group.unmodelled)}"
        if pod.status.refusal and not was_tried_on_nodes(pod) and len(pod.spec.requests) == 1:
            return Reason.UNKNOWN, "depends on the backfill action, since it requests nothing"
        return None

    def shortfall(self, placed: list[Pod]) -> str | None:
        """Why the group could not start with these pods placed."""
        group = self._groups[_key(placed[0])]
        started = [pod for pod in self._members[_key(placed[0])] if pod.node] + placed
        if len(started) < group.min_member:
            return f"its group needs {group.min_member} pods at once, and only {len(started)} can be placed"
        tasks = Counter(pod.spec.task for pod in started)
        for task, needed in sorted(group.min_task_members.items()):
            if tasks[task] < needed:
                wanted = f"{count(needed, 'pod')} of task {task}"
                return f"its group needs {wanted}, and only {tasks[task]} can be placed"
        return None

    def charge(self, pod: Pod, sign: int) -> None:
        """Counts a pod that we placed on paper against its queues."""
        if group := self._group(pod):
            for queue in self._lineage(group.queue):
                self._allocated[queue].update(
                    {name: sign * amount for name, amount in pod.spec.requests.items()}
                )

    def _limit(self, pod: Pod, group: PodGroup) -> str | None:
        for name in self._lineage(group.queue):
            for resource, most in self._queues[name].capability.items():
                needed = pod.spec.requests.get(resource, 0)
                if needed and self._allocated[name][resource] + needed > most:
                    return f"queue {name} is limited to {describe(resource, most)}"
        if not group.admitted:
            return f"queue {group.queue} has not admitted its group"
        # Shares are worked out inside Volcano. All we can see is a pod passed over while queues compete.
        passed_over = not any(was_tried_on_nodes(member) for member in self._members[_key(pod)])
        if pod.status.refusal and passed_over and len(self._queues_in_use) > 1:
            return f"queue {group.queue} competes with others for its share"
        return None

    def _group(self, pod: Pod) -> PodGroup | None:
        return self._groups.get(_key(pod))

    def _lineage(self, name: str) -> Iterator[str]:
        seen = set()
        while name in self._queues and name not in seen:
            yield name
            seen.add(name)
            name = self._queues[name].parent

    @cached_property
    def _members(self) -> dict[str, list[Pod]]:
        members = defaultdict(list)
        for pod in self._cluster.pods.values():
            if pod.spec.group and not (pod.status.terminating or pod.status.failed or pod.spec.gates):
                members[_key(pod)].append(pod)
        return members

    @cached_property
    def _queues_in_use(self) -> set[str]:
        active = (key for key, pods in self._members.items() if any(not pod.status.finished for pod in pods))
        return {self._groups[key].queue for key in active if key in self._groups}

    @cached_property
    def _allocated(self) -> dict[str, Counter[str]]:
        allocated: dict[str, Counter[str]] = defaultdict(Counter)
        for key in self._members.keys() & self._groups.keys():
            for queue in self._lineage(self._groups[key].queue):
                for pod in self._members[key]:
                    if pod.uses_room:
                        allocated[queue].update(pod.spec.requests)
        return allocated


def _key(pod: Pod) -> str:
    return f"{pod.namespace}/{pod.spec.group}"
