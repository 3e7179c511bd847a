"""Volcano's reasons for not starting a pod that fits: its group and its queue."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from schedrift.checks.pending.testimony import (
    given_node,
    has_lost_members,
    is_spare,
    was_tried_on_nodes,
)
from schedrift.checks.roster import Roster
from schedrift.fit.board import Board
from schedrift.model.extensions import PodGroup
from schedrift.model.pod import Pod
from schedrift.model.resources import describe, total
from schedrift.model.waiting import Reason
from schedrift.model.words import count


class Gangs:
    def __init__(self, board: Board, roster: Roster) -> None:
        self._cluster = cluster = board.cluster
        self._fleet, self._roster = board.fleet, roster
        self._capacities: dict[str, dict[str, int]] = {}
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
        if has_lost_members(pod):
            return Reason.GANG, "its group is short of the members whose phase is Unknown"
        if limit := self._limit(pod, group):
            return Reason.QUEUE, limit
        if group.unmodelled:
            return Reason.UNKNOWN, f"depends on {', '.join(group.unmodelled)}"
        if not pod.status.refusal or given_node(pod):
            return None
        if not was_tried_on_nodes(pod) and len(pod.spec.requests) == 1:
            return Reason.UNKNOWN, "depends on the backfill action, since it requests nothing"
        if (_key(pod), _task(pod)) in self._mixed_tasks:
            return Reason.UNKNOWN, f"depends on unlike pods of task {_task(pod)}, which Volcano judges as one"
        return None

    def shortfall(self, placed: list[Pod]) -> str | None:
        """Why the group could not start with these pods placed."""
        group = self._groups[_key(placed[0])]
        started = [pod for pod in self._members[_key(placed[0])] if pod.node] + placed
        if len(started) < group.min_member:
            return f"its group needs {group.min_member} pods at once, and only {len(started)} can be placed"
        if group.min_member < sum(group.min_task_members.values()):
            return None  # Volcano then ignores the minimum of each task.
        tasks = Counter(map(_task, started))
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
        # Volcano writes to the pods of a group that it turns down. Silence means that it never looked.
        if not group.admitted and _key(pod) in self._answered:
            return f"queue {group.queue} has not admitted its group"
        return self._share(pod, group.queue) if self._was_passed_over(pod) else None

    def _was_passed_over(self, pod: Pod) -> bool:
        refusal = pod.status.refusal
        if refusal is None or refusal.reason != "Unschedulable" or given_node(pod):
            return False
        return is_spare(pod) or _key(pod) not in self._tried

    def _share(self, pod: Pod, queue: str) -> str | None:
        """Shares are worked out inside Volcano. All we can see is what would make one too small."""
        if self._parents_in_use:
            return f"no queue is served while {min(self._parents_in_use)}, a parent queue, holds a group"
        # A queue is charged for its pods on nodes that are gone or out of scope, too.
        capacity = self._capacity(pod.spec.scheduler)
        own = set(self._lineage(queue))
        kept = total(
            each.guarantee for name, each in self._queues.items() if each.guarantee and name not in own
        )
        for resource, needed in pod.spec.requests.items():
            most = max(capacity.get(resource, 0) - kept.get(resource, 0), 0)
            if self._allocated[queue][resource] + needed > most:
                return f"queue {queue} has used its share of {describe(resource, most)}"
        if len(self._queues_in_use) > 1:
            return f"queue {queue} competes with others for its share"
        return None

    def _capacity(self, scheduler: str) -> dict[str, int]:
        if scheduler not in self._capacities:
            nodes = self._fleet.members(self._roster.offered(scheduler))
            self._capacities[scheduler] = total(node.allocatable for node in nodes)
        return self._capacities[scheduler]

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
    def _answered(self) -> set[str]:
        return {_key(pod) for pod in self._cluster.pending if pod.status.refusal and not pod.spec.gates}

    @cached_property
    def _tried(self) -> set[str]:
        return {_key(pod) for pod in self._cluster.pending if pod.spec.group and was_tried_on_nodes(pod)}

    @cached_property
    def _queues_in_use(self) -> set[str]:
        """Gated pods claim a share too."""
        pods = self._cluster.pods.values()
        active = {
            _key(pod)
            for pod in pods
            if pod.spec.group and not (pod.status.finished or pod.status.terminating)
        }
        return {self._groups[key].queue for key in active & self._groups.keys()} & self._queues.keys()

    @cached_property
    def _parents_in_use(self) -> set[str]:
        """One is enough for the capacity plugin to reject the whole hierarchy."""
        parents = {queue.parent for queue in self._queues.values()}
        return {group.queue for group in self._groups.values()} & parents & self._queues.keys()

    @cached_property
    def _mixed_tasks(self) -> set[tuple[str, str]]:
        """A node that refuses one pod of a task is not tried for the others."""
        specs = {
            (_key(pod), _task(pod), pod.spec)
            for pod in self._cluster.pending
            if _task(pod) and not pod.spec.gates
        }
        return {task for task, kinds in Counter(each[:2] for each in specs).items() if kinds > 1}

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


def _task(pod: Pod) -> str:
    return pod.spec.task or pod.labels.get("volcano.sh/task-spec", "")
