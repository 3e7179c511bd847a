"""The sentences about a waiting pod that the terminal and the page share."""

from collections.abc import Iterator
from typing import Literal

from schedrift.model import PodAnswer, Reason
from schedrift.model.words import count, some
from schedrift.outputs import job_words, preemption_words

State = Literal["gated", "unschedulable", "unknown", "fits", "held"]


def verdict(answer: PodAnswer) -> tuple[State, str]:
    waiting, fits = answer.waiting, f"fits {count(len(answer.fits), 'node')}"
    if answer.gates:
        hold = None if answer.job else answer.gate_blocker
        why = f" It waits: {hold.reason} ({hold.message})." if hold else ""
        return "gated", f"is gated by {some(answer.gates)}, so no scheduler tries it.{why}"
    if answer.verdict == "unschedulable":
        also = f", and {waiting.message}" if waiting and waiting.reason is not answer.reason else ""
        return "unschedulable", f"is unschedulable: {answer.reason}{also}."
    if answer.verdict == "unknown":
        return "unknown", f"is unknown: it depends on {', '.join(answer.unknowns)}."
    if waiting is None or waiting.reason is Reason.STARVED:
        return "fits", f"{fits}. If it stays pending, its scheduler is wrong or silent."
    return "held", f"{fits} by itself, but waits: {waiting.reason} ({waiting.message})."


def advice(answer: PodAnswer) -> Iterator[tuple[str, str]]:
    """What would start a pod's job is said with that job."""
    if answer.provisioning:
        yield "New nodes", answer.provisioning
    if blocker := answer.other_blocker:
        yield "Even with room", blocker.message
    job, changes = answer.job, answer.smallest_change
    if changes and not (job and (job.ending or any(blocker.change for blocker in job.blockers))):
        yield "Smallest change", "; and ".join(changes)
        if changes[0].startswith("end ") and answer.ending:
            yield "That costs", job_words.losses(answer.ending)
    if answer.waiting and not (job and job.scheduler == answer.scheduler):
        yield from preemption_words.advice(answer.waiting)
