"""Which pods or jobs a question is about."""

from typing import NamedTuple

from schedrift.explain.waiting_work import WaitingWork
from schedrift.explain.wanted import Wanted
from schedrift.model import Cluster, Kind, Pod, PreemptedBy, Problem, WaitingJob
from schedrift.model.words import some


class Subjects(NamedTuple):
    pods: list[Pod]
    jobs: list[WaitingJob]
    # These pods wait no more, since they were preempted.
    preempted: tuple[PreemptedBy, ...] = ()


def subjects(wanted: Wanted, work: WaitingWork) -> Subjects:
    """A name means a pod if there is one, and else a job."""
    cluster, named = work.cluster, [job for job in work.jobs.values() if _is_wanted(job, wanted)]
    # A job that is missing from a list, or is not found, may be one of those whose check failed.
    failed = next((check for check in work.failed_checks if Kind.JOB_STARVED in check.kinds), None)
    failure = str(failed) if wanted.namespaces is None else "a check of schedrift has failed"
    if not wanted.name:
        if failed and wanted.is_job:
            raise Problem(failure)
        pods = (pod for pod in cluster.pending if wanted.is_called(pod.namespace, pod.name))
        return Subjects([] if wanted.is_job else sorted(pods, key=lambda pod: pod.key), named)
    pod = None if wanted.is_job and named else _pod(wanted, cluster)
    victims = (by for key, by in work.preempted_pods.items() if wanted.is_called(*key.split("/", 1)))
    if not (wanted.is_job or named or (pod and pod.is_pending)) and (preempted := tuple(victims)):
        return Subjects([], [], preempted)
    if pod and not wanted.is_job:
        return Subjects([_pending(pod)], [])
    if pod and (job := work.job_of(pod)):
        return Subjects([], [job])
    if failed and not named:
        raise Problem(failure)
    place = f" in the namespace {wanted.namespace}" if wanted.namespace else ""
    if wanted.is_job and not named:
        raise Problem(f"no job {wanted.name} waits{place}")
    if not named:
        message = f"there is no pod {wanted.name}{place}{', and no such job waits' * bool(work.with_jobs)}"
        raise Problem(message)
    if len({job.namespace for job in named}) > 1:
        raise Problem(f"{wanted.name} could be {some([job.job for job in named])}: give its namespace")
    return Subjects([], named)


def _is_wanted(job: WaitingJob, wanted: Wanted) -> bool:
    names = (job.job.partition("/")[2], *([job.owner.name] if job.owner else []))
    return any(wanted.is_called(job.namespace, name) for name in names)


def _pod(wanted: Wanted, cluster: Cluster) -> Pod | None:
    if "/" in (name := wanted.name or ""):
        return cluster.pods.get(name) if wanted.may_see(name.partition("/")[0]) else None
    ending = f"/{name}"
    found = [
        pod
        for key, pod in cluster.pods.items()
        if key.endswith(ending) and wanted.is_called(pod.namespace, name)
    ]
    found = [pod for pod in found if pod.is_pending] or found
    if len(found) > 1:
        raise Problem(f"{name} could be {some([pod.key for pod in found])}: give its namespace")
    return next(iter(found), None)


def _pending(pod: Pod) -> Pod:
    if not pod.is_pending:
        state = f"is bound to {pod.node}" if pod.node else "has finished or is being deleted"
        raise Problem(f"{pod.key} is not pending: it {state}")
    return pod
