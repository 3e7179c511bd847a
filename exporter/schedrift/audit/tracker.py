"""One scheduler's cache over time: when to ask for a report, and what the reports add up to."""

import asyncio
import time
from collections.abc import Iterator, Set
from functools import partial

from schedrift.access.file import FileSource
from schedrift.access.instance import Contact, Instance
from schedrift.access.source import Reading
from schedrift.audit.docket import Docket, Look
from schedrift.audit.result import SourceStatus
from schedrift.audit.survey import require_comparable
from schedrift.audit.timing import Timing
from schedrift.checks.cache import check_cache, checked_kinds
from schedrift.cluster.view import View
from schedrift.model.cluster import Cluster
from schedrift.model.problem import Problem
from schedrift.model.report import Aspect, CacheReport, Via
from schedrift.model.words import duration

# An audit waits this long for a report. One that comes later goes to a later audit.
_WAIT_SECONDS = 10
# At our start, a report that a relay made this lately for another exporter will do.
_FIRST_REPORT_AGE = 120


class Tracker:
    def __init__(
        self, instance: Instance, view: View, timing: Timing, *, keeps_report: bool, is_brief: bool
    ) -> None:
        """A brief run cannot wait for a file to be rewritten, and takes it as it is."""
        self.instance = instance
        self.is_instant = view.api is None or (is_brief and isinstance(instance.source, FileSource))
        self.docket = Docket(partial(timing.grace_for, instance.settings.of.graces), view.changed_since)
        self.report: CacheReport | None = None
        self.is_present = instance.is_declared
        self._view, self._timing, self._keeps_report = view, timing, keeps_report
        self._is_brief = is_brief
        self._contact: asyncio.Task[Contact] | None = None
        self._first_poll: float | None = None
        self._demotions = 0
        self._reading: Reading | None = None
        self._has_source = instance.is_named
        self._problem: Problem | None = None
        self._via, self._shows_names = Via.NONE, False
        self._reads = self._failures = 0
        self._read_seconds: float | None = None
        self._last_success: float | None = None
        self._last_began: float | None = None
        self._hurry = float("inf")
        self._selected: Set[str] = set()
        self._starving: Set[str] = set()

    @property
    def has_reported(self) -> bool:
        return self._last_success is not None

    @property
    def is_awaited(self) -> bool:
        """It has a source, and we know nothing yet of its cache."""
        return self._has_source and not self.has_reported and (self.instance.is_named or not self._problem)

    async def poll(self, cluster: Cluster) -> None:
        """A scheduler that hangs holds up one audit for a while, and no later one."""
        self._first_poll = self._first_poll or time.monotonic()
        if self._contact is None:
            self._contact = asyncio.create_task(self.instance.contact(cluster, min(self._wishes())))
            is_patient = self._is_brief or isinstance(self.instance.source, FileSource)
            await asyncio.wait([self._contact], timeout=None if is_patient else _WAIT_SECONDS)
        if not self._contact.done():
            self._has_source = True
            return
        finished, self._contact = self._contact, None
        contact = finished.result()
        if self.instance.demotions > self._demotions:
            self._forget()
        self.is_present = contact.is_present or self.instance.is_declared
        self._has_source = contact.has_source
        self._reading = contact.reading
        if contact.problem:
            self._fail(contact.problem)
        elif not contact.has_source:
            self._problem = None

    async def stop(self) -> None:
        """Waits, so that a dump under way is still removed."""
        if self._contact:
            self._contact.cancel()
            await asyncio.wait([self._contact])

    def compare(self, cluster: Cluster, starving: Set[str]) -> None:
        """Runs in a thread, against a snapshot that was taken after the report."""
        reading, self._reading = self._reading, None
        if reading:
            try:
                self._take(reading, cluster)
            except Problem as problem:
                self._fail(problem)
        self.docket.drop_changed()
        scope = self.instance.remit.scheduler.scope
        selected = {
            name for name, node in cluster.nodes.items() if scope.node_labels and scope.selects(node.labels)
        }
        own = {key for key in starving if cluster.pods[key].spec.scheduler in scope.scheduler_names}
        if any(name in cluster.nodes for name in self._selected - selected) or own - self._starving:
            self._hurry = min(self._hurry, time.monotonic() + self._timing.delivery)
        self._selected, self._starving = selected, own

    def status(self) -> SourceStatus:
        instance, notes = self.instance, self.instance.remit.notes
        is_read = self._has_source and (instance.is_named or self.has_reported or not self._problem)
        if not is_read:
            why = f": {self._problem}" if self._problem else ""
            notes.append(f"Its cache is not audited{why}. {instance.settings.of.deeper}")
        elif self._via is Via.METRICS and instance.settings.of.log_dumps:
            notes.append(
                f"Its metrics give {'pods by name' if self._shows_names else 'counts'} only. "
                f"{instance.settings.of.deeper}"
            )
        if (
            self.is_instant
            and self._view.api
            and isinstance(instance.source, FileSource)
            and self.has_reported
        ):
            notes.append(
                f"Could not confirm its findings: the dump was saved {duration(instance.source.age)} ago, "
                "and what has changed since then shows as drift."
            )
        return SourceStatus(
            instance.remit.scheduler.name,
            instance.settings.system,
            self._via,
            str(self._problem) if self._problem and is_read else None,
            self.docket.kinds,
            self._last_success,
            tuple(notes),
            instance.is_named,
            is_read,
            self._reads,
            self._failures,
            self._read_seconds,
        )

    def _take(self, reading: Reading, cluster: Cluster) -> None:
        report, scheduler = reading.report, self.instance.remit.scheduler
        self._last_began = reading.began
        self._hurry = self._hurry if self._hurry > reading.began else float("inf")
        if self._view.api is None:
            require_comparable(cluster, report)
        has_work = any(scheduler.scope.selects(node.labels) for node in cluster.nodes.values())
        if report.is_empty and has_work and not scheduler.scope.shares_by_hash:
            raise Problem(
                f"the report of {scheduler.name} is empty: it is a standby, or has only just started"
            )
        since = reading.began - report.lag - self._timing.delivery
        look = Look(
            check_cache(cluster, report, scheduler),
            checked_kinds(report, scheduler),
            since,
            # We cannot know what changed before our own start, so the grace counts from then.
            max(reading.ended, self._first_poll or 0),
            reading.incarnation,
        )
        (self.docket.accept if self.is_instant else self.docket.observe)(look)
        self._problem, self._via, self._shows_names = None, report.via, Aspect.PODS in report.aspects
        self._reads += 1
        self._last_success, self._read_seconds = (
            time.time() - (time.monotonic() - reading.ended),
            reading.ended - reading.began,
        )
        self.report = report if self._keeps_report else None

    def _wishes(self) -> Iterator[float]:
        """Each reason for a costly report, as the time from which it is wanted."""
        timing, docket, last = self._timing, self.docket, self._last_began
        if last is None:
            yield time.monotonic() - (0 if self._is_brief else min(timing.dump_interval, _FIRST_REPORT_AGE))
            return
        soon = last + 0.9 * timing.interval
        yield last + timing.dump_interval
        yield soon if self._problem else self._hurry
        ripe = {id(suspect) for suspect in docket.ripe()}
        for suspect in docket.suspects.values():
            if suspect.sightings and id(suspect) not in ripe:
                yield max(docket.due(suspect), last + 0.001)
        for finding in docket.standing.values():
            # The longer a fault has stood, the less likely it is to heal by itself.
            moved = any(self._view.changed_since(fact, last) for fact in finding.basis.steady)
            yield soon if moved else max(soon, last + (time.time() - (finding.since or 0)) / 4)

    def _fail(self, problem: Problem) -> None:
        self._problem, self._reading = problem, None
        self._reads += 1
        self._failures += 1

    def _forget(self) -> None:
        self.docket = Docket(
            partial(self._timing.grace_for, self.instance.settings.of.graces), self._view.changed_since
        )
        self._last_success = self._last_began = self.report = None
        self._via, self._demotions = Via.NONE, self.instance.demotions
