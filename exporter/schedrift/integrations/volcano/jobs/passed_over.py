"""Why Volcano may have refused a pod without trying it on any node. It does not say."""

from functools import cache, cached_property
from math import inf

from schedrift.integrations.volcano import hierarchy, queue_gate
from schedrift.integrations.volcano.jobs.groups import GroupUnit
from schedrift.integrations.volcano.jobs.ledger import Column, Ledger
from schedrift.integrations.volcano.messages import given_node, is_beyond_minimum, was_tried_on_nodes
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES
from schedrift.model import Pod
from schedrift.model.resources import describe, total
from schedrift.scheduling import World


class PassedOver:
    def __init__(self, world: World, ledger: Ledger) -> None:
        self._cluster, self._ledger, self._queues = world.cluster, ledger, ledger.queues
        nodes, offered = world.snapshot.nodes, world.schedulers.offered
        self._capacity = capacity = cache(
            lambda name: total(node.allocatable for node in nodes.members(offered(name)))
        )
        self._overdrawn_parent = cache(lambda name: hierarchy.overdrawn_parent(ledger.queues, capacity(name)))
        self._guaranteed = total(queue.guarantee for queue in ledger.queues.values() if queue.guarantee)
        # One parent queue with a group is enough for the capacity plugin to reject the whole hierarchy.
        parents = {queue.parent for queue in ledger.queues.values()}
        self._parents_in_use = sorted(parents & {*+ledger.groups_in})
        in_use = {usage.group.queue for usage in ledger.usages.values() if usage.allocated or usage.unplaced}
        # A queue or a group that could not be read may claim a share too.
        unreadable = (str(kind.group_kind) in world.cluster.unreadable for kind in (POD_GROUPS, QUEUES))
        self._is_contested = len(in_use) > 1 or any(unreadable)

    def limit(self, pod: Pod, job: GroupUnit) -> str | None:
        """Shares are worked out inside Volcano. All we can see is what would make one too small."""
        # Volcano writes to the pods of a group that it turns down. Silence means that it never looked.
        if not job.group.admitted and pod.group_key in self._answered:
            return f"queue {job.queue} has not admitted its group"
        if not self._was_passed_over(pod):
            return None
        if self._parents_in_use:
            return f"no queue is served while {self._parents_in_use[0]}, a parent queue, holds a group"
        capacity = self._capacity(pod.spec.scheduler)
        allocated = self._ledger.sum(Column.ALLOCATED, job.queue)
        own = total(queue.guarantee or {} for queue in hierarchy.lineage(job.queue, self._queues))
        for resource, needed in pod.spec.requests.items():
            kept_for_others = self._guaranteed.get(resource, 0) - own.get(resource, 0)
            most = max(capacity.get(resource, 0) - kept_for_others, 0)
            if resource != "pods" and allocated[resource] + needed > most:
                return f"queue {job.queue} has used its share of {describe(resource, most)}"
        return f"queue {job.queue} competes with others for its share" if self._is_contested else None

    def doubt(self, pod: Pod, job: GroupUnit) -> str | None:
        """What else can have been the cause, in some release or with some feature on."""
        if not self._was_passed_over(pod):
            return None
        if job.group.prefers_topology:
            return "whether Volcano's network topology is ready"
        if job.queue in self._past_the_gate:
            return "the room that its queue keeps for ungated pods"
        pods, most = self._ledger.sum(Column.ALLOCATED, job.queue)["pods"], self._queues[job.queue].capability
        if hierarchy.may_predate_root(self._queues) and pods >= most.get("pods", inf):
            return "its queue's limit on pods, which Volcano heeds only before v1.10"
        if parent := self._overdrawn_parent(pod.spec.scheduler):
            return f"its release: before v1.14, no queue is served while the children of {parent} exceed it"
        return None

    def _was_passed_over(self, pod: Pod) -> bool:
        refusal = pod.status.refusal
        if refusal is None or refusal.reason != "Unschedulable" or given_node(pod):
            return False
        return is_beyond_minimum(pod) or pod.group_key not in self._tried

    @cached_property
    def _past_the_gate(self) -> dict[str, set[str]]:
        return queue_gate.groups_past_it(self._cluster)

    @cached_property
    def _answered(self) -> set[str]:
        return {pod.group_key for pod in self._cluster.pending if pod.status.refusal and not pod.spec.gates}

    @cached_property
    def _tried(self) -> set[str]:
        return {pod.group_key for pod in self._cluster.pending if pod.spec.group and was_tried_on_nodes(pod)}
