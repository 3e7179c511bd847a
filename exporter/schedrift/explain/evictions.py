"""Who was preempted for whom, and what work was lost."""

import re
from collections import defaultdict
from collections.abc import Iterator

from schedrift.model import Departure, LostWork, Pod, PreemptedBy, Ref, kinds
from schedrift.scheduling import Unit
from schedrift.scheduling.engine import Engine
from schedrift.scheduling.preemption import Eviction

# The API server ends a generated name with five of these characters.
_GENERATED = re.compile(r"-[bcdfghjklmnpqrstvwxz2456789]{5}$")
# An Event is written within so many seconds of the eviction, and a controller makes a new pod within so many.
_EVENT_DELAY, _REPLACEMENT_DELAY = 60, 600


class Evictions:
    def __init__(self, engine: Engine) -> None:
        self._holders, self._history = engine.world.holders, engine.world.cluster.history
        self._pods = engine.world.cluster.pods
        self._all = [
            (policy.schedulers[0].names[0], eviction)
            for policy in engine.policies
            for eviction in policy.evictions()
        ]
        self._latest: dict[Ref, Eviction] = {}
        for _, eviction in sorted(self._all, key=lambda pair: pair[1].at):
            self._latest[eviction.victim] = eviction
            if eviction.part != eviction.victim.key or eviction.victim.kind == kinds.POD:
                for key in (eviction.part, _GENERATED.sub("-", eviction.part)):
                    self._latest[Ref(key, kinds.POD)] = eviction

    def of_unit(self, unit: Unit) -> PreemptedBy | None:
        if not self._latest:
            return None
        own = self._latest.get(unit.ref) if unit.is_job else None
        # An earlier job may have had the same name.
        if own and own.at >= (unit.created or 0):
            return self._worded(own, own.victim.key)
        of_pods = filter(None, map(self.of_pod, unit.pods))
        return next((found for found in of_pods if not unit.is_job or found.at >= (unit.created or 0)), None)

    def of_pod(self, pod: Pod) -> PreemptedBy | None:
        """A pod that waits was made in the place of the victim, with its name or with one generated alike."""
        for key in (pod.key, _GENERATED.sub("-", pod.key)) if self._latest else ():
            found = self._latest.get(Ref(key, kinds.POD))
            if found and -_EVENT_DELAY // 10 <= (pod.created or found.at) - found.at <= _REPLACEMENT_DELAY:
                return self._worded(found, found.part)
        return None

    def of_departed(self) -> dict[str, PreemptedBy]:
        """By key, the victims that are pods, and are terminating or gone."""
        parts = (eviction for ref, eviction in self._latest.items() if ref == (eviction.part, kinds.POD))
        return {
            eviction.part: self._worded(eviction, eviction.part)
            for eviction in parts
            if eviction.part not in self._pods or self._pods[eviction.part].status.terminating
        }

    def lost_work(self) -> Iterator[LostWork]:
        """An Event counts only if our own watch saw the victim leave at that time."""
        departures = defaultdict[str, list[Departure]](list)
        for departure in (*self._history.departures, *self._history.releases) if self._all else ():
            departures[departure.key].append(departure)
        for scheduler, (victim, part, queue, why, at, _) in self._all:
            seen = min(departures.get(part, ()), key=lambda departure: abs(departure.at - at), default=None)
            if seen and abs(seen.at - at) <= _EVENT_DELAY:
                seconds = max(seen.at - (seen.started or seen.at), 0)
                work = tuple(
                    (name, amount * seconds) for name, amount in seen.requests.items() if name != "pods"
                )
                job = _GENERATED.sub("", victim.key) if victim.kind == kinds.POD else victim.key
                yield LostWork(scheduler, queue, job, why, seen.at, part, work)

    def _worded(self, eviction: Eviction, victim: str) -> PreemptedBy:
        preemptor, owner = eviction.preemptor, None
        if preemptor and self._holders.exists(preemptor):
            job = self._holders.job_of(self._pods[preemptor.key]) if preemptor.kind == kinds.POD else None
            preemptor = job or preemptor
            owner = self._holders.describe(preemptor).owner
        return PreemptedBy(preemptor.key if preemptor else None, owner, eviction.why, eviction.at, victim)
