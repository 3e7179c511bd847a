"""Holds our own watch against direct reads, since it can lose events as a scheduler's does."""

import asyncio
import logging
import random
import re
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from schedrift.cluster.api import Api
from schedrift.cluster.journal import Journal, compared
from schedrift.cluster.kinds import NODES, PODS, ObjectKind
from schedrift.cluster.mirror import Change, Mirror, Page, list_all, ordinal
from schedrift.cluster.view import Activity
from schedrift.model.cluster import Cluster
from schedrift.model.finding import Fact, Subject
from schedrift.model.pod import Pod

log = logging.getLogger(__name__)

READS_PER_AUDIT = 250
_AT_ONCE = 5
_SPOT_CHECKS = 5
# Beyond this many, one list of all nodes is cheaper than a read of each.
_MANY_NODES = 50
# How long an event may be on its way to us before we call it lost.
_DELIVERY_SECONDS = 3


@dataclass
class _Census:
    """The server's count of a kind at one version, to be held against ours once we have got that far."""

    began: float
    version: int = 0
    count: int | None = None
    arrivals: list[tuple[int, int]] = field(default_factory=list)  # version, and +1 or -1


class Crosscheck:
    def __init__(
        self, api: Api, mirrors: Mapping[ObjectKind, Mirror], journal: Journal, activity: Activity
    ) -> None:
        self._api, self._mirrors, self._journal, self._activity = api, mirrors, journal, activity
        self._censuses: dict[ObjectKind, _Census] = {}
        # Facts on which a direct read disagreed with us, and when we last held the view that it refuted.
        self._disputed: dict[Fact, float] = {}
        self._next_repair = {NODES: 0.0, PODS: 0.0}
        self._turn = asyncio.Semaphore(_AT_ONCE)

    def note(self, kind: ObjectKind, change: Change) -> None:
        if change.inferred:
            self._censuses.pop(kind, None)
        elif (census := self._censuses.get(kind)) and (change.old is None) != (change.new is None):
            census.arrivals.append((change.version, 1 if change.old is None else -1))

    async def patrol(self) -> None:
        """Judges what the last round read, then reads again."""
        due = time.monotonic() - _DELIVERY_SECONDS
        for fact, when in list(self._disputed.items()):
            if self._journal.changed_since(fact, when):
                del self._disputed[fact]
            elif when < due and self._repair(
                NODES if fact.subject is Subject.NODE else PODS, f"a change to {fact.name}"
            ):
                self._disputed.clear()
                break
        for kind in (NODES, PODS):
            census = self._censuses.get(kind)
            if self._mirrors[kind].problem:
                self._censuses.pop(kind, None)
            elif census is None or census.began < due:
                is_wrong = census is not None and self._is_refuted(kind, census)
                if not (is_wrong and self._repair(kind, "objects that came or went")):
                    await self._sample(kind)

    async def verify(self, facts: Collection[Fact], cluster: Cluster, seen: float) -> set[Fact]:
        agreed = {fact for fact in facts if fact.subject is Subject.COUNT}
        to_read = [fact for fact in facts if fact not in agreed]
        if len(nodes := [fact for fact in to_read if fact.subject is Subject.NODE]) > _MANY_NODES:
            listed, _ = await list_all(self._api, NODES, cluster.nodes)
            agreed |= {
                fact for fact in nodes if self._agrees(fact, listed.get(fact.name), cluster.nodes, seen)
            }
            to_read = [fact for fact in to_read if fact.subject is not Subject.NODE]
        to_read = to_read[:READS_PER_AUDIT]
        answers = await asyncio.gather(*(self._verify(fact, cluster, seen) for fact in to_read))
        return agreed | {fact for fact, agrees in zip(to_read, answers, strict=True) if agrees}

    async def _verify(self, fact: Fact, cluster: Cluster, seen: float) -> bool:
        if fact.subject is not Subject.RESIDENTS:
            kind, ours = (NODES, cluster.nodes) if fact.subject is Subject.NODE else (PODS, cluster.pods)
            return self._agrees(fact, await self._read(kind, fact.name), ours, seen)
        # With a version, the server answers from its index of pods by node, not by a scan of etcd.
        query = {
            "fieldSelector": f"spec.nodeName={fact.name}",
            "resourceVersion": self._mirrors[PODS].watched_version,
        }
        async with self._turn:
            page = await self._api.get(PODS.path(), Page, "list", **query)
        direct = (PODS.decode(bytes(raw)).value for raw in page.items or ())
        return self._settle(
            fact, _room_users(direct) == _room_users(cluster.residents.get(fact.name, ())), seen
        )

    async def _sample(self, kind: ObjectKind) -> None:
        census = self._censuses[kind] = _Census(time.monotonic())
        page = await self._api.get(kind.path(), Page, "list", limit=1)
        metadata = page.metadata
        if metadata.remaining_item_count is not None or not metadata.next_page:
            census.version = ordinal(metadata.resource_version)
            census.count = len(page.items or ()) + (metadata.remaining_item_count or 0)
        items, subject = self._mirrors[kind].items or {}, Subject.NODE if kind is NODES else Subject.POD
        seen = time.monotonic()
        ours = {key: items[key] for key in random.sample(list(items), min(_SPOT_CHECKS, len(items)))}
        for key, direct in zip(
            ours, await asyncio.gather(*(self._read(kind, key) for key in ours)), strict=True
        ):
            self._agrees(Fact(subject, key), direct, ours, seen)

    async def _read(self, kind: ObjectKind, key: str) -> Any:
        if not all(re.fullmatch(r"\w[\w.-]*", part) for part in key.split("/", 1)):
            return None  # No object has such a name, and it must not steer a request.
        async with self._turn:
            raw = await self._api.find(kind.path(key))
        return raw and kind.decode(raw).value

    def _agrees(self, fact: Fact, direct: Any, ours: Mapping[str, Any], seen: float) -> bool:
        return self._settle(fact, compared(direct) == compared(ours.get(fact.name)), seen)

    def _settle(self, fact: Fact, agrees: bool, seen: float) -> bool:
        if agrees:
            self._disputed.pop(fact, None)
        else:
            self._disputed.setdefault(fact, seen)
        return agrees

    def _is_refuted(self, kind: ObjectKind, census: _Census) -> bool:
        later = sum(step for version, step in census.arrivals if version > census.version)
        return census.count is not None and len(self._mirrors[kind].items or ()) - later != census.count

    def _repair(self, kind: ObjectKind, missed: str) -> bool:
        """A list is costly, so the larger it is, the longer it must be since the last."""
        mirror, now = self._mirrors[kind], time.monotonic()
        if now < self._next_repair[kind]:
            return False
        self._next_repair[kind] = now + len(mirror.items or ()) / 500
        self._censuses.pop(kind, None)
        self._activity.repairs[kind.plural] += 1
        log.warning("our own watch of %s missed %s; listing them again", kind.plural, missed)
        mirror.list_again(f"our own watch of {kind.plural} missed {missed}, and they are being listed again")
        return True


def _room_users(pods: Iterable[Pod]) -> set[object]:
    return {compared(pod) for pod in pods if pod.uses_room}
