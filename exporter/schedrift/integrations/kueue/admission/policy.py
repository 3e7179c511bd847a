"""Kueue's side of `JobPolicy`."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property, partial
from itertools import product
from typing import Self, cast

from schedrift.checks.jobs.job import Job, Obstacle
from schedrift.checks.jobs.placer import Placer
from schedrift.checks.jobs.smallest_set import Ended, Outcome
from schedrift.checks.schedulers import Scheduler
from schedrift.integrations.kueue.admission import doubts, prospects, shortfalls
from schedrift.integrations.kueue.admission.cycles import Lines
from schedrift.integrations.kueue.admission.entries import Entry, entries
from schedrift.integrations.kueue.admission.flavors import assign
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.admission.queue_usage import queue_usages
from schedrift.integrations.kueue.queues import CLUSTER_QUEUES, LOCAL_QUEUES
from schedrift.integrations.kueue.usage import differences
from schedrift.integrations.kueue.workloads import (
    CONCURRENT_ADMISSION,
    REPLACED_SLICE,
    WORKLOADS,
    Reservation,
)
from schedrift.model import Fact, Pod, QueueUsage, Reason
from schedrift.model.words import some

_LATELY_SECONDS = 30


class KueueJobPolicy:
    def __init__(self, placer: Placer, scheduler: Scheduler) -> None:
        self._placer, self._cluster, self._name = placer, placer.snapshot.cluster, scheduler.name
        self._workloads = WORKLOADS.objects(self._cluster) or {}
        self._ledger = ledger = Ledger(self._cluster, placer.snapshot.nodes, placer.steps)
        self._entries = entries(ledger, scheduler.name)
        self.jobs: Sequence[Job] = self._entries
        self._would_get: dict[Job, Reservation] = {}
        self._rivals: dict[Hashable, list[Entry]] = defaultdict(list)
        in_line = [entry for entry in self._entries if entry.is_in_line]
        self._doubts = doubts.Doubts(ledger, in_line)
        for entry in in_line:
            self._rivals[self._arena(entry)].append(entry)
        with placer.steps.unbounded():
            ledger.add_ghosts(differences(self._cluster).values() if self._entries else ())
            ledger.keep()
            self._lines = {arena: Lines(each, ledger) for arena, each in self._rivals.items()}

    @classmethod
    def if_installed(cls, placer: Placer, schedulers: Sequence[Scheduler]) -> Self | None:
        return None if WORKLOADS.objects(placer.snapshot.cluster) is None else cls(placer, schedulers[0])

    def is_terminating(self, holder: str) -> bool:
        pod = self._cluster.pods.get(holder)
        return bool(pod and pod.status.terminating) and holder not in self._workloads

    def has_worked_lately(self, scheduler: str) -> bool:
        return self._last_reservation > (self._cluster.now or 0) - _LATELY_SECONDS

    def queues(self) -> Iterator[QueueUsage]:
        return queue_usages(self._ledger, self._entries, self._name)

    def queue_of(self, pod: Pod) -> str:
        return ""

    def likeness(self, job: Job) -> Hashable:
        entry = cast(Entry, job)
        workload, is_head = (
            entry.workload,
            entry.is_in_line and self._lines_of(entry).head(entry.queue) is entry,
        )
        if not entry.is_in_line or is_head:
            return entry
        # Its turn among the queues of a cohort depends on its priority and its age.
        turn = entry.order if self._has_strict_rival(entry) else None
        return entry.queue, workload.pod_sets, workload.answer_pieces, workload.unmodelled, turn

    def obstacles(self, job: Job) -> list[Obstacle]:
        entry = cast(Entry, job)
        if not entry.is_in_line:
            return list(entry.own_obstacles)
        found = [*self._obstacles(entry, self._lines_of(entry)), *self._of_unready_pods]
        answer = entry.workload.answer
        if "Pending the preemption of" in answer:
            found.insert(0, Obstacle(Reason.PREEMPTING, "Kueue is evicting other Workloads for it"))
        victims = self._victims.get(self._arena(entry)) if entry.queue in self._doubts.kept_heads else None
        if victims and not found:
            found.append(Obstacle(Reason.QUEUE, f"its queue stands still while Kueue evicts {some(victims)}"))
        # Kueue tries again only some seconds after a pod has left, so one instant cannot show starvation.
        if not found and self._cluster.is_saved and doubts.LACKS_ROOM.search(answer):
            words = (
                "Kueue last found no room in its topology, though there is some now; only a dump can show why"
            )
            found.append(Obstacle(Reason.RESOURCES, words))
        return found

    def can_ever_start(self, job: Job) -> bool | None:
        entry = cast(Entry, job)
        workload, reasons = entry.workload, {each.reason for each in entry.own_obstacles}
        if reasons:
            may_pass = workload.is_active and (
                workload.pause or workload.requeue_at or Reason.QUEUE not in reasons
            )
            return None if may_pass else False
        if workload.unmodelled:
            return None
        return prospects.can_ever_fit(entry, self._emptied)

    def together(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, list[Obstacle]]]:
        by_arena = defaultdict(list)
        for entry in cast(Sequence[Entry], jobs):
            by_arena[self._arena(entry)].append(entry)
        for arena, unblocked in by_arena.items():
            with self._ledger.trial():
                lines, wanted = Lines(self._rivals[arena], self._ledger), set(unblocked)
                for entry, reservation in lines.run():
                    if entry in wanted:
                        wanted.remove(entry)
                        self._would_get[entry] = reservation
                        yield entry, []
                for entry in (each for each in unblocked if each in wanted):
                    yield entry, self._obstacles(entry, lines) or [_LOSES_ITS_TURN]

    def attempt(self, job: Job, ended: Ended, thorough: bool) -> Outcome:
        """Kueue tries strict queues at once, and the others a second later. Holders end one by one."""
        entry, names = cast(Entry, job), sorted(ended)
        courses = [[names], [[each] for each in names], [[each] for each in reversed(names)], None]
        placings = (False, True) if self._arena(entry) is None else (False,)
        for course, places_badly in product(courses, placings) if thorough else [(courses[0], False)]:
            if not (outcome := self._attempt(entry, ended, course, places_badly=places_badly)).starts:
                break
        return outcome

    def doubt(self, job: Job) -> str | None:
        return next(self._doubts.about(cast(Entry, job), self._would_get[job]), None)

    def facts(self, job: Job) -> tuple[Fact, ...]:
        local_queue = cast(Entry, job).workload.local_queue
        return WORKLOADS.fact(job.key), LOCAL_QUEUES.fact(local_queue), CLUSTER_QUEUES.fact(job.queue)

    def _attempt(
        self, entry: Entry, ended: Ended, course: list[list[str]] | None, *, places_badly: bool
    ) -> Outcome:
        """With no course, all queues are tried at once."""
        ledger = self._ledger
        with ledger.trial():
            lines = Lines(
                (each for each in self._rivals[self._arena(entry)] if each.key not in ended),
                ledger,
                entry,
                places_badly=places_badly,
            )
            for step in course or [sorted(ended)]:
                for holder in step:
                    ledger.end(holder)
                if course and any(each is entry for each, _ in lines.run(strict_only=True)):
                    return Outcome(starts=True)
            if any(each is entry for each, _ in lines.run(sets_alike_aside=bool(course))):
                return Outcome(starts=True)
            return Outcome.of(self._obstacles(entry, lines) or [_LOSES_ITS_TURN])

    def _obstacles(self, entry: Entry, lines: Lines) -> list[Obstacle]:
        if entry.own_obstacles:
            return list(entry.own_obstacles)
        ledger, unmodelled = self._ledger, entry.workload.unmodelled
        unknown = [Obstacle(Reason.UNKNOWN, f"it depends on {unmodelled}")] if unmodelled else []
        if unmodelled in (REPLACED_SLICE, CONCURRENT_ADMISSION):
            return unknown  # Even what it asks of the quota is not known.
        found = [shortfalls.obstacle(entry, each, ledger) for each in assign(entry, ledger).shortfalls]
        if ledger.queues[entry.queue].is_strict:
            found[:0] = self._ahead(entry, lines)
        if not found and (claimants := lines.claimants(entry)):
            theirs = [
                shortfalls.obstacle(head, each, ledger)
                for head, assigned in claimants
                for each in assigned.shortfalls
            ]
            keys = [each.entry.key for each in claimants]
            words = f"its cohort keeps what is free for {some(keys)}, at the head of a StrictFIFO queue"
            found.append(_behind(words, keys, theirs))
        return found + unknown

    def _ahead(self, entry: Entry, lines: Lines) -> list[Obstacle]:
        queue, head = entry.queue, lines.head(entry.queue)
        if lines.has_ghost_ahead(queue):
            return [
                Obstacle(Reason.QUEUE, f"the StrictFIFO queue {queue} counts a Workload that does not exist")
            ]
        if head is None or head is entry or self._ledger.queues[queue].orders_by_usage:
            return []
        words = f"it is behind {head.key}, the head of the StrictFIFO queue {queue}"
        return [_behind(words, [head.key], self._obstacles(head, lines))]

    def _arena(self, entry: Entry | Reservation) -> Hashable:
        """Workloads compete within a tree of cohorts, and all that have a topology may compete for nodes."""
        root = self._ledger.accounts[entry.queue].root
        return None if root in self._roots_with_topologies else root

    def _lines_of(self, entry: Entry) -> Lines:
        return self._lines[self._arena(entry)]

    def _has_strict_rival(self, entry: Entry) -> bool:
        return bool(self._strict_queues[self._arena(entry)] - {entry.queue})

    @cached_property
    def _strict_queues(self) -> dict[Hashable, set[str]]:
        queues = self._ledger.queues
        return {
            arena: {one.queue for one in each if queues[one.queue].is_strict}
            for arena, each in self._rivals.items()
        }

    @cached_property
    def _roots_with_topologies(self) -> set[object]:
        ledger = self._ledger
        return {
            each.root
            for each in ledger.accounts.values()
            if any(flavor in ledger.topologies for flavor, _ in each.quotas)
        }

    @cached_property
    def _of_unready_pods(self) -> list[Obstacle]:
        is_blocked = any(entry.workload.awaits_ready_pods for entry in self._entries)
        if not (is_blocked and (unready := self._doubts.unready)):
            return []
        return [Obstacle(Reason.QUEUE, f"Kueue admits nothing until the pods of {some(unready)} are ready")]

    @cached_property
    def _victims(self) -> dict[Hashable, list[str]]:
        by_arena = defaultdict(list)
        for key, held in sorted(self._ledger.reservations.items()):
            if held.queue in self._ledger.accounts and self._workloads[key].is_evicted:
                by_arena[self._arena(held)].append(key)
        return by_arena

    @cached_property
    def _last_reservation(self) -> int:
        return max((each.reserved_at or 0 for each in self._workloads.values()), default=0)

    @cached_property
    def _emptied(self) -> Ledger:
        return Ledger(self._cluster, self._placer.snapshot.nodes, self._placer.steps, is_emptied=True)


_LOSES_ITS_TURN = Obstacle(Reason.QUEUE, "other Workloads of its cohort claim the quota at its turn")


def _behind(words: str, waiting: Sequence[str], theirs: Sequence[Obstacle]) -> Obstacle:
    """Either those that wait ahead start, or they are ended."""
    holders = (name for each in theirs for name in each.holders)
    can_start = theirs and all(each.holders for each in theirs)
    enough = [*theirs[0].enough()] if can_start else []
    return Obstacle(
        Reason.QUEUE, words, tuple(dict.fromkeys((*waiting, *holders))), partial(list, enough or waiting)
    )
