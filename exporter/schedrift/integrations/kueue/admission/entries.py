"""Each Workload that waits, with its queue and what holds it whatever else runs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from schedrift.checks.jobs.job import Gang, Job, Obstacle
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.pods import GATE, workload_of_gated
from schedrift.integrations.kueue.queues import CLUSTER_QUEUES, COHORTS, FLAVORS, LOCAL_QUEUES, ClusterQueue
from schedrift.integrations.kueue.workloads import WORKLOADS, Workload
from schedrift.model import Cluster, Owner, Reason
from schedrift.model.resources import resources, times, total

# Kueue checks these before it looks at any quota.
_FINAL_ANSWERS = re.compile(
    r"validation failed|LimitRange|\bDRA\b|DeviceClass|ResourceClaim|^Failed to admit"
)
# Kueue places no pod, so the nodes' room for a gang is not its question.
_NO_GANG = Gang((), 0)


@dataclass(frozen=True, eq=False)
class Entry(Job):
    workload: Workload
    # No other job's end would lift these.
    own_obstacles: tuple[Obstacle, ...]
    # Kueue tries it in its turn, if only to refuse it.
    is_in_line: bool

    @property
    def order(self) -> tuple[int, int]:
        return -self.workload.priority, self.workload.queued or 0


def entries(ledger: Ledger, scheduler: str) -> list[Entry]:
    """They are in the order of their queues."""
    cluster = ledger.cluster
    local_queues, gated = LOCAL_QUEUES.objects(cluster) or {}, _gated_pods(cluster)
    workloads = (WORKLOADS.objects(cluster) or {}).items()
    waiting = {key: each for key, each in workloads if _waits(each)}
    found = []
    for key, workload in _with_answers_of_their_like(waiting):
        local, namespace = local_queues.get(workload.local_queue), key.partition("/")[0]
        queue = workload.held.queue if workload.held else local.cluster_queue if local else ""
        out_of_line = tuple(_out_of_line(workload, queue, ledger))
        owner = workload.owners[0] if workload.owners else None
        own_pods = (f"{namespace}/{each.name}" for each in workload.owners if each.kind == "Pod")
        entry = Entry(
            key=key,
            uid=workload.uid,
            kind=WORKLOADS.kind,
            resource=f"{WORKLOADS.plural}.{WORKLOADS.group}",
            owner=Owner(owner.kind, owner.name) if owner else None,
            scheduler=scheduler,
            queue=queue or workload.local_queue.partition("/")[2],
            created=workload.created,
            is_admitted=False,
            has_been_answered=bool(workload.answer),
            gang=_NO_GANG,
            pods=tuple(
                sorted({*gated.get(key, ()), *(each for each in own_pods if _is_gated(each, cluster))})
            ),
            requests=resources(total(times(each.requests, each.count) for each in workload.pod_sets)),
            workload=workload,
            own_obstacles=out_of_line or tuple(_unknowns(workload)),
            is_in_line=not out_of_line,
        )
        found.append(entry)
    return sorted(found, key=lambda each: (each.order, each.uid, each.key))


def _waits(workload: Workload) -> bool:
    """Kueue itself deactivates the variants that it has no use for."""
    is_set_aside = workload.is_variant and not workload.is_active
    return not (workload.is_finished or workload.is_admitted or is_set_aside)


def _with_answers_of_their_like(waiting: dict[str, Workload]) -> Iterator[tuple[str, Workload]]:
    """Once Kueue has refused a Workload, it sets those like it aside without a reason."""

    def likeness(workload: Workload) -> object:
        pod_sets = (replace(each, requests=each.spec.requests) for each in workload.pod_sets)
        return workload.local_queue, workload.priority, *pod_sets

    refused = (each for each in waiting.values() if each.answer and not each.keeps_the_head)
    answered = {likeness(each): each for each in refused if each.has_stated_requests}
    for key, each in waiting.items():
        is_unjudged = not each.answer or each.answer.startswith("Bypassed scheduling evaluation")
        if is_unjudged and (like := answered.get(likeness(each))):
            each = replace(
                each, pod_sets=like.pod_sets, answer_pieces=like.answer_pieces, has_stated_requests=True
            )
        yield key, each


def _gated_pods(cluster: Cluster) -> dict[str, list[str]]:
    by_workload = defaultdict(list)
    for pod in cluster.pending:
        if key := workload_of_gated(pod):
            by_workload[key].append(pod.key)
    return by_workload


def _is_gated(key: str, cluster: Cluster) -> bool:
    return key in cluster.pods and GATE in cluster.pods[key].spec.gates


def _out_of_line(workload: Workload, queue: str, ledger: Ledger) -> Iterator[Obstacle]:
    cluster = ledger.cluster
    if not workload.is_active:
        yield Obstacle(Reason.QUEUE, "it is deactivated", change="set spec.active of the Workload to true")
    elif workload.reservation:
        yield from _checks(workload)
        return
    elif workload.pause:
        yield Obstacle(Reason.QUEUE, workload.pause)
    elif workload.requeue_at and workload.requeue_at > (cluster.now or 0):
        until = datetime.fromtimestamp(workload.requeue_at, UTC)
        yield Obstacle(Reason.QUEUE, f"it was evicted, and is kept back until {until:%Y-%m-%dT%H:%M:%SZ}")
    elif any(state in ("Retry", "Rejected") for _, state, _ in workload.unready_checks):
        yield from _checks(workload)
    yield from _of_its_queues(workload, queue, ledger)


def _checks(workload: Workload) -> Iterator[Obstacle]:
    for name, state, message in workload.unready_checks:
        yield Obstacle(
            Reason.ADMISSION_CHECK, f"the admission check {name} is {state}{': ' * bool(message)}{message}"
        )
    if not workload.unready_checks:
        yield Obstacle(
            Reason.ADMISSION_CHECK, "it has its quota, and waits for Kueue to finish its admission"
        )


def _of_its_queues(workload: Workload, name: str, ledger: Ledger) -> Iterator[Obstacle]:
    cluster = ledger.cluster
    namespace, _, local_name = workload.local_queue.partition("/")
    local, queue = (LOCAL_QUEUES.objects(cluster) or {}).get(workload.local_queue), ledger.queues.get(name)
    if LOCAL_QUEUES.is_unknown(cluster, workload.local_queue) or (
        local and CLUSTER_QUEUES.is_unknown(cluster, name)
    ):
        yield Obstacle(Reason.UNKNOWN, "it depends on its queue, which could not be read")
    elif local is None:
        yield Obstacle(
            Reason.QUEUE, f"LocalQueue {local_name} does not exist" if local_name else "it names no queue"
        )
    elif queue is None:
        yield Obstacle(Reason.QUEUE, f"ClusterQueue {name} does not exist")
    else:
        if local.is_stopped:
            change = f"set stopPolicy of LocalQueue {local_name} to None"
            yield Obstacle(Reason.QUEUE, f"LocalQueue {local_name} is stopped", change=change)
        yield from _of_its_cluster_queue(namespace, name, queue, ledger)


def _of_its_cluster_queue(
    namespace: str, name: str, queue: ClusterQueue, ledger: Ledger
) -> Iterator[Obstacle]:
    cluster = ledger.cluster
    if queue.closure:
        change = f"set stopPolicy of ClusterQueue {name} to None" * queue.closure.startswith("is stopped")
        yield Obstacle(Reason.QUEUE, f"ClusterQueue {name} {queue.closure}", change=change)
    elif name not in ledger.accounts:
        yield Obstacle(Reason.QUEUE, f"the cohorts of ClusterQueue {name} form a cycle")
    # Most clusters have no Cohort object, so saved files are believed to hold them all.
    elif not cluster.has_all(FLAVORS.group_kind) or (
        queue.cohort and not (cluster.is_saved or cluster.has_all(COHORTS.group_kind))
    ):
        yield Obstacle(Reason.UNKNOWN, "it depends on flavors or cohorts that could not be read")
    labels = (cluster.namespaces or {}).get(namespace)
    if queue.namespaces and queue.namespaces.requirements and labels is None:
        yield Obstacle(Reason.UNKNOWN, "it depends on the labels of its namespace, which could not be read")
    elif queue.namespaces is None or not queue.namespaces.matches(labels or {}):
        yield Obstacle(Reason.QUEUE, f"ClusterQueue {name} does not select the namespace {namespace}")


def _unknowns(workload: Workload) -> Iterator[Obstacle]:
    if _FINAL_ANSWERS.search(workload.answer):
        yield Obstacle(Reason.UNKNOWN, f"Kueue refuses it: {workload.answer[:500]}")
    elif not workload.pod_sets and workload.unmodelled:
        yield Obstacle(Reason.UNKNOWN, f"it depends on {workload.unmodelled}")
