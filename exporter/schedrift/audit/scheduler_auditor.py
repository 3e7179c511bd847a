"""One scheduler's reports, probes and refusals together, so that each fault is reported once."""

import asyncio
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace

from schedrift.audit.cache_auditor import CacheAuditor
from schedrift.audit.confirmer import Confirmer
from schedrift.audit.probes.probe_auditor import ProbeAuditor
from schedrift.audit.refusal_auditor import RefusalAuditor
from schedrift.audit.result import SourceStatus
from schedrift.audit.timing import Timing
from schedrift.checks.isolation import Isolation
from schedrift.cluster.view import View
from schedrift.model import Cluster, Finding, Kind, Problem, Via
from schedrift.scheduling import Scheduler
from schedrift.sources.config import InstanceConfig
from schedrift.sources.factory import SourceFactory
from schedrift.sources.instance import Instance
from schedrift.sources.probe_pods import ProbePods


class SchedulerAuditor:
    def __init__(self, config: InstanceConfig, sources: SourceFactory, view: View, timing: Timing) -> None:
        self.config = config
        self.reports = CacheAuditor(Instance(config, sources), view, timing, sources.clock)
        self._probes: ProbeAuditor | None = None
        self._refusals: RefusalAuditor | None = None
        # Only a watch can date a refusal.
        if config.integration.tally and config.is_audited and not (view.is_saved or timing.is_one_shot):
            self._refusals = RefusalAuditor(config.integration.tally, view, timing, sources.clock)
        if config.probe_namespace and config.integration.probes:
            if sources.api is None:
                raise Problem(f"--{config.system}.probe needs a live cluster")
            probes, marks = config.integration.probes, dict(sources.registry.conventions.probe_annotations)
            pods = ProbePods(sources.api, config.probe_namespace, probes, sources.clock, marks)
            self._probes = ProbeAuditor(pods, lambda: self.scheduler, view, timing, sources.clock)

    @property
    def scheduler(self) -> Scheduler:
        return self.reports.scheduler

    @property
    def is_audited(self) -> bool:
        return bool(self._probes) or (self.reports.is_present and self.config.is_audited)

    @property
    def has_a_source(self) -> bool:
        """Refusals show too little to count as an audit of the cache."""
        return self.is_audited or bool(self._refusals and self._refusals.last_success)

    @property
    def is_awaited(self) -> bool:
        return self.reports.is_awaited or bool(self._probes and not self._probes.confirmer.kinds)

    @property
    def confirmers(self) -> list[Confirmer]:
        return [source.confirmer for source in (self.reports, self._probes, self._refusals) if source]

    @property
    def kinds(self) -> frozenset[Kind]:
        return frozenset().union(*(owner.kinds for owner in self.confirmers))

    async def poll(self, cluster: Cluster) -> None:
        await self.reports.poll(cluster)
        if self._probes:
            self._probes.start()

    async def stop(self) -> None:
        await asyncio.gather(self.reports.stop(), *([self._probes.stop()] if self._probes else []))

    def compare(self, isolation: Isolation, starving: Set[tuple[str, str]]) -> None:
        if self._refusals:
            self._refusals.compare(isolation, self.scheduler)
        if self._probes:
            self._probes.suspected = self._refusals.suspected if self._refusals else set()
            self._probes.compare()
            probed = self._probes.confirmer
            lasting = (key for key, suspect in probed.suspects.items() if suspect.times_seen > 1)
            self.reports.suspect({*probed.confirmed, *lasting})
        misbooked = _with_excess(self.reports.confirmer.confirmed.values()) if self._probes else set()
        self.reports.compare(isolation, starving)
        # On a busy cluster, minutes can pass before a probe asks about these nodes' room again.
        if self._probes and (mended := misbooked - _with_excess(self.reports.confirmer.confirmed.values())):
            self._probes.confirmer.withdraw(Kind.NODE_REQUESTED, mended)

    def inferred(self) -> Iterator[Finding]:
        """The findings of probes and then of refusals, less those of which an earlier source says more."""
        for position, source in enumerate(self.confirmers[1:], 1):
            earlier = self.confirmers[:position]
            confirmed = {key: finding for owner in earlier for key, finding in owner.confirmed.items()}
            known = [*confirmed.values(), *(suspect.finding for suspect in earlier[0].suspects.values())]
            with_excess = _with_excess(known)
            named = {finding.node for finding in known}
            names_nodes = any(finding.kind in (Kind.NODE_GHOST, Kind.NODE_MISSING) for finding in known)
            for key, finding in source.confirmed.items():
                has_cause = finding.kind is Kind.NODE_REQUESTED and finding.node in with_excess
                is_explained = has_cause or (finding.kind is Kind.CACHE_SIZE and names_nodes)
                is_narrowed = finding.candidates and not named.isdisjoint(finding.candidates.nodes)
                if not (is_explained or is_narrowed or key in confirmed):
                    yield finding

    def status(self) -> SourceStatus:
        status, probes, refusals = (
            self.reports.status(is_probed=bool(self._probes)),
            self._probes,
            self._refusals,
        )
        if refusals and refusals.last_success:
            status = replace(
                status, checked=self.kinds, refusals=dict(refusals.results), unproven=refusals.unproven
            )
            if not (probes or status.is_read):
                notes = (
                    *status.notes,
                    "Its refusals of waiting pods show some drift, but only while pods wait.",
                )
                return replace(
                    status, via=Via.REFUSALS, is_read=True, last_success=refusals.last_success, notes=notes
                )
        if probes is None:
            return status
        unasked = () if probes.has_asked_all else ("Probes have not yet asked about every node.",)
        return replace(
            status,
            via=Via.PROBE if status.via is Via.NONE else status.via,
            error=status.error or (str(probes.problem) if probes.problem else None),
            checked=self.kinds,
            last_success=max(filter(None, (status.last_success, probes.last_success)), default=None),
            notes=status.notes + unasked,
            is_required=True,
            is_read=True,
            reads=status.reads + probes.sent,
            failures=status.failures + probes.failures,
            probes=probes.sent,
        )


def _with_excess(findings: Iterable[Finding]) -> set[str]:
    return {name for finding in findings for name, _ in finding.excess_by_node}
