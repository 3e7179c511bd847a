"""Kueue's findings, each with the Workloads that it keeps out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from schedrift.integrations.kueue import topology_drift
from schedrift.integrations.kueue.admission.blocked import Blocked
from schedrift.integrations.kueue.amounts import Figure
from schedrift.integrations.kueue.owners import Orphan, orphans, owner_by_name
from schedrift.integrations.kueue.queues import CLUSTER_QUEUES, LOCAL_QUEUES, PENDING
from schedrift.integrations.kueue.usage import Difference, Tally, can_compare, differences, unattributed
from schedrift.integrations.kueue.workloads import WORKLOADS, Workload, counted
from schedrift.model import (
    CachedJob,
    CacheReport,
    Candidates,
    Cluster,
    ConfirmationRule,
    Finding,
    Kind,
    Level,
    Pod,
)
from schedrift.model.resources import describe, describe_all, in_base_units, total
from schedrift.model.words import count, kubectl, some
from schedrift.scheduling import Scheduler

_MOST_CANDIDATES = 10
# Each is the key of a Workload, and whether Kueue takes it to be waiting.
_Ghosts = Sequence[tuple[str, bool]]


def of_cluster(cluster: Cluster, _: Sequence[Pod], schedulers: Sequence[Scheduler]) -> list[Finding] | None:
    if not (schedulers and can_compare(cluster)):
        return None
    found, tally, scheduler = differences(cluster), Tally(cluster), schedulers[0]
    blocked = Blocked(cluster, found, orphaned := list(orphans(cluster)))
    usages = (_usage(drift, (), tally, blocked, cluster, scheduler) for drift in found.values())
    return [*usages, *(_orphan(orphan, blocked, scheduler) for orphan in orphaned)]


def of_report(cluster: Cluster, report: CacheReport, scheduler: Scheduler) -> Iterator[Finding]:
    """Names only add to a wrong status, since a standby may have given them, or a dump may be old."""
    if not (report.jobs or report.job_counts or report.nodes) or not can_compare(cluster):
        return
    found, ghosts = differences(cluster, report.job_counts), _ghosts(report.jobs, cluster)
    has_named_cause = any(not waits for name in found for _, waits in ghosts.get(name, ()))
    compares_jobs = not (has_named_cause or unattributed(cluster))
    rooms = list(topology_drift.differences(cluster, report, compares_jobs=compares_jobs))
    blocked = Blocked(cluster, found, list(orphans(cluster)), {room.domain: room.excess for room in rooms})
    tally = Tally(cluster)
    for name, drift in found.items():
        if name in ghosts or name in report.job_counts:
            yield _usage(drift, ghosts.get(name, ()), tally, blocked, cluster, scheduler)
    for room in rooms:
        yield topology_drift.finding(room, blocked.by_room(room.domain), cluster, scheduler)


def _ghosts(jobs: Sequence[CachedJob], cluster: Cluster) -> dict[str, _Ghosts]:
    workloads, local = WORKLOADS.objects(cluster) or {}, LOCAL_QUEUES.objects(cluster) or {}
    earlier = cluster.history.earlier_states.get(str(WORKLOADS.group_kind), ())
    changed_lately = {state.key for state in earlier if cluster.history.is_recent(state.until)}
    by_queue = defaultdict(list)
    for job in (job for job in jobs if job.key not in changed_lately):
        state = counted(workloads[job.key]) if job.key in workloads else None
        is_sound = state and bool(state.reservation) == job.has_quota
        if not (is_sound or cluster.is_unreadable(WORKLOADS.group_kind, job.key)):
            queue = local[job.queue].cluster_queue if job.queue in local else job.queue
            by_queue[queue].append((job.key, not job.has_quota))
    return {queue: sorted(ghosts) for queue, ghosts in by_queue.items()}


def _usage(
    difference: Difference,
    named: _Ghosts,
    tally: Tally,
    blocked: Blocked,
    cluster: Cluster,
    scheduler: Scheduler,
) -> Finding:
    reported, live = difference.reported, difference.live
    message = f"ClusterQueue {difference.queue} reports {_words(reported)}, "
    message += f"but its Workloads come to {_words(live)}."
    if named:
        message += f" Kueue still holds {some([key for key, _ in named])}."
    waiting = _waiting_in(difference.queue, cluster) if difference.excess(PENDING) < 0 else {}
    unanswered = [key for key, workload in waiting.items() if not workload.answer]
    ghosts = (named or tally.likely_ghosts(difference))[:_MOST_CANDIDATES]
    objects = [part for ghost in ghosts for part in _to_mend(*ghost, cluster)]
    objects += ((WORKLOADS.kind, key) for key in unanswered[:_MOST_CANDIDATES])
    by_namespace = {key.partition("/")[0]: key for key in _local_queues(difference.queue, cluster)}
    local_queues = {by_namespace.get(key.partition("/")[0], "") for key in _keys(objects)} - {""}
    blocks = blocked.by_usage(difference)
    return Finding(
        kind=Kind.QUOTA_USAGE,
        scheduler=scheduler.name,
        level=Level.ERROR if blocks else Level.WARNING,
        object_kind=CLUSTER_QUEUES.kind,
        object=difference.queue,
        cached=_shown(reported),
        live=_shown(live),
        message=message,
        remedy=f"Check that {scheduler.name} runs. {scheduler.heal_or_restart}",
        blocks=blocks,
        blocks_if_starved=frozenset(unanswered),
        candidates=Candidates(objects=tuple(dict.fromkeys(objects)), queues=(*sorted(local_queues),)),
        basis=ConfirmationRule(
            verified=(
                # A status that keeps changing is not stale with us, and a direct read would seldom match it.
                *([CLUSTER_QUEUES.fact(difference.queue)] if difference.since is None else ()),
                *(WORKLOADS.fact(key) for key in _keys(objects)),
            ),
            fingerprints=frozenset(f"{figure} {reported[figure] > live[figure]}" for figure in reported),
            # Kueue counts an admission before it writes it.
            backlog=frozenset(waiting),
        ),
    )


def _keys(objects: Sequence[tuple[str, str]]) -> Iterator[str]:
    return (key for kind, key in objects if kind == WORKLOADS.kind)


def _to_mend(key: str, is_waiting: bool, cluster: Cluster) -> list[tuple[str, str]]:
    """Kueue makes a waiting Workload anew, over and over, while it still holds a ghost of its owner."""
    owner, workload = owner_by_name(key), (WORKLOADS.kind, key)
    if key in (WORKLOADS.objects(cluster) or {}):
        return [workload]
    return [owner, workload] if owner else [] if is_waiting else [workload]


def _local_queues(queue: str, cluster: Cluster) -> list[str]:
    local_queues = (LOCAL_QUEUES.objects(cluster) or {}).items()
    return sorted(key for key, local_queue in local_queues if local_queue.cluster_queue == queue)


def _waiting_in(queue: str, cluster: Cluster) -> dict[str, Workload]:
    local = set(_local_queues(queue, cluster))
    workloads = sorted((WORKLOADS.objects(cluster) or {}).items())
    return {
        key: workload
        for key, workload in workloads
        if workload.local_queue in local and not workload.reservation
    }


def _orphan(orphan: Orphan, blocked: Blocked, scheduler: Scheduler) -> Finding:
    key, workload = orphan.key, orphan.workload
    assert workload.reservation
    namespace, _, name = key.partition("/")
    owner, queue = workload.owners[0], workload.reservation.queue
    held = total({resource: amount} for _, resource, amount in workload.reservation.usage)
    fate = "is gone" if orphan.facts else "seems to be gone, since the Workload is being deleted"
    which = (f"{WORKLOADS.plural}.{WORKLOADS.group}", "-n", namespace, name)
    release = kubectl("patch", *which, "--type=merge", "-p", '{"metadata":{"finalizers":null}}')
    if not workload.is_deleting:
        release += f" and {kubectl('delete', *which)}"
    remedy = f"Check that the owner is gone, and free the quota with {release}."
    if orphan.is_kueues_fault:
        remedy = f"{scheduler.heal_or_restart} Or free the quota with {release}."
    blocks = blocked.by_orphan(orphan)
    return Finding(
        kind=Kind.QUOTA_ORPHAN,
        scheduler=scheduler.name,
        level=Level.ERROR if blocks else Level.WARNING,
        object_kind=WORKLOADS.kind,
        object=key,
        uid=workload.uid,
        cached={resource: in_base_units(resource, amount) for resource, amount in sorted(held.items())},
        live={"queue": queue, "owner": {"kind": owner.kind, "name": owner.name}},
        message=f"{key} holds {describe_all(held) or 'a place'} in ClusterQueue {queue}, "
        f"but its {owner.kind} {owner.name} {fate}.",
        remedy=remedy,
        blocks=blocks,
        candidates=Candidates(
            objects=tuple((owner.kind, f"{namespace}/{owner.name}") for owner in workload.owners)
        )
        if orphan.is_kueues_fault
        else None,
        basis=ConfirmationRule(verified=(WORKLOADS.fact(key), *orphan.facts)),
    )


def _words(figures: Mapping[Figure, int]) -> str:
    return ", ".join(
        count(amount, f"{figure.partition('_')[0]} Workload")
        if isinstance(figure, str)
        else f"{describe(figure[1], amount)} of {figure[0]}"
        for figure, amount in figures.items()
    )


def _shown(figures: Mapping[Figure, int]) -> dict[str, float]:
    """An amount stands under `flavor:resource`."""
    return {
        figure if isinstance(figure, str) else ":".join(figure): amount
        if isinstance(figure, str)
        else in_base_units(figure[1], amount)
        for figure, amount in figures.items()
    }
