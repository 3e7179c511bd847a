"""One audit after another, of one cluster and its schedulers."""

import asyncio
import copy
import dataclasses
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from schedrift.access.instance import Instance
from schedrift.access.settings import InstanceSettings
from schedrift.access.sources import Sources
from schedrift.audit.capture import Evidence, Witness
from schedrift.audit.docket import MOST_CASES, Docket, Look, Suspect, facts_of
from schedrift.audit.result import CLUSTER, Audit, SourceStatus
from schedrift.audit.survey import POD_KINDS, Survey
from schedrift.audit.timing import CLUSTER_GRACES, Timing
from schedrift.audit.tracker import Tracker
from schedrift.checks.datasets import FLUID
from schedrift.cluster.crosscheck import READS_PER_AUDIT
from schedrift.cluster.view import View
from schedrift.model.cluster import Cluster
from schedrift.model.finding import DATASET_KINDS, Check, Kind
from schedrift.model.problem import Problem
from schedrift.model.scheduler import Scheduler

MOST_SCHEDULER_NAMES = 20


class Auditor:
    def __init__(
        self,
        view: View,
        instances: Sequence[InstanceSettings],
        sources: Sources,
        timing: Timing,
        *,
        keeps_evidence: bool = False,
        is_brief: bool = False,
    ) -> None:
        self.timing = timing
        self.evidence: Evidence | None = None
        self._view, self._trusted, self._keeps_evidence = view, tuple(sources.trusted), keeps_evidence
        self._trackers = [
            Tracker(Instance(settings, sources), view, timing, keeps_report=keeps_evidence, is_brief=is_brief)
            for settings in instances
        ]
        grace = partial(timing.grace_for, CLUSTER_GRACES)
        self._pods, self._datasets = Docket(grace, view.changed_since), Docket(grace, view.changed_since)
        self._kinds_by_name: dict[str, frozenset[Kind]] = {}
        self._status = SourceStatus(CLUSTER, "kubernetes", is_required=True)
        self._last = Audit(())

    @property
    def inherited(self) -> list[tuple[Suspect, float]]:
        """The open differences of our first look, each with the time when it can be confirmed."""
        return [(suspect, docket.due(suspect)) for docket in self._dockets for suspect in docket.inherited]

    @property
    def is_awaiting_reports(self) -> bool:
        return any(tracker.is_awaited for tracker in self._trackers)

    async def audit(self) -> Audit:
        """If the cluster cannot be read, all that the last audit found is held."""
        began, status = time.monotonic(), self._status
        try:
            self._last = await self._audit()
            status = dataclasses.replace(status, error=None, last_success=self._last.finished_at)
        except Problem as problem:
            status = dataclasses.replace(status, error=str(problem), failures=status.failures + 1)
        checked = self._pods.kinds | self._datasets.kinds
        self._status = dataclasses.replace(
            status, checked=checked, reads=status.reads + 1, read_seconds=time.monotonic() - began
        )
        statuses = sorted((each.status() for each in self._audited), key=lambda each: each.name)
        return dataclasses.replace(
            self._last, sources=(self._status, *statuses), activity=copy.deepcopy(self._view.activity)
        )

    async def stop(self) -> None:
        await asyncio.gather(*(tracker.stop() for tracker in self._trackers))

    async def look(self) -> tuple[Cluster, list[Scheduler]]:
        """The cluster and what serves it, with no report asked of any scheduler."""
        await self._view.refresh()
        cluster = await self._view.snapshot()
        for tracker in self._trackers:
            tracker.instance.recognise(cluster)
        return cluster, self._schedulers

    async def _audit(self) -> Audit:
        notes = await self._view.refresh()
        await self._poll(await self._view.snapshot())
        cluster, seen = await self._view.snapshot(), time.monotonic()
        survey = await asyncio.to_thread(self._compare, cluster, seen)
        # In the order in which they were found, so that a bounded number of reads finishes some of them.
        facts = {
            fact: None
            for docket in self._dockets
            for each in docket.ripe()
            for fact in facts_of(each.finding)
        }
        agreed = await self._view.verify(facts, cluster) if facts else set()
        for docket in self._dockets:
            docket.confirm(agreed)
        if len(facts) > READS_PER_AUDIT and (unread := sum(1 for each in self._dockets for _ in each.ripe())):
            notes.append(
                f"An audit makes at most {READS_PER_AUDIT} direct reads. {unread:,} differences await one."
            )
        return await asyncio.to_thread(self._conclude, cluster, survey, notes)

    async def _poll(self, cluster: Cluster) -> None:
        await asyncio.to_thread(lambda: cluster.system_pods)
        await asyncio.gather(*(tracker.poll(cluster) for tracker in self._trackers))

    def _compare(self, cluster: Cluster, seen: float) -> Survey:
        survey = Survey(cluster, self._schedulers, self._trusted)
        looks = {self._pods: Look(survey.differences, POD_KINDS, seen, seen)}
        if survey.dataset_differences is not None or self._datasets.kinds:
            looks[self._datasets] = Look(survey.dataset_differences or (), DATASET_KINDS, seen, seen)
        for docket, look in looks.items():
            (docket.observe if self._view.api else docket.accept)(look)
        # On a busy cluster some pod always fits for a moment. That is no reason for a dump.
        lingering = (each.finding for each in self._pods.suspects.values() if each.sightings > 1)
        starving = {
            each.object
            for each in (*lingering, *self._pods.standing.values())
            if each.kind is Kind.POD_STARVED
        }
        for tracker in self._trackers:
            tracker.compare(cluster, starving)
        return survey

    def _conclude(self, cluster: Cluster, survey: Survey, notes: list[str]) -> Audit:
        confirmed = [finding for docket in self._dockets for finding in docket.standing.values()]
        findings, waiting = survey.conclude(confirmed)
        is_saved, now = self._view.api is None, time.time()
        unconfirmed = (each.docket.standing for each in self._trackers if each.is_instant and not is_saved)
        notes += (note for tracker in self._trackers for note in tracker.instance.remit.ignored)
        if unfollowed := sum(docket.turned_away.total() for docket in self._dockets):
            notes.append(f"At most {MOST_CASES:,} differences a source are followed. {unfollowed:,} are not.")
        if not self._audited:
            notes.append(
                "No scheduler's cache was audited: none was found or named. Waiting pods and placements were."
            )
        audit = Audit(
            sources=(),
            finished_at=now,
            observed_at=cluster.now if is_saved else now,
            is_saved=is_saved,
            findings=findings,
            unconfirmed=frozenset().union(*unconfirmed),
            waiting=waiting,
            checked=self._checked(survey),
            in_doubt=self._in_doubt(),
            nodes=tuple(sorted(cluster.nodes)),
            pod_count=len(cluster.pods),
            resources=tuple(sorted({name for node in cluster.nodes.values() for name in node.allocatable})),
            notes=tuple(notes),
        )
        if self._keeps_evidence:
            witnesses = [
                Witness(each.instance.settings.system, each.instance.remit.scheduler, each.report)
                for each in self._trackers
            ]
            self.evidence = Evidence(cluster, witnesses, self._trusted)
        return audit

    def _checked(self, survey: Survey) -> dict[str, frozenset[Kind]]:
        served = (
            name for each in self._audited for name in each.instance.remit.scheduler.scope.scheduler_names
        )
        for name in (*sorted(served), *sorted(survey.scheduler_names())):
            # Anyone can make up a schedulerName, so only so many are remembered for good.
            if name in self._kinds_by_name or len(self._kinds_by_name) < MOST_SCHEDULER_NAMES:
                self._kinds_by_name[name] = survey.kinds_for(name)
        checked: dict[str, frozenset[Kind]] = defaultdict(frozenset, self._kinds_by_name)
        for tracker in self._audited:
            checked[tracker.instance.remit.scheduler.name] |= tracker.docket.kinds
        checked[FLUID] |= self._datasets.kinds
        return {name: kinds for name, kinds in checked.items() if kinds}

    def _in_doubt(self) -> frozenset[tuple[str, Kind]]:
        open_cases = {(suspect.finding.scheduler, suspect.finding.kind) for suspect, _ in self.inherited}
        open_cases |= {case for docket in self._dockets for case in docket.turned_away}
        awaited = (tracker.instance.remit.scheduler.name for tracker in self._trackers if tracker.is_awaited)
        return frozenset(
            open_cases | {(name, kind) for name in awaited for kind in Kind if kind.check is Check.CACHE}
        )

    @property
    def _audited(self) -> list[Tracker]:
        return [
            tracker
            for tracker in self._trackers
            if tracker.is_present and tracker.instance.settings.way != "off"
        ]

    @property
    def _schedulers(self) -> list[Scheduler]:
        return [tracker.instance.remit.scheduler for tracker in self._trackers]

    @property
    def _dockets(self) -> list[Docket]:
        return [self._pods, self._datasets, *(tracker.docket for tracker in self._trackers)]
