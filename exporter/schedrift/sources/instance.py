"""One scheduler as we follow it from audit to audit: where it runs, and what it reports."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from schedrift.model import Cluster, Command, Pod, Problem
from schedrift.scheduling import Scheduler
from schedrift.sources import discovery
from schedrift.sources.config import InstanceConfig, Way
from schedrift.sources.configuration import ConfigurationReader
from schedrift.sources.factory import SourceFactory
from schedrift.sources.process import LocalProcess
from schedrift.sources.relay import RelaySource
from schedrift.sources.scope_resolver import ScopeResolver
from schedrift.sources.shares import ShareReader
from schedrift.sources.source import Reading, ReportRequest, Source

# A source that has been gone for this long was uninstalled.
_FORGET_SECONDS = 900


@dataclass(frozen=True)
class PollResult:
    """What came of one attempt. With no source, the scheduler is at most known to exist."""

    is_present: bool
    has_source: bool
    reading: Reading | None = None
    problem: Problem | None = None


class Instance:
    def __init__(self, config: InstanceConfig, sources: SourceFactory) -> None:
        self.config = config
        self.scope_resolver = ScopeResolver(config)
        self.is_named = config.way not in (Way.AUTO, Way.OFF)
        self.source: Source | None = sources.named(config) if self.is_named else None
        # This goes up when the source is given up for one that shows less, or for none.
        self.demotions = 0
        self._sources = sources
        self._address = ""
        self._held_until = 0.0
        self._leader: Pod | None = None
        self._starting_relay: Pod | None = None
        self._started, self._incarnation = 0.0, ""
        metrics = config.integration.shares
        self._shares = ShareReader(config, metrics, sources) if metrics else None
        declared = config.integration.configuration
        self.configuration = ConfigurationReader(config, declared, sources) if declared else None
        # The operator says that the scheduler exists, whether or not we can find its pods.
        has_shares = self._shares and self._shares.is_named
        stated = config.name, config.node_selector, config.scheduler_name, has_shares
        self.is_declared = self.is_named or any(stated)

    @property
    def scheduler(self) -> Scheduler:
        shares = self._shares.shares if self._shares else None
        found = replace(
            self.scope_resolver.scheduler, leader=self._leader, started=self._started, shares=shares
        )
        read = self.configuration
        return replace(found, config=read.value, config_problem=read.problem) if read else found

    @property
    def is_intended(self) -> bool:
        """Somebody set the source up for us, so it is down if it fails, even if it has never answered."""
        return self.is_named or isinstance(self.source, RelaySource)

    @property
    def notes(self) -> list[str]:
        return [*self.scope_resolver.notes, *filter(None, [self._shares.note if self._shares else ""])]

    @property
    def access_hint(self) -> str:
        """How to have the cache audited, or audited in more depth."""
        if self._starting_relay:
            return f"Its relay {self._starting_relay.key} is starting."
        return self.config.integration.access_hint

    async def look_up(self, cluster: Cluster) -> list[Pod]:
        """Learns all that takes no report: the scheduler's pods, leader and settings, and its shares."""
        replicas = self._discover(cluster)
        await self._note_leader(cluster, replicas)
        if self.configuration:
            await self.configuration.read(cluster, self._leader or next(iter(replicas), None))
        if self._shares:
            await self._shares.read(cluster, self._leader)
        return replicas

    def _discover(self, cluster: Cluster) -> list[Pod]:
        """Finds the scheduler's pods, and takes note of its flags."""
        config, pods, scope_resolver = self.config, cluster.component_pods, self.scope_resolver
        replicas = discovery.replicas(pods, config, self._sources.trusted)
        if config.goes_through_kubelet and config.target:
            replicas = [pod for pod in pods if pod.key == config.target]
        self._starting_relay = discovery.starting_relay(cluster, config, replicas, self._sources.trusted)
        running = [pod for pod in replicas if discovery.is_running(pod)]
        self._leader = running[0] if len(running) == 1 else None
        if replicas:
            scope_resolver.stated = {pod.command for pod in replicas}
        shards = discovery.shards(pods, config, self._sources.trusted)
        scope_resolver.other_shards = [] if config.is_bound_to_one else [*shards][1:]
        others = [] if replicas or config.namespace else discovery.labelled_pods(pods, config.integration)
        elsewhere = {pod.namespace for pod in others}
        scope_resolver.untrusted_namespaces = sorted(elsewhere - {*self._sources.trusted})
        if config.way is Way.PROCESS:
            with contextlib.suppress(Problem):  # The next read will say what is wrong.
                scope_resolver.reported = LocalProcess(config, None, None).command
        return replicas

    async def poll(self, cluster: Cluster, since: float) -> PollResult:
        replicas = await self.look_up(cluster)
        try:
            if self.config.way is Way.AUTO:
                await self._follow_leader(replicas, cluster.component_pods)
            dumps = self.config.integration.dumps
            is_safe = bool(dumps and dumps.file and dumps.file.is_safe(cluster, replicas))
            request = ReportRequest(since, is_safe, await self._pod_to_read(replicas), cluster)
            reading = await self.source.read(request) if self.source else None
        except Problem as problem:
            return PollResult(bool(replicas or self.source), has_source=True, problem=problem.bare())
        if reading:
            self.scope_resolver.reported = reading.command or reading.report.command
            reading = reading._replace(incarnation=f"{self._address} {reading.incarnation}")
            if self._incarnation not in ("", reading.incarnation):
                self._started = max(self._started, cluster.now or 0)
            self._incarnation = reading.incarnation
        if reading or self._held_until:
            self._held_until = self._sources.clock.monotonic() + _FORGET_SECONDS
        return PollResult(bool(replicas or self.source), self.source is not None, reading)

    async def _note_leader(self, cluster: Cluster, replicas: Sequence[Pod]) -> None:
        """Remedies name the leader, and a stale bind is void once another process leads."""
        api, system = self._sources.api, self.config.integration
        with contextlib.suppress(Problem):  # Where the leader matters more, its source says what is wrong.
            if len(replicas) > 1:
                self._leader = await discovery.leader(api, replicas, system)
            command = self._leader.command if self._leader else Command()
            self._started = max(self._started, command.started or 0)
            lease = system.lease(command, self._leader.namespace if self._leader else system.namespace)
            if api and lease and cluster.history.refused_binds:
                self._started = max(self._started, await discovery.acquired(api, lease))

    async def _pod_to_read(self, replicas: Sequence[Pod]) -> Pod | None:
        if self.config.goes_through_kubelet and replicas and not self.config.target:
            return await discovery.leader(self._sources.api, replicas, self.config.integration)
        return discovery.own_pod(replicas) if self.config.way is Way.PROCESS else None

    async def _follow_leader(self, replicas: Sequence[Pod], pods: Sequence[Pod]) -> None:
        config, api = self.config, self._sources.api
        # A system that reports through the API server is read even while it has no leader.
        needs_leader = replicas and not config.integration.status_reports
        leader = await discovery.leader(api, replicas, config.integration) if api and needs_leader else None
        found = (leader and self._sources.found(config, leader, pods)) or self._sources.managed(config)
        address, source = found or ("", None)
        # A lesser source would call clean what it cannot see, so for a while the findings are held.
        if _depth(source) < _depth(self.source):
            if self._sources.clock.monotonic() < self._held_until:
                raise Problem(
                    f"found no way to read {leader.key} in the same depth as before"
                    if leader
                    else f"{config.system} has no pod"
                )
            self._held_until, self.scope_resolver.reported = 0, None
            self.demotions += 1
        if address != self._address:
            self._address, self.source = address, source


def _depth(source: Source | None) -> int:
    return 2 if isinstance(source, RelaySource) else int(source is not None)
