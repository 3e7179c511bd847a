"""One audit after another, of one cluster and its schedulers."""

import asyncio
import copy
import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from schedrift.audit.capture import CaptureData, CapturedScheduler
from schedrift.audit.cluster_checks import POD_GRACES, ClusterChecks, Kept
from schedrift.audit.confirmer import MOST_DIFFERENCES, Confirmer, Observation, Suspect, facts_of
from schedrift.audit.result import CLUSTER, Audit, SourceStatus
from schedrift.audit.scheduler_auditor import SchedulerAuditor
from schedrift.audit.timing import Timing
from schedrift.cluster.cancellation import run_to_end
from schedrift.cluster.crosscheck import READS_PER_AUDIT
from schedrift.cluster.decoder import Decoder
from schedrift.cluster.view import View
from schedrift.explain.waiting_work import WaitingWork
from schedrift.framework import Graces
from schedrift.model import DEFAULT_SCHEDULER, Check, Cluster, FailedCheck, Kind, Problem
from schedrift.model.fairness import fair_order
from schedrift.scheduling import Scheduler
from schedrift.sources.config import InstanceConfig
from schedrift.sources.factory import SourceFactory

MOST_SCHEDULER_NAMES = 20


class Peek(NamedTuple):
    """The cluster as it is now, and what the last audit found waiting."""

    cluster: Cluster
    schedulers: list[Scheduler]
    audited: WaitingWork | None
    decoder: Decoder


class Auditor:
    def __init__(
        self, view: View, instances: Sequence[InstanceConfig], sources: SourceFactory, timing: Timing
    ) -> None:
        self.timing, self.clock, self._registry = timing, sources.clock, sources.registry
        self.capture_data: CaptureData | None = None
        self._view, self._trusted, self._keeps_capture_data = view, sources.trusted, False
        self._caches = [SchedulerAuditor(config, sources, view, timing) for config in instances]
        self._pods = self._new_confirmer(POD_GRACES)
        self._systems = {
            system.name: (system.cluster_check.kinds, self._new_confirmer(system.cluster_check.graces))
            for system in self._registry.integrations
            if system.cluster_check
        }
        self._kinds_by_name: dict[str, frozenset[Kind]] = {}
        self._status = SourceStatus(CLUSTER, "kubernetes", is_required=True)
        self._last = Audit(())
        self._kept: Kept | None = None

    @property
    def unsettled(self) -> list[tuple[Suspect, float]]:
        """The suspects from each source's first report, each with the time when it can be confirmed."""
        return [
            (suspect, owner.due(suspect)) for owner in self._confirmers for suspect in owner.from_first_report
        ]

    @property
    def is_awaiting_reports(self) -> bool:
        return any(cache.is_awaited for cache in self._caches)

    @property
    def started(self) -> dict[str, float]:
        return {scheduler.name: scheduler.started for scheduler in self._schedulers}

    async def audit(self) -> Audit:
        """If the cluster cannot be read, all that the last audit found is held."""
        began, status = self.clock.monotonic(), self._status
        try:
            self._last = await self._audit()
            status = dataclasses.replace(status, error=None, last_success=self._last.finished_at)
        except Problem as problem:
            status = dataclasses.replace(status, error=str(problem), failures=status.failures + 1)
        checked = self._pods.kinds.union(*(confirmer.kinds for _, confirmer in self._systems.values()))
        self._status = dataclasses.replace(
            status, checked=checked, reads=status.reads + 1, read_seconds=self.clock.monotonic() - began
        )
        statuses = sorted((cache.status() for cache in self._audited), key=lambda source: source.name)
        activity = copy.deepcopy(self._view.stats)
        return dataclasses.replace(self._last, sources=(self._status, *statuses), activity=activity)

    def keep_capture_data(self) -> None:
        """By default a report is dropped once it is compared, since it is large."""
        self._keeps_capture_data = True
        for cache in self._caches:
            cache.reports.keeps_report = True

    async def stop(self) -> None:
        await asyncio.gather(*(cache.stop() for cache in self._caches))

    async def discover(self) -> tuple[Cluster, list[Scheduler]]:
        """Finds the cluster's schedulers, and asks none of them for a report."""
        await self._view.refresh()
        cluster = await self._view.current()
        await asyncio.gather(*(cache.reports.instance.look_up(cluster) for cache in self._caches))
        return cluster, self._schedulers

    async def peek(self) -> Peek:
        cluster = await self._view.peek()
        return Peek(
            cluster, self._schedulers, self._kept.work if self._kept else None, self._registry.decoder
        )

    async def _audit(self) -> Audit:
        notes = await self._view.refresh()
        await self._poll(await self._view.current())
        cluster, seen = await self._view.current(), self.clock.monotonic()
        # These threads write our state, so the next audit must not begin beside one that was given up.
        checks = await run_to_end(asyncio.to_thread(self._compare, cluster, seen))
        # Reads are bounded, so kinds and namespaces take turns, and each suspect's facts stay together.
        ready = (suspect.finding for confirmer in self._confirmers for suspect in confirmer.ready_to_verify())
        facts = {fact: None for finding in fair_order(ready) for fact in facts_of(finding)}
        agreed = await self._view.verify(facts, cluster) if facts else set()
        for confirmer in self._confirmers:
            confirmer.confirm(agreed)
        is_capped = len(facts) > READS_PER_AUDIT
        if is_capped and (unread := sum(1 for owner in self._confirmers for _ in owner.ready_to_verify())):
            notes.append(
                f"An audit makes at most {READS_PER_AUDIT} direct reads. {unread:,} differences await one."
            )
        self._kept = checks.kept
        return await run_to_end(asyncio.to_thread(self._conclude, cluster, checks, notes))

    async def _poll(self, cluster: Cluster) -> None:
        await asyncio.to_thread(lambda: cluster.component_pods)
        await asyncio.gather(*(cache.poll(cluster) for cache in self._caches))

    def _compare(self, cluster: Cluster, seen: float) -> ClusterChecks:
        checks = ClusterChecks(cluster, self._schedulers, self._registry, self._trusted, self._kept)
        # A kind whose system is uninstalled must still clear.
        of_pods = Observation(
            checks.differences,
            checks.kinds | self._pods.kinds,
            seen,
            seen,
            nodes_in_mid_heal=cluster.nodes_in_mid_heal,
            failed_checks=(failed := tuple(checks.isolation.failed)),
        )
        observations = {self._pods: of_pods}
        for system, (kinds, confirmer) in self._systems.items():
            if (differences := checks.differences_by_system[system]) is not None or confirmer.kinds:
                observations[confirmer] = Observation(
                    differences or (), kinds, seen, seen, failed_checks=failed
                )
        for confirmer, observation in observations.items():
            (confirmer.accept if self._view.is_saved else confirmer.observe)(observation)
        # On a busy cluster some pod always fits for a moment. That is no reason for a dump.
        seen_twice = (suspect.finding for suspect in self._pods.suspects.values() if suspect.times_seen > 1)
        lasting = (*seen_twice, *self._pods.confirmed.values())
        starving = {
            (finding.scheduler, finding.object) for finding in lasting if finding.kind.check is Check.PENDING
        }
        for cache in self._caches:
            cache.compare(checks.isolation, starving)
        return checks

    def _conclude(self, cluster: Cluster, checks: ClusterChecks, notes: list[str]) -> Audit:
        systems = (confirmer for _, confirmer in self._systems.values())
        reports = [cache.reports for cache in self._caches]
        probed = [finding for cache in self._caches for finding in cache.inferred()]
        confirmers = (self._pods, *systems, *(report.confirmer for report in reports))
        confirmed = [finding for owner in confirmers for finding in owner.confirmed.values()] + probed
        is_saved, now = self._view.is_saved, self.clock.wall()
        unconfirmed = (report.confirmer.confirmed for report in reports if report.is_instant and not is_saved)
        notes += (note for report in reports for note in report.instance.scope_resolver.ignored)
        configurations = (report.instance.configuration for report in reports)
        notes += dict.fromkeys(read.note for read in configurations if read and read.note)
        if unfollowed := sum(confirmer.over_limit.total() for confirmer in self._confirmers):
            notes.append(
                f"At most {MOST_DIFFERENCES:,} differences a source are followed. {unfollowed:,} are not."
            )
        if not any(cache.is_audited for cache in self._caches):
            notes.append(
                "No scheduler's cache was audited: none was found or named. Waiting pods and placements were."
            )
        audit, checked = checks.conclude(confirmed), self._checked(checks)
        audit = dataclasses.replace(
            audit,
            finished_at=now,
            observed_at=cluster.now if is_saved else now,
            is_saved=is_saved,
            interval=None if is_saved else self.timing.interval,
            unconfirmed=frozenset().union(*unconfirmed),
            checked=checked,
            in_doubt=self._in_doubt(audit.failed_checks, checked),
            notes=(*notes, *checks.notes),
        )
        if self._keeps_capture_data:
            schedulers = [CapturedScheduler(report.scheduler, report.report) for report in reports]
            self.capture_data = CaptureData(cluster, schedulers, tuple(self._trusted), probed)
        return audit

    def _checked(self, checks: ClusterChecks) -> dict[str, frozenset[Kind]]:
        served = (name for cache in self._audited for name in cache.scheduler.scope.scheduler_names)
        known = {DEFAULT_SCHEDULER, *served}
        for name in (*sorted(known), *sorted(checks.scheduler_names())):
            # Anyone can make up a schedulerName, so only so many are remembered for good.
            if (
                name in known
                or name in self._kinds_by_name
                or len(self._kinds_by_name) < MOST_SCHEDULER_NAMES
            ):
                self._kinds_by_name[name] = checks.kinds_for(name)
        checked: dict[str, frozenset[Kind]] = defaultdict(frozenset, self._kinds_by_name)
        for name in checks.work.with_jobs - {
            name for scheduler in self._schedulers for name in scheduler.scope.scheduler_names
        }:
            checked[name] |= {Kind.JOB_STARVED}
        for cache in self._audited:
            checked[cache.scheduler.name] |= cache.kinds
        for system, (_, confirmer) in self._systems.items():
            names = (scheduler.name for scheduler in self._schedulers if scheduler.system == system)
            checked[next(names, system)] |= confirmer.kinds
        return {name: kinds for name, kinds in checked.items() if kinds}

    def _in_doubt(self, failed: Sequence[FailedCheck], checked: Iterable[str]) -> frozenset[tuple[str, Kind]]:
        unsettled = {(suspect.finding.scheduler, suspect.finding.kind) for suspect, _ in self.unsettled}
        unsettled |= {case for confirmer in self._confirmers for case in confirmer.over_limit}
        own_names = (name for scheduler in self._schedulers for name in (scheduler.name, *scheduler.names))
        names = {*checked, *self._systems, *own_names}
        for check in failed:
            unsettled |= {(name, kind) for name in names for kind in Kind if check.covers(name, kind)}
        awaited = (cache.scheduler.name for cache in self._caches if cache.is_awaited)
        unreported = {(name, kind) for name in awaited for kind in Kind if kind.check is Check.CACHE}
        return frozenset(unsettled | unreported)

    def _new_confirmer(self, graces: Graces) -> Confirmer:
        return Confirmer(partial(self.timing.grace_for, graces), self._view.changed_since, self.clock)

    @property
    def _audited(self) -> list[SchedulerAuditor]:
        return [cache for cache in self._caches if cache.has_a_source]

    @property
    def _schedulers(self) -> list[Scheduler]:
        return [cache.scheduler for cache in self._caches]

    @property
    def _confirmers(self) -> list[Confirmer]:
        systems = (confirmer for _, confirmer in self._systems.values())
        return [self._pods, *systems, *(owner for cache in self._caches for owner in cache.confirmers)]
