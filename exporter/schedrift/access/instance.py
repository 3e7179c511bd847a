"""One scheduler as we follow it from audit to audit: where it runs, and what it says."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass

from schedrift.access import discovery
from schedrift.access.process import LocalProcess
from schedrift.access.relay import RelaySource
from schedrift.access.remit import Remit
from schedrift.access.settings import InstanceSettings
from schedrift.access.source import Reading, Source, Wish
from schedrift.access.sources import Sources
from schedrift.model.cluster import Cluster
from schedrift.model.pod import Pod
from schedrift.model.problem import Problem

# Volcano's peak memory rose by 407 MB for a JSON dump of 30,000 pods.
_JSON_BYTES_PER_POD = 14_000
_JSON_MOST_PODS = 10_000
# A source that has been gone for this long was uninstalled.
_FORGET_SECONDS = 900


@dataclass(frozen=True)
class Contact:
    """What came of one attempt. With no source, the scheduler is at most known to exist."""

    is_present: bool
    has_source: bool
    reading: Reading | None = None
    problem: Problem | None = None


class Instance:
    def __init__(self, settings: InstanceSettings, sources: Sources) -> None:
        self.settings = settings
        self.remit = Remit(settings)
        self.is_named = settings.way not in ("auto", "off")
        # The operator says that it exists, whether or not we can find its pods.
        self.is_declared = bool(
            self.is_named or settings.name or settings.node_selector or settings.scheduler_name
        )
        self.source: Source | None = sources.named(settings) if self.is_named else None
        # Goes up when its source is given up for a lesser one, or for none.
        self.demotions = 0
        self._sources = sources
        self._address = ""
        self._missed_until = 0.0

    def recognise(self, cluster: Cluster) -> list[Pod]:
        """Finds its pods, and takes note of its flags."""
        settings, pods, remit = self.settings, cluster.system_pods, self.remit
        replicas = discovery.replicas(pods, settings, self._sources.trusted)
        if settings.way == "exec" and settings.target:
            replicas = [pod for pod in pods if pod.key == settings.target]
        if replicas:
            remit.stated = {discovery.command_of(pod) for pod in replicas}
        others = [] if replicas or settings.namespace else discovery.claimants(pods, settings.of)
        remit.strangers = sorted({pod.namespace for pod in others} - {*self._sources.trusted})
        if settings.way == "process":
            with contextlib.suppress(Problem):  # Reading it will say what is wrong.
                remit.reported = LocalProcess(settings, None, None).command
        return replicas

    async def contact(self, cluster: Cluster, since: float) -> Contact:
        replicas = self.recognise(cluster)
        try:
            if self.settings.way == "auto":
                await self._follow_leader(replicas, cluster.system_pods)
            wish = Wish(since, _is_json_safe(cluster, replicas), await self._pod_to_signal(replicas))
            reading = await self.source.read(wish) if self.source else None
        except Problem as problem:
            return Contact(bool(replicas or self.source), has_source=True, problem=problem.bare())
        if reading:
            self.remit.reported = reading.command
            reading = reading._replace(incarnation=f"{self._address} {reading.incarnation}")
        if reading or self._missed_until:
            self._missed_until = time.monotonic() + _FORGET_SECONDS
        return Contact(bool(replicas or self.source), self.source is not None, reading)

    async def _pod_to_signal(self, replicas: Sequence[Pod]) -> Pod | None:
        if self.settings.way == "exec" and replicas and not self.settings.target:
            return await discovery.leader(self._sources.api, replicas, self.settings.of)
        return discovery.own_pod(replicas) if self.settings.way == "process" else None

    async def _follow_leader(self, replicas: Sequence[Pod], pods: Sequence[Pod]) -> None:
        settings, api = self.settings, self._sources.api
        leader = await discovery.leader(api, replicas, settings.of) if api and replicas else None
        found = (leader and self._sources.found(settings, leader, pods)) or self._sources.managed(settings)
        address, source = found or ("", None)
        # A lesser source would call clean what it cannot see, so for a while the findings are held.
        if _depth(source) < _depth(self.source):
            if time.monotonic() < self._missed_until:
                raise Problem(
                    f"found no way to read {leader.key} in the same depth as before"
                    if leader
                    else f"{settings.system} has no pod"
                )
            self._missed_until, self.remit.reported = 0, None
            self.demotions += 1
        if address != self._address:
            self._address, self.source = address, source


def _depth(source: Source | None) -> int:
    return 2 if isinstance(source, RelaySource) else int(source is not None)


def _is_json_safe(cluster: Cluster, replicas: Sequence[Pod]) -> bool:
    limits = filter(None, (discovery.command_of(pod).memory_limit for pod in replicas))
    pods = len(cluster.pods)
    if pods > _JSON_MOST_PODS or any(pods * _JSON_BYTES_PER_POD > limit / 10 for limit in limits):
        return False
    # Before v1.15 the dump reads the maps of shared devices unlocked, which can end the process.
    offers = {node.allocatable for node in cluster.nodes.values()}
    return not any(name.startswith("volcano.sh/") for amounts in offers for name in amounts)
