"""When pods end at the latest, by their own deadlines or by those of their Jobs."""

from collections.abc import Iterable

from schedrift.model import BatchJob, Cluster, Pod, kinds


def ends_by(pods: Iterable[Pod], cluster: Cluster) -> int | None:
    return _latest(
        min((began + seconds for began, seconds in _limits(pod, cluster) if began), default=None)
        for pod in pods
    )


def lasts(pods: Iterable[Pod], cluster: Cluster) -> int | None:
    """For how many seconds they can hold their room, once they have it."""
    return _latest(min((seconds for _, seconds in _limits(pod, cluster)), default=None) for pod in pods)


def _limits(pod: Pod, cluster: Cluster) -> Iterable[tuple[int | None, int]]:
    """Each is a start, if there has been one, and the seconds from then on, with the grace period."""
    if pod.spec.deadline is not None:
        yield pod.started, pod.spec.deadline + pod.spec.grace
    if "job-name" in pod.labels:
        job = cluster.custom_objects.get(kinds.JOB, {}).get(f"{pod.namespace}/{pod.labels['job-name']}")
        if (
            isinstance(job, BatchJob)
            and job.deadline is not None
            and job.uid == pod.labels.get("controller-uid")
        ):
            yield job.started, job.deadline + pod.spec.grace


def _latest(values: Iterable[int | None]) -> int | None:
    latest = None
    for value in values:
        if value is None:
            return None
        latest = max(value, latest or 0)
    return latest
