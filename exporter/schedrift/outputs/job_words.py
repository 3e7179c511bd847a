"""The sentences about a waiting job that the terminal and the page share."""

from collections.abc import Iterable, Iterator

from schedrift.model import Holder, JobState, Prospect, Reason, WaitingJob
from schedrift.model.resources import describe_all
from schedrift.model.words import first, some
from schedrift.outputs import preemption_words
from schedrift.outputs.records import timestamp


def verdict(job: WaitingJob) -> str:
    if job.state is JobState.SUSPENDED:
        return "is suspended, and in no queue"
    runs = f"runs {job.running_pods} of its {job.running_pods + job.waiting_pods} pods, and "
    lead = {JobState.ADMITTED: "is admitted, but ", JobState.PARTIAL: runs}.get(job.state, "")
    if job.can_ever_start is False:
        return f"{lead}can never start as things stand, even with every other job gone"
    if job.reason is Reason.STARVED and job.blockers:
        return f"{lead}waits for a preemption that does not come to pass"
    if job.reason is Reason.STARVED:
        return "has nothing in its way. If it goes on waiting, its scheduler is wrong or silent"
    return f"{lead}waits: {job.reason}"


def identity(job: WaitingJob) -> str:
    owner = f" of the {job.owner.kind} {job.owner.name}" if job.owner else ""
    queue, more = f" in queue {job.queue}" if job.queue else "", " more" if job.running_pods else ""
    return f"A {job.kind}{owner}{queue}, asking for {describe_all(job.requests) or 'no resources'}{more}."


def advice(job: WaitingJob) -> Iterator[tuple[str, str]]:
    """Each piece has a label that says how far it goes."""
    yield from _when(job)
    if job.smallest_change:
        yield "For one more pod" if job.has_minimum else "Smallest change", "; and ".join(job.smallest_change)
    elif changes := dict.fromkeys(blocker.change for blocker in job.blockers if blocker.change):
        yield "What must change", "; and ".join(changes)
    if ended := [holder for holder in job.ending or () if holder.job not in job.terminating]:
        yield "That costs", losses(ended)
    yield from preemption_words.advice(job)
    if job.blocks:
        yield "It blocks", f"{some(job.blocks, 5)}, which would start but for what it reserves"
    if job.presumed and job.blockers:
        yield "Presumed", "its pods do not exist yet, so they are taken to be equal, with no rules for nodes"
    if job.scheduler_said:
        yield "Its scheduler said", " ".join(job.scheduler_said.split())


def _when(job: WaitingJob) -> Iterator[tuple[str, str]]:
    place = f"it is number {job.position:,} in its queue" if job.position and job.queue else ""
    if job.starts_by:
        yield (
            "When",
            f"by {timestamp(job.starts_by)} at the latest, if nothing more is submitted"
            + f"; {place}" * bool(place),
        )
    elif job.without_deadline:
        yield (
            "When",
            f"not known, since there is no deadline on {first(job.without_deadline)}"
            + f"; {place}" * bool(place),
        )
    elif place and job.outcome is Prospect.WAITS:
        yield "When", f"not known; {place}"


def losses(ended: Iterable[Holder]) -> str:
    return first([*map(_loss, ended)], 5, "; ")


def _loss(holder: Holder) -> str:
    work = f"runs on {describe_all(holder.requests) or 'no resources'}" if holder.running else "runs nothing"
    budget = f", under the disruption budget {holder.disruption_budget}" if holder.disruption_budget else ""
    return f"{holder.job} {work}, at priority {holder.priority}{budget}"


def urgency(job: WaitingJob) -> tuple[bool, bool, int, str]:
    """The jobs that somebody must see to come first, and then the oldest."""
    is_ordinary = job.can_ever_start is not False and not job.blocks
    return job.reason is not Reason.STARVED, is_ordinary, job.since or 0, job.job
