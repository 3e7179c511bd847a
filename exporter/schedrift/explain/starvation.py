"""The findings for pods and jobs that wait though nothing stands in their way."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from schedrift.checks.blocking import Starved
from schedrift.model import ConfirmationRule, Fact, Finding, Kind, Level, Subject
from schedrift.model.words import kubectl, some
from schedrift.scheduling import AnyPolicy, SchedulersByName, Unit


def starved_jobs(jobs: Sequence[Unit], policy: AnyPolicy) -> Iterator[Finding]:
    backlog = frozenset(job.ref.key for job in jobs)
    for job in jobs:
        (key, kind), have = job.ref, "and the nodes have" if job.gang.pod_sets else "has"
        describe = kubectl("describe", str(kind).lower(), "-n", job.ref.namespace, job.ref.name)
        yield Finding(
            kind=Kind.JOB_STARVED,
            scheduler=job.scheduler,
            level=Level.ERROR,
            object_kind=kind.kind,
            object=key,
            uid=job.uid,
            live={"queue": job.queue},
            message=f"{key} is not admitted, though queue {job.queue} {have} room for it.",
            remedy=policy.known_fault(job)
            or f"Check that {job.scheduler} runs, and read its reason with {describe}. "
            "If it has missed a change, `schedrift heal --apply` mends that. "
            f"If that fails: {policy.world.schedulers.restart(job.scheduler)}",
            basis=ConfirmationRule(
                verified=policy.evidence(job), backlog=backlog, is_normal_briefly=policy.is_only_behind(job)
            ),
        )


def starved_pods(starved: Sequence[Starved], schedulers: SchedulersByName) -> Iterator[Finding]:
    by_scheduler: dict[str, list[str]] = defaultdict(list)
    for pod, *_ in starved:
        by_scheduler[pod.spec.scheduler].append(pod.uid)
    backlogs = {name: frozenset(uids) for name, uids in by_scheduler.items()}
    for pod, _, nodes in starved:
        name, treated = pod.spec.scheduler, "is refused" if pod.status.refusal else "has no recorded attempt"
        yield Finding.of_pod(
            Kind.POD_STARVED,
            name,
            pod,
            level=Level.ERROR,
            live={"fits": list(nodes)},
            message=f"{pod.key} {treated}, though it fits {some(nodes[:3])}.",
            remedy=f"Compare {kubectl('describe', 'pod', '-n', pod.namespace, pod.name)} with "
            "`schedrift explain`. If drift blocks the pod, `schedrift heal --apply` mends that. "
            f"If the scheduler is wrong or silent for no such cause: {schedulers.restart(name)}",
            # Room that comes and goes on different nodes is a busy cluster, not starvation.
            basis=ConfirmationRule(
                unchanged_throughout=(Fact(Subject.POD, pod.key),),
                verified=(Fact(Subject.NODE, nodes[0]), Fact(Subject.PODS_ON_NODE, nodes[0])),
                fingerprints=frozenset(nodes),
                # A pod that was never tried may just be in line behind the others that fit.
                backlog=frozenset() if pod.status.refusal else backlogs[name],
            ),
        )
