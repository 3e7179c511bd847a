"""Jobs that are not admitted, though nothing stands in their way."""

from collections.abc import Iterator, Sequence

from schedrift.checks.jobs.job import Job
from schedrift.checks.jobs.policy import JobPolicy
from schedrift.checks.schedulers import SchedulersByName
from schedrift.model import ConfirmationRule, Finding, Kind, Level
from schedrift.model.words import kubectl


def starvations(jobs: Sequence[Job], policy: JobPolicy, schedulers: SchedulersByName) -> Iterator[Finding]:
    backlog = frozenset(job.key for job in jobs)
    for job in jobs:
        namespace, _, name = job.key.partition("/")
        have = "and the nodes have" if job.gang.members else "has"
        yield Finding(
            kind=Kind.JOB_STARVED,
            scheduler=job.scheduler,
            level=Level.ERROR,
            object_kind=job.kind,
            object=job.key,
            uid=job.uid,
            live={"queue": job.queue},
            message=f"{job.key} is not admitted, though queue {job.queue} {have} room for it.",
            remedy=f"Check that {job.scheduler} runs, and read its reason with "
            f"{kubectl('describe', job.resource or job.kind.lower(), '-n', namespace, name)}. "
            "If it has missed a change, "
            f"`schedrift heal --apply` mends that. If that fails: "
            f"{schedulers.restart(job.scheduler)}",
            # While the scheduler admits such jobs it is only behind.
            basis=ConfirmationRule(
                verified=policy.facts(job),
                backlog=backlog,
                is_normal_briefly=policy.has_worked_lately(job.scheduler) and not job.has_been_answered,
            ),
        )
