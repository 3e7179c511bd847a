"""Volcano's reasons for not starting a pod that fits, beginning with its group."""

from collections import Counter
from functools import cached_property

from schedrift.checks.pending.groups import Groups
from schedrift.checks.pending.queues import Queues
from schedrift.checks.pending.testimony import given_node, has_lost_members, was_tried_on_nodes
from schedrift.model.cluster import Cluster
from schedrift.model.pod import Pod
from schedrift.model.waiting import Reason
from schedrift.model.words import count


class Gangs:
    def __init__(self, cluster: Cluster, groups: Groups, queues: Queues) -> None:
        self._cluster, self._groups, self._queues = cluster, groups, queues

    def hold(self, pod: Pod) -> tuple[Reason, str] | None:
        if not pod.spec.group:
            return Reason.GANG, "names no PodGroup"
        if self._cluster.pod_groups is None:
            return Reason.UNKNOWN, "depends on its PodGroup, which could not be read"
        if (group := self._groups.of(pod)) is None:
            return Reason.GANG, f"its PodGroup {pod.spec.group} does not exist"
        if self._cluster.queues is None:
            return Reason.UNKNOWN, "depends on its queue, which could not be read"
        if closure := self._queues.closure(group.queue):
            return Reason.QUEUE, closure
        if len(members := self._groups.members[pod.group_key]) < group.min_member:
            return Reason.GANG, f"only {len(members)} of the {group.min_member} pods of its group exist"
        if has_lost_members(pod):
            return Reason.GANG, "its group is short of the members whose phase is Unknown"
        if limit := self._queues.limit(pod, group):
            return Reason.QUEUE, limit
        if group.unmodelled:
            return Reason.UNKNOWN, f"depends on {', '.join(group.unmodelled)}"
        if not pod.status.refusal or given_node(pod):
            return None
        if not was_tried_on_nodes(pod) and len(pod.spec.requests) == 1:
            return Reason.UNKNOWN, "depends on the backfill action, since it requests nothing"
        if (pod.group_key, _task(pod)) in self._mixed_tasks:
            return Reason.UNKNOWN, f"depends on unlike pods of task {_task(pod)}, which Volcano judges as one"
        return None

    def shortfall(self, placed: list[Pod]) -> str | None:
        """Why the group could not start with these pods placed."""
        key = placed[0].group_key
        group = self._groups.by_key[key]
        started = [pod for pod in self._groups.members[key] if pod.node] + placed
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

    @cached_property
    def _mixed_tasks(self) -> set[tuple[str, str]]:
        """A node that refuses one pod of a task is not tried for the others."""
        specs = {
            (pod.group_key, _task(pod), pod.spec)
            for pod in self._cluster.pending
            if _task(pod) and not pod.spec.gates
        }
        return {task for task, kinds in Counter(each[:2] for each in specs).items() if kinds > 1}


def _task(pod: Pod) -> str:
    return pod.spec.task or pod.labels.get("volcano.sh/task-spec", "")
