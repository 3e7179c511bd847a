"""The cluster as it is now, kept current by a mirror of each kind."""

import asyncio
import time
from collections.abc import Collection
from functools import partial
from http import HTTPStatus
from typing import Self

from schedrift.cluster.api import Api, Refused
from schedrift.cluster.crosscheck import Crosscheck
from schedrift.cluster.decode.wire import Wire
from schedrift.cluster.journal import Journal
from schedrift.cluster.kinds import KINDS, NODES, PODS, ObjectKind, cluster_of
from schedrift.cluster.mirror import Change, Mirror
from schedrift.cluster.view import Activity
from schedrift.model.cluster import Cluster
from schedrift.model.finding import Fact
from schedrift.model.problem import Problem

# Changes are kept for this long before the previous audit, which covers the age of any report.
_MEMORY_SECONDS = 180
_HOUR = 3600
# A watch that broke is given this long to mend before the cluster is called down.
_PATIENCE_SECONDS = 5


class _Group(Wire):
    name: str


class _Groups(Wire):
    groups: list[_Group]


class LiveCluster:
    api: Api | None

    def __init__(self, api: Api) -> None:
        self.api = self._api = api
        self.activity = Activity(requests=api.requests)
        self._journal = Journal()
        self._mirrors: dict[ObjectKind, Mirror] = {}
        self._crosscheck = Crosscheck(api, self._mirrors, self._journal, self.activity)
        self._last_snapshot = time.monotonic()
        self._relied_on: set[ObjectKind] = {NODES, PODS}
        self._is_down = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(mirror.stop() for mirror in self._mirrors.values()))

    async def refresh(self) -> list[str]:
        self._journal.forget_before(max(self._last_snapshot - _MEMORY_SECONDS, time.monotonic() - _HOUR))
        await self._follow_what_is_served()
        for mirror in self._mirrors.values():
            await mirror.tried.wait()
            if mirror.kind in (NODES, PODS) and mirror.items is None and mirror.problem:
                raise mirror.problem.bare()
        await self._require_health()
        await self._crosscheck.patrol()
        return [
            f"What depends on {kind.plural} is unknown or unchecked: {mirror.problem}."
            for kind, mirror in self._mirrors.items()
            if kind not in self._relied_on and mirror.problem and not mirror.is_unserved
        ]

    async def snapshot(self) -> Cluster:
        await self._require_health()
        self._last_snapshot = time.monotonic()
        objects = {
            kind: dict(items) for kind in self._relied_on if (items := self._mirrors[kind].items) is not None
        }
        return cluster_of(objects, history=self._journal.history(), now=self._api.now)

    def changed_since(self, fact: Fact, time: float) -> bool:
        return self._journal.changed_since(fact, time)

    async def verify(self, facts: Collection[Fact], cluster: Cluster) -> set[Fact]:
        return await self._crosscheck.verify(facts, cluster, self._last_snapshot)

    async def _follow_what_is_served(self) -> None:
        """Custom resources cost nothing until they are installed."""
        self._api.groups = frozenset(group.name for group in (await self._api.get("/apis", _Groups)).groups)
        for kind in KINDS:
            if kind not in self._mirrors and kind.group in ("", *self._api.groups):
                self._mirrors[kind] = Mirror(self._api, kind, self.activity, partial(self._note, kind))
                for totals in (self.activity.events, self.activity.errors):
                    totals[kind.plural] += 0
        self.activity.repairs.update({NODES.plural: 0, PODS.plural: 0})

    async def _require_health(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while problem := self._problem():
            is_forbidden = isinstance(problem, Refused) and problem.status == HTTPStatus.FORBIDDEN
            if self._is_down or is_forbidden or time.monotonic() > deadline:
                self._is_down = True
                raise problem.bare()
            await asyncio.sleep(0.05)
        self._is_down = False

    def _problem(self) -> Problem | None:
        """Once a kind has been read, going on without it could turn a finding into a false zero."""
        for kind, mirror in self._mirrors.items():
            if mirror.problem is None and mirror.items is not None:
                self._relied_on.add(kind)
                if kind.field == "runtimes":
                    self.activity.reorderings[kind.plural] += 0
            elif kind in self._relied_on and not (mirror.is_unserved and kind.group):
                return mirror.problem
        return None

    def _note(self, kind: ObjectKind, change: Change) -> None:
        self._crosscheck.note(kind, change)
        match kind.field:
            case "nodes":
                self._journal.note_node(change)
            case "pods":
                self._journal.note_pod(change)
            case "node_claims":
                self._journal.note_node_claim(change)
            case "runtimes" if change.new is None:
                del self.activity.flapping[kind.plural, change.key]
            case "runtimes" if change.old and change.new.only_reorders(change.old):
                self.activity.reorderings[kind.plural] += 1
                self.activity.flapping[kind.plural, change.key] += 1
