"""The counters of what drift costs. They count from the exporter's start."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from schedrift.audit.result import Audit
from schedrift.checks.explained import misbooked_room
from schedrift.model import Check, Finding, Kind, Level
from schedrift.model.resources import in_base_units
from schedrift.outputs.counts import OTHER, Series

# Each has its name, its labels besides the scheduler and the queue, and its help.
COSTS = (
    (
        "withheld_resource_seconds",
        ",resource",
        "What drift withheld, in cores, bytes or units, times seconds.",
    ),
    ("blocked_job_seconds", "", "Seconds for which drift blocked jobs. A lone pod counts as a job."),
    ("found", "", "Findings of drift that were confirmed."),
    ("time_to_find_seconds", "", "For those, the seconds from their first sight to their confirmation."),
    ("ended", "", "Findings of drift that have ended, whether by a heal, by a restart or by themselves."),
    ("time_to_heal_seconds", "", "For those, the seconds from their confirmation to their end."),
)
_MOST_QUEUES = 200
# Prometheus sees no increase in the first sample of a series, so a new one stays at 0 for this many audits.
_AUDITS_AT_ZERO = 4

_Labels = tuple[str, ...]


class DriftCosts:
    def __init__(self) -> None:
        self._totals = defaultdict[str, defaultdict[_Labels, float]](lambda: defaultdict(float))
        self._ages, self._queues = Counter[tuple[str, _Labels]](), set[str]()
        # Each finding that stands has its labels, and the time of its confirmation.
        self._standing: dict[str, tuple[_Labels, float]] = {}
        self._last: float | None = None

    def update(self, audit: Audit) -> Mapping[str, Series]:
        if audit.finished_at and not audit.is_saved:
            now, last, self._last = audit.finished_at, self._last, audit.finished_at
            for name, labels, amount in self._increases(audit, now, max(now - (last or now), 0)):
                self._totals[name][labels] += amount
        self._ages.update((name, labels) for name, totals in self._totals.items() for labels in totals)
        return {
            name: {key: total * (self._ages[name, key] > _AUDITS_AT_ZERO) for key, total in totals.items()}
            for name, totals in self._totals.items()
        }

    def _increases(self, audit: Audit, now: float, seconds: float) -> Iterator[tuple[str, _Labels, float]]:
        drift = [
            one for one in audit.findings if one.kind.check is Check.CACHE and one.level is not Level.INFO
        ]
        for scheduler in (
            source.name for source in audit.sources if source.checked and not source.is_cluster
        ):
            yield from ((name, (scheduler, ""), 0) for name, more, _ in COSTS if not more)
            yield from (("withheld_resource_seconds", (scheduler, "", one), 0) for one in audit.resources)
        earlier, self._standing = self._standing, {}
        jobs = {key: job for job in audit.waiting_jobs for key in (job.job, *job.pods)} if drift else {}
        blocked = set[tuple[str, str, str]]()
        for finding in drift:
            labels = finding.scheduler, self._label(_queue_of(finding))
            self._standing[finding.id] = earlier.get(finding.id, (labels, now))
            if finding.id not in earlier:
                yield "found", labels, 1
                yield "time_to_find_seconds", labels, max(now - (finding.since or now), 0)
            for name, amount in misbooked_room(finding):
                if amount > 0 and name in audit.resources:
                    yield "withheld_resource_seconds", (*labels, name), in_base_units(name, amount) * seconds
            pairs = ((jobs[key].queue, jobs[key].job) if key in jobs else ("", key) for key in finding.blocks)
            blocked |= {(finding.scheduler, self._label(queue), job) for queue, job in pairs}
        yield from (("blocked_job_seconds", (scheduler, queue), seconds) for scheduler, queue, _ in blocked)
        for own, confirmed in (earlier[key] for key in earlier.keys() - self._standing.keys()):
            yield "ended", own, 1
            yield "time_to_heal_seconds", own, max(now - confirmed, 0)

    def _label(self, queue: str) -> str:
        """A counter must not move between labels, so the first queues that we see keep theirs."""
        if len(self._queues) < _MOST_QUEUES:
            self._queues.add(queue)
        return queue if not queue or queue in self._queues else OTHER


def _queue_of(finding: Finding) -> str:
    if finding.kind is Kind.QUOTA_ORPHAN:
        return str(finding.live["queue"])
    return finding.object if finding.kind is Kind.QUOTA_USAGE else finding.queue or ""
