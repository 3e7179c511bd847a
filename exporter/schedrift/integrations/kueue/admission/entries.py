"""Each Workload that waits, with its queue and what holds it whatever else runs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from schedrift.integrations.kueue.admission.admitted import owner_of, queue_of, requests_of
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.pods import GATE, workload_of_gated
from schedrift.integrations.kueue.queues import CLUSTER_QUEUES, COHORTS, FLAVORS, LOCAL_QUEUES, ClusterQueue
from schedrift.integrations.kueue.workloads import WORKLOADS, Workload
from schedrift.model import Cluster, Reason, Ref
from schedrift.model.resources import resources
from schedrift.model.words import quoted
from schedrift.scheduling import Blocker, Unit

# Kueue checks these before it looks at any quota.
_FINAL_ANSWERS = re.compile(
    r"validation failed|LimitRange|\bDRA\b|DeviceClass|ResourceClaim|^Failed to admit"
)
_NO_PARTS = frozenset[Ref]()
_BYPASSED = "Bypassed scheduling evaluation"


@dataclass(eq=False, kw_only=True, slots=True)
class Entry(Unit):
    """It has no gang, since the nodes' room for its pods is not Kueue's question."""

    workload: Workload
    # Kueue tries it in its turn, if only to refuse it.
    is_in_line: bool

    @property
    def rank(self) -> tuple[int, int]:
        return -self.priority, self.workload.queued or 0

    @property
    def place(self) -> tuple[object, ...]:
        return self.rank, self.uid, self.ref


def entries(ledger: Ledger, scheduler: str) -> list[Entry]:
    """They are in the order of their queues."""
    cluster, gated, found = ledger.cluster, _gated_pods(ledger.cluster), []
    workloads = WORKLOADS.objects(cluster) or {}
    waiting = {key: workload for key, workload in workloads.items() if _waits(workload)}
    of_queues: dict[tuple[str, str], tuple[Blocker, ...]] = {}
    for key, workload in (waiting | dict(_with_answers_of_their_like(waiting))).items():
        ref, queue = WORKLOADS.ref(key), queue_of(workload, cluster)
        if (place := (workload.local_queue, queue)) not in of_queues:
            of_queues[place] = tuple(_of_its_queues(*place, ledger))
        out_of_line = tuple(_out_of_line(workload, of_queues[place], cluster))
        own_pods = (f"{ref.namespace}/{owner.name}" for owner in workload.owners if owner.kind == "Pod")
        pods = {*gated.get(key, ()), *(pod for pod in own_pods if _is_gated(pod, cluster))}
        entry = Entry(
            ref=ref,
            uid=workload.uid,
            owner=owner_of(workload),
            scheduler=scheduler,
            queue=queue or workload.local_queue.partition("/")[2],
            created=workload.created,
            priority=workload.priority,
            is_admitted=False,
            pods=[cluster.pods[pod] for pod in sorted(pods)] if pods else (),
            requests=resources(requests_of(workload)),
            last_refusal=workload.answer,
            own_blockers=out_of_line or tuple(_unknowns(workload)),
            own_parts=frozenset([WORKLOADS.ref(workload.replaces)]) if workload.replaces else _NO_PARTS,
            workload=workload,
            is_in_line=not out_of_line,
        )
        found.append(entry)
    return sorted(found, key=lambda entry: entry.place)


def requeued(ref: Ref, workload: Workload, queue: str) -> Entry:
    """A Workload that is preempted in the simulation returns to its queue with its age."""
    return Entry(
        ref=ref,
        uid=workload.uid,
        scheduler="",
        queue=queue,
        created=workload.created,
        priority=workload.priority,
        is_admitted=False,
        workload=replace(workload, has_stated_requests=True),
        is_in_line=True,
    )


def _waits(workload: Workload) -> bool:
    """Kueue itself deactivates the variants that it has no use for."""
    is_set_aside = workload.is_variant and not workload.is_active
    return not (workload.is_finished or workload.is_admitted or is_set_aside)


def _with_answers_of_their_like(waiting: dict[str, Workload]) -> Iterator[tuple[str, Workload]]:
    """Once Kueue has refused a Workload, it sets those like it aside without a reason."""

    def equivalence_key(workload: Workload) -> object:
        pod_sets = (replace(pod_set, requests=pod_set.spec.requests) for pod_set in workload.pod_sets)
        return workload.local_queue, workload.priority, *pod_sets

    unjudged = {
        key: one for key, one in waiting.items() if not one.answer or one.answer.startswith(_BYPASSED)
    }
    places = {(one.local_queue, one.priority) for one in unjudged.values()}
    beside = (one for one in waiting.values() if (one.local_queue, one.priority) in places)
    refused = (one for one in beside if one.answer and one.has_stated_requests and not one.keeps_the_head)
    answered = {equivalence_key(workload): workload for workload in refused}
    for key, waiter in unjudged.items():
        if like := answered.get(equivalence_key(waiter)):
            pod_sets, answer = like.pod_sets, like.answer_pieces
            yield key, replace(waiter, pod_sets=pod_sets, answer_pieces=answer, has_stated_requests=True)


def _gated_pods(cluster: Cluster) -> dict[str, list[str]]:
    by_workload = defaultdict(list)
    for pod in cluster.pending:
        if key := workload_of_gated(pod):
            by_workload[key].append(pod.key)
    return by_workload


def _is_gated(key: str, cluster: Cluster) -> bool:
    return key in cluster.pods and GATE in cluster.pods[key].spec.gates


def _out_of_line(workload: Workload, of_its_queues: Iterable[Blocker], cluster: Cluster) -> Iterator[Blocker]:
    if not workload.is_active:
        yield Blocker(Reason.QUEUE, "it is deactivated", change="set spec.active of the Workload to true")
    elif workload.reservation:
        yield from _checks(workload)
        return
    elif workload.pause:
        yield Blocker(Reason.QUEUE, workload.pause)
    elif workload.requeue_at and not cluster.is_past(workload.requeue_at):
        until = datetime.fromtimestamp(workload.requeue_at, UTC)
        yield Blocker(Reason.QUEUE, f"it was evicted, and is kept back until {until:%Y-%m-%dT%H:%M:%SZ}")
    elif any(state in ("Retry", "Rejected") for _, state, _ in workload.unready_checks):
        yield from _checks(workload)
    yield from of_its_queues


def _checks(workload: Workload) -> Iterator[Blocker]:
    for name, state, message in workload.unready_checks:
        words = f"the admission check {name} is {state}" + f": {quoted(message)}" * bool(message)
        yield Blocker(Reason.ADMISSION_CHECK, words)
    if not workload.unready_checks:
        yield Blocker(Reason.ADMISSION_CHECK, "it has its quota, and waits for Kueue to finish its admission")


def _of_its_queues(local_queue: str, name: str, ledger: Ledger) -> Iterator[Blocker]:
    cluster = ledger.cluster
    namespace, _, local_name = local_queue.partition("/")
    local, queue = (LOCAL_QUEUES.objects(cluster) or {}).get(local_queue), ledger.queues.get(name)
    is_local_unknown = LOCAL_QUEUES.is_unknown(cluster, local_queue)
    if is_local_unknown or (local and CLUSTER_QUEUES.is_unknown(cluster, name)):
        yield Blocker(Reason.UNKNOWN, "it depends on its queue, which could not be read")
    elif local is None:
        words = f"LocalQueue {local_name} does not exist" if local_name else "it names no queue"
        yield Blocker(Reason.QUEUE, words)
    elif queue is None:
        yield Blocker(Reason.QUEUE, f"ClusterQueue {name} does not exist")
    else:
        if local.is_stopped:
            change = f"set stopPolicy of LocalQueue {local_name} to None"
            yield Blocker(Reason.QUEUE, f"LocalQueue {local_name} is stopped", change=change)
        yield from _of_its_cluster_queue(namespace, name, queue, ledger)


def _of_its_cluster_queue(
    namespace: str, name: str, queue: ClusterQueue, ledger: Ledger
) -> Iterator[Blocker]:
    cluster = ledger.cluster
    if queue.closure:
        change = f"set stopPolicy of ClusterQueue {name} to None" * queue.closure.startswith("is stopped")
        yield Blocker(Reason.QUEUE, f"ClusterQueue {name} {queue.closure}", change=change)
    elif name not in ledger.accounts:
        yield Blocker(Reason.QUEUE, f"the cohorts of ClusterQueue {name} form a cycle")
    # Most clusters have no Cohort object, so saved files are believed to hold them all.
    elif not cluster.has_all(FLAVORS.group_kind) or (
        queue.cohort and not (cluster.is_saved or cluster.has_all(COHORTS.group_kind))
    ):
        yield Blocker(Reason.UNKNOWN, "it depends on flavors or cohorts that could not be read")
    labels = (cluster.namespaces or {}).get(namespace)
    if queue.namespaces and queue.namespaces.requirements and labels is None:
        yield Blocker(Reason.UNKNOWN, "it depends on the labels of its namespace, which could not be read")
    elif queue.namespaces is None or not queue.namespaces.matches(labels or {}):
        yield Blocker(Reason.QUEUE, f"ClusterQueue {name} does not select the namespace {namespace}")


def _unknowns(workload: Workload) -> Iterator[Blocker]:
    if _FINAL_ANSWERS.search(workload.answer):
        yield Blocker(Reason.UNKNOWN, f"Kueue refuses it: {quoted(workload.answer, 500)}")
    elif not workload.pod_sets and workload.unmodelled:
        yield Blocker(Reason.UNKNOWN, f"it depends on {workload.unmodelled}")
