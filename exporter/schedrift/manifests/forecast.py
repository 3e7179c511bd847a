"""Says what would happen to each job of a manifest. Nothing is submitted."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from schedrift.cluster.decoder import Decoder
from schedrift.explain.job_records import Depth
from schedrift.explain.sight import Sight
from schedrift.manifests import changes
from schedrift.manifests.admission import admitted, containers, summed
from schedrift.manifests.changes import Edits
from schedrift.manifests.documents import kind_of
from schedrift.manifests.fields import Field
from schedrift.manifests.kinds import KINDS
from schedrift.manifests.simulation import Result, Simulator, with_objects
from schedrift.manifests.submission import Context, Shape, Stopped, Submission, Submitting
from schedrift.model import LAST_TIME, Cause, Cluster, Problem, Prospect, Reason, WaitingJob, WordedBlocker
from schedrift.model.forecast import Forecast, ForecastPodSet, ManifestChange, ManifestEdit
from schedrift.model.resources import NOTHING, in_scheduler_units, times, total, without_pod_slots
from schedrift.model.words import is_name, some
from schedrift.scheduling import Scheduler

_MOST_JOBS, _MOST_PODS, _MOST_POD_SETS = 20, 5000, 32
_IN_FULL, _OUTCOME_ALONE = Depth(1_000_000, 3_000_000), Depth(0, 0)
_START_ALONE = Depth(0, 0, with_preemption=False)
# Changes are tried until they have cost as much as simulating so many pods, and at most so many times.
_PODS_FOR_TRIES, _MOST_TRIES = 1_500_000, 40
_WEIGHT_OF_A_WAITING_POD, _WEIGHT_OF_AN_OBJECT = 60, 20


class _OutOfTries(Exception):  # noqa: N818
    pass


class Forecaster:
    def __init__(
        self,
        manifest: Sequence[Field],
        cluster: Cluster,
        schedulers: Sequence[Scheduler],
        decoder: Decoder,
        sight: Sight,
    ) -> None:
        self._roles = [scheduler.role(Submitting) for scheduler in schedulers]
        self._kinds = {
            kind: read for own in (KINDS, *(role.kinds for role in self._roles)) for kind, read in own.items()
        }
        self._documents = [one for one in manifest if kind_of(one) in self._kinds]
        if not self._documents:
            kinds = some({kind.kind for kind in self._kinds}, len(self._kinds))
            raise Problem(f"holds no job or pod. The kinds that are read are {kinds}")
        if len(self._documents) > _MOST_JOBS:
            raise Problem(f"holds more than the limit of {_MOST_JOBS} jobs")
        if closed := [name for name in map(_namespace, self._documents) if not sight.shows_namespace(name)]:
            raise Problem(f"is for the namespace {closed[0]}, in which you may not list pods")
        others = [
            one
            for one in manifest
            if kind_of(one) not in self._kinds and sight.shows_namespace(_namespace(one))
        ]
        cluster = with_objects(cluster, filter(None, (_as_stored(one, cluster) for one in others)), decoder)
        self._context = Context(cluster, others, sight.shows_queue)
        self._simulator = Simulator(self._context, schedulers, decoder)
        objects = sum(len(objects) for objects in cluster.custom_objects.values())
        cost = (
            len(cluster.pods)
            + _WEIGHT_OF_A_WAITING_POD * len(cluster.pending)
            + _WEIGHT_OF_AN_OBJECT * objects
        )
        self._cost_of_a_try, self._left = max(cost, _PODS_FOR_TRIES // _MOST_TRIES), _PODS_FOR_TRIES

    def forecasts(self) -> list[Forecast]:
        jobs, results = self._run(self._documents, _IN_FULL)
        return [
            self._forecast(position, *pair) for position, pair in enumerate(zip(jobs, results, strict=True))
        ]

    def _run(self, written: Sequence[Field], depth: Depth) -> tuple[list[Submission], list[Result]]:
        read = [self._read(document, position) for position, document in enumerate(written)]
        if sum(job.pods for job, _ in read) > _MOST_PODS:
            raise Problem(f"asks for more than the limit of {_MOST_PODS:,} pods")
        simulated = iter(self._simulator.run([job for job, stop in read if not stop], depth))
        return [job for job, _ in read], [stop or next(simulated) for _, stop in read]

    def _read(self, document: Field, position: int) -> tuple[Submission, Stopped | None]:
        kind, metadata, stop = kind_of(document), document.at("metadata"), None
        name = metadata.at("name").text(metadata.at("generateName").text().rstrip("-"))
        try:
            if not is_name(key := f"{metadata.at('namespace').text()}/{name}") or key.count("/") > 1:
                raise Problem("it needs a valid metadata.name and namespace")
            try:
                shape = self._kinds[kind](document, self._context)
                _require_pods(shape)
            except Stopped as stopped:
                shape, stop = Shape(pod_sets=()), stopped
        except Problem as problem:
            raise Problem(f"holds a {kind.kind} {name} that cannot be read: {problem}") from None
        claims = (one for one in self._context.documents if one.at("kind").text() == "PersistentVolumeClaim")
        job = Submission(
            **vars(shape),
            document=document,
            kind=kind,
            namespace=metadata.at("namespace").text(),
            name=name,
            # It is behind all that exists, and behind the jobs that come before it in the manifest.
            created=_time(self._latest + 1 + position),
            new_claims={one.at("metadata", "name").text() for one in claims},
        )
        if not (stop or job.pods):
            stop = Stopped(Prospect.STARTS, Reason.STARVED, "")
        return job, stop

    @cached_property
    def _latest(self) -> int:
        cluster = self._context.cluster
        objects = (one for objects in cluster.custom_objects.values() for one in objects.values())
        times = (getattr(one, "created", None) or 0 for one in objects) if cluster.is_saved else ()
        return min(max([cluster.now or 0, *times]), LAST_TIME - 2 * _MOST_JOBS)

    def _forecast(self, position: int, job: Submission, result: Result) -> Forecast:
        record = self._record(job, result)
        slips = [] if result.outcome.is_good else [*changes.misspellings(job, self._context.cluster)]
        named = tuple(WordedBlocker(Reason.RESOURCES, message) for message in dict(slips))
        corrections = [
            *(result.edits if isinstance(result, Stopped) else ()),
            *(one for _, edits in slips for one in edits),
        ]
        record = replace(record, blockers=(*named, *record.blockers))
        pod_sets = tuple(_pod_sets(job, self._context.cluster))
        requests = without_pod_slots(total(times(one.requests, one.count) for one in pod_sets))
        return Forecast(
            replace(record, requests=requests, waiting_pods=job.pods),
            pod_sets,
            0 if isinstance(result, Stopped) else result.placed,
            self._change(position, job, record, corrections),
        )

    def _record(self, job: Submission, result: Result) -> WaitingJob:
        own: dict[str, Any] = {
            "job": f"{job.namespace}/{job.name}",
            "kind": job.kind.kind,
            "owner": None,
            "since": None,
        }
        if not isinstance(end := result, Stopped):
            return replace(end.record, **own, pods=(), blocks=(), preempted_by=None)
        return WaitingJob(
            **own,
            scheduler="",
            queue="",
            requests=NOTHING,
            reason=end.blocker.reason,
            blockers=() if end.outcome.is_good else (end.blocker,),
            can_ever_start={Prospect.NEVER: False, Prospect.UNKNOWN: None}.get(end.outcome, True),
            outcome=end.outcome,
        )

    def _change(
        self, position: int, job: Submission, record: WaitingJob, corrections: Edits
    ) -> ManifestChange | None:
        """For a job that can never start, a change after which it waits is also of use."""
        tried: list[tuple[Edits, Prospect]] = []

        def outcome(edits: Edits, depth: Depth = _OUTCOME_ALONE) -> Prospect:
            self._left -= self._cost_of_a_try + _WEIGHT_OF_A_WAITING_POD * job.pods
            if self._left < 0 and tried:
                raise _OutOfTries
            written = [*self._documents]
            for field, value in edits:
                written[position] = written[position].with_value(field.path, value)
            tried.append((edits, self._run(written, depth)[1][position].outcome))
            return tried[-1][1]

        if record.outcome.is_good or (record.outcome is Prospect.UNKNOWN and not corrections):
            return None
        found = corrections
        with suppress(_OutOfTries):
            if corrections:
                outcome(corrections)
            else:
                found = next(filter(None, self._ways(job, record, outcome)), ())
        starting = [edits for edits, then in tried if then.is_good]
        if not (edits := found or next(reversed(starting), ())):
            return None
        then = next(then for one, then in tried if one == edits)
        return ManifestChange(
            _worded(edits), tuple(ManifestEdit(field.path, value) for field, value in edits), then
        )

    def _ways(self, job: Submission, record: WaitingJob, outcome: Callable[..., Prospect]) -> Iterator[Edits]:
        """Those that leave the job whole come first, but for a higher priority, which harms others."""
        said = " ".join(blocker.message for blocker in record.blockers)

        def lacks(resource: str) -> bool:
            return resource in said.replace("CPU", "cpu")

        def starts(edits: Edits) -> bool:
            return outcome(edits, _START_ALONE) is Prospect.STARTS

        def could_start(edits: Edits) -> bool:
            return outcome(edits) not in (Prospect.NEVER, Prospect.UNKNOWN)

        queues = ([edit] for role in self._roles for edit in role.other_queues(job, self._context))
        yield from filter(starts, queues)
        yield changes.fewer_pods(job, starts)
        yield changes.smaller_pods(job, lacks, starts)
        if record.outcome is Prospect.NEVER:
            yield changes.fewer_pods(job, could_start)
            yield changes.smaller_pods(job, lacks, could_start)
        elif record.preemption and any(one.cause is Cause.PRIORITY for one in record.preemption.causes):
            own = [[edit] for role in self._roles for edit in role.higher_priorities(job, self._context)]
            higher = own or changes.higher_priorities(job, self._context.cluster)
            yield from (edits for edits in higher if outcome(edits).is_good)


def _namespace(document: Field) -> str:
    return document.at("metadata", "namespace").text()


def _require_pods(shape: Shape) -> None:
    if not 0 < len(shape.pod_sets) <= _MOST_POD_SETS:
        raise Problem(f"it must describe from 1 to {_MOST_POD_SETS} sorts of pod")
    for pod_set in shape.pod_sets:
        if not [*containers(pod_set.template)]:
            raise Problem(f"{pod_set.template.at('spec', 'containers')} is missing")


def _as_stored(document: Field, cluster: Cluster) -> dict[str, Any] | None:
    """An object that exists already counts as it is, with its status."""
    kind, name = kind_of(document), document.at("metadata", "name").text()
    is_cluster_wide = kind.kind.startswith("Cluster") or kind.kind.endswith("Class")
    namespace = "" if is_cluster_wide else document.at("metadata", "namespace").text()
    exists = f"{namespace}/{name}".removeprefix("/") in cluster.custom_objects.get(kind, ())
    is_a_setting = kind.kind.endswith(
        ("Class", "LimitRange", "LocalQueue", "Runtime", "ClaimTemplate", "ResourceClaim")
    )
    return (
        document.with_value(("metadata", "namespace"), namespace).value
        if is_a_setting and not exists
        else None
    )


def _pod_sets(job: Submission, cluster: Cluster) -> Iterator[ForecastPodSet]:
    with suppress(Stopped):
        job = admitted(job, cluster)
    for pod_set in job.pod_sets:
        requests = summed(pod_set.template, "limits") | summed(pod_set.template, "requests")
        yield ForecastPodSet(pod_set.name, job.copies * pod_set.count, in_scheduler_units(requests))


def _worded(edits: Edits) -> str:
    words = (
        f"remove {field}"
        if value is None
        else f"set {field} to {str(value).lower() if value is False else value}"
        for field, value in edits
    )
    return " and ".join(words)


def _time(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
