"""The cluster as it is now, kept current by an informer for each resource."""

import asyncio
import dataclasses
from collections.abc import Collection, Hashable, Mapping, Set
from functools import partial
from http import HTTPStatus
from typing import Self

from schedrift.clock import Clock
from schedrift.cluster.api import Api, Refused
from schedrift.cluster.api_resources import (
    CONFIG_MAPS,
    NODES,
    PODS,
    ApiResource,
    CustomResource,
    Events,
    cluster_of,
)
from schedrift.cluster.bind_log import BindLog
from schedrift.cluster.change_log import ChangeLog
from schedrift.cluster.client import Client
from schedrift.cluster.crosscheck import Crosscheck
from schedrift.cluster.decoder import Decoder
from schedrift.cluster.event_informer import EventInformer
from schedrift.cluster.informer import Change, Informer
from schedrift.cluster.refusal_log import RefusalLog
from schedrift.cluster.served_versions import at_served_version, is_served, served_groups
from schedrift.cluster.state_log import StateLog
from schedrift.cluster.view import ApiStats
from schedrift.model import Cluster, Fact, Node, Problem
from schedrift.model.words import some

# Changes are kept for this long before the previous audit, which covers the age of any report.
_MEMORY_SECONDS = 180
_HOUR = 3600
# A watch that broke is given this long to recover before the cluster is called down.
_PATIENCE_SECONDS = 5


class LiveCluster:
    api: Api | None
    is_saved = False

    def __init__(self, api: Api, decoder: Decoder, clock: Clock, grace: float) -> None:
        self.api = self._api = api
        self.stats = ApiStats(requests=api.requests)
        self._client, self._clock = Client(api, decoder, self.stats, clock), clock
        self._change_log = ChangeLog(clock)
        self._grace, self._bind_log = grace, BindLog(clock, grace, self._node_named)
        self._state_log, self._refusal_log = StateLog(grace), RefusalLog()
        self._informers: dict[ApiResource, Informer] = {}
        self._crosscheck = Crosscheck(self._client, self._informers, self._change_log)
        self._last_copied = clock.monotonic()
        self._relied_on: set[ApiResource] = {NODES, PODS}
        self._absent: set[Hashable] = set()
        self._is_down = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(informer.stop() for informer in self._informers.values()))

    async def refresh(self) -> list[str]:
        needed_from = self._last_copied - _MEMORY_SECONDS
        self._change_log.forget_before(max(needed_from, self._clock.monotonic() - _HOUR))
        groups = await served_groups(self._api)
        await self._follow_the_release()
        notes = await self._follow_what_is_served(groups)
        for informer in self._informers.values():
            await informer.tried.wait()
            if informer.resource in (NODES, PODS) and informer.items is None and informer.problem:
                raise informer.problem.bare()
        await self._require_health()
        self._bind_log.note_first_list()
        await self._crosscheck.spot_check()
        unread = (
            f"What depends on {resource.plural} is unknown or unchecked: {informer.problem}."
            for resource, informer in self._informers.items()
            if resource not in self._relied_on and informer.problem and not informer.is_unserved
        )
        return [*notes, *dict.fromkeys(unread)]

    async def current(self) -> Cluster:
        cluster = await self.peek()
        self._last_copied = self._clock.monotonic()
        return cluster

    async def peek(self) -> Cluster:
        await self._require_health()
        now = self._api.now
        history = dataclasses.replace(
            self._change_log.history(),
            refused_binds=dict(self._bind_log.refused),
            departures=tuple(self._bind_log.departures),
            releases=tuple(self._state_log.releases),
            recent_from=now and now - self._grace,
            earlier_states=self._state_log.states(),
            refusals=self._refusal_log.refusals,
            earlier_nodes=tuple(self._refusal_log.earlier_nodes),
            room_changes=tuple(self._refusal_log.room_changes),
            complete_from=self._refusal_log.complete_from,
        )
        objects = {
            resource: store.copy()
            for resource in self._relied_on
            if (store := self._informers[resource].store)
        }
        return cluster_of(objects, history=history, now=now, release=self._client.decoder.release)

    def changed_since(self, fact: Fact, time: float) -> bool:
        return self._change_log.changed_since(fact, time)

    async def verify(self, facts: Collection[Fact], cluster: Cluster) -> set[Fact]:
        return await self._crosscheck.verify(facts, cluster, self._last_copied)

    async def _follow_the_release(self) -> None:
        """During an upgrade the API servers take turns to answer, so the release only ever goes up."""
        decoder = self._client.decoder
        if (release := await self._api.release()) and release > (decoder.release or (0, 0)):
            self._client.decoder = decoder.for_release(release)
            if (pods := self._informers.get(PODS)) and release >= (1, 36):
                pods.list_again("the API server was upgraded, so pods are being listed again")

    async def _follow_what_is_served(self, groups: Mapping[str, Set[str]]) -> list[str]:
        """Custom resources cost nothing until they are installed. Returns a note on each unknown version."""
        notes = []
        self._api.groups = groups
        for resource in self._client.decoder.resources:
            versions, informer = groups.get(resource.group), self._informers.get(resource)
            read_with = resource.read_with if isinstance(resource, CustomResource) else ()
            is_needed = resource != CONFIG_MAPS and not (read_with and groups.keys().isdisjoint(read_with))
            if not (versions and is_needed) or (informer and not informer.is_unserved):
                continue
            if served := await at_served_version(self._api, resource, versions):
                if informer is None or informer.resource.versions != served.versions:
                    await self._follow(served)
            elif await self._is_served(resource, versions):
                notes.append(
                    f"What depends on {resource.group_kind} is unknown or unchecked: the cluster serves it "
                    f"as {some(versions)}, and this schedrift reads {some(resource.versions)}."
                )
        self.stats.repairs.update({NODES.plural: 0, PODS.plural: 0})
        return notes

    async def _is_served(self, resource: ApiResource, versions: Set[str]) -> bool:
        """Every cluster has groups that lack some resource of ours, so that answer is kept."""
        question = resource, frozenset(versions), self._client.decoder.release
        if question not in self._absent and not await is_served(self._api, resource, versions):
            self._absent.add(question)
        return question not in self._absent

    async def _follow(self, resource: ApiResource) -> None:
        if replaced := self._informers.get(resource):
            await replaced.stop()
        note, is_core = partial(self._note, resource), resource in (NODES, PODS)
        self._informers[resource] = (
            EventInformer(self._client, resource)
            if isinstance(resource, Events)
            else Informer(self._client, resource, note, reports_every_event=is_core)
        )
        for totals in (self.stats.events, self.stats.errors):
            totals[resource.plural] += 0

    async def _require_health(self) -> None:
        deadline = self._clock.monotonic() + _PATIENCE_SECONDS
        while problem := self._problem():
            is_forbidden = isinstance(problem, Refused) and problem.status == HTTPStatus.FORBIDDEN
            if self._is_down or is_forbidden or self._clock.monotonic() > deadline:
                self._is_down = True
                raise problem.bare()
            await self._clock.sleep(0.05)
        self._is_down = False

    def _problem(self) -> Problem | None:
        """Once a resource has been read, going on without it could turn a finding into a false zero."""
        for resource, informer in self._informers.items():
            if informer.problem is None and informer.items is not None:
                self._relied_on.add(resource)
                if isinstance(resource, CustomResource) and resource.only_reorders:
                    self.stats.reorderings[resource.plural] += 0
            elif isinstance(resource, Events):
                continue  # No finding rests on them.
            elif resource in self._relied_on and not (informer.is_unserved and resource.group):
                return informer.problem
        return None

    def _node_named(self, name: str) -> Node | None:
        return (self._informers[NODES].items or {}).get(name)

    def _note(self, resource: ApiResource, change: Change) -> None:
        self._crosscheck.note(resource, change)
        if resource == NODES:
            self._change_log.note_node(change)
            self._bind_log.note_node(change)
            self._refusal_log.note_node(change, self._api.now or 0)
        elif resource == PODS:
            self._change_log.note_pod(change)
            self._bind_log.note_pod(change, self._api.now or 0)
            self._refusal_log.note_pod(change, self._api.now or 0)
        elif isinstance(resource, CustomResource):
            self._change_log.note_custom_object(resource, change.key)
            self._state_log.note(resource, change, self._api.now or 0)
            if change.new is None:
                del self.stats.flapping[resource.plural, change.key]
            elif change.old and resource.only_reorders and resource.only_reorders(change.new, change.old):
                self.stats.reorderings[resource.plural] += 1
                self.stats.flapping[resource.plural, change.key] += 1
