"""All that waits at one instant, pods and jobs, with one story between them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from schedrift.checks import pending
from schedrift.checks.isolation import Isolation
from schedrift.checks.jobs import starvation
from schedrift.checks.jobs.answers import Answers, Depth
from schedrift.checks.jobs.placer import Placer
from schedrift.checks.jobs.policy import JobPolicy
from schedrift.checks.jobs.steps import Steps
from schedrift.checks.pending.simulation import Starved
from schedrift.checks.schedulers import Scheduler, SchedulersByName
from schedrift.fit import Snapshot
from schedrift.model import Cluster, FailedCheck, Finding, Kind, Pod, QueueUsage, Reason, Waiting, WaitingJob

_FEW_JOBS, _TOO_MANY_TO_SEARCH = 100, 500
_OF_A_WHOLE_JOB = (Reason.QUOTA, Reason.STARVED, Reason.UNKNOWN)


@dataclass
class WaitingWork:
    """A pod or a job with the reason `starved` is only a suspect here."""

    cluster: Cluster
    schedulers: Sequence[Scheduler]
    pods: dict[str, Waiting]
    starved_pods: list[Starved]
    failed_checks: Sequence[FailedCheck]
    jobs: dict[str, WaitingJob] = field(default_factory=dict)
    queues: list[QueueUsage] = field(default_factory=list)
    # These are the waiting pods, and a sample of those that waiting jobs have yet to make.
    samples: list[Pod] = field(default_factory=list)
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
    isolation: Isolation, schedulers: SchedulersByName, depth: Depth | None = None, only: str | None = None
) -> WaitingWork:
    """`depth` is that of the search for `starts_if_ended`, and `only` names the one job that needs it."""
    pods, starved = pending.check_pending(isolation, schedulers)
    cluster, budget = isolation.snapshot.cluster, isolation.snapshot.budget
    work = WaitingWork(cluster, schedulers.all, {each.pod: each for each in pods}, starved, isolation.failed)
    work.too_costly, work.samples = frozenset(budget.exhausted), [cluster.pods[key] for key in work.pods]
    budget.renew()

    def with_jobs(work: WaitingWork, instances: list[Scheduler], snapshot: Snapshot) -> WaitingWork:
        placer, make = Placer(snapshot, schedulers, Steps()), instances[0].traits.job_policy
        if not (make and (policy := make(placer, instances))):
            return work
        answers = Answers(policy, placer, work.pods)
        jobs = answers.of_all(depth or _depth_of_an_audit(len(policy.jobs)), only)
        unmade = (members.sample for job in policy.jobs if not job.pods for members in job.gang.members)
        more = dataclasses.replace(
            work,
            pods=dict(work.pods),
            job_keys=dict(work.job_keys),
            jobs=work.jobs | {job.job: job for job in sorted(jobs, key=lambda job: job.job)},
            queues=[*work.queues, *policy.queues()],
            differences=[*work.differences, *starvation.starvations(answers.starved, policy, schedulers)],
            with_jobs=work.with_jobs | _names(instances),
            samples=[*work.samples, *unmade],
        )
        _tell_the_pods(more, policy)
        return more

    for make in filter(None, dict.fromkeys(each.traits.job_policy for each in schedulers.all)):
        instances = [each for each in schedulers.all if each.traits.job_policy is make]
        name, check = f"the jobs of {instances[0].system}", partial(with_jobs, work, instances)
        work = isolation.run(name, check, {Kind.JOB_STARVED}, _names(instances)) or work
    # One cause gives one finding.
    starved_jobs = {each.object for each in work.differences}
    alone = [each for each in starved if work.pods[each.pod.key].job not in starved_jobs]
    work.differences += pending.starvations(alone, schedulers)
    return work


def look_at(
    cluster: Cluster, schedulers: Sequence[Scheduler], depth: Depth | None = None, only: str | None = None
) -> WaitingWork:
    isolation = Isolation(cluster)
    return check_waiting(isolation, SchedulersByName(schedulers, isolation.snapshot), depth, only)


def _depth_of_an_audit(jobs: int) -> Depth:
    """Each attempt costs more the more jobs wait, and so does the rest of the audit."""
    in_all = 1_500_000 * _FEW_JOBS // max(jobs, _FEW_JOBS)
    return Depth(each=300_000, in_all=in_all if jobs < _TOO_MANY_TO_SEARCH else 0)


def _names(instances: Sequence[Scheduler]) -> set[str]:
    return {name for scheduler in instances for name in scheduler.names}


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
