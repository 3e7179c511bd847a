"""Volcano's reasons for not starting a pod that fits, where they lie in its queue."""

from collections import Counter, defaultdict
from functools import cached_property
from math import inf

from schedrift.checks.schedulers import SchedulersByName
from schedrift.fit import Snapshot
from schedrift.integrations.volcano import hierarchy, queue_gate
from schedrift.integrations.volcano.forgery import TASK_KEY
from schedrift.integrations.volcano.messages import given_node, is_beyond_minimum, was_tried_on_nodes
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES, PodGroup
from schedrift.model import Cluster, Pod
from schedrift.model.resources import describe, total


def task_of(pod: Pod) -> str:
    return pod.spec.task or pod.labels.get(TASK_KEY, "")


def _limited(pod: Pod) -> list[tuple[str, int]]:
    """Volcano does not hold the number of pods against a queue."""
    return [request for request in pod.spec.requests.items() if request[0] != "pods"]


class Groups:
    """Which pods belong to which PodGroup."""

    def __init__(self, cluster: Cluster) -> None:
        self.by_key = POD_GROUPS.objects(cluster) or {}
        self._cluster = cluster

    def of(self, pod: Pod) -> PodGroup | None:
        return self.by_key.get(pod.group_key)

    @cached_property
    def members(self) -> dict[str, list[Pod]]:
        """The pods of each group that count towards its minimum."""
        counted = {
            key: [pod for pod in pods if not (pod.status.terminating or pod.status.failed or pod.spec.gates)]
            for key, pods in self._cluster.pods_by_group.items()
        }
        return defaultdict(list, counted)


class Queues:
    def __init__(self, snapshot: Snapshot, schedulers: SchedulersByName, groups: Groups) -> None:
        self._cluster, self._nodes = snapshot.cluster, snapshot.nodes
        self._schedulers, self._groups = schedulers, groups
        self._queues = QUEUES.objects(snapshot.cluster) or {}
        self._capacities: dict[str, dict[str, int]] = {}
        self._overdrawn_parents: dict[str, str | None] = {}
        self._reserved: set[str] = set()

    def with_ancestors(self, name: str) -> list[str]:
        return hierarchy.with_ancestors(name, self._queues)

    def closure(self, name: str) -> str | None:
        if name not in self._queues:
            return f"its queue {name} does not exist"
        return None if self._queues[name].state == "Open" else f"its queue {name} is not open"

    def limit(self, pod: Pod, group: PodGroup) -> str | None:
        if pod.key in self._reserved:
            return None
        for name in self._with_ancestors(group.queue):
            for resource, needed in _limited(pod):
                most = self._queues[name].capability.get(resource)
                if most is not None and self._allocated[name][resource] + needed > most:
                    return f"queue {name} is limited to {describe(resource, most)}"
        # Volcano writes to the pods of a group that it turns down. Silence means that it never looked.
        if not group.admitted and pod.group_key in self._answered:
            return f"queue {group.queue} has not admitted its group"
        return self._share(pod, group.queue) if self._was_passed_over(pod) else None

    def doubt(self, pod: Pod, group: PodGroup) -> str | None:
        """What else can have made Volcano pass the pod over, in some release or with some feature on."""
        if not self._was_passed_over(pod):
            return None
        name, scheduler = group.queue, pod.spec.scheduler
        if group.prefers_topology:
            return "whether Volcano's network topology is ready"
        if pod.spec.device_claims and hierarchy.limits_device_claims(name, self._queues):
            return "its queue's limit on device claims"
        if name in self._past_the_gate:
            return "the room that its queue keeps for ungated pods"
        most_pods = self._queues[name].capability.get("pods", inf)
        if hierarchy.may_predate_root(self._queues) and self._allocated[name]["pods"] >= most_pods:
            return "its queue's limit on pods, which Volcano heeds only before v1.10"
        if scheduler not in self._overdrawn_parents:
            self._overdrawn_parents[scheduler] = hierarchy.overdrawn_parent(
                self._queues, self._capacity(scheduler)
            )
        if parent := self._overdrawn_parents[scheduler]:
            return f"its release: before v1.14, no queue is served while the children of {parent} exceed it"
        return None

    def reserve(self, pod: Pod) -> None:
        """Charges a pod that Volcano has given a node for later, whatever becomes of it on paper."""
        self.charge(pod, 1)
        self._reserved.add(pod.key)

    def charge(self, pod: Pod, sign: int) -> None:
        """Counts an assumed pod against its queue and that queue's parents."""
        if pod.key not in self._reserved and (group := self._groups.of(pod)):
            amounts = {name: sign * amount for name, amount in pod.spec.requests.items()}
            for queue in self._with_ancestors(group.queue):
                self._allocated[queue].update(amounts)

    def _was_passed_over(self, pod: Pod) -> bool:
        refusal = pod.status.refusal
        if refusal is None or refusal.reason != "Unschedulable" or given_node(pod):
            return False
        return is_beyond_minimum(pod) or pod.group_key not in self._tried

    def _share(self, pod: Pod, queue: str) -> str | None:
        """Shares are worked out inside Volcano. All we can see is what would make one too small."""
        if self._parents_in_use:
            return f"no queue is served while {self._parents_in_use[0]}, a parent queue, holds a group"
        # A queue is charged for its pods on nodes that are gone or out of scope, too.
        capacity = self._capacity(pod.spec.scheduler)
        own = total(self._queues[name].guarantee or {} for name in self._with_ancestors(queue))
        for resource, needed in _limited(pod):
            kept_for_others = self._guaranteed.get(resource, 0) - own.get(resource, 0)
            most = max(capacity.get(resource, 0) - kept_for_others, 0)
            if self._allocated[queue][resource] + needed > most:
                return f"queue {queue} has used its share of {describe(resource, most)}"
        if len(self._in_use) > 1 or self._has_unreadable_objects:
            return f"queue {queue} competes with others for its share"
        return None

    def _capacity(self, scheduler: str) -> dict[str, int]:
        if scheduler not in self._capacities:
            nodes = self._nodes.members(self._schedulers.offered(scheduler))
            self._capacities[scheduler] = total(node.allocatable for node in nodes)
        return self._capacities[scheduler]

    def _with_ancestors(self, name: str) -> list[str]:
        return [each for each in self.with_ancestors(name) if each in self._queues]

    @cached_property
    def _has_unreadable_objects(self) -> bool:
        """Such a queue or group may claim a share that we cannot see."""
        return any(str(each.group_kind) in self._cluster.unreadable for each in (POD_GROUPS, QUEUES))

    @cached_property
    def _past_the_gate(self) -> dict[str, set[str]]:
        return queue_gate.groups_past_it(self._cluster)

    @cached_property
    def _guaranteed(self) -> dict[str, int]:
        return total(each.guarantee for each in self._queues.values() if each.guarantee)

    @cached_property
    def _answered(self) -> set[str]:
        return {pod.group_key for pod in self._cluster.pending if pod.status.refusal and not pod.spec.gates}

    @cached_property
    def _tried(self) -> set[str]:
        return {pod.group_key for pod in self._cluster.pending if pod.spec.group and was_tried_on_nodes(pod)}

    @cached_property
    def _in_use(self) -> set[str]:
        """The queues that claim a share, which even gated pods do."""
        active = (
            self._groups.of(pod)
            for pod in self._cluster.pods.values()
            if pod.spec.group and not (pod.status.finished or pod.status.terminating)
        )
        return {group.queue for group in active if group} & self._queues.keys()

    @cached_property
    def _parents_in_use(self) -> list[str]:
        """One parent queue with a group is enough for the capacity plugin to reject the whole hierarchy."""
        parents = {queue.parent for queue in self._queues.values()}
        return sorted({group.queue for group in self._groups.by_key.values()} & parents & self._queues.keys())

    @cached_property
    def _allocated(self) -> dict[str, Counter[str]]:
        allocated: dict[str, Counter[str]] = defaultdict(Counter)
        for key, group in self._groups.by_key.items():
            used = total(pod.spec.requests for pod in self._groups.members.get(key, ()) if pod.uses_room)
            for queue in self._with_ancestors(group.queue):
                allocated[queue].update(used)
        return allocated
