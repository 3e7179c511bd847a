"""Kueue's policy. It admits Workloads against quota, and leaves their pods to another scheduler."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from schedrift.integrations.kueue import pods
from schedrift.integrations.kueue.admission import admitted, overtaking, prospects
from schedrift.integrations.kueue.admission.cycles import PendingQueues
from schedrift.integrations.kueue.admission.doubts import Doubts
from schedrift.integrations.kueue.admission.entries import Entry, entries
from schedrift.integrations.kueue.admission.entry_blockers import EntryBlockers
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.admission.preemption import KueuePreemption
from schedrift.integrations.kueue.admission.queue_usage import queue_usages
from schedrift.integrations.kueue.configuration import STRATEGIES
from schedrift.integrations.kueue.queues import (
    CLUSTER_QUEUES,
    COHORTS,
    FLAVORS,
    LOCAL_QUEUES,
    PENDING,
    TOPOLOGIES,
)
from schedrift.integrations.kueue.usage import differences
from schedrift.integrations.kueue.workloads import WORKLOADS, Reservation
from schedrift.model import Cause, Fact, JobState, Pod, Preemption, QueueUsage, Reason, Ref, WordedCause
from schedrift.scheduling import Blocker, Choices, Gang, Policy, Scheduler, Unit, World
from schedrift.scheduling.policy import Assigned, by_queue
from schedrift.scheduling.preemption import NO_PREEMPTION, Eviction, unknown

_LATELY_SECONDS = 30


class _Variant(NamedTuple):
    # Kueue tries strict queues at once, and the others a second later, unless it is about to try all anyway.
    tries_all_at_once: bool
    # Other Workloads get the nodes of a topology where they hinder the target most.
    places_badly: bool
    # This picks one of the lists of strategies that fair sharing may have.
    strategies: int


_VARIANTS = [
    _Variant(at_once, badly, strategies)
    for strategies in range(len(STRATEGIES))
    for at_once in (False, True)
    for badly in (False, True)
]


class KueuePolicy(Policy[Unit]):
    places_pods = False

    def __init__(self, world: World, schedulers: Sequence[Scheduler], pods: Sequence[Pod]) -> None:
        super().__init__(world, schedulers, pods)
        self.has_queues, self._name = WORKLOADS.objects(self.cluster) is not None, schedulers[0].name
        self._pending: dict[Hashable, PendingQueues] = {}
        self._would_get: dict[Unit, Reservation] = {}

    def jobs(self) -> list[Unit]:
        suspended = admitted.suspended(self.cluster, self._name)
        if not self.has_queues:
            return list(suspended)
        return [*self._entries, *admitted.with_unplaced_pods(self.world, self._name), *suspended]

    def reserve(self) -> None:
        if self.has_queues and self._entries:
            self._ledger.add_ghosts(differences(self.cluster).values())
            self._pending = {
                arena: PendingQueues(rivals, self._ledger) for arena, rivals in self._rivals.items()
            }

    def queues(self) -> Iterator[QueueUsage]:
        return queue_usages(self._ledger, self._entries, self._name) if self.has_queues else iter(())

    def blockers(self, job: Unit, variant: int | None = None) -> list[Blocker]:
        if not isinstance(job, Entry) or not job.is_in_line:
            return list(job.own_blockers) or (self.gang_fit.blockers(job) if job.gang.pod_sets else [])
        if self.runs(job):
            return []
        found = self._blockers.in_line(job, self._pending[self.arena(job)])
        if variant is not None:
            return found
        return self._blockers.with_last_answer(job, found, self._preemption.under_way(job))

    def equivalence_key(self, job: Unit) -> Hashable:
        if not (isinstance(job, Entry) and job.is_in_line):
            return job
        if self._pending[self.arena(job)].head(job.queue) is job or job.workload.keeps_the_head:
            return job
        # Its turn among the queues of a cohort depends on its priority and its age.
        workload = job.workload
        turn = job.rank if self._strict_queues[self.arena(job)] - {job.queue} else None
        return (
            job.queue,
            workload.pod_sets,
            workload.answer_pieces,
            workload.unmodelled,
            workload.replaces,
            turn,
        )

    def inputs(self) -> Iterator[tuple[Hashable, dict[Unit, object]]]:
        if not self.has_queues:
            return
        ledger, held = self._ledger, defaultdict[Hashable, list[object]](list)
        for ref, workload in self._preemption.holders.items():
            held[ledger.arena(ledger.reservations[ref].queue)] += ref, workload
        for name, queue in ledger.queues.items():
            if name in ledger.accounts:
                drift = ledger.ghosts.get(name)
                ghosts = drift and (*drift.withheld.items(), drift.excess(PENDING))
                stated = replace(queue, counts=None, reserved=())
                held[ledger.arena(name)] += name, stated, ghosts, name in self._doubts.kept_heads
        common = (
            *((*(kind.objects(self.cluster) or {}).items(),) for kind in (COHORTS, FLAVORS, TOPOLOGIES)),
            (self._name, self.schedulers[0].config, self.cluster.is_saved, *ledger.unattributed),
            (*(tuple(one.strategies) for one in self._preemption.preemptors), self._blockers.awaited),
        )

        def own(entry: Entry) -> object:
            is_preempting = entry.uid in self._preemption.leaving_for
            return entry.workload, entry.queue, entry.own_blockers, is_preempting, *entry.pods

        for arena, rivals in (pair for pair in self._rivals.items() if pair[0] is not None):
            heads = filter(None, map(self._pending[arena].head, sorted(self._strict_queues[arena])))
            shared = common, *held[arena], *((head.ref, own(head)) for head in heads)
            yield shared, {entry: own(entry) for entry in rivals}

    def can_ever_start(self, job: Unit) -> bool | None:
        if job.state is JobState.SUSPENDED:
            is_live = not self.cluster.is_saved
            is_new = is_live and not self.cluster.is_past((job.created or 0) + _LATELY_SECONDS)
            return None if is_new else False
        if not isinstance(job, Entry):
            # The pods of many a job run one after another, so one that fits is enough.
            one_pod = dataclasses.replace(job, gang=Gang(job.gang.pod_sets, 1))
            return bool(job.running) or self.emptied.could_fit(one_pod)
        workload, reasons = job.workload, {blocker.reason for blocker in job.own_blockers}
        if reasons:
            may_pass = workload.is_active and (
                workload.pause or workload.requeue_at or Reason.QUEUE not in reasons
            )
            return None if may_pass else False
        fits = None if workload.unmodelled else prospects.can_ever_fit(job, self._emptied_ledger)
        samples = prospects.lacking_only_nodes(job, self._emptied_ledger) if fits is False else []
        return None if samples and all(map(self.world.schedulers.may_get_a_node, samples)) else fits

    def without_nodes(self, job: Unit) -> Iterable[Pod]:
        if isinstance(job, Entry) and job.is_in_line and self._ledger.topologies:
            return prospects.lacking_only_nodes(job, self._ledger)
        return super().without_nodes(job)

    def to_get_pods(self, job: Unit) -> str:
        return "" if job.is_admitted else "start a node of its flavor yourself"

    def doubt(self, job: Unit) -> Blocker | None:
        assert isinstance(job, Entry)
        doubts = self._doubts.about(job, self._would_get[job])
        return next((Blocker(Reason.UNKNOWN, why) for why in doubts), None)

    def evidence(self, job: Unit) -> tuple[Fact, ...]:
        assert isinstance(job, Entry)
        local_queue = LOCAL_QUEUES.fact(job.workload.local_queue)
        return WORKLOADS.fact(job.ref.key), local_queue, CLUSTER_QUEUES.fact(job.queue)

    def is_only_behind(self, job: Unit) -> bool:
        return not (job.last_refusal or self.cluster.is_past(self._last_reservation + _LATELY_SECONDS))

    def cost(self, job: Unit, ended: Collection[Ref]) -> tuple[int, ...]:
        """A Workload that may preempt is not told to end an admitted one in place of using that right."""
        may_preempt = isinstance(job, Entry) and job.is_in_line and self._preemption.is_on_in(job.queue)
        return self.world.holders.cost(job.queue, ended, self._preemption.holders if may_preempt else ())

    def known_fault(self, job: Unit) -> str:
        assert isinstance(job, Entry)
        if not (flavor := self._doubts.passed_over(job, self._would_get[job])):
            return ""
        return (
            f"It fits the flavor {flavor}, which Kueue passes over for a full one. "
            "That is a fault before 0.18.5 and 0.19.1, and a restart does not help. Upgrade Kueue, or remove "
            f"`preference: PreemptionOverBorrowing` from flavorFungibility of ClusterQueue {job.queue}."
        )

    def gate_blocker(self, pod: Pod) -> Blocker | None:
        return pods.gate_blocker(pod, self.cluster)

    @cached_property
    def may_preempt(self) -> bool:
        return self.has_queues and self._preemption.is_on

    def preemption(self, unit: Unit) -> Preemption:
        if any(blocker.reason is Reason.UNKNOWN for blocker in unit.own_blockers):
            return unknown(unit.own_blockers[0].message)
        if isinstance(unit, Entry) and unit.is_in_line:
            return self._preemption.verdict(unit, self._pending[self.arena(unit)])
        return NO_PREEMPTION

    def causes(self, unit: Unit) -> Iterable[WordedCause]:
        if isinstance(unit, Entry) and unit.is_in_line:
            return self._preemption.causes(unit, self._pending[self.arena(unit)])
        # A Workload that has its quota needs nothing more of Kueue.
        held = (blocker for blocker in unit.own_blockers if blocker.reason is Reason.QUEUE)
        return (WordedCause(Cause.NOT_ADMITTED, one.message, one.change or None) for one in held)

    def preemption_key(self, unit: Unit) -> object:
        if not (isinstance(unit, Entry) and self.may_preempt):
            return super().preemption_key(unit)
        return super().preemption_key(unit), unit.workload.queued, unit.workload.has_unsure_place

    def evictions(self) -> Iterable[Eviction]:
        return self._preemption.evictions() if self.has_queues else ()

    def lines(self) -> Iterable[Sequence[Unit]]:
        entries = (entry for entry in self._entries if entry.is_in_line) if self.has_queues else ()
        return by_queue(entry for entry in entries if not self._ledger.queues[entry.queue].orders_by_usage)

    def may_start_before(self, other: Unit, job: Unit) -> bool:
        if isinstance(other, Entry) and isinstance(job, Entry):
            return other.is_in_line and overtaking.may_overtake(other, job, self._ledger)
        return bool(other.gang.pod_sets) and other.scheduler != self._name

    def room_beside(self, job: Unit, others: Sequence[Unit]) -> tuple[int, Sequence[int]]:
        entries = [other for other in others if isinstance(other, Entry)]
        if not isinstance(job, Entry) or len(entries) < len(others):
            return super().room_beside(job, others)
        return overtaking.room_beside(job, entries, self._strict_queues[self.arena(job)], self._ledger)

    def assigned(self, job: Unit) -> Sequence[Assigned]:
        flavors, chosen = self._ledger.flavors, self._pending[self.arena(job)].assignments[job].flavors
        return [
            Assigned(name, pods, flavors[one].labels, flavors[one].tolerations) for name, pods, one in chosen
        ]

    def runs(self, unit: Unit) -> bool:
        return unit.ref in self._ledger.reservations if isinstance(unit, Entry) else super().runs(unit)

    def arena(self, unit: Unit) -> Hashable:
        if isinstance(unit, Entry) and unit.is_in_line:
            return self._ledger.arena(unit.queue)
        return None if unit.is_admitted else unit.queue

    def choices(self, target: Unit, *, thorough: bool) -> Iterator[Choices]:
        if target.is_admitted:
            yield from super().choices(target, thorough=thorough)
            return
        for position, variant in enumerate(_VARIANTS[: 4 * len(self._preemption.preemptors)]):
            directions = (0, 1, -1) if thorough and not variant.tries_all_at_once else (0,)
            is_usual = not (variant.tries_all_at_once or variant.places_badly)
            if is_usual or (thorough and (self.arena(target) is None or not variant.places_badly)):
                yield from (
                    Choices(target, variant=position, direction=direction) for direction in directions
                )

    def turns(self, units: Sequence[Unit], choices: Choices, *, is_settled: bool) -> Iterator[Unit]:
        world, ledger, target, variant = self.world, self._ledger, choices.target, _VARIANTS[choices.variant]
        if not isinstance(target, Entry | None):
            yield target
            return
        arena = self.arena(target or units[0])
        for pod in world.assumed if arena is None and is_settled else ():
            ledger.add_pod(pod, world.holder_of(pod))
        rivals, evicted = self._rivals.get(arena, []), self._preemption.requeued
        if evicted:
            rivals = sorted(
                {one.ref: one for one in (*evicted.values(), *rivals)}.values(), key=lambda one: one.place
            )
        waiting = (entry for entry in rivals if not (entry.ref in world.ended or self.runs(entry)))
        evictor = self._preemption.evictor(variant.strategies) if choices.preempts else None
        pending = PendingQueues(waiting, ledger, target, places_badly=variant.places_badly, evictor=evictor)
        world.journal.put(self._pending, arena, pending)
        early = pending.run(strict_only=True) if target and not variant.tries_all_at_once else ()
        late = pending.run(sets_alike_aside=not variant.tries_all_at_once) if is_settled else ()
        for entry, reservation in chain(early, late):
            world.journal.add(world.admitted, entry)
            if evictor:
                evictor.preemptor.note_reservation(entry.ref)
            elif not target:
                self._would_get[entry] = reservation
            yield entry

    def release(self, holder: Ref) -> None:
        self._ledger.end(holder)

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self.cluster, self.world.snapshot.nodes, self.world.steps, self.world.journal)

    @cached_property
    def _preemption(self) -> KueuePreemption:
        return KueuePreemption(self.world, self._ledger, self.schedulers[0], self._entries)

    @cached_property
    def _emptied_ledger(self) -> Ledger:
        return Ledger(
            self.cluster, self.world.snapshot.nodes, self.world.steps, self.world.journal, is_emptied=True
        )

    @cached_property
    def _entries(self) -> list[Entry]:
        return entries(self._ledger, self._name)

    @cached_property
    def _rivals(self) -> dict[Hashable, list[Entry]]:
        by_arena = defaultdict(list)
        for entry in (entry for entry in self._entries if entry.is_in_line):
            by_arena[self.arena(entry)].append(entry)
        return by_arena

    @cached_property
    def _strict_queues(self) -> dict[Hashable, set[str]]:
        queues, rivals = self._ledger.queues, self._rivals.items()
        return {
            arena: {one.queue for one in waiting if queues[one.queue].is_strict} for arena, waiting in rivals
        }

    @cached_property
    def _doubts(self) -> Doubts:
        return Doubts(self._ledger, [entry for entry in self._entries if entry.is_in_line])

    @cached_property
    def _blockers(self) -> EntryBlockers:
        return EntryBlockers(self._ledger, self._doubts, self._entries)

    @cached_property
    def _last_reservation(self) -> int:
        workloads = (WORKLOADS.objects(self.cluster) or {}).values()
        return max((workload.reserved_at or 0 for workload in workloads), default=0)
