"""The counters of preemptions and of the work that they cost. They count from the exporter's start."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from schedrift.audit.result import Audit
from schedrift.model import LostWork, Why
from schedrift.model.fairness import in_turns
from schedrift.model.resources import in_base_units
from schedrift.outputs.counts import OTHER, Series

# The pods of a job that leave within so many seconds were preempted together.
_TOGETHER_SECONDS, _WINDOW_SECONDS = 10, 6 * 3600
_MOST_QUEUES, _MOST_JOBS, _MOST_TIMES, _MOST_SERIES = 200, 5000, 100, 500


class PreemptionSeries(NamedTuple):
    preemptions: Series
    lost_work: Series
    repeated: Series


NO_PREEMPTION_SERIES = PreemptionSeries({}, {}, {})


class PreemptionCounters:
    def __init__(self) -> None:
        self._preemptions, self._lost = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
        self._queues: set[str] = set()
        # An eviction is in many audits, and counts in the first.
        self._counted: set[tuple[str, int]] = set()
        # These are the times of each job's latest preemptions.
        self._times: dict[tuple[str, str, str], list[int]] = {}

    def update(self, audit: Audit) -> PreemptionSeries:
        if not audit.finished_at:
            return NO_PREEMPTION_SERIES
        queue, losses = self._queue_label(audit), {(lost.part, lost.at): lost for lost in audit.lost_work}
        for labels in ((usage.scheduler, queue(usage.name)) for usage in audit.queues):
            self._preemptions.update({(*labels, why): 0 for why in (Why.PRIORITY, Why.RECLAIM)})
        for lost in sorted((losses[key] for key in losses.keys() - self._counted), key=lambda lost: lost.at):
            self._count(lost, queue(lost.queue), audit)
        self._counted = {*losses} if not audit.failed_checks else self._counted | losses.keys()
        self._forget_before(audit.finished_at - _WINDOW_SECONDS)
        repeated = [(labels, len(times)) for labels, times in self._times.items() if times[1:]]
        return PreemptionSeries(
            dict(self._preemptions),
            {labels: in_base_units(labels[2], amount) for labels, amount in self._lost.items()},
            {(*labels[:2], *labels[2].split("/", 1)): number for labels, number in repeated[:_MOST_SERIES]},
        )

    def _count(self, lost: LostWork, queue: str, audit: Audit) -> None:
        times = self._times.setdefault((lost.scheduler, queue, lost.job), [])
        if not times or lost.at - times[-1] > _TOGETHER_SECONDS:
            times.append(lost.at)
            self._preemptions[lost.scheduler, queue, lost.why] += 1
        self._lost.update(
            {(lost.scheduler, queue, name): work for name, work in lost.work if name in audit.resources}
        )

    def _forget_before(self, time: float) -> None:
        """Namespaces take turns for what is kept, each with its most preempted jobs first."""
        recent = {job: [at for at in times[-_MOST_TIMES:] if at > time] for job, times in self._times.items()}
        ranked = sorted(filter(recent.get, recent), key=lambda job: -len(recent[job]))
        self._times = {
            job: recent[job] for job in in_turns(ranked, lambda job: job[2].partition("/")[0])[:_MOST_JOBS]
        }

    def _queue_label(self, audit: Audit) -> Callable[[str], str]:
        """A counter must not move between labels, so the first queues that we see keep theirs."""
        new = sorted({usage.name for usage in audit.queues} - self._queues)
        self._queues.update(new[: _MOST_QUEUES - len(self._queues)])
        return lambda name: name if not name or name in self._queues else OTHER
