"""Follows all the jobs of a manifest together, from one system to the next."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar, cast

import msgspec

from schedrift.cluster.api_resources import PODS
from schedrift.cluster.decoder import Decoder
from schedrift.explain.job_records import Depth
from schedrift.explain.waiting_work import WaitingWork, look_at
from schedrift.manifests.admission import admitted
from schedrift.manifests.documents import kind_of
from schedrift.manifests.fields import Field
from schedrift.manifests.resource_quotas import require_quota
from schedrift.manifests.submission import (
    Context,
    Edit,
    Object,
    Scheduled,
    Stopped,
    Submission,
    Submitting,
    with_victims_of,
)
from schedrift.model import (
    DEFAULT_SCHEDULER,
    Cluster,
    GroupKind,
    JobState,
    Pod,
    Problem,
    Prospect,
    Reason,
    Ref,
    kinds,
)
from schedrift.model.words import quoted, some
from schedrift.scheduling import Scheduler

T = TypeVar("T")
Result = Scheduled | Stopped


@dataclass(frozen=True)
class Simulator:
    context: Context
    schedulers: Sequence[Scheduler]
    decoder: Decoder

    def run(self, jobs: Sequence[Submission], depth: Depth) -> list[Result]:
        victims = list[Ref]()
        courses = {position: self._course(job, victims) for position, job in enumerate(jobs)}
        objects, results, work = dict[int, list[Object]](), dict[int, Result](), None
        while True:
            for position, course in [*courses.items()]:
                try:
                    objects[position] = course.send(work) if work else next(course)
                except (StopIteration, Stopped) as end:
                    results[position] = (
                        end.value if isinstance(end, StopIteration) else end.with_traceback(None)
                    )
                    del courses[position]
            if not courses:
                return [results[position] for position in range(len(jobs))]
            new = (one for own in objects.values() for one in own)
            cluster = with_objects(self.context.cluster, new, self.decoder, victims)
            lasts = (_ref(one) for position in courses for one in _last_of_each_kind(objects[position]))
            work = look_at(cluster, self.schedulers, depth, [*lasts])
            if work.failed_checks:
                raise Problem(f"cannot be followed: {quoted(str(work.failed_checks[0]), 600)}")

    def _course(self, job: Submission, victims: list[Ref]) -> Generator[list[Object], WaitingWork, Scheduled]:
        context, queued = self.context, list[Object]()
        pods = admitted(job, context.cluster)
        courses = (one.role(Submitting).admit(job, one, context) for one in self.schedulers)
        if course := next(filter(None, courses), None):
            answer = yield from _beside(queued, course)
            if isinstance(answer, Scheduled):
                return answer
            pods = admitted(answer, context.cluster)
            victims += pods.victims
        elif job.suspend.read(bool, False):
            message = "it is suspended, and no queue would resume it"
            raise Stopped(Prospect.NEVER, Reason.QUEUE, message, edits=[Edit(job.suspend, False)])
        require_quota(pods, context.cluster)
        pods, scheduler = self._with_scheduler(_as_placed(pods))
        if not (scheduler and (schedule := scheduler.role(Submitting).schedule)):
            name = pods.pod_sets[0].template.at("spec", "schedulerName").text()
            raise Stopped(Prospect.UNKNOWN, Reason.UNKNOWN, f"the rules of {name} are not modelled")
        record, placed = yield from _beside(queued, schedule(pods, scheduler, context))
        if not (queued_as := pods.admitted_by):
            return Scheduled(msgspec.structs.replace(record, state=JobState.QUEUED), placed)
        preemptions = queued_as.preemption, record.preemption
        if record.outcome is Prospect.STARTS and queued_as.outcome is Prospect.PREEMPTS:
            return Scheduled(queued_as, placed)
        record = msgspec.structs.replace(
            record, queue=record.queue or queued_as.queue, state=JobState.ADMITTED
        )
        return Scheduled(with_victims_of(record, preemptions), placed)

    def _with_scheduler(self, job: Submission) -> tuple[Submission, Scheduler | None]:
        asked = (one.names[0] for one in self.schedulers if one.role(Submitting).is_asked_for(job))
        stated = (pod_set.template.at("spec", "schedulerName").text() for pod_set in job.pod_sets)
        name = next(filter(None, (*stated, *asked)), DEFAULT_SCHEDULER)
        pod_sets = [pod_set.with_value(("spec", "schedulerName"), name) for pod_set in job.pod_sets]
        serving = (one for one in self.schedulers if name in one.scope.scheduler_names)
        return replace(job, pod_sets=pod_sets), next(serving, None)


def _beside(
    earlier: list[Object], course: Generator[list[Object], WaitingWork, T]
) -> Generator[list[Object], WaitingWork, T]:
    """The objects of earlier courses stay. When the course ends, its last ones are added to them."""
    own = list[Object]()
    try:
        own = next(course)
        while True:
            own = course.send((yield [*earlier, *own]))
    except StopIteration as end:
        earlier += own
        return cast(T, end.value)


def _as_placed(job: Submission) -> Submission:
    """A claim that does not exist yet is taken to get its volume."""
    pod_sets = []
    for pod_set in job.pod_sets:
        spec = pod_set.template.at("spec")
        if gates := [gate.at("name").text() for gate in spec.at("schedulingGates").items()]:
            raise Stopped(
                Prospect.WAITS,
                Reason.GANG,
                f"its pods are gated by {some(gates)}, so no scheduler tries them",
            )
        if spec.at("nodeName").text():
            raise Stopped(
                Prospect.UNKNOWN, Reason.UNKNOWN, "its pods name their node, so no scheduler tries them"
            )
        volumes = [volume.value for volume in spec.at("volumes").items() if not _is_new(volume, job)]
        pod_sets.append(pod_set.with_value(("spec", "volumes"), volumes))
    return replace(job, pod_sets=pod_sets)


def _is_new(volume: Field, job: Submission) -> bool:
    return (
        bool(volume.at("ephemeral"))
        or volume.at("persistentVolumeClaim", "claimName").text() in job.new_claims
    )


def _last_of_each_kind(objects: Iterable[Object]) -> Iterable[Object]:
    return {one["kind"]: one for one in objects}.values()


def _ref(new: Object) -> Ref:
    return Ref("{namespace}/{name}".format_map(new["metadata"]), kind_of(Field(new)))


def with_objects(
    cluster: Cluster, objects: Iterable[Object], decoder: Decoder, victims: Sequence[Ref] = ()
) -> Cluster:
    """Objects of kinds that are not read are passed over."""
    resources = {resource.group_kind: resource for resource in (PODS, *decoder.custom)}
    pods, custom = list[Pod](), dict[GroupKind, dict[str, object]]()
    for new in objects:
        if resource := resources.get(kind := kind_of(Field(new))):
            key, _, value, problem = decoder.decode(resource, msgspec.json.encode(new), may_be_damaged=True)
            if problem:
                raise Problem(f"holds a {resource.kind} that cannot be read: {problem}")
            if kind == kinds.POD:
                pods.append(value)
            else:
                custom.setdefault(kind, {})[key] = value
    merged = {kind: {**cluster.custom_objects.get(kind, {}), **new} for kind, new in custom.items()}
    return cluster.with_new(
        pods, custom_objects={**cluster.custom_objects, **merged}, forecast_victims=victims
    )
