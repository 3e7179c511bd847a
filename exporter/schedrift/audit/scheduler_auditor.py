"""One scheduler's reports and probes together, so that each fault is reported once."""

import asyncio
from collections.abc import Iterator, Set
from dataclasses import replace

from schedrift.audit.cache_auditor import CacheAuditor
from schedrift.audit.confirmer import Confirmer
from schedrift.audit.probes.probe_auditor import ProbeAuditor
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
    def is_awaited(self) -> bool:
        return self.reports.is_awaited or bool(self._probes and not self._probes.confirmer.kinds)

    @property
    def confirmers(self) -> list[Confirmer]:
        return [self.reports.confirmer, *([self._probes.confirmer] if self._probes else [])]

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
        if self._probes:
            self._probes.compare()
            probed = self._probes.confirmer
            lasting = (key for key, suspect in probed.suspects.items() if suspect.times_seen > 1)
            self.reports.suspect({*probed.confirmed, *lasting})
        self.reports.compare(isolation, starving)

    def probed(self) -> Iterator[Finding]:
        """The confirmed findings of probes, less those of which a report says more."""
        reported = self.reports.confirmer
        known = [*reported.confirmed.values(), *(suspect.finding for suspect in reported.suspects.values())]
        with_excess = {name for finding in known for name, _ in finding.excess_by_node}
        names_nodes = any(finding.kind in (Kind.NODE_GHOST, Kind.NODE_MISSING) for finding in known)
        for key, finding in self._probes.confirmer.confirmed.items() if self._probes else ():
            has_cause = finding.kind is Kind.NODE_REQUESTED and finding.node in with_excess
            is_explained = has_cause or (finding.kind is Kind.CACHE_SIZE and names_nodes)
            if not (is_explained or key in reported.confirmed):
                yield finding

    def status(self) -> SourceStatus:
        status, probes = self.reports.status(is_probed=bool(self._probes)), self._probes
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
