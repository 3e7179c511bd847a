"""All that waits at one instant, pods and jobs, with one story between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from schedrift.checks import pending
from schedrift.checks.jobs import starvation
from schedrift.checks.jobs.answers import Answers, Depth
from schedrift.checks.jobs.demand import stranded
from schedrift.checks.jobs.placer import Placer
from schedrift.checks.jobs.policy import JobPolicy
from schedrift.checks.jobs.steps import Steps
from schedrift.checks.pending.simulation import Starved
from schedrift.checks.schedulers import Scheduler, SchedulersByName
from schedrift.fit import Snapshot
from schedrift.model import Cluster, Finding, FrozenMap, Pod, QueueUsage, Reason, Waiting, WaitingJob
from schedrift.model.resources import Resources

_FEW_JOBS, _TOO_MANY_TO_SEARCH = 100, 500
_OF_A_WHOLE_JOB = (Reason.QUOTA, Reason.STARVED, Reason.UNKNOWN)


@dataclass
class WaitingWork:
    """A pod or a job with the reason `starved` is only a suspect here."""

    cluster: Cluster
    schedulers: Sequence[Scheduler]
    pods: dict[str, Waiting]
    starved_pods: list[Starved]
    jobs: dict[str, WaitingJob] = field(default_factory=dict)
    queues: list[QueueUsage] = field(default_factory=list)
    stranded: Resources = field(default_factory=FrozenMap)
    differences: list[Finding] = field(default_factory=list)
    # The jobs of these `schedulerName`s were looked at.
    with_jobs: set[str] = field(default_factory=set)
    # The rules between pods in these namespaces took too long.
    too_costly: frozenset[str] = frozenset()
    # This has the waiting job of each pod that has one, gated pods too.
    job_keys: dict[str, str] = field(default_factory=dict)

    def job_of(self, pod: Pod) -> WaitingJob | None:
        return self.jobs.get(self.job_keys.get(pod.key) or (pod.group_key if pod.spec.group else ""))


def check_waiting(
    snapshot: Snapshot, schedulers: SchedulersByName, depth: Depth | None = None, only: str | None = None
) -> WaitingWork:
    """`depth` is that of the search for `starts_if_ended`, and `only` names the one job that needs it."""
    cluster = snapshot.cluster
    pods, starved = pending.check_pending(snapshot, schedulers)
    work = WaitingWork(cluster, schedulers.all, {each.pod: each for each in pods}, starved)
    work.too_costly = frozenset(snapshot.budget.exhausted)
    snapshot.budget.renew()
    placer, samples = Placer(snapshot, schedulers, Steps()), [cluster.pods[key] for key in work.pods]
    for policy, names in _policies(placer, schedulers):
        answers = Answers(policy, placer, work.pods)
        jobs = answers.of_all(depth or _depth_of_an_audit(len(policy.jobs)), only)
        work.jobs |= {each.job: each for each in sorted(jobs, key=lambda each: each.job)}
        work.queues += policy.queues()
        work.differences += starvation.starvations(answers.starved, policy, schedulers)
        work.with_jobs |= names
        _tell_the_pods(work, policy)
        samples += (each.sample for job in policy.jobs if not job.pods for each in job.gang.members)
    work.stranded = stranded(samples, snapshot, schedulers)
    # One cause gives one finding.
    starved_jobs = {each.object for each in work.differences}
    alone = [each for each in starved if work.pods[each.pod.key].job not in starved_jobs]
    work.differences += pending.starvations(alone, schedulers)
    return work


def look_at(
    cluster: Cluster, schedulers: Sequence[Scheduler], depth: Depth | None = None, only: str | None = None
) -> WaitingWork:
    snapshot = Snapshot(cluster)
    return check_waiting(snapshot, SchedulersByName(schedulers, snapshot), depth, only)


def _depth_of_an_audit(jobs: int) -> Depth:
    """Each attempt costs more the more jobs wait, and so does the rest of the audit."""
    in_all = 1_500_000 * _FEW_JOBS // max(jobs, _FEW_JOBS)
    return Depth(each=300_000, in_all=in_all if jobs < _TOO_MANY_TO_SEARCH else 0)


def _policies(placer: Placer, schedulers: SchedulersByName) -> Iterator[tuple[JobPolicy, set[str]]]:
    for make in dict.fromkeys(each.traits.job_policy for each in schedulers.all):
        instances = [each for each in schedulers.all if each.traits.job_policy is make]
        if make and (policy := make(placer, instances)):
            yield policy, {name for each in instances for name in each.names}


def _tell_the_pods(work: WaitingWork, policy: JobPolicy) -> None:
    """A pod that fits, but whose job is not admitted, waits for what its job waits for."""
    job_of = {key: job for job in policy.jobs for key in job.pods}
    for key, each in job_of.items():
        # A job that is not yet admitted comes first, since no scheduler tries its pods before then.
        if key not in work.job_keys or not each.is_admitted:
            work.job_keys[key] = each.key
    for key, pod in work.pods.items():
        if job := job_of.get(key):
            record = work.jobs[job.key]
            if pod.reason is Reason.QUEUE and not job.is_admitted:
                reason = record.reason if record.reason in _OF_A_WHOLE_JOB else Reason.QUEUE
                pod = replace(pod, reason=reason, message=f"its job is not admitted: {record.message}")
            work.pods[key] = replace(pod, job=job.key, queue=job.queue)
        elif queue := policy.queue_of(work.cluster.pods[key]):
            work.pods[key] = replace(pod, queue=queue)
