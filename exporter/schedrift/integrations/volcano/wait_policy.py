"""How Volcano departs from the default scheduler when it leaves a pod waiting."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from schedrift.checks.schedulers import SchedulersByName
from schedrift.checks.wait_policy import Hold, WaitPolicy
from schedrift.fit import Snapshot
from schedrift.integrations.volcano import messages
from schedrift.integrations.volcano.queues import Groups, Queues, task_of
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES
from schedrift.integrations.volcano.uncounted import as_counted
from schedrift.model import Pod, Reason
from schedrift.model.words import count


class VolcanoWaitPolicy(WaitPolicy):
    known_refusals = messages.KNOWN_REFUSALS

    def __init__(self, snapshot: Snapshot, schedulers: SchedulersByName) -> None:
        super().__init__(snapshot, schedulers)
        self._cluster, self._groups = snapshot.cluster, Groups(snapshot.cluster)
        self._queues = Queues(snapshot, schedulers, self._groups)

    def as_scheduled(self, pod: Pod) -> Pod:
        return as_counted(pod, self.snapshot.nodes.resources)

    def gang(self, pod: Pod) -> str | None:
        return pod.group_key if pod.spec.group else None

    def reserve(self, gang: Sequence[Pod]) -> None:
        """Volcano keeps a gang's room while a member waits for pods to leave, and once an SLA has run out."""
        awaited, group = [*filter(None, map(messages.room_awaited_on, gang))], self._groups.of(gang[0])
        if any(map(self._has_terminating_pods, awaited)) if awaited else group and group.has_booked_members:
            for pod in gang:
                if node := messages.given_node(pod):
                    self.snapshot.reserve(pod, node)
                    self._queues.reserve(pod)

    def explain_gang(self, gang: Sequence[Pod], fits_nowhere: Callable[[Pod], bool]) -> Mapping[str, Hold]:
        """Volcano goes on trying a node that left its selector. A gang too large for it waits as a gang."""
        outside_scope = {
            pod.spec: node
            for pod in gang
            if (node := messages.room_found_on(pod))
            and self.snapshot.nodes.named([node]) & ~self.schedulers.offered(pod.spec.scheduler)
        }
        message = "only part of its group fits {}, which its scheduler still tries though it is out of scope"
        return {
            pod.key: Hold(Reason.GANG, message.format(outside_scope[pod.spec]))
            for pod in gang
            if outside_scope and pod.spec in outside_scope and fits_nowhere(pod)
        }

    def awaits_nominated_node(self, pod: Pod) -> bool:
        return messages.room_awaited_on(pod) == pod.status.nominated and self._has_terminating_pods(
            pod.status.nominated
        )

    def hold(self, pod: Pod) -> Hold | None:
        if not pod.spec.group:
            return Hold(Reason.GANG, "names no PodGroup")
        if POD_GROUPS.is_unknown(self._cluster, pod.group_key):
            return Hold(Reason.UNKNOWN, "depends on its PodGroup, which could not be read")
        if (group := self._groups.of(pod)) is None:
            return Hold(Reason.GANG, f"its PodGroup {pod.spec.group} does not exist")
        if any(QUEUES.is_unknown(self._cluster, name) for name in self._queues.with_ancestors(group.queue)):
            return Hold(Reason.UNKNOWN, "depends on its queue, which could not be read")
        if closure := self._queues.closure(group.queue):
            return Hold(Reason.QUEUE, closure)
        if len(members := self._groups.members[pod.group_key]) < group.min_member:
            return Hold(Reason.GANG, f"only {len(members)} of the {group.min_member} pods of its group exist")
        if messages.has_unknown_members(pod):
            return Hold(Reason.GANG, "its group is short of the members whose phase is Unknown")
        if limit := self._queues.limit(pod, group):
            return Hold(Reason.QUEUE, limit)
        if group.unmodelled:
            return Hold(Reason.UNKNOWN, f"depends on {', '.join(group.unmodelled)}")
        if doubt := self._queues.doubt(pod, group):
            return Hold(Reason.UNKNOWN, f"depends on {doubt}")
        if not pod.status.refusal or messages.given_node(pod):
            return None
        if not messages.was_tried_on_nodes(pod) and len(pod.spec.requests) == 1:
            return Hold(Reason.UNKNOWN, "depends on the backfill action, since it requests nothing")
        if (pod.group_key, task_of(pod)) in self._mixed_tasks:
            return Hold(
                Reason.UNKNOWN, f"depends on unlike pods of task {task_of(pod)}, which Volcano judges as one"
            )
        return None

    def chosen_node(self, pod: Pod) -> str | None:
        return messages.given_node(pod)

    def assume_pod(self, pod: Pod) -> None:
        self._queues.charge(pod, 1)

    def forget_pod(self, pod: Pod) -> None:
        self._queues.charge(pod, -1)

    def shortfall(self, placed: Sequence[Pod]) -> str | None:
        """Why the group could not start with these pods placed."""
        key = placed[0].group_key
        group = self._groups.by_key[key]
        started = [pod for pod in self._groups.members[key] if pod.node] + list(placed)
        if len(started) < group.min_member:
            return f"its group needs {group.min_member} pods at once, and only {len(started)} can be placed"
        if group.min_member < sum(group.min_task_members.values()):
            return None  # Volcano then ignores the minimum of each task.
        tasks = Counter(map(task_of, started))
        for task, needed in sorted(group.min_task_members.items()):
            if tasks[task] < needed:
                wanted = f"{count(needed, 'pod')} of task {task}"
                return f"its group needs {wanted}, and only {tasks[task]} can be placed"
        return None

    @cached_property
    def _mixed_tasks(self) -> set[tuple[str, str]]:
        """A node that refuses one pod of a task is not tried for the others."""
        specs = {
            (pod.group_key, task_of(pod), pod.spec)
            for pod in self._cluster.pending
            if task_of(pod) and not pod.spec.gates
        }
        return {task for task, kinds in Counter(each[:2] for each in specs).items() if kinds > 1}

    def _has_terminating_pods(self, node: str | None) -> bool:
        return any(pod.status.terminating for pod in self.snapshot.cluster.pods_by_node.get(node or "", ()))
