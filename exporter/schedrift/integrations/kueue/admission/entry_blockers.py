"""What keeps out a Workload that is in line in its queue."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from schedrift.integrations.kueue.admission import prospects, shortfalls
from schedrift.integrations.kueue.admission.cycles import PendingQueues
from schedrift.integrations.kueue.admission.doubts import LACKS_ROOM, Doubts
from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.flavors import assign, replaced_slice
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.workloads import CONCURRENT_ADMISSION, REPLACED_SLICE, WORKLOADS
from schedrift.model import Reason, Ref
from schedrift.scheduling import Blocker, Cost, names
from schedrift.scheduling.blocker import joined


class EntryBlockers:
    def __init__(self, ledger: Ledger, doubts: Doubts, entries: Sequence[Entry]) -> None:
        self._ledger, self._doubts = ledger, doubts
        is_blocked = any(entry.workload.awaits_ready_pods for entry in entries)
        # Kueue admits nothing until the pods of these are ready.
        self.awaited = doubts.unready if is_blocked else frozenset()
        self._evicted: dict[Hashable, list[Ref]] = defaultdict(list)
        for key, workload in (WORKLOADS.objects(ledger.cluster) or {}).items():
            if workload.is_evicted and workload.held and workload.held.queue in ledger.accounts:
                self._evicted[ledger.arena(workload.held.queue)].append(WORKLOADS.ref(key))

    def in_line(self, entry: Entry, pending: PendingQueues) -> list[Blocker]:
        if entry.own_blockers:
            return list(entry.own_blockers)
        ledger, unmodelled = self._ledger, entry.workload.unmodelled
        unknown = [Blocker(Reason.UNKNOWN, f"it depends on {unmodelled}")] if unmodelled else []
        if unmodelled == REPLACED_SLICE and replaced_slice(entry, ledger):
            unknown = []
        elif unmodelled in (REPLACED_SLICE, CONCURRENT_ADMISSION):
            return unknown  # Even what it asks of the quota is not known.
        assigned = assign(entry, ledger)
        found = [shortfalls.blocker(entry, shortfall, ledger) for shortfall in assigned.shortfalls]
        if ledger.queues[entry.queue].is_strict:
            found[:0] = self._ahead(entry, pending)
        if not found and (claimants := pending.claimants(entry)):
            theirs = [
                shortfalls.blocker(head, one, ledger) for head, got in claimants for one in got.shortfalls
            ]
            heads = [head.ref for head, _ in claimants]
            found.append(
                _behind(
                    "its cohort keeps what is free for ", heads, ", at the head of a StrictFIFO queue", theirs
                )
            )
        return found + unknown

    def with_last_answer(
        self, entry: Entry, found: list[Blocker], preempting: Blocker | None
    ) -> list[Blocker]:
        """Adds what holds only for as long as nothing changes."""
        ledger, answer = self._ledger, entry.workload.answer
        if found and found[-1].reason is Reason.QUOTA:
            found[-1] = prospects.with_better_order(found[-1], entry, ledger)
        if self.awaited:
            found.append(
                Blocker(Reason.QUEUE, ("Kueue admits nothing until the pods of ", self.awaited, " are ready"))
            )
        found[:0] = filter(None, [preempting])
        is_kept = entry.queue in self._doubts.kept_heads
        victims = self._evicted.get(ledger.arena(entry.queue)) if is_kept else None
        if victims and not found:
            found.append(
                Blocker(Reason.QUEUE, ("its queue stands still while Kueue evicts ", names(*victims)))
            )
        # Kueue tries again only some seconds after a pod has left, so one instant cannot show starvation.
        if not found and ledger.cluster.is_saved and LACKS_ROOM.search(answer):
            words = (
                "Kueue last found no room in its topology, though there is some now; only a dump can show why"
            )
            found.append(Blocker(Reason.RESOURCES, words))
        return found

    def _ahead(self, entry: Entry, pending: PendingQueues) -> list[Blocker]:
        queue, head = entry.queue, pending.head(entry.queue)
        if pending.has_ghost_ahead(queue):
            words = f"the StrictFIFO queue {queue} counts a Workload that does not exist"
            return [Blocker(Reason.QUEUE, words)]
        if head is None or head is entry or self._ledger.queues[queue].orders_by_usage:
            return []
        # The key does not hold the pending queues, since they hold the ledger.
        if (found := self._ledger.known.get(place := (head, pending.token))) is None:
            after, theirs = f", the head of the StrictFIFO queue {queue}", self.in_line(head, pending)
            found = self._ledger.known[place] = _behind("it is behind ", [head.ref], after, theirs)
        return [found]


def _behind(before: str, ahead: Sequence[Ref], after: str, theirs: Sequence[Blocker]) -> Blocker:
    """Either those that wait ahead start, or they are ended."""

    def enough(cost: Cost) -> Sequence[Ref]:
        can_start = theirs and all(blocker.holders for blocker in theirs)
        return min(filter(None, (ahead, [*theirs[0].enough(cost)] if can_start else [])), key=cost)

    holders = joined([ahead, *(blocker.holders for blocker in theirs)])
    return Blocker(Reason.QUEUE, (before, names(*ahead), after), holders, enough)
