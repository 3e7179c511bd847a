"""The sentences about preemption that pods and jobs share."""

from collections.abc import Iterator

from schedrift.model import PreemptedBy, Waiting, WaitingJob, Why
from schedrift.model.words import first
from schedrift.outputs.records import timestamp
from schedrift.scheduling.preemption import not_enough

_WHY = {
    Why.PRIORITY: "by priority",
    Why.RECLAIM: "to give another queue its share",
    Why.CONSOLIDATION: "to gather free room on fewer nodes",
}


def preempted(by: PreemptedBy) -> str:
    owner = f" of the {by.owner.kind} {by.owner.name}" if by.owner else ""
    preemptor = f"{by.job}{owner}" if by.job else "work that its scheduler does not name"
    return f"{by.victim} was preempted at {timestamp(by.at)} for {preemptor}, {_WHY[by.why]}"


def advice(record: Waiting | WaitingJob) -> Iterator[tuple[str, str]]:
    if record.preempted_by:
        yield "Earlier", preempted(record.preempted_by)
    if not (preemption := record.preemption):
        return
    if preemption.possible:
        victims = first(preemption.victims or (), 5) or "other work, though we cannot foresee which"
        yield "It preempts", victims
    # Where no eviction could help at all, the blockers have said why.
    for cause in () if preemption.causes == (not_enough(()),) else preemption.causes:
        yield (
            "It does not preempt",
            cause.message + (f". To lift that, {cause.change}" if cause.change else ""),
        )
    if preemption.unknown:
        label = "Whether it preempts" if preemption.possible is None else "Why it does not preempt"
        yield label, f"not known, since {preemption.unknown}"
