"""The sentences about a waiting job that the terminal and the page share."""

from collections.abc import Iterator

from schedrift.model import Reason, WaitingJob
from schedrift.model.resources import describe_all
from schedrift.model.words import some


def verdict(job: WaitingJob) -> str:
    if job.can_ever_start is False:
        return "can never start as things stand, even with every other job gone"
    if job.reason is Reason.STARVED:
        return "has nothing in its way. If it goes on waiting, its scheduler is wrong or silent"
    return f"waits: {job.reason}"


def identity(job: WaitingJob) -> str:
    owner = f" of the {job.owner.kind} {job.owner.name}" if job.owner else ""
    requests = describe_all(job.requests) or "no resources"
    return f"A {job.kind}{owner} in queue {job.queue}, asking for {requests}."


def advice(job: WaitingJob) -> Iterator[tuple[str, str]]:
    """Each piece has a label that says how far it goes."""
    if job.smallest_change:
        yield "Smallest change", "; and ".join(job.smallest_change)
    elif changes := dict.fromkeys(each.change for each in job.blockers if each.change):
        yield "At the least", "; and ".join(changes)
    if job.blocks:
        yield "It blocks", f"{some(job.blocks, 5)}, which would start but for what it reserves"
    if job.is_presumed and job.blockers:
        yield "Presumed", "its pods do not exist yet, so they are taken to be equal, with no rules for nodes"


def urgency(job: WaitingJob) -> tuple[bool, bool, int, str]:
    """The jobs that somebody must see to come first, and then the oldest."""
    is_ordinary = job.can_ever_start is not False and not job.blocks
    return job.reason is not Reason.STARVED, is_ordinary, job.since or 0, job.job
