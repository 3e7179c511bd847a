"""The Workloads that Kueue would make for a manifest, and what it adds to their pods."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import ceil

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.admission import PriorityClassObject
from schedrift.integrations.kueue.configuration import Settings
from schedrift.integrations.kueue.queues import CLUSTER_QUEUES, LOCAL_QUEUES
from schedrift.integrations.kueue.workloads import GROUP, QUEUE_LABEL, VERSIONS, WORKLOADS
from schedrift.manifests.admission import admitted, priority_class, summed, with_rules
from schedrift.manifests.changes import written_containers
from schedrift.manifests.kinds import KINDS
from schedrift.manifests.submission import (
    AdmissionCourse,
    Context,
    Edit,
    Object,
    PodSet,
    Scheduled,
    Stopped,
    Submission,
    Submitting,
    require_name,
    worst,
)
from schedrift.model import Cluster, Prospect, Reason, kinds
from schedrift.model.words import some
from schedrift.scheduling import Scheduler

PRIORITY_CLASSES = CustomResource(
    GROUP, "WorkloadPriorityClass", "workloadpriorityclasses", VERSIONS, wire=PriorityClassObject
)
_PRIORITY_LABEL = f"{GROUP}/priority-class"
_UNMANAGED_NAMESPACES = ("kube-system", "kueue-system")


def _admit(job: Submission, scheduler: Scheduler, context: Context) -> AdmissionCourse | None:
    settings = scheduler.config if isinstance(scheduler.config, Settings) else None
    queues, label = _local_queues(job, context), job.document.label(QUEUE_LABEL)
    is_queued = label.text() or "default" in queues or (settings and settings.manages_all)
    if not (is_queued and _is_managed(job, settings, context)):
        return None
    if not (label.text() or "default" in queues):
        edits = [Edit(label, name) for name in sorted(queues)[:1]]
        raise Stopped(
            Prospect.NEVER, Reason.QUEUE, "it names no queue, and Kueue suspends every such job", edits=edits
        )
    require_name(label, "LocalQueue", None if LOCAL_QUEUES.objects(context.cluster) is None else queues)
    return _course(job, label.text("default"), settings, context)


def _is_managed(job: Submission, settings: Settings | None, context: Context) -> bool:
    if job.kind not in KINDS or job.namespace in _UNMANAGED_NAMESPACES:
        return False
    labels = (context.cluster.namespaces or {}).get(job.namespace)
    if settings and settings.namespaces and labels is not None and not settings.namespaces.matches(labels):
        return False
    group, kind = job.kind
    framework = kind.lower() if group in ("", "apps") else f"{group}/{kind.lower()}"
    return not (settings and settings.frameworks) or framework in settings.frameworks


def _course(job: Submission, queue: str, settings: Settings | None, context: Context) -> AdmissionCourse:
    cluster = context.cluster
    booked = [one for one in _as_booked(job, cluster).pod_sets if one.count]
    spec = {
        "queueName": queue,
        "priority": _priority(job, context),
        "podSets": [_pod_set(job, one) for one in booked],
    }
    status = {"resourceRequests": [_requests(one, settings) for one in booked]} if settings else {}
    if settings and (
        changed := {name for one in booked for name in summed(one.template, "requests")}
        & {*settings.transformed}
    ):
        raise Stopped(Prospect.UNKNOWN, Reason.UNKNOWN, f"it depends on how Kueue transforms {some(changed)}")
    names = [job.new_name(f"{copy:04}") for copy in range(job.copies)]
    work = yield [
        job.new_object(f"{GROUP}/{VERSIONS[0]}", WORKLOADS.kind, name, spec=spec, status=status)
        for name in names
    ]
    refs = [WORKLOADS.ref(f"{job.namespace}/{name}") for name in names]
    record = worst(work.jobs[ref] for ref in refs)
    victims = record.preemption.victims if record.preemption else ()
    if not record.outcome.is_good or victims is None or refs[0] not in work.admitted:
        return Scheduled(record)
    if checks := (CLUSTER_QUEUES.objects(cluster) or {})[record.queue].checks:
        message = f"it gets its quota, and then waits for the admission check {some(checks)}"
        raise Stopped(Prospect.UNKNOWN, Reason.ADMISSION_CHECK, message)
    pod_sets = {pod_set.name: pod_set for pod_set in job.pod_sets}
    for name, count, labels, tolerations in work.admitted[refs[0]]:
        pod_sets[name] = with_rules(replace(pod_sets[name], count=count), labels, tolerations)
    return replace(
        job, pod_sets=[*pod_sets.values()], admitted_by=record, victims=[*map(WORKLOADS.ref, victims)]
    )


def _as_booked(job: Submission, cluster: Cluster) -> Submission:
    """Kueue gives a template its defaults in another order than the API server gives them to a pod."""
    try:
        return admitted(job, cluster, defaults_first=not job.has_pods_at_once)
    except Stopped:
        edits = [
            Edit(one.field.at("resources", "requests", name), limit)
            for pod_set in job.pod_sets
            for one in written_containers(job, pod_set)
            for name, limit in one.limits.items()
            if name not in one.requests and "/" not in name
        ]
        message = (
            "Kueue fills in a LimitRange's default for a missing request, and that does not suit its limit"
        )
        raise Stopped(Prospect.NEVER, Reason.QUOTA, message, edits=edits) from None


def _pod_set(job: Submission, pod_set: PodSet) -> Object:
    template, least = pod_set.template, job.document.annotation(f"{GROUP}/job-min-parallelism").text()
    wishes = {
        name: template.annotation(f"{GROUP}/podset-{name}-topology").text()
        for name in ("required", "preferred")
    }
    slices = template.annotation(f"{GROUP}/podset-slice-required-topology").text()
    is_free = template.annotation(f"{GROUP}/podset-unconstrained-topology").text() == "true"
    return {
        "name": pod_set.name,
        "count": pod_set.count,
        "minCount": int(least) if least.isdecimal() and job.kind == kinds.JOB else None,
        "template": {"spec": template.value["spec"]},
        "topologyRequest": {
            **wishes,
            "podSetSliceRequiredTopology": slices,
            "unconstrained": is_free or None,
        },
    }


def _requests(pod_set: PodSet, settings: Settings) -> Object:
    asked = summed(pod_set.template, "requests").items()
    counted = {
        name: f"{ceil(1000 * amount * pod_set.count)}m"
        for name, amount in asked
        if not name.startswith(settings.excluded)
    }
    return {"name": pod_set.name, "resources": counted}


def _priority(job: Submission, context: Context) -> int:
    label, classes = job.document.label(_PRIORITY_LABEL), PRIORITY_CLASSES.objects(context.cluster)
    require_name(label, PRIORITY_CLASSES.kind, classes)
    if classes and label.text():
        return classes[label.text()].value
    stated = (job.priority_class, *(one.template.at("spec", "priorityClassName") for one in job.pod_sets))
    return priority_class(
        next((field for field in stated if field.text()), job.priority_class), context.cluster
    ).value


def _local_queues(job: Submission, context: Context) -> Mapping[str, str]:
    queues, prefix = (LOCAL_QUEUES.objects(context.cluster) or {}).items(), f"{job.namespace}/"
    return {key.removeprefix(prefix): one.cluster_queue for key, one in queues if key.startswith(prefix)}


def _other_queues(job: Submission, context: Context) -> Iterator[Edit]:
    label, queues = job.document.label(QUEUE_LABEL), _local_queues(job, context)
    own = queues.get(label.text("default"))
    by_cluster_queue = {
        queues[name]: name for name in sorted(queues, reverse=True) if own and queues[name] != own
    }
    return (Edit(label, name) for name in sorted(by_cluster_queue.values()))


def _higher_priorities(job: Submission, context: Context) -> Iterator[Edit]:
    if job.document.label(QUEUE_LABEL).text("default") in _local_queues(job, context):
        classes, own = PRIORITY_CLASSES.objects(context.cluster) or {}, _priority(job, context)
        higher = sorted((one.value, name) for name, one in classes.items() if one.value > own)
        yield from (Edit(job.document.label(_PRIORITY_LABEL), name) for _, name in higher)


SUBMITTING = Submitting(admit=_admit, other_queues=_other_queues, higher_priorities=_higher_priorities)
