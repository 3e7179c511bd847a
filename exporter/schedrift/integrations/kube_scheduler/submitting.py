"""What kube-scheduler would do with a job's pods. It tries each by itself."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from schedrift.integrations.kube_scheduler.pod_groups import COSCHEDULING_GROUPS, COSCHEDULING_LABEL
from schedrift.manifests.submission import (
    Context,
    Course,
    PodSet,
    Scheduled,
    Submission,
    Submitting,
    with_victims_of,
)
from schedrift.model import Cluster, Preemption, Prospect, Reason, Waiting, WaitingJob, WordedBlocker
from schedrift.model.resources import NOTHING
from schedrift.scheduling import Scheduler
from schedrift.scheduling.preemption import NO_PREEMPTION, evicts


def _schedule(job: Submission, scheduler: Scheduler, context: Context) -> Course:
    pods = job.new_pods()
    work = yield pods
    keys = [f"{job.namespace}/{pod['metadata']['name']}" for pod in pods]
    waits = [
        work.pods[key] for key in keys if key in work.pods and work.pods[key].reason is not Reason.STARVED
    ]
    worst = max(waits, key=lambda wait: _prospect(wait).rank, default=None)
    record = WaitingJob(
        job="",
        kind="",
        owner=None,
        scheduler=job.pod_sets[0].template.at("spec", "schedulerName").text(),
        queue="",
        since=None,
        requests=NOTHING,
        reason=worst.reason if worst else Reason.STARVED,
        blockers=(WordedBlocker(worst.reason, worst.message),) if worst else (),
        can_ever_start=True,
        preemption=worst.preemption if worst else NO_PREEMPTION,
        outcome=_prospect(worst) if worst else Prospect.STARTS,
    )
    placed = len(keys) - len(waits)
    record = with_victims_of(record, _preemptions(waits, context.cluster))
    if record.outcome.is_good:
        return Scheduled(record, placed)
    # Only as a gang do its pods get holders, a set to end and a time.
    name, can_start = job.new_name(), not work.hopeless_pods.intersection(keys)
    group = job.new_object(
        f"{COSCHEDULING_GROUPS.group}/v1alpha1", "PodGroup", name, spec={"minMember": len(pods)}
    )

    def as_member(pod_set: PodSet, _: int) -> PodSet:
        return pod_set.with_value(("metadata", "labels", COSCHEDULING_LABEL), name)

    if not can_start:
        record = replace(record, outcome=Prospect.NEVER, can_ever_start=False)
    if work.is_in_full:
        work = yield [*job.new_pods(as_member), group]
        whole = work.jobs[COSCHEDULING_GROUPS.ref(f"{job.namespace}/{name}")]
        kept = {
            "preemption": record.preemption,
            "outcome": record.outcome,
            "can_ever_start": record.can_ever_start,
        }
        record = replace(whole, **kept) if whole.blockers else record
    return Scheduled(record, placed)


def _preemptions(waits: Sequence[Waiting], cluster: Cluster) -> Iterator[Preemption | None]:
    """A second preemption on one node may go elsewhere, if the victims of the first have not yet left."""
    nodes = set[str | None]()
    for preemption in (wait.preemption for wait in waits):
        victims = (cluster.pods.get(key) for key in (preemption and preemption.victims) or ())
        own = {pod.node for pod in victims if pod}
        yield preemption if nodes.isdisjoint(own) else evicts(None)
        nodes |= own


def _prospect(wait: Waiting) -> Prospect:
    return Prospect.of([wait.reason], wait.preemption)


SUBMITTING = Submitting(schedule=_schedule)
