"""The PodGroups that Volcano's controllers, or an operator, would make for a manifest."""

from collections.abc import Iterator

from schedrift.integrations.volcano.configuration import SchedulerConf
from schedrift.integrations.volcano.forgery import GROUP_KEY, TASK_KEY
from schedrift.integrations.volcano.jobs.resources import JOBS
from schedrift.integrations.volcano.resources import GROUP, POD_GROUPS, QUEUES
from schedrift.manifests.admission import priority_class
from schedrift.manifests.documents import kind_of
from schedrift.manifests.fields import Field
from schedrift.manifests.resource_quotas import total_usage
from schedrift.manifests.submission import (
    Context,
    Course,
    Edit,
    Object,
    PodSet,
    Scheduled,
    Shape,
    Stopped,
    Submission,
    Submitting,
    require_name,
)
from schedrift.model import Prospect, Reason
from schedrift.model.kinds import NEW
from schedrift.scheduling import Scheduler

_QUEUE_ANNOTATION, _QUEUE_LABEL = f"{GROUP}/queue-name", "volcano.sh/queue-name"


def _volcano_job(document: Field, context: Context) -> Shape:
    spec, pod_sets = document.at("spec"), []
    defaults = {
        "schedulerName": spec.at("schedulerName").text("volcano"),
        "priorityClassName": spec.at("priorityClassName").text(),
    }
    for index, task in enumerate(spec.at("tasks").items()):
        name = task.at("name").text(f"default{index}")
        labels = {TASK_KEY: name, "volcano.sh/job-name": document.at("metadata", "name").text()}
        is_late = bool(task.at("dependsOn", "name").value)
        pod_set = PodSet(
            name, task.at("replicas").number(0), task.at("template"), task.at("replicas"), labels, is_late
        )
        for field, value in defaults.items():
            pod_set = pod_set.with_value(("spec", field), pod_set.template.at("spec", field).text(value))
        pod_sets.append(pod_set)
    priority_class(spec.at("priorityClassName"), context.cluster)
    return Shape(
        pod_sets=pod_sets,
        is_gang=True,
        minimum=spec.at("minAvailable"),
        queue=spec.at("queue"),
        priority_class=spec.at("priorityClassName"),
    )


def _queue(job: Submission) -> Field:
    """A plain pod's queue is in its own annotation, and not in its owner's."""
    of_owner = (job.queue, job.document.label(_QUEUE_LABEL), job.document.annotation(_QUEUE_ANNOTATION))
    stated = (*(of_owner if job.is_gang else ()), job.pod_sets[0].template.annotation(_QUEUE_ANNOTATION))
    return next((field for field in stated if field.text()), stated[0])


def _schedule(job: Submission, scheduler: Scheduler, context: Context) -> Course:
    named = job.pod_sets[0].template.annotation(GROUP_KEY).text()
    written = (one for one in context.documents if kind_of(one) == POD_GROUPS.group_kind)
    if group := next((one for one in written if one.at("metadata", "name").text() == named), None):
        specs, queue = {named + NEW: group.at("spec").value}, Field(group.at("spec", "queue").value)
    elif named:
        if f"{job.namespace}/{named}" not in (POD_GROUPS.objects(context.cluster) or {}):
            raise Stopped(Prospect.NEVER, Reason.GANG, f"its PodGroup {named} does not exist")
        return Scheduled.of_gangs([POD_GROUPS.ref(f"{job.namespace}/{named}")], (yield job.new_pods()))
    else:
        spec, queue = _group_spec(job), _queue(job)
        specs = {job.new_name(f"{copy:04}"): spec for copy in range(job.copies if job.is_gang else 1)}
    require_name(queue, "queue", QUEUES.objects(context.cluster), context.shows_queue)
    names = [*specs]

    def as_member(pod_set: PodSet, copy: int) -> PodSet:
        return pod_set.with_value(("metadata", "annotations", GROUP_KEY), names[copy % len(names)])

    def groups(admitted: list[bool]) -> Iterator[Object]:
        for name, is_admitted in zip(names, admitted, strict=True):
            status = {"phase": "Inqueue" if is_admitted else "Pending"}
            yield job.new_object(f"{GROUP}/v1beta1", POD_GROUPS.kind, name, spec=specs[name], status=status)

    refs, pods = [POD_GROUPS.ref(f"{job.namespace}/{name}") for name in names], job.new_pods(as_member)
    admitted = [
        isinstance(scheduler.config, SchedulerConf) and "enqueue" not in scheduler.config.actions
    ] * len(names)
    work = yield [*pods, *groups(admitted)]
    if not any(admitted) and any(admitted := [ref in work.admitted for ref in refs]):
        work = yield [*pods, *groups(admitted)]
    return Scheduled.of_gangs(refs, work)


def _group_spec(job: Submission) -> Object:
    pod_sets, first = [one for one in job.pod_sets if not one.is_late], job.pod_sets[0].template
    by_task, own_class = {}, job.priority_class.text(first.at("spec", "priorityClassName").text())
    if job.kind == JOBS.group_kind:
        tasks = zip(job.pod_sets, job.document.at("spec", "tasks").items(), strict=True)
        pairs = [(one, task.at("minAvailable").number(one.count), task.at("template")) for one, task in tasks]
        by_task, own_class = {one.name: least for one, least, _ in pairs}, job.priority_class.text()
        minimum = job.minimum.number(0) or sum(by_task.values())
        _require_enough(job, minimum, sum(one.count for one in pod_sets))
        # The controller adds up the templates as they are written, so a limit alone counts as nothing.
        parts = [(written, one.count) for one, _, written in pairs]
        if minimum >= sum(by_task.values()):
            parts = [(written, least) for _, least, written in pairs] + [
                (written, one.count - least) for one, least, written in pairs
            ]
    elif job.is_gang:
        minimum, parts = (
            job.minimum.number(sum(one.count for one in pod_sets)),
            [(one.template, one.count) for one in pod_sets],
        )
    else:
        stated = job.document.annotation(f"{GROUP}/group-min-member").text()
        minimum = int(stated) if stated.isdecimal() else 1
        _require_enough(job, minimum, job.pods)
        parts = [(first, minimum)]
    counted, left = [], minimum
    for template, count in parts:
        counted.append((template, min(count, left)))
        left -= counted[-1][1]
    return {
        "queue": _queue(job).text("default"),
        "minMember": minimum,
        "minTaskMember": by_task,
        "priorityClassName": own_class,
        "minResources": {name: f"{amount}m" for name, amount in total_usage(counted).items()},
    }


def _require_enough(job: Submission, minimum: int, pods: int) -> None:
    if minimum > pods:
        message = f"it needs {minimum} pods at once, and only {pods} would exist before it starts"
        raise Stopped(
            Prospect.NEVER,
            Reason.GANG,
            message,
            edits=[Edit(job.minimum, pods)] * bool(job.minimum.path and pods),
        )


def _is_asked_for(job: Submission) -> bool:
    return job.is_gang and bool(job.queue or job.document.label(_QUEUE_LABEL))


SUBMITTING = Submitting({JOBS.group_kind: _volcano_job}, schedule=_schedule, is_asked_for=_is_asked_for)
