"""The jobs that are short of pods though they wait in no queue: the admitted, and those with no Workload."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from schedrift.integrations.kueue.deadlines import longest_run
from schedrift.integrations.kueue.owners import JOBS
from schedrift.integrations.kueue.queues import CLUSTER_QUEUES, LOCAL_QUEUES
from schedrift.integrations.kueue.workloads import WORKLOADS, Workload
from schedrift.model import BatchJob, Cluster, Holder, JobState, Owner, Pod, Reason, Ref, total_requests
from schedrift.model.resources import times, total, without_pod_slots
from schedrift.scheduling import Blocker, Gang, Jobs, Unit, World
from schedrift.scheduling.holders import holder_of_pods
from schedrift.scheduling.unit import NO_GANG

_NO_WORKLOAD = Blocker(
    Reason.QUEUE,
    "it is suspended and has no Workload, so nothing will resume it: Kueue is down, or does not manage it",
    change="have Kueue's managedJobsNamespaceSelector select its namespace, or start Kueue",
)


class Workloads(Jobs):
    kinds, is_outer = (WORKLOADS.group_kind,), True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._by_key = WORKLOADS.objects(cluster) or {}

    def job_of(self, pod: Pod) -> Ref | None:
        if not pod.spec.workload:
            return None
        workload = self._by_key.get(key := f"{pod.namespace}/{pod.spec.workload}")
        return WORKLOADS.ref(key) if workload and workload.is_admitted else None

    def pods_of(self, job: Ref) -> Sequence[Pod]:
        return self._pods.get(job, ())

    def holder(self, job: Ref) -> Holder:
        """An admitted Workload whose pods we cannot find is taken to run."""
        workload, pods = self._by_key[job.key], self.pods_of(job)
        queue = queue_of(workload, self.cluster)
        holder = holder_of_pods(job, pods, owner_of(workload), queue, workload.priority)
        running = holder.running or (workload.is_admitted and not pods)
        return replace(holder, running=running, requests=without_pod_slots(requests_of(workload)))

    def holding(self) -> Iterator[Ref]:
        return (WORKLOADS.ref(key) for key, workload in self._by_key.items() if workload.held)

    def queue_users(self) -> Iterator[tuple[str, str]]:
        queues = (LOCAL_QUEUES.objects(self.cluster) or {}).items()
        return ((local.cluster_queue, key.partition("/")[0]) for key, local in queues)

    def lasts(self, job: Ref) -> int | None:
        return longest_run(self._by_key[job.key], job.namespace, self.cluster)

    def ends_by(self, job: Ref) -> int | None:
        workload, seconds = self._by_key[job.key], self.lasts(job)
        began = workload.admitted_at if workload.is_admitted else None
        return began + seconds if began and seconds is not None else None

    @cached_property
    def _pods(self) -> Mapping[Ref, list[Pod]]:
        by_job = defaultdict(list)
        for pod in self.cluster.pods.values():
            if pod.spec.workload and (job := self.job_of(pod)):
                by_job[job].append(pod)
        return by_job


def owner_of(workload: Workload) -> Owner | None:
    return Owner(workload.owners[0].kind, workload.owners[0].name) if workload.owners else None


def queue_of(workload: Workload, cluster: Cluster) -> str:
    """The name of its ClusterQueue, if it has one."""
    local = (LOCAL_QUEUES.objects(cluster) or {}).get(workload.local_queue)
    return workload.held.queue if workload.held else local.cluster_queue if local else ""


def requests_of(workload: Workload) -> dict[str, int]:
    if workload.is_admitted and workload.reservation:
        return total({resource: amount} for _, resource, amount in workload.reservation.usage)
    return total(times(pod_set.requests, pod_set.count) for pod_set in workload.pod_sets)


def with_unplaced_pods(world: World, scheduler: str) -> Iterator[Unit]:
    """Another scheduler places their pods. If that knows them as a gang, only it can say what they lack."""
    workloads, waiting = Workloads(world.cluster), defaultdict[Ref, list[Pod]](list)
    for pod in world.cluster.pending:
        if not pod.spec.gates and (ref := workloads.job_of(pod)):
            waiting[ref].append(pod)
    for ref, pods in waiting.items():
        workload = (WORKLOADS.objects(world.cluster) or {})[ref.key]
        running = [pod for pod in world.holders.pods(ref) if pod.uses_room and not pod.status.terminating]
        inner = {*filter(None, map(world.holders.of, (*pods, *running)))} - {ref}
        yield Unit(
            ref=ref,
            uid=workload.uid,
            owner=owner_of(workload),
            scheduler=scheduler,
            queue=queue_of(workload, world.cluster),
            created=workload.created,
            priority=workload.priority,
            state=JobState.PARTIAL if running else JobState.ADMITTED,
            gang=NO_GANG if inner else Gang(world.pod_sets(pods), len(pods)),
            pods=pods,
            running=running,
            own_parts=frozenset({*inner, *(pod.ref for pod in pods)}),
            requests=without_pod_slots(total_requests(pods)),
        )


def suspended(cluster: Cluster, scheduler: str) -> Iterator[Unit]:
    all_jobs = (JOBS.objects(cluster) or {}).items()
    jobs = {key: job for key, job in all_jobs if isinstance(job, BatchJob) and job.local_queue}
    queues = (CLUSTER_QUEUES.objects(cluster) or {}).values()
    # Saved files with no Workloads are believed only if the queues count none.
    are_none = cluster.is_saved and queues and not any(any(queue.figures.values()) for queue in queues)
    if WORKLOADS.objects(cluster) is None and not are_none:
        return
    workloads = (WORKLOADS.objects(cluster) or {}).values() if jobs else ()
    owned = {owner.uid for workload in workloads for owner in workload.owners}
    in_doubt = {key.partition("/")[0] for key in cluster.unreadable.get(str(WORKLOADS.group_kind), ())}
    for ref, job in ((JOBS.ref(key), job) for key, job in jobs.items() if job.uid not in owned):
        local = (LOCAL_QUEUES.objects(cluster) or {}).get(f"{ref.namespace}/{job.local_queue}")
        if ref.namespace not in in_doubt:
            yield Unit(
                ref=ref,
                uid=job.uid,
                scheduler=scheduler,
                queue=local.cluster_queue if local else job.local_queue,
                created=job.created,
                state=JobState.SUSPENDED,
                is_admitted=False,
                own_blockers=(_NO_WORKLOAD,),
                requests=job.requests,
            )
