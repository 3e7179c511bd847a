"""Holds our own watch against direct reads, since it can lose events as a scheduler's does."""

import asyncio
import logging
import random
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from schedrift.cluster.api_resources import NODES, PODS, ApiResource, CustomResource
from schedrift.cluster.change_log import ChangeLog, compared
from schedrift.cluster.client import Client
from schedrift.cluster.informer import Change, Informer, ordinal
from schedrift.model import Cluster, Fact, Pod, Problem, Subject

log = logging.getLogger(__name__)

READS_PER_AUDIT = 250
_AT_ONCE = 5
_SPOT_CHECKS = 5
# Beyond this many nodes, one list of all is cheaper than a read of each.
_MANY_NODES = 50
# An event may be on its way to us for this long before we call it lost.
_DELIVERY_SECONDS = 3


@dataclass
class _ServerCount:
    """The server's count of a resource at one version, to compare with ours once our watch gets there."""

    began: float
    version: int = 0
    count: int | None = None
    arrivals: list[tuple[int, int]] = field(default_factory=list)  # Each is a version, and +1 or -1.


class Crosscheck:
    def __init__(
        self, client: Client, informers: Mapping[ApiResource, Informer], change_log: ChangeLog
    ) -> None:
        self._client = client
        self._informers = informers
        self._change_log = change_log
        self._clock = client.clock
        self._counts: dict[ApiResource, _ServerCount] = {}
        # A direct read disagreed with us on these facts. Each has the time of the view that was wrong.
        self._disputed: dict[Fact, float] = {}
        self._next_repair: dict[ApiResource, float] = {}
        self._turn = asyncio.Semaphore(_AT_ONCE)

    def note(self, resource: ApiResource, change: Change) -> None:
        if change.inferred:
            self._counts.pop(resource, None)
        elif (counted := self._counts.get(resource)) and (change.old is None) != (change.new is None):
            counted.arrivals.append((change.version, 1 if change.old is None else -1))

    async def spot_check(self) -> None:
        """Compares what the last spot check read with our view, and then reads again."""
        due = self._clock.monotonic() - _DELIVERY_SECONDS
        for fact, when in list(self._disputed.items()):
            if self._change_log.changed_since(fact, when):
                del self._disputed[fact]
            elif when < due and self._repair(self._resource_of(fact), f"a change to {fact.name}"):
                self._disputed.clear()
                break
        # One lost event of an object that counts in a total would make that total look wrong.
        in_totals = [
            resource
            for resource, informer in self._informers.items()
            if isinstance(resource, CustomResource) and resource.state and informer.items is not None
        ]
        for resource in (NODES, PODS, *in_totals):
            counted = self._counts.get(resource)
            if self._informers[resource].problem:
                self._counts.pop(resource, None)
            elif counted is None or counted.began < due:
                is_wrong = counted is not None and self._is_refuted(resource, counted)
                if not (is_wrong and self._repair(resource, "objects that came or went")):
                    await self._sample(resource)

    async def verify(self, facts: Collection[Fact], cluster: Cluster, seen: float) -> set[Fact]:
        agreed = {fact for fact in facts if fact.subject in (Subject.COUNT, Subject.KIND)}
        to_read = [fact for fact in facts if fact not in agreed]
        if len(nodes := [fact for fact in to_read if fact.subject is Subject.NODE]) > _MANY_NODES:
            listed = (await self._client.list_in_pages(NODES, self._informers[NODES].store))[0].items
            agreed |= {
                fact for fact in nodes if self._agrees(fact, listed.get(fact.name), cluster.nodes, seen)
            }
            to_read = [fact for fact in to_read if fact.subject is not Subject.NODE]
        to_read = to_read[:READS_PER_AUDIT]
        answers = await asyncio.gather(*(self._verify(fact, cluster, seen) for fact in to_read))
        return agreed | {fact for fact, agrees in zip(to_read, answers, strict=True) if agrees}

    async def _verify(self, fact: Fact, cluster: Cluster, seen: float) -> bool:
        if fact.subject is Subject.OBJECT:
            return await self._verify_custom_object(fact, cluster, seen)
        if fact.subject is not Subject.PODS_ON_NODE:
            resource, ours = (NODES, cluster.nodes) if fact.subject is Subject.NODE else (PODS, cluster.pods)
            return self._agrees(fact, await self._read(resource, fact.name), ours, seen)
        # With a version, the server answers from its index of pods by node, not by a scan of etcd.
        query = {"resourceVersion": self._informers[PODS].watched_version}
        async with self._turn:
            page = await self._client.page(PODS, fieldSelector=f"spec.nodeName={fact.name}", **query)
        direct = (self._client.decoder.decode(PODS, bytes(raw)).value for raw in page.items or ())
        known_users = _room_users(cluster.pods_by_node.get(fact.name, ()))
        return self._settle(fact, _room_users(direct) == known_users, seen)

    async def _verify_custom_object(self, fact: Fact, cluster: Cluster, seen: float) -> bool:
        resource, key = self._resource_of(fact), fact.name.partition(" ")[2]
        async with self._turn:
            direct = await self._client.get_by_listing(resource, key)
        objects = cluster.custom_objects.get(resource.group_kind, {})
        return self._settle(fact, direct == objects.get(key), seen)

    def _resource_of(self, fact: Fact) -> ApiResource:
        if fact.subject is Subject.OBJECT:
            served = (informer.resource for informer in self._informers.values())
            return next(resource for resource in served if fact.name.startswith(f"{resource.group_kind} "))
        return NODES if fact.subject is Subject.NODE else PODS

    async def _sample(self, resource: ApiResource) -> None:
        counted = self._counts[resource] = _ServerCount(self._clock.monotonic())
        try:
            page = await self._client.page(self._informers[resource].resource, limit=1)
        except Problem:
            if isinstance(resource, CustomResource):
                return  # The rest of the audit does not depend on it.
            raise
        metadata = page.metadata
        if metadata.remaining_item_count is not None or not metadata.next_page:
            counted.version = ordinal(metadata.resource_version)
            counted.count = len(page.items or ()) + (metadata.remaining_item_count or 0)
        if isinstance(resource, CustomResource):
            return
        items = self._informers[resource].items or {}
        subject = Subject.NODE if resource == NODES else Subject.POD
        seen = self._clock.monotonic()
        ours = {key: items[key] for key in random.sample(list(items), min(_SPOT_CHECKS, len(items)))}
        answers = await asyncio.gather(*(self._read(resource, key) for key in ours))
        for key, direct in zip(ours, answers, strict=True):
            self._agrees(Fact(subject, key), direct, ours, seen)

    async def _read(self, resource: ApiResource, key: str) -> Any:
        async with self._turn:
            return await self._client.get(resource, key)

    def _agrees(self, fact: Fact, direct: Any, ours: Mapping[str, Any], seen: float) -> bool:
        return self._settle(fact, compared(direct) == compared(ours.get(fact.name)), seen)

    def _settle(self, fact: Fact, agrees: bool, seen: float) -> bool:
        if agrees:
            self._disputed.pop(fact, None)
        else:
            self._disputed.setdefault(fact, seen)
        return agrees

    def _is_refuted(self, resource: ApiResource, counted: _ServerCount) -> bool:
        later = sum(step for version, step in counted.arrivals if version > counted.version)
        return (
            counted.count is not None and len(self._informers[resource].items or ()) - later != counted.count
        )

    def _repair(self, resource: ApiResource, missed: str) -> bool:
        """A list is costly, so the larger it is, the longer it must be since the last."""
        informer, now = self._informers[resource], self._clock.monotonic()
        if now < self._next_repair.get(resource, 0):
            return False
        self._next_repair[resource] = now + len(informer.items or ()) / 500
        self._counts.pop(resource, None)
        self._client.stats.repairs[resource.plural] += 1
        log.warning("our own watch of %s missed %s; listing them again", resource.plural, missed)
        cause = f"our own watch of {resource.plural} missed {missed}, and they are being listed again"
        informer.list_again(cause)
        return True


def _room_users(pods: Iterable[Pod]) -> set[object]:
    return {compared(pod) for pod in pods if pod.uses_room}
