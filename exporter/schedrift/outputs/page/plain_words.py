"""The one sentence that a view leads with: why the work waits, and what its owner should do next.

It is for someone who does not know the scheduler, so it has no word that only the manual explains.
"""

from collections.abc import Sequence

from schedrift.model import Holder, PodAnswer, Prospect, Reason, WaitingJob, WordedBlocker
from schedrift.model.forecast import Forecast
from schedrift.model.words import first
from schedrift.outputs import forecast_words
from schedrift.outputs.records import timestamp

_OPERATOR = "send this page to your cluster's operator"
# Each reason has a short title, and says why work waits.
_REASONS = {
    Reason.NO_NODES: ("Nodes", "there is no node that it may use"),
    Reason.CORDONED: ("Closed nodes", "the nodes that would suit it are closed to new work"),
    Reason.TAINT: ("Reserved nodes", "the nodes that would suit it are reserved for other work"),
    Reason.NODE_AFFINITY: ("Node labels", "no node has the labels that it asks for"),
    Reason.NODE_FEATURES: ("Node features", "no node has a feature that it needs"),
    Reason.HOST_PORT: ("Ports", "a port that it needs is taken on every node"),
    Reason.RESOURCES: ("Room", "the nodes have too little free room for it"),
    Reason.VOLUME: ("Storage", "a volume that it needs is not ready, or cannot be reached"),
    Reason.TOPOLOGY_SPREAD: ("Spreading", "its pods cannot be spread as evenly as it asks"),
    Reason.POD_AFFINITY: ("Other pods", "there is no room near the pods that it must run beside"),
    Reason.POD_ANTI_AFFINITY: ("Other pods", "every node that suits it runs a pod that it must avoid"),
    Reason.DEVICES: ("Devices", "too few of the devices that it asks for are free"),
    Reason.GANG: ("Its pods", "its pods must all start together, and cannot yet"),
    Reason.QUEUE: ("Its queue", "its queue is full, or other jobs are ahead of it"),
    Reason.QUOTA: ("Quota", "too little of its quota is left"),
    Reason.ADMISSION_CHECK: ("A check", "a check that its queue demands has not passed yet"),
    Reason.PREEMPTING: ("Being stopped", "other work is being stopped to make room for it"),
    Reason.BINDING: ("Starting", "it has a node, and is about to start there"),
    Reason.SCHEDULER_ERROR: ("An error", "the scheduler met an error"),
    Reason.STARVED: ("Nothing", "the scheduler has not acted, though nothing is in its way"),
    Reason.UNKNOWN: ("Not known", "a rule that cannot be seen from here may hold it"),
}
_FOR_GOOD = {
    Reason.RESOURCES: "it asks for more than the nodes have",
    Reason.QUOTA: "it asks for more than its quota allows",
}
TITLES = {reason: title for reason, (title, _) in _REASONS.items()}


def given_name(job: WaitingJob | Holder) -> str:
    """A job goes by its owner's name, which is the one that its author gave it."""
    return f"{job.job.partition('/')[0]}/{job.owner.name}" if job.owner else job.job


def of_job(job: WaitingJob) -> str:
    name = given_name(job)
    if job.outcome is Prospect.NEVER:
        return f"{name} can never start as it is, because {_why(job)}: {_next_step(job)}."
    waits = "waits for more pods" if job.has_minimum else "waits"
    return f"{name} {waits} because {_why(job)}: {_next_step(job)}."


def of_pod(answer: PodAnswer) -> str:
    if answer.job:
        return of_job(answer.job)
    if answer.gates:
        return f"{answer.pod} waits because {first(answer.gates)} holds it back: wait for that to let it go."
    waiting, changes = answer.waiting, "; and ".join(answer.smallest_change)
    reason = waiting.reason if waiting else answer.reason or Reason.STARVED
    if reason in (Reason.PREEMPTING, Reason.BINDING) and not changes:
        step = "you need do nothing"
    elif changes.startswith("end ") and answer.ending:
        step = _to_end([holder.job for holder in answer.ending], answer.pod)
    else:
        step = f"{changes}, or {_OPERATOR}" if changes else _OPERATOR
    return f"{answer.pod} waits because {_REASONS[reason][1]}: {step}."


def of_forecast(forecast: Forecast) -> str:
    job, change = forecast.record, forecast.manifest_change
    lead = f"{job.job} {forecast_words.verdict(forecast)}"
    if job.outcome.is_good:
        return f"{lead}."
    return f"{lead}, because {_why(job)}: {change.message if change else _next_step(job)}."


def _why(job: WaitingJob) -> str:
    blocker = job.blockers[0] if job.blockers else WordedBlocker(job.reason, "")
    if job.reason is Reason.STARVED:
        return _REASONS[job.reason][1]
    if not blocker.holders and (blocker.reason is Reason.QUEUE or not job.scheduler):
        return blocker.message
    usual = _REASONS[blocker.reason][1]
    return _FOR_GOOD.get(blocker.reason, usual) if job.outcome is Prospect.NEVER else usual


def _next_step(job: WaitingJob) -> str:
    changes = "; and ".join(dict.fromkeys(blocker.change for blocker in job.blockers if blocker.change))
    if job.reason is Reason.STARVED:
        return f"if that lasts, {_OPERATOR}"
    if job.outcome is Prospect.NEVER:
        return f"{changes or 'correct that and submit it again'}, or {_OPERATOR}"
    if (job.outcome is Prospect.PREEMPTS or job.reason is Reason.BINDING) and not changes:
        return "you need do nothing"
    if job.starts_by:
        return f"you need do nothing, and it starts by {timestamp(job.starts_by)}"
    if running := [given_name(one) for one in job.ending or () if one.job not in job.terminating]:
        return _to_end(running, job.job)
    if changes:
        return f"{changes}, or {_OPERATOR}"
    is_held = any(blocker.holders for blocker in job.blockers)
    return "wait for the work that is named below to finish" if is_held else _OPERATOR


def _to_end(holders: Sequence[str], asker: str) -> str:
    names = (
        " and ".join(dict.fromkeys(holders))
        if len(holders) <= 3
        else f"the {len(holders)} jobs that are named below"
    )
    if all(holder.partition("/")[0] == asker.partition("/")[0] for holder in holders):
        return f"wait, or end {names} to start it now"
    return f"wait, or ask for {names} to be ended"
