"""What we know of an instance's scope, from its own flags and from the operator's."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from schedrift.checks.cache.rules import NodeWatch
from schedrift.model import Command, Scope, Selector
from schedrift.model.words import some
from schedrift.scheduling import Scheduler
from schedrift.sources.config import InstanceConfig, Way


@dataclass
class ScopeResolver:
    config: InstanceConfig
    # These are the flags as the source sees them and as the pods state them. Both outlast a restart.
    reported: Command | None = None
    stated: set[Command] = field(default_factory=set)
    # Pods in these untrusted namespaces claim to be this system.
    untrusted_namespaces: list[str] = field(default_factory=list)
    # Other pods of the system hold these partitions of the nodes.
    other_shards: list[Selector] = field(default_factory=list)

    @property
    def scheduler(self) -> Scheduler:
        scopes = sorted(self._scopes(), key=repr)
        scope = scopes[0]
        may_learn_more = self.untrusted_namespaces or self.config.way in (Way.URL, Way.EXEC, Way.PROCESS)
        if len(scopes) > 1 or (may_learn_more and self._is_a_guess):
            # We cannot tell which nodes a pod may use, so no pod can be called starved or misplaced.
            names = tuple(sorted({name for scope in scopes for name in scope.scheduler_names}))
            scope = Scope(names, shares_by_hash=any(scope.shares_by_hash for scope in scopes), sharded=True)
        name = self.config.name or (*scope.scheduler_names, self.config.system)[0]
        return Scheduler(self.config.system, name, scope, self.config.integration.roles, self.config.options)

    @property
    def notes(self) -> list[str]:
        system = self.config.integration
        notes = {note for command in self._commands() for note in system.scope(command)[1]}
        if len(self._scopes()) > 1:
            notes.add(f"The pods of {system.name} differ in scope: name each instance in --config.")
        if self.other_shards:
            notes.add(
                f"The cache of its shard for {some([*map(str, self.other_shards)])} is not audited: "
                "name each shard in --config, with its `pod-selector`."
            )
        if self.config.way is Way.PATH and self._is_a_guess:
            notes.add(
                "Its node selector is not known, so all nodes count as selected: "
                f"see --{system.name}.node-selector."
            )
        return sorted(notes)

    @property
    def ignored(self) -> list[str]:
        if not self.untrusted_namespaces or self.config.way is Way.OFF:
            return []
        return [
            f"Pods labelled as {self.config.system} in {some(self.untrusted_namespaces)} are ignored: "
            "see --trusted-namespace."
        ]

    def _commands(self) -> list[Command]:
        known = [self.reported] if self.reported else self.stated or [Command()]
        return [self.config.over(command) for command in known]

    def _scopes(self) -> set[Scope]:
        scope_of = self.config.integration.scope
        # A process shows its variables only to its own user, but its pod shows them to us.
        by_hash = self.config.hash_ring or any(scope_of(command)[0].shares_by_hash for command in self.stated)
        scopes = {scope_of(command)[0] for command in self._commands()}
        return {replace(scope, shares_by_hash=scope.shares_by_hash or by_hash) for scope in scopes}

    @property
    def _is_a_guess(self) -> bool:
        is_known = self.reported or self.stated or self.config.node_selector
        return self.config.integration.roles(NodeWatch).has_selector and not is_known
