"""One scheduler as we follow it from audit to audit: where it runs, what it covers, and what it says."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from schedrift.access import discovery
from schedrift.access.settings import InstanceSettings
from schedrift.access.source import Reading, Source, Wish
from schedrift.access.sources import Sources
from schedrift.model.cluster import Cluster
from schedrift.model.launch import Command
from schedrift.model.pod import Pod
from schedrift.model.problem import Problem
from schedrift.model.scheduler import Scheduler, Scope
from schedrift.model.words import some

# Volcano's peak memory rose by 407 MB for a JSON dump of 30,000 pods.
_JSON_BYTES_PER_POD = 14_000
_JSON_MOST_PODS = 10_000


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
        self.is_named = settings.way not in ("auto", "off")
        self.source: Source | None = sources.named(settings) if self.is_named else None
        self._sources = sources
        self._address = ""
        # Its flags as its source sees them, and as its pods state them. They outlast a pod's restart.
        self._reported: Command | None = None
        self._stated: set[Command] = set()
        self._strangers: list[str] = []

    @property
    def scheduler(self) -> Scheduler:
        scopes = sorted(self._scopes(), key=repr)
        scope = scopes[0]
        if len(scopes) > 1 or (self._strangers and self._is_scope_a_guess):
            # We cannot tell which nodes a pod may use, so no pod can be called starved or misplaced.
            names = sorted({name for each in scopes for name in each.scheduler_names})
            scope = Scope(
                tuple(names), shares_by_hash=any(each.shares_by_hash for each in scopes), sharded=True
            )
        name = self.settings.name or (*scope.scheduler_names, self.settings.system)[0]
        return Scheduler(name, scope, self.settings.of.habits)

    @property
    def notes(self) -> list[str]:
        system = self.settings.of
        notes = [note for command in self._commands() for note in system.scope(command)[1]]
        if len(self._scopes()) > 1:
            notes.append(f"The pods of {system.name} differ in scope: name each instance in --config.")
        if self.is_named and self._is_scope_a_guess:
            notes.append(
                "Its node selector is not known, so all nodes count as selected: "
                f"see --{system.name}.node-selector."
            )
        return sorted(set(notes))

    @property
    def ignored(self) -> list[str]:
        if not self._strangers or self.settings.way == "off":
            return []
        return [
            f"Pods labelled as {self.settings.system} in {some(self._strangers)} are ignored: "
            "see --trusted-namespace."
        ]

    def recognise(self, cluster: Cluster) -> list[Pod]:
        """Finds its pods, and takes note of their flags."""
        settings, pods = self.settings, cluster.system_pods
        replicas = discovery.replicas(pods, settings, self._sources.trusted)
        if settings.way == "exec" and settings.target:
            replicas = [pod for pod in pods if pod.key == settings.target]
        if replicas:
            self._stated = {discovery.command_of(pod) for pod in replicas}
        others = [] if replicas or settings.namespace else discovery.claimants(pods, settings.of)
        self._strangers = sorted({pod.namespace for pod in others} - {*self._sources.trusted})
        return replicas

    async def contact(self, cluster: Cluster, since: float) -> Contact:
        replicas, pods = self.recognise(cluster), cluster.system_pods
        try:
            pod = await self._prepare(replicas, pods)
            wish = Wish(since, _is_json_safe(cluster, replicas), pod)
            reading = await self.source.read(wish) if self.source else None
        except Problem as problem:
            return Contact(self.is_named or bool(replicas or self.source), has_source=True, problem=problem)
        if reading and reading.command:
            self._reported = reading.command
        if reading and self._address:
            reading = reading._replace(incarnation=f"{self._address} {reading.incarnation}")
        return Contact(bool(replicas or self.source), self.source is not None, reading)

    async def _prepare(self, replicas: Sequence[Pod], pods: Sequence[Pod]) -> Pod | None:
        """Points `auto` at the leader, and returns the pod that a named source needs."""
        settings, api = self.settings, self._sources.api
        if settings.way == "process":
            return discovery.own_pod(replicas)
        if settings.way == "exec" and replicas and not settings.target:
            return await discovery.leader(api, replicas, settings.of)
        if settings.way == "auto" and api:
            found = self._sources.managed(settings)
            if replicas:
                found = (
                    self._sources.found(settings, await discovery.leader(api, replicas, settings.of), pods)
                    or found
                )
            if found is None:
                self._address, self.source = "", None
            elif found[0] != self._address:
                self._address, self.source = found
        return None

    def _commands(self) -> list[Command]:
        known = [self._reported] if self._reported else self._stated or [Command()]
        return [self.settings.over(command) for command in known]

    def _scopes(self) -> set[Scope]:
        scopes = {self.settings.of.scope(command)[0] for command in self._commands()}
        # A process in our own namespace shows its variables only to its own user.
        by_hash = any(self.settings.of.scope(command)[0].shares_by_hash for command in self._stated)
        return {
            replace(scope, shares_by_hash=scope.shares_by_hash or by_hash or self.settings.hash_ring)
            for scope in scopes
        }

    @property
    def _is_scope_a_guess(self) -> bool:
        is_known = self._reported or self._stated or self.settings.node_selector
        return self.settings.of.habits.has_node_selector and not is_known


def _is_json_safe(cluster: Cluster, replicas: Sequence[Pod]) -> bool:
    limits = filter(None, (discovery.command_of(pod).memory_limit for pod in replicas))
    pods = len(cluster.pods)
    if pods > _JSON_MOST_PODS or any(pods * _JSON_BYTES_PER_POD > limit / 10 for limit in limits):
        return False
    # Before v1.15 the dump reads the maps of shared devices unlocked, which can end the process.
    offers = {node.allocatable for node in cluster.nodes.values()}
    return not any(name.startswith("volcano.sh/") for amounts in offers for name in amounts)
