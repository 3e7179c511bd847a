"""A job as its manifest describes it, and the role of a system that would handle it."""

from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec

from schedrift.explain.waiting_work import WaitingWork
from schedrift.manifests.fields import ABSENT, Field, Path
from schedrift.model import Cluster, GroupKind, Preemption, Prospect, Reason, Ref, WaitingJob, WordedBlocker
from schedrift.model.kinds import NEW
from schedrift.model.words import nearest
from schedrift.scheduling import Scheduler

Object = dict[str, Any]


@dataclass(frozen=True)
class PodSet:
    name: str
    count: int
    template: Field
    # This field sets the count, or a factor of it.
    replicas: Field = ABSENT
    # Its controller adds these to each pod.
    labels: Mapping[str, str] | None = None
    # Its pods are made only once the others run.
    is_late: bool = False
    # Its controller adds an init container with these resources to each pod, but not to the template.
    added_init: Mapping[str, object] | None = None

    def with_value(self, path: Path, value: object) -> "PodSet":
        return replace(self, template=self.template.with_value(path, value))


@dataclass(frozen=True, kw_only=True)
class Shape:
    """What is particular to one kind of manifest."""

    pod_sets: Sequence[PodSet]
    # There are so many copies of the pod sets, and a queue admits each by itself. This field says how many.
    copies: int = 1
    replicas: Field = ABSENT
    # Its operator asks a scheduler of gangs for all its pods at once, or for as many as `minimum` says.
    is_gang: bool = False
    minimum: Field = ABSENT
    queue: Field = ABSENT
    priority_class: Field = ABSENT
    suspend: Field = ABSENT
    # A queue holds it back by gating its pods, which exist from the start.
    has_pods_at_once: bool = False


@dataclass(frozen=True, kw_only=True)
class Submission(Shape):
    document: Field
    kind: GroupKind
    namespace: str
    name: str
    created: str
    # The same manifest makes these PersistentVolumeClaims.
    new_claims: Collection[str] = ()
    # This is its record in the queue that has admitted it.
    admitted_by: WaitingJob | None = None
    # That queue evicts these for it.
    victims: Sequence[Ref] = ()

    @property
    def pods(self) -> int:
        return self.copies * sum(pod_set.count for pod_set in self.pod_sets)

    def new_name(self, *parts: object) -> str:
        return "-".join(map(str, (self.kind.kind.lower(), self.name, *parts))) + NEW

    def new_object(
        self, api_version: str, kind: str, name: str, metadata: Object | None = None, **rest: Any
    ) -> Object:
        own = {"name": name, "namespace": self.namespace, "uid": name, "creationTimestamp": self.created}
        return {"apiVersion": api_version, "kind": kind, "metadata": {**(metadata or {}), **own}, **rest}

    def new_pods(self, marked: Callable[[PodSet, int], PodSet] = lambda pod_set, _: pod_set) -> list[Object]:
        """`marked` takes a pod set and the number of its copy."""
        pods = list[Object]()
        for copy in range(self.copies):
            for pod_set in (marked(pod_set, copy) for pod_set in self.pod_sets if not pod_set.is_late):
                template, first = pod_set.template, copy * pod_set.count
                labels = {
                    **template.at("metadata", "labels").read(dict[str, str], {}),
                    **(pod_set.labels or {}),
                }
                metadata = {
                    "labels": labels,
                    "annotations": template.at("metadata", "annotations").read(dict[str, str], {}),
                }
                names = (self.new_name(pod_set.name, f"{first + index:04}") for index in range(pod_set.count))
                pods += (
                    self.new_object("v1", "Pod", name, metadata, spec=template.value["spec"])
                    for name in names
                )
        return pods


class Edit(NamedTuple):
    field: Field
    value: object


class Stopped(Exception):  # noqa: N818
    """The job gets no further, for a cause that needs no simulation."""

    def __init__(
        self,
        outcome: Prospect,
        reason: Reason,
        message: str,
        change: str | None = None,
        edits: Sequence[Edit] = (),
    ) -> None:
        self.outcome, self.blocker, self.edits = outcome, WordedBlocker(reason, message, change=change), edits


def require_name(
    field: Field, noun: str, names: Collection[str] | None, shown: Callable[[str], bool] = bool
) -> None:
    """`names` is None if they could not be read. Only one that may be `shown` is suggested."""
    if not (name := field.text()) or name in (names or ()):
        return
    if names is None:
        raise Stopped(
            Prospect.UNKNOWN, Reason.UNKNOWN, f"it depends on the {noun} {name}, which could not be read"
        )
    meant = nearest(name, filter(shown, names))
    message = f"the {noun} {name} does not exist" + "".join(f"; the nearest is {one}" for one in meant)
    raise Stopped(Prospect.NEVER, Reason.QUEUE, message, edits=[Edit(field, one) for one in meant])


class Context(NamedTuple):
    """The cluster has the manifest's other objects in it."""

    cluster: Cluster
    documents: Sequence[Field]
    # Whether the asker may know of the queue of that name.
    shows_queue: Callable[[str], bool]


class Scheduled(NamedTuple):
    """The record of the part of a job that fares worst, and how many pods would get a node at once."""

    record: WaitingJob
    placed: int = 0

    @property
    def outcome(self) -> Prospect:
        return self.record.outcome

    @classmethod
    def of_gangs(cls, gangs: Iterable[Ref], work: WaitingWork) -> "Scheduled":
        records = [work.jobs[gang] for gang in gangs]
        waits = (work.pods.get(key) for record in records for key in record.pods)
        return cls(worst(records), sum(not wait or wait.reason is Reason.STARVED for wait in waits))


Reader = Callable[[Field, Context], Shape]
# A course yields all the objects that the system would have made so far, and is sent their simulation.
Course = Generator[list[Object], WaitingWork, Scheduled]
# That of a queue returns the job with what admission has added, or else why it is not admitted.
AdmissionCourse = Generator[list[Object], WaitingWork, Submission | Scheduled]


class Submitting(NamedTuple):
    """The role of a system that gets work from manifests."""

    kinds: Mapping[GroupKind, Reader] = {}
    # This returns None for a job that the system does not queue.
    admit: Callable[[Submission, Scheduler, Context], AdmissionCourse | None] = lambda *_: None
    schedule: Callable[[Submission, Scheduler, Context], Course] | None = None
    # Whether the manifest asks for this scheduler, though its pods name none.
    is_asked_for: Callable[[Submission], bool] = lambda _: False
    other_queues: Callable[[Submission, Context], Iterable[Edit]] = lambda *_: ()
    # These are for a system with priority classes of its own. The lowest come first.
    higher_priorities: Callable[[Submission, Context], Iterable[Edit]] = lambda *_: ()


def worst(records: Iterable[WaitingJob]) -> WaitingJob:
    """Of equals the last counts, since it is behind the others. It gets the victims of all."""
    found = [*records]
    record = max(reversed(found), key=lambda record: record.outcome.rank)
    return with_victims_of(record, (one.preemption for one in found))


def with_victims_of(record: WaitingJob, preemptions: Iterable[Preemption | None]) -> WaitingJob:
    """Some parts of a job may evict others, though the rest then wait."""
    evicting = [one for one in preemptions if one and one.possible is not False]
    if not any(one.possible for one in evicting):
        return msgspec.structs.replace(record, preemption=evicting[0]) if evicting else record
    each = [one.victims for one in evicting]
    victims = None if None in each else tuple(sorted({victim for one in each for victim in one or ()}))
    return msgspec.structs.replace(record, preemption=Preemption(True, victims))
