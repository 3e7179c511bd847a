"""The PodGroups that KAI's pod-grouper would make for a manifest."""

from schedrift.integrations.kai.resources import GROUP, POD_GROUPS, QUEUES
from schedrift.manifests.fields import Field
from schedrift.manifests.submission import (
    Context,
    Course,
    PodSet,
    Scheduled,
    Submission,
    Submitting,
    require_name,
)
from schedrift.scheduling import Scheduler


def _schedule(job: Submission, _: Scheduler, context: Context) -> Course:
    template = job.pod_sets[0].template

    def label(key: str) -> Field:
        return job.document.label(key) or template.label(key) or job.document.label(key)

    queue, stated = (
        label("kai.scheduler/queue"),
        job.document.annotation("kai.scheduler/batch-min-member").text(),
    )
    require_name(queue, "queue", QUEUES.objects(context.cluster), context.shows_queue)
    pods = sum(pod_set.count for pod_set in job.pod_sets if not pod_set.is_late)
    usual_class = "inference" if job.kind.kind == "Deployment" else "train"
    spec = {
        "queue": queue.text("default-queue"),
        "minMember": int(stated) if stated.isdecimal() else job.minimum.number(pods if job.is_gang else 1),
        "priorityClassName": label("priorityClassName").text(
            template.at("spec", "priorityClassName").text(usual_class)
        ),
    }
    names = [job.new_name(f"{copy:04}") for copy in range(job.copies)]

    def as_member(pod_set: PodSet, copy: int) -> PodSet:
        return pod_set.with_value(("metadata", "annotations", "pod-group-name"), names[copy])

    groups = (job.new_object(f"{GROUP}/v2alpha2", POD_GROUPS.kind, name, spec=spec) for name in names)
    work = yield [*job.new_pods(as_member), *groups]
    return Scheduled.of_gangs((POD_GROUPS.ref(f"{job.namespace}/{name}") for name in names), work)


SUBMITTING = Submitting(schedule=_schedule)
