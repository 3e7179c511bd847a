"""One scheduler's cache over time: when to ask for a report, and what the reports add up to."""

import asyncio
from collections.abc import Iterator, Set
from dataclasses import replace
from functools import partial
from typing import Any

from schedrift.audit.cluster_checks import require_comparable
from schedrift.audit.confirmer import Confirmer, Observation
from schedrift.audit.result import SourceStatus
from schedrift.audit.timing import Timing
from schedrift.checks.cache import check_cache, checked_kinds
from schedrift.checks.cache.rules import ReportChecks
from schedrift.checks.isolation import Isolation, described
from schedrift.clock import Clock
from schedrift.cluster.view import View
from schedrift.model import ANY_EVENT, Aspect, CacheReport, Cluster, FailedCheck, Problem, Via
from schedrift.model.words import duration
from schedrift.scheduling import Scheduler
from schedrift.sources.file import FileSource
from schedrift.sources.instance import Instance, PollResult
from schedrift.sources.source import Reading

# An audit waits this long for a report. One that comes later goes to a later audit.
_WAIT_SECONDS = 10
# At our start, a report that a relay made this lately for another exporter will do.
_FIRST_REPORT_AGE = 120


class CacheAuditor:
    def __init__(self, instance: Instance, view: View, timing: Timing, clock: Clock) -> None:
        self.instance, self.keeps_report = instance, False
        self._view, self._timing, self._clock = view, timing, clock
        self.is_instant = view.is_saved or (timing.is_one_shot and isinstance(instance.source, FileSource))
        self.confirmer = self._new_confirmer()
        self.report: CacheReport | None = None
        self.is_present = instance.is_declared
        self._polling: asyncio.Task[PollResult] | None = None
        self._first_poll: float | None = None
        self._demotions = 0
        self._reading: Reading | None = None
        self._has_source = instance.is_named
        self._problem: Problem | None = None
        self._failed_check: FailedCheck | None = None
        self._status = SourceStatus("", instance.config.system, Via.NONE, is_required=instance.is_named)
        self._shows_names, self._distrust_note = False, ""
        self._last_began: float | None = None
        self._wanted_early_at = float("inf")
        self._selected: Set[str] = set()
        self._starving: Set[str] = set()
        self._suspected: Set[str] = set()

    @property
    def scheduler(self) -> Scheduler:
        return self.instance.scheduler

    @property
    def has_reported(self) -> bool:
        return self._status.last_success is not None

    @property
    def is_awaited(self) -> bool:
        """Whether the scheduler has a source that has not yet shown us its cache."""
        return self._has_source and not self.has_reported and (self.instance.is_named or not self._problem)

    async def poll(self, cluster: Cluster) -> None:
        """A scheduler that hangs holds up one audit for a while, and no later one."""
        self._first_poll = self._first_poll or self._clock.monotonic()
        if self._polling is None:
            self._polling = asyncio.create_task(self.instance.poll(cluster, min(self._times_wanted())))
            is_patient = self._timing.is_one_shot or isinstance(self.instance.source, FileSource)
            await asyncio.wait([self._polling], timeout=None if is_patient else _WAIT_SECONDS)
        if not self._polling.done():
            self._has_source = True
            return
        finished, self._polling = self._polling, None
        try:
            polled = finished.result()
        except Exception as error:
            self._has_source = True
            self._fail(Problem(f"its report was not read, which is a fault of schedrift: {described(error)}"))
            return
        if self.instance.demotions > self._demotions:
            self._forget()
        self.is_present = polled.is_present or self.instance.is_declared
        self._has_source = polled.has_source
        self._reading = polled.reading
        if polled.problem:
            self._fail(polled.problem)
        elif not polled.has_source:
            self._problem = None

    async def stop(self) -> None:
        """Waits for the poll to end, so that a dump under way is still removed."""
        if self._polling:
            self._polling.cancel()
            await asyncio.wait([self._polling])

    def compare(self, isolation: Isolation, starving: Set[tuple[str, str]]) -> None:
        """This runs in a thread, against a copy of the cluster that was taken after the report.

        `starving` holds the `schedulerName` and the key of each pod or job that seems to starve.
        """
        reading, self._reading, cluster = self._reading, None, isolation.snapshot.cluster
        if reading:
            try:
                self._take(reading, isolation)
            except Problem as problem:
                self._fail(problem)
        if self._failed_check and self._failed_check not in isolation.failed:
            isolation.failed.append(self._failed_check)
        self.confirmer.drop_changed()
        scope = self.scheduler.scope
        selected = {
            name for name, node in cluster.nodes.items() if scope.node_labels and scope.selects(node.labels)
        }
        own = {key for name, key in starving if name in scope.scheduler_names}
        if any(name in cluster.nodes for name in self._selected - selected) or own - self._starving:
            self._wanted_early_at = min(
                self._wanted_early_at, self._clock.monotonic() + self._timing.delivery
            )
        self._selected, self._starving = selected, own

    def suspect(self, ids: Set[str]) -> None:
        """Asks for a report soon if other evidence has new differences."""
        if ids - self._suspected:
            self._wanted_early_at = min(self._wanted_early_at, self._clock.monotonic())
        self._suspected = ids

    def status(self, *, is_probed: bool) -> SourceStatus:
        instance, notes = self.instance, self.instance.notes
        is_read = self._has_source and (instance.is_intended or self.has_reported or not self._problem)
        if not (is_read or is_probed):
            why = f": {self._problem}" if self._problem else ""
            notes.append(f"The scheduler's cache is not audited{why}. {instance.access_hint}")
        elif self._status.via is Via.METRICS and instance.config.integration.dumps and not is_probed:
            notes.append(
                f"The scheduler's metrics give {'pods by name' if self._shows_names else 'counts'} only. "
                f"{instance.access_hint}"
            )
        notes += filter(None, [self._distrust_note])
        if (
            self.is_instant
            and not self._view.is_saved
            and isinstance(instance.source, FileSource)
            and self.has_reported
        ):
            notes.append(
                f"Could not confirm the findings: the dump was saved {duration(instance.source.age)} ago, "
                "and what has changed since then shows as drift."
            )
        error = str(self._problem) if self._problem and is_read else None
        name, kinds = self.scheduler.name, self.confirmer.kinds
        return replace(
            self._status,
            name=name,
            error=error,
            checked=kinds,
            notes=(*notes,),
            is_read=is_read,
        )

    def _take(self, reading: Reading, isolation: Isolation) -> None:
        cluster = isolation.snapshot.cluster
        report, scheduler, ended = reading.report, self.scheduler, reading.ended
        self._last_began = reading.began
        is_still_wanted = self._wanted_early_at > reading.began
        self._wanted_early_at = self._wanted_early_at if is_still_wanted else float("inf")
        if self._view.is_saved:
            require_comparable(cluster, report)
        has_work = any(scheduler.scope.holds(node.labels) for node in cluster.nodes.values())
        if report.is_empty and has_work and not scheduler.scope.shares_by_hash:
            raise Problem(
                f"the report of {scheduler.name} is empty: it is a standby, or has only just started"
            )
        kinds = checked_kinds(report, scheduler)
        check = partial(self._observation, reading, cluster)
        found = isolation.run(f"the cache of {scheduler.name}", lambda _: check(), kinds, [scheduler.name])
        # The next report may be long in coming, and the check has failed until then.
        self._failed_check = None if found else isolation.failed[-1]
        if found:
            observation, self._distrust_note = found
            (self.confirmer.accept if self.is_instant else self.confirmer.observe)(observation)
        self._problem, self._shows_names = None, Aspect.PODS in report.aspects
        last_success = self._clock.wall_at(ended)
        self._count_read(via=report.via, last_success=last_success, read_seconds=ended - reading.began)
        self.report = report if self.keeps_report else None

    def _observation(self, reading: Reading, cluster: Cluster) -> tuple[Observation, str]:
        """What the report shows, and a note on what it cannot prove."""
        report, scheduler = reading.report, self.scheduler
        differences = check_cache(cluster, report, scheduler)
        followed, over_limit = self.confirmer.within_limit(() if self.is_instant else differences)
        observation = Observation(
            [*differences] if self.is_instant else followed.values(),
            checked_kinds(report, scheduler),
            reading.began - report.lag - self._timing.delivery,
            # We cannot know what changed before our own start, so the grace counts from then.
            max(reading.ended, self._first_poll or 0),
            reading.incarnation,
            nodes_in_mid_heal=cluster.nodes_in_mid_heal,
            over_limit=over_limit,
        )
        return observation, scheduler.role(ReportChecks).untrusted_parts(cluster, report).note

    def _times_wanted(self) -> Iterator[float]:
        """Each reason for a costly report, as the time from which it is wanted."""
        timing, confirmer, last = self._timing, self.confirmer, self._last_began
        if last is None:
            oldest_age = 0 if self._timing.is_one_shot else min(timing.dump_interval, _FIRST_REPORT_AGE)
            yield self._clock.monotonic() - oldest_age
            return
        soon = last + 0.9 * timing.interval
        yield last + timing.until_routine_dump(self._clock.wall_at(last))
        yield soon if self._problem else self._wanted_early_at
        ready_to_verify = {id(suspect) for suspect in confirmer.ready_to_verify()}
        for suspect in confirmer.suspects.values():
            if suspect.times_seen and id(suspect) not in ready_to_verify:
                yield max(confirmer.due(suspect), last + 0.001)
        for finding in confirmer.confirmed.values():
            # The longer a fault has stood, the less likely it is to heal by itself.
            facts = finding.basis.unchanged_throughout
            events = (fact._replace(part=ANY_EVENT) for fact in facts)
            moved = any(self._view.changed_since(fact, last - timing.delivery) for fact in (*facts, *events))
            yield soon if moved else max(soon, last + (self._clock.wall() - (finding.since or 0)) / 4)

    def _fail(self, problem: Problem) -> None:
        self._problem, self._reading = problem, None
        self._count_read(failures=self._status.failures + 1)

    def _count_read(self, **changes: Any) -> None:
        self._status = replace(self._status, reads=self._status.reads + 1, **changes)

    def _forget(self) -> None:
        self.confirmer, self._demotions = self._new_confirmer(), self.instance.demotions
        self._status = replace(self._status, via=Via.NONE, last_success=None)
        self._last_began = self.report = self._failed_check = None

    def _new_confirmer(self) -> Confirmer:
        grace = partial(self._timing.grace_for, self.instance.config.integration.graces)
        return Confirmer(grace, self._view.changed_since, self._clock)
