"""The gauges of who waits for what. Tenants make up the labels' values, so each is capped."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from schedrift.audit.result import Audit
from schedrift.model import Kind, Reason, WaitingJob
from schedrift.model.fairness import in_turns
from schedrift.model.resources import in_base_units
from schedrift.outputs.counts import OTHER, Series, scheduler_label

Labels = tuple[str, ...]

_MOST_QUEUES, _MOST_MISSING_QUEUES = 200, 10
_MOST_SERIES, _MOST_UNOFFERED_RESOURCES = 500, 10
# Every queue has these series from the start.
_USUAL_REASONS = (Reason.QUEUE, Reason.RESOURCES, Reason.STARVED)
_STARVED = {Kind.JOB_STARVED, Kind.POD_STARVED}


class JobSeries(NamedTuple):
    jobs: Series
    oldest: Series
    resources: Series
    stranded: Series
    problems: Series


NO_JOB_SERIES = JobSeries({}, {}, {}, {}, {})


class JobGauges:
    """Remembers the series that it has given, so that they return to 0 rather than vanish."""

    def __init__(self) -> None:
        self._jobs: dict[Labels, None] = {}
        self._resources: dict[Labels, None] = {}

    def update(self, audit: Audit) -> JobSeries:
        if not audit.finished_at:
            return NO_JOB_SERIES
        queue = _queue_label(audit)
        jobs, oldest = Counter[Labels](), dict[Labels, float]()
        for job in audit.waiting_jobs:
            jobs[labels := (job.scheduler, queue(job.queue), job.reason)] += 1
            if job.since is not None:
                oldest[labels] = min(job.since, oldest.get(labels, job.since))
        usual = (
            (usage.scheduler, queue(usage.name), reason)
            for usage in audit.queues
            for reason in _USUAL_REASONS
        )
        # A job that may be starved is in no count yet.
        doubted = {name for name, kind in audit.in_doubt if kind in _STARVED}
        known = (*usual, *self._jobs)
        zeros = (zero for zero in known if zero[2] != Reason.STARVED or zero[0] not in doubted)
        wanted = _wanted(audit, queue)
        resources = _capped(wanted)
        is_all_known = not any(check.kinds & _STARVED for check in audit.failed_checks)
        series = JobSeries(
            _zeros(zeros, audit) | jobs,
            oldest,
            _zeros(self._resources.keys() - wanted.keys(), audit) | resources,
            {
                (name,): in_base_units(name, audit.stranded.get(name, 0))
                for name in audit.resources
                if name != "pods" and is_all_known
            },
            _problems(audit.waiting_jobs, queue),
        )
        self._jobs, self._resources = _latest(jobs, self._jobs), _latest(resources, self._resources)
        return series


def _zeros(zeros: Iterable[Labels], audit: Audit) -> dict[Labels, float]:
    """Nothing is known to be 0 for a scheduler whose waiting work could not be checked."""
    return {labels: 0 for labels in zeros if not audit.has_failed(labels[0], *_STARVED)}


def _queue_label(audit: Audit) -> Callable[[str], str]:
    busy = Counter(waiter.queue for waiter in audit.demand) + Counter(job.queue for job in audit.waiting_jobs)
    existing = sorted((queue.name for queue in audit.queues), key=lambda name: (name not in busy, name))
    missing = sorted(busy.keys() - {"", *existing})
    kept = {"", *existing[:_MOST_QUEUES], *missing[:_MOST_MISSING_QUEUES]}
    return lambda name: name if name in kept else OTHER


def _wanted(audit: Audit, queue: Callable[[str], str]) -> dict[Labels, float]:
    """Devices are commonly scaled to zero, so a few resources that no node offers have series too."""
    unoffered_names = (
        name for asked in audit.demand.values() for name in asked if name not in audit.resources
    )
    waiters = Counter(unoffered_names)
    unoffered = sorted(waiters, key=lambda name: (-waiters[name], name))[:_MOST_UNOFFERED_RESOURCES]
    named, amounts = {*audit.resources, *unoffered}, defaultdict[Labels, float](float)
    # A job's scheduler is one that we know, also while no pod names it.
    with_jobs = {job.scheduler for job in audit.waiting_jobs}
    for (scheduler, its_queue, namespace), requests in sorted(audit.demand.items()):
        label = scheduler if scheduler in with_jobs else scheduler_label(audit, scheduler)
        waiter = label, queue(its_queue), namespace
        for name in sorted(requests, key=lambda name: name in waiters):
            amounts[*waiter, name if name in named else OTHER] += in_base_units(name, requests[name])
    return amounts


def _capped(amounts: dict[Labels, float]) -> dict[Labels, float]:
    """Queues and namespaces take turns. The rest is added up for each resource that has a series."""
    ordered = in_turns(amounts, lambda labels: labels[1], lambda labels: labels[2])
    kept = defaultdict(float, {labels: amounts[labels] for labels in ordered[:_MOST_SERIES]})
    named = {labels[3] for labels in kept}
    for labels in ordered[_MOST_SERIES:]:
        kept[labels[0], OTHER, OTHER, labels[3] if labels[3] in named else OTHER] += amounts[labels]
    return kept


def _problems(jobs: Iterable[WaitingJob], queue: Callable[[str], str]) -> Series:
    found = [
        (problem, job)
        for job in jobs
        for problem, applies in (
            ("starved", job.reason is Reason.STARVED),
            ("never_starts", job.can_ever_start is False),
            ("blocks_others", job.blocks),
        )
        if applies
    ]
    kept = in_turns(found, lambda pair: pair[0], lambda pair: pair[1].namespace)[:_MOST_SERIES]
    return {
        (job.scheduler, queue(job.queue), problem, *job.job.split("/", 1)): job.since or 0
        for problem, job in kept
    }


def _latest(current: Iterable[Labels], earlier: Iterable[Labels]) -> dict[Labels, None]:
    return dict.fromkeys(islice(dict.fromkeys((*current, *earlier)), 2 * _MOST_SERIES))
