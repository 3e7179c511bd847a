"""The sentences about a waiting pod that the terminal and the page share."""

from collections.abc import Iterator
from typing import Literal

from schedrift.explain.explanation import Explanation
from schedrift.model import Reason
from schedrift.model.words import count, some
from schedrift.outputs import job_words, preemption_words

State = Literal["gated", "unschedulable", "unknown", "fits", "held"]


def verdict(explanation: Explanation) -> tuple[State, str]:
    waiting, gates = explanation.waiting, explanation.pod.spec.gates
    fits = f"fits {count(len(explanation.fits), 'node')}"
    if gates:
        hold = None if explanation.job else explanation.gate_blocker
        why = f" It waits: {hold.reason} ({hold.message})." if hold else ""
        return "gated", f"is gated by {some(gates)}, so no scheduler tries it.{why}"
    if explanation.verdict == "unschedulable":
        differs = waiting and waiting.reason is not explanation.reason
        also = f", and {waiting.message}" if waiting and differs else ""
        return "unschedulable", f"is unschedulable: {explanation.reason}{also}."
    if explanation.verdict == "unknown":
        return "unknown", f"is unknown: it depends on {', '.join(explanation.unknowns)}."
    if waiting is None or waiting.reason is Reason.STARVED:
        return "fits", f"{fits}. If it stays pending, its scheduler is wrong or silent."
    return "held", f"{fits} by itself, but waits: {waiting.reason} ({waiting.message})."


def advice(explanation: Explanation) -> Iterator[tuple[str, str]]:
    """What would start a pod's job is said with that job."""
    if provisioning := explanation.provisioning:
        yield "New nodes", provisioning.message
    if blocker := explanation.other_blocker:
        yield "Even with room", blocker.message
    job, changes = explanation.job, explanation.smallest_change()
    if changes and not (job and (job.ending or any(blocker.change for blocker in job.blockers))):
        yield "Smallest change", "; and ".join(changes)
        if changes[0].startswith("end ") and explanation.ending:
            yield "That costs", job_words.losses(explanation.ending)
    if explanation.waiting and not (job and job.scheduler == explanation.pod.spec.scheduler):
        yield from preemption_words.advice(explanation.waiting)
