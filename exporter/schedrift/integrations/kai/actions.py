"""KAI's actions that evict. Each looks for victims that make room for a gang, and moves those that it can."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, combinations
from typing import NamedTuple

from schedrift.integrations.kai.accounting import charged
from schedrift.integrations.kai.configuration import CONSOLIDATION, PREEMPT, RECLAIM, Settings
from schedrift.integrations.kai.fair_shares import FairShares
from schedrift.integrations.kai.queues import Queues
from schedrift.integrations.kai.resources import POD_GROUPS, priority_of
from schedrift.model import Pod, PodSpec, Ref
from schedrift.model.resources import resources, total
from schedrift.scheduling import Gang, Unit, World
from schedrift.scheduling.node_choices import packing

# Among so many victims, each set of up to three is tried.
FEW_VICTIMS = 12


class Victim(NamedTuple):
    """A gang's minimum, or one pod beyond it."""

    job: Ref
    queue: str
    priority: int
    pods: Sequence[Pod]
    is_spare: bool

    @property
    def charged(self) -> Counter[str]:
        return charged((pod.spec, 1) for pod in self.pods)


class Actions:
    def __init__(self, world: World, queues: Queues, settings: Settings) -> None:
        self.settings, self.queues, self._world = settings, queues, world

    def holders(self, job: Unit) -> list[Victim]:
        """The other work of the job's node pool, in the order in which KAI would take it."""
        world, by_job = self._world, defaultdict[Ref, list[Pod]](list)
        world.steps.spend(5 * len(self._running))
        for pod in (*filter(world.is_on_a_node, self._running), *world.assumed):
            ref = world.holder_of(pod) if world.is_assumed(pod) else POD_GROUPS.ref(pod.own_group_key)
            if ref and ref != job.ref and ref.kind == POD_GROUPS.group_kind:
                by_job[ref].append(pod)
        groups, pool, found = self.queues.groups, self.queues.groups[job.ref.key].pool, list[Victim]()
        for ref in sorted(by_job, key=lambda ref: (-(groups[ref.key].created or 0), ref)):
            group, pods = groups[ref.key], by_job[ref]
            if group.pool == pool and self.queues.ancestry(group.queue):
                victim = partial(Victim, ref, group.queue, priority_of(group, world.cluster))
                found += (victim([pod], True) for pod in pods[group.min_member :])
                found.append(victim(pods[: group.min_member], False))
        return sorted(found, key=lambda victim: victim.priority)

    def ground(self, action: str, job: Unit, victim: Victim, shares: FairShares) -> str | None:
        """What spares a holder from the action, if anything does."""
        if not self.queues.is_preemptible(self.queues.groups[victim.job.key]):
            return "preemptibility"
        if action == PREEMPT and victim.priority >= job.priority:
            return "priority"
        own, other = shares.branches(job.queue, victim.queue)
        if action == RECLAIM and not shares.gives_up(other, {}, own, requests_of(job)):
            return "share"
        return "runtime" if action != CONSOLIDATION and self._is_young(action, victim, other) else None

    def candidates(self, action: str, job: Unit, shares: FairShares) -> list[Victim]:
        is_preemptible = self.queues.is_preemptible(self.queues.groups[job.ref.key])
        requests = requests_of(job)
        is_over_quota = any(
            one.account.is_of_quota for one in self.queues.breaches(self.queues.groups[job.ref.key], requests)
        )
        if is_over_quota or (action == CONSOLIDATION and not is_preemptible):
            return []
        if action == RECLAIM and shares.beyond_its_share(job.queue, requests):
            return []
        holders = (
            one
            for one in self.holders(job)
            if action == CONSOLIDATION or (one.queue == job.queue) == (action == PREEMPT)
        )
        return [victim for victim in holders if not self.ground(action, job, victim, shares)]

    def solve(
        self, action: str, job: Unit, candidates: Sequence[Victim], shares: FairShares
    ) -> Sequence[Victim]:
        """The first set of victims that KAI would accept. Nothing changes."""
        if not (candidates and self.would_fit(job, candidates)) or (
            action == CONSOLIDATION and not self._has_room_in_all(job)
        ):
            return ()
        few = candidates[:FEW_VICTIMS]
        prefixes = (candidates[:number] for number in range(4, len(candidates) + 1))
        for victims in chain(*(combinations(few, number) for number in (1, 2, 3)), prefixes):
            if self._keeps_gangs_whole(victims, candidates) and self._accepts(action, job, victims, shares):
                return victims
        return ()

    def would_fit(self, job: Unit, victims: Sequence[Victim]) -> bool:
        with self._world.journal.trial():
            return self.carry_out(job, victims, moves=False) is not None

    def carry_out(self, job: Unit, victims: Sequence[Victim], *, moves: bool = True) -> list[Victim] | None:
        """Returns the victims that find no other room, or None if the job does not fit."""
        world = self._world
        for pod in self._leaving:
            world.take_off(pod)
        units = [self.adopted(victim) for victim in victims]
        for victim in victims:
            self.charge(victim.job, victim.charged, -1)
            for pod in victim.pods:
                world.evict(pod, job)
        wanted = [
            pod_set.sample
            for pod_set, number in zip(job.gang.pod_sets, job.gang.needed, strict=True)
            for _ in range(number)
        ]
        if not self._place(job, wanted):
            return None
        pairs = sorted(
            zip(victims, units, strict=True), key=lambda pair: (pair[0].is_spare, -pair[0].priority)
        )
        return [victim for victim, unit in pairs if not (moves and self._place(unit, victim.pods))]

    def adopted(self, victim: Victim) -> Unit:
        """The unit that waits for the victim's pods once their owner has made them again."""
        if not (unit := self._world.unit_of(victim.pods[0])):
            unit = Unit(
                ref=victim.job,
                scheduler=victim.pods[0].spec.scheduler,
                queue=victim.queue,
                created=self.queues.groups[victim.job.key].created,
                priority=victim.priority,
                has_minimum=victim.is_spare,
                gang=Gang(self._world.pod_sets(victim.pods), len(victim.pods)),
                pods=victim.pods,
            )
            self._world.adopt(unit)
        return unit

    def charge(self, job: Ref, requests: Mapping[str, int], sign: int) -> None:
        self.queues.charge(job.key, requests, sign)
        self._world.journal.record(partial(self.queues.charge, job.key, requests, -sign))

    def shares(self, job: Unit, waiting: Sequence[Unit]) -> FairShares:
        world, asked = self._world, defaultdict[str, Counter[str]](Counter)
        world.steps.spend(10 * len(waiting) + 100 * len(self.queues.by_name))
        for unit in (unit for unit in waiting if unit.is_job and unit.ref not in world.ended):
            specs = [pod.spec for pod in unit.pods][sum(world.placed.get(unit, ())) :]
            for name in self.queues.ancestry(unit.queue):
                asked[name].update(charged((spec, 1) for spec in specs))
        return FairShares(
            self.queues, self._capacity(job.scheduler), asked, self.queues.groups[job.ref.key].pool
        )

    def _capacity(self, scheduler: str) -> Counter[str]:
        """What the ready nodes offer, less what other schedulers have placed on them."""
        snapshot = self._world.snapshot
        nodes = (
            self._world.schedulers.offered(scheduler) & ~snapshot.nodes.not_ready & ~snapshot.nodes.cordoned
        )
        whole = {name: snapshot.allocatable_index(name).total(nodes) for name in snapshot.nodes.resources}
        capacity = charged([(PodSpec(scheduler, resources(whole)), 1)])
        classes = self._world.cluster.equivalence_classes
        capacity.subtract(
            charged((pod.spec, len(pods)) for pod, pods in classes if pod.spec.scheduler != scheduler)
        )
        return capacity

    def _accepts(self, action: str, job: Unit, victims: Sequence[Victim], shares: FairShares) -> bool:
        with self._world.journal.trial():
            homeless = self.carry_out(job, victims, moves=action != PREEMPT)
        if homeless is None or action == CONSOLIDATION:
            return homeless == []
        return action == PREEMPT or shares.allows(
            job.queue, requests_of(job), ((one.queue, one.charged) for one in homeless)
        )

    def _place(self, unit: Unit, pods: Sequence[Pod]) -> bool:
        """Places them all, within the bounds of their queue, or none."""
        world, requests = self._world, charged((pod.spec, 1) for pod in pods)
        if any(self.queues.breaches(self.queues.groups[unit.ref.key], requests)):
            return False
        samples, placed = (
            [one.sample for one in unit.gang.pod_sets],
            list(world.placed.get(unit) or [0] * len(unit.gang.pod_sets)),
        )
        with world.journal.trial() as trial:
            for sample in map(world.sample, pods):
                position = samples.index(sample) if sample in samples else 0
                if not world.place(unit, position, [sample], packing):
                    return False
                placed[position] += 1
            world.journal.put(world.placed, unit, tuple(placed))
            self.charge(unit.ref, requests, 1)
            trial.keep()
        return True

    def _has_room_in_all(self, job: Unit) -> bool:
        snapshot, nodes = self._world.snapshot, self._world.schedulers.offered(job.scheduler)
        leaving = total(pod.spec.requests for pod in self._leaving)
        asked = job.gang.least_requests.items()
        return all(
            amount <= snapshot.free_index(name).total(nodes) + leaving.get(name, 0) for name, amount in asked
        )

    def _keeps_gangs_whole(self, victims: Sequence[Victim], candidates: Sequence[Victim]) -> bool:
        """A gang's minimum goes only after all of its spare pods."""
        ending = {victim.job for victim in victims if not victim.is_spare}
        return all(victim in victims for victim in candidates if victim.job in ending)

    def _is_young(self, action: str, victim: Victim, other: str) -> bool:
        started, by_name = self.queues.groups[victim.job.key].last_start, self.queues.by_name
        if action == PREEMPT:
            stated = [by_name[name].preempt_min_runtime for name in self.queues.ancestry(victim.queue)]
        else:
            stated = [by_name[name].reclaim_min_runtime for name in self.queues.ancestry(other)]
        usual = self.settings.preempt_min_runtime if action == PREEMPT else self.settings.reclaim_min_runtime
        least = next((seconds for seconds in stated if seconds is not None), usual)
        if not least or victim.is_spare:
            return False
        is_new = self._world.is_assumed(victim.pods[0])
        return is_new or (started is not None and not self._world.cluster.is_past(started + least))

    @cached_property
    def _running(self) -> list[Pod]:
        pods = (
            pod for key in self.queues.groups for pod in self._world.cluster.pods_by_own_group.get(key, ())
        )
        return [pod for pod in pods if pod.uses_room and not pod.status.terminating]

    @property
    def _leaving(self) -> list[Pod]:
        return self._world.cluster.terminating


def requests_of(job: Unit) -> Counter[str]:
    return charged(zip((pod_set.sample.spec for pod_set in job.gang.pod_sets), job.gang.needed, strict=True))
