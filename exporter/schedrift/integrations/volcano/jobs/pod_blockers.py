"""Why Volcano leaves one pod waiting, as far as its own words on the pod tell."""

from collections import Counter

from schedrift.integrations.volcano import messages
from schedrift.integrations.volcano.hierarchy import with_ancestors
from schedrift.integrations.volcano.jobs.groups import GroupUnit
from schedrift.integrations.volcano.jobs.ledger import Column, Ledger
from schedrift.integrations.volcano.jobs.limits import closure_of
from schedrift.integrations.volcano.jobs.passed_over import PassedOver
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES
from schedrift.model import Pod, PodSpec, Reason
from schedrift.model.resources import describe
from schedrift.scheduling import Blocker, World
from schedrift.scheduling.nominees import nominated_wait


class PodBlockers:
    def __init__(self, world: World, ledger: Ledger) -> None:
        self._world, self._cluster, self._ledger = world, world.cluster, ledger
        self._passed_over = PassedOver(world, ledger)
        # Volcano has given these pods a node for later, and counts them against their queues already.
        self._pipelined: set[str] = set()
        self._pipelined_by_queue = Counter[tuple[str, str]]()
        self._tried_out_of_scope: dict[PodSpec, str] = {}

    def reserve(self, job: GroupUnit) -> None:
        """Volcano keeps a gang's room while a member waits for pods to leave, and once an SLA has run out."""
        awaited = [*filter(None, map(messages.room_awaited_on, job.pods))]
        keeps_room = (
            any(map(self._has_terminating_pods, awaited)) if awaited else job.group.has_booked_members
        )
        nodes, offered = self._world.snapshot.nodes, self._world.schedulers.offered(job.scheduler)
        for pod in job.pods:
            if (node := messages.room_found_on(pod)) and nodes.named([node]) & ~offered:
                self._tried_out_of_scope[pod.spec] = node
            if keeps_room and (node := messages.given_node(pod)):
                self._world.reserve(pod, node)
                self._pipelined.add(pod.key)
                for queue in with_ancestors(job.queue, self._ledger.queues):
                    amounts = {(queue, name): amount for name, amount in pod.spec.requests.items()}
                    self._pipelined_by_queue.update(amounts)
            elif pod.status.nominated:
                # A nomination alone keeps no room in Volcano.
                self._world.reserve(pod, None)

    def overriding(self, pod: Pod, *, fits: bool) -> Blocker | None:
        """Volcano goes on trying a node that left its selector. A gang too large for it waits as a gang."""
        if not fits and (node := self._tried_out_of_scope.get(pod.spec)):
            words = f"only part of its group fits {node}, which is out of scope but is still tried"
            return Blocker(Reason.GANG, words)
        # It waits for its nominated node even if another falls free.
        if (node := pod.status.nominated) == messages.room_awaited_on(pod) and self._has_terminating_pods(
            node
        ):
            return nominated_wait(pod, self._cluster)
        return None

    def of(self, pod: Pod, job: GroupUnit | None) -> Blocker | None:
        queues = self._ledger.queues
        if not pod.spec.group:
            return Blocker(Reason.GANG, "names no PodGroup")
        if POD_GROUPS.is_unknown(self._cluster, pod.group_key):
            return Blocker(Reason.UNKNOWN, "depends on its PodGroup, which could not be read")
        if job is None:
            return Blocker(Reason.GANG, f"its PodGroup {pod.spec.group} does not exist")
        if any(QUEUES.is_unknown(self._cluster, name) for name in with_ancestors(job.queue, queues)):
            return Blocker(Reason.UNKNOWN, "depends on its queue, which could not be read")
        if closure := closure_of(job.queue, queues):
            return closure
        if job.lacks_pods:
            return job.own_blockers[0]
        if messages.has_unknown_members(pod):
            return Blocker(Reason.GANG, "its group is short of the members whose phase is Unknown")
        if limit := pod.key not in self._pipelined and self._limit(pod, job):
            return Blocker(Reason.QUEUE, limit)
        doubt = self._passed_over.doubt(pod, job) or _doubt(pod, job)
        return Blocker(Reason.UNKNOWN, f"depends on {doubt}") if doubt else None

    def _limit(self, pod: Pod, job: GroupUnit) -> str | None:
        queues = self._ledger.queues
        for name in filter(queues.__contains__, with_ancestors(job.queue, queues)):
            allocated = self._ledger.sum(Column.ALLOCATED, name)
            # Volcano does not hold the number of pods against a queue.
            for resource in sorted(queues[name].capability.keys() & pod.spec.requests.keys() - {"pods"}):
                used = allocated[resource] + self._pipelined_by_queue[name, resource]
                most = queues[name].capability[resource]
                if used + pod.spec.requests[resource] > most:
                    return f"queue {name} is limited to {describe(resource, most)}"
        return self._passed_over.limit(pod, job)

    def _has_terminating_pods(self, node: str | None) -> bool:
        return any(pod.status.terminating for pod in self._cluster.pods_by_node.get(node or "", ()))


def _doubt(pod: Pod, job: GroupUnit) -> str | None:
    if not pod.status.refusal or messages.given_node(pod):
        return None
    if not messages.was_tried_on_nodes(pod) and len(pod.spec.requests) == 1:
        return "the backfill action, since it requests nothing"
    # A node that refuses one pod of a task is not tried for the others.
    if (
        pod.spec.task
        and len({sample.spec for sample, _, role in job.gang.pod_sets if role == pod.spec.task}) > 1
    ):
        return f"unlike pods of task {pod.spec.task}, which Volcano judges as one"
    return None
