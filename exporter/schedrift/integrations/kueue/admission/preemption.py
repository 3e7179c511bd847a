"""Whether Kueue preempts for a Workload, what it is preempting, and what it has preempted."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property

from schedrift.cluster.api_resources import PREEMPTED
from schedrift.integrations.kueue.admission.admitted import queue_of
from schedrift.integrations.kueue.admission.causes import Causes
from schedrift.integrations.kueue.admission.cycles import Evictor, PendingQueues
from schedrift.integrations.kueue.admission.entries import Entry, requeued
from schedrift.integrations.kueue.admission.flavors import assign_with_retries
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.admission.victims import Preemptor
from schedrift.integrations.kueue.configuration import STRATEGIES, Settings
from schedrift.integrations.kueue.queues import NEVER
from schedrift.integrations.kueue.workloads import WORKLOADS, Workload, preemptor_uid
from schedrift.model import Cause, Preemption, Reason, Ref, Why, WordedCause
from schedrift.model.words import duration, quoted
from schedrift.scheduling import Blocker, Scheduler, World, names
from schedrift.scheduling.nominees import STUCK_AFTER_SECONDS
from schedrift.scheduling.preemption import NO_PREEMPTION, Eviction, evicts, listed, unknown


class KueuePreemption:
    def __init__(self, world: World, ledger: Ledger, scheduler: Scheduler, entries: Iterable[Entry]) -> None:
        self._world, self._ledger, self._scheduler = world, ledger, scheduler
        self._workloads = WORKLOADS.objects(world.cluster) or {}
        self._entries = {entry.ref: entry for entry in entries if entry.is_in_line}
        self._settings = scheduler.config if isinstance(scheduler.config, Settings) else None
        # Kueue writes a share in the status of each queue exactly if fair sharing is on.
        is_fair = any(queue.shares_fairly for queue in ledger.queues.values())
        stated = [self._settings.strategies] if self._settings and self._settings.strategies else STRATEGIES
        # Where the strategies are not known, each is tried.
        self.preemptors = [Preemptor(ledger, strategies) for strategies in (stated if is_fair else [()])]
        # These Workloads were preempted in the simulation.
        self.requeued: dict[Ref, Entry] = {}

    @cached_property
    def is_on(self) -> bool:
        return any(map(self.is_on_in, self._ledger.queues))

    def verdict(self, entry: Entry, pending: PendingQueues) -> Preemption:
        if self._ledger.queues[entry.queue].preemption is None:
            return unknown("the capture does not have the policies of its queue")
        if not self.is_on_in(entry.queue) or entry.own_blockers or self._is_behind(entry, pending):
            return NO_PREEMPTION
        trying = () if self.preemptors[0].is_out_of_reach(entry) else self.preemptors
        victims = {assign_with_retries(entry, self._ledger, one).victims for one in trying} or {()}
        if doubt := next(self._doubts(entry, is_possible=any(victims)), None):
            return unknown(doubt)
        if any(victims) and not all(victims):
            return unknown(
                f"it depends on the strategies of fair sharing: {quoted(self._scheduler.config_problem)}"
            )
        is_foreseen = (
            len({frozenset(one) for one in victims}) == 1
            and not self._ledger.queues[entry.queue].orders_by_usage
        )
        return evicts(min(victims) if is_foreseen else None) if all(victims) else NO_PREEMPTION

    def causes(self, entry: Entry, pending: PendingQueues) -> Iterator[WordedCause]:
        if self._is_behind(entry, pending):
            queue = f"ClusterQueue {entry.queue}"
            change = f"set queueingStrategy of {queue} to BestEffortFIFO"
            yield WordedCause(
                Cause.NOT_ADMITTED, f"Kueue tries only the head of the StrictFIFO {queue}", change
            )
        if not (refused := assign_with_retries(entry, self._ledger, self.preemptors[0])).succeeds:
            yield from Causes(entry, refused, self.preemptors[0])

    def under_way(self, entry: Entry) -> Blocker | None:
        """A victim is stuck once it has kept its quota for long after the grace of its last pod."""
        victims = self.leaving_for.get(entry.uid, [])
        if not (victims or "Pending the preemption of" in entry.workload.answer):
            return None
        # It may also wait for Workloads that were evicted for another cause.
        victims = victims or [
            ref
            for refs in self.leaving_for.values()
            for ref in refs
            if self._arena(ref) == self._ledger.arena(entry.queue)
        ]
        overdue = {ref: self._world.cluster.read_clock() - self._due_to_leave(ref) for ref in victims}
        words = "Kueue is evicting other Workloads for it"
        if not (stuck := tuple(ref for ref in victims if overdue[ref] > STUCK_AFTER_SECONDS)):
            return Blocker(Reason.PREEMPTING, words, victims=tuple(victims))
        return Blocker(
            Reason.PREEMPTING,
            (
                f"{words}, and ",
                names(*stuck),
                f" has kept its quota for {duration(max(overdue.values()))} too long",
            ),
            change=f"see that the pods of {listed(stuck)} end and its controller runs, or delete its job",
            victims=tuple(victims),
            stuck=stuck,
        )

    def evictions(self) -> Iterator[Eviction]:
        """A Workload tells of its preemption until it has quota again, and an Event after that."""
        cluster, by_uid = self._world.cluster, {}
        events = [
            event for event in PREEMPTED.about(WORKLOADS.group_kind, cluster) if event.key in self._workloads
        ]
        told = [
            (event.key, preemptor_uid(event.message), "in the ClusterQueue" in event.message, event.at)
            for event in events
        ]
        for key, workload in self._workloads.items():
            by_uid[workload.uid] = WORKLOADS.ref(key)
            if workload.preempted and workload.evicted_at:
                uid, reason = workload.preempted
                told.append((key, uid, reason == "InClusterQueue", workload.evicted_at))
        for key, uid, is_within_queue, at in told:
            why, queue = (
                Why.PRIORITY if is_within_queue else Why.RECLAIM,
                queue_of(self._workloads[key], cluster),
            )
            yield Eviction(WORKLOADS.ref(key), key, queue, why, at, by_uid.get(uid) if uid else None)

    def evictor(self, variant: int) -> Evictor:
        return Evictor(self.preemptors[variant], self._evict)

    def _evict(self, victim: Ref, preemptor: Entry) -> Entry | None:
        queue, workload = self._ledger.reservations[victim].queue, self._workloads[victim.key]
        self._ledger.end(victim)
        self._world.note_victim(victim, preemptor)
        if victim not in self.requeued and workload.pod_sets and not self._ledger.queues[queue].closure:
            entry = self._entries.get(victim) or requeued(victim, workload, queue)
            self._world.journal.put(self.requeued, victim, entry)
        return self.requeued.get(victim)

    def is_on_in(self, queue: str) -> bool:
        policies = self.preemptors[0].policies_of(queue)
        return not policies.within_queue == policies.reclaim == NEVER

    def _is_behind(self, entry: Entry, pending: PendingQueues) -> bool:
        queue = self._ledger.queues[entry.queue]
        is_second = pending.head(entry.queue) is not entry or pending.has_ghost_ahead(entry.queue)
        return queue.is_strict and is_second and not queue.orders_by_usage

    def _doubts(self, entry: Entry, *, is_possible: bool) -> Iterator[str]:
        queue, workload = self._ledger.queues[entry.queue], entry.workload
        arena = self._ledger.arena(entry.queue)
        if workload.unmodelled:
            yield f"it depends on {workload.unmodelled}"
        if self._settings and self._settings.changed_gates:
            yield f"it depends on the feature gate {self._settings.changed_gates[0]}"
        unread = (held.queue for held in self._ledger.unattributed if held.queue in self._ledger.accounts)
        if arena in map(self._ledger.arena, unread):
            yield "it depends on a Workload that could not be read"
        if not is_possible:
            return
        if workload.has_unsure_place or (queue.is_strict and queue.orders_by_usage):
            yield "it depends on an order that Kueue's configuration sets"
        if "preemption, but it's gated" in workload.answer or workload.awaits_ready_pods:
            yield f"Kueue holds it back: {quoted(workload.answer, 200)}"
        if (
            workload.answer
            and not queue.is_strict
            and self._last_reservation[arena] >= (workload.created or 0)
        ):
            yield "Kueue may have refused it before others got quota, and tries again only once some is freed"

    def _due_to_leave(self, victim: Ref) -> int:
        graces = (pod.status.grace_end or 0 for pod in self._world.holders.pods(victim))
        return max([self._workloads[victim.key].evicted_at or self._world.cluster.now or 0, *graces])

    def _arena(self, holder: Ref) -> Hashable:
        return self._ledger.arena(queue_of(self._workloads[holder.key], self._world.cluster))

    @cached_property
    def holders(self) -> dict[Ref, Workload]:
        held = ((key, workload) for key, workload in self._workloads.items() if workload.held)
        return {
            WORKLOADS.ref(key): one
            for key, one in held
            if one.held and one.held.queue in self._ledger.accounts
        }

    @cached_property
    def leaving_for(self) -> Mapping[str, list[Ref]]:
        """The evicted Workloads that still hold quota, by the UID of their preemptor."""
        leaving = defaultdict(list)
        for ref, workload in self.holders.items():
            if workload.is_evicted:
                leaving[workload.preempted[0] if workload.preempted else "none"].append(ref)
        return leaving

    @cached_property
    def _last_reservation(self) -> Mapping[Hashable, int]:
        latest = defaultdict[Hashable, int](int)
        for ref, workload in self.holders.items():
            latest[self._arena(ref)] = max(latest[self._arena(ref)], workload.reserved_at or 0)
        return latest
