"""Kueue's cycles. Each takes the head of every queue, and admits those that still fit at their turn."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.flavors import Assignment, Mode, assign, assign_with_retries
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.admission.victims import Preemptor
from schedrift.integrations.kueue.queues import PENDING
from schedrift.integrations.kueue.workloads import Reservation
from schedrift.model import Ref
from schedrift.scheduling import Unit

_LOST_ITS_TURN = "no longer fits after processing another workload"
_REFUSED = Assignment(Mode.NO_FIT, 0, Reservation("", ()), ())


class Head(NamedTuple):
    entry: Entry
    assignment: Assignment


class Evictor(NamedTuple):
    preemptor: Preemptor
    # This takes a victim and its preemptor, and returns the victim as it waits again, if it does.
    evict: Callable[[Ref, Entry], Entry | None]


class PendingQueues:
    """The Workloads in line in some queues. Where Kueue's order is not known, `target` goes last."""

    def __init__(
        self,
        entries: Iterable[Entry],
        ledger: Ledger,
        target: Entry | None = None,
        *,
        places_badly: bool = False,
        evictor: Evictor | None = None,
    ) -> None:
        """With `places_badly`, all but the target get or claim the nodes where they hinder the most."""
        self._ledger, self._target, self._places_badly = ledger, target, places_badly
        self._evictor, self._preemptor = evictor, evictor.preemptor if evictor else None
        self._lines: dict[str, deque[Entry]] = {}
        self._refused: list[Entry] = []
        self.token = object()
        self.assignments: dict[Unit, Assignment] = {}
        retried: dict[str, Entry] = {}
        for entry in entries:
            self._lines.setdefault(entry.queue, deque()).append(entry)
            if target and entry is not target and _LOST_ITS_TURN in entry.workload.answer:
                retried.setdefault(entry.queue, entry)
        self._retried = [entry for entry in retried.values() if not ledger.queues[entry.queue].is_strict]
        ledger.steps.spend(sum(map(len, self._lines.values())))
        if (
            target
            and target in self._lines.get(target.queue, ())
            and ledger.queues[target.queue].orders_by_usage
        ):
            self._lines[target.queue].remove(target)
            self._lines[target.queue].append(target)

    def head(self, queue: str) -> Entry | None:
        return next(iter(self._lines.get(queue, ())), None)

    def has_ghost_ahead(self, queue: str) -> bool:
        ghosts = self._ledger.ghosts.get(queue)
        return bool(ghosts and ghosts.excess(PENDING) > 0 and self._ledger.queues[queue].is_strict)

    def run(
        self, *, strict_only: bool = False, sets_alike_aside: bool = True
    ) -> Iterator[tuple[Entry, Reservation]]:
        """Yields each Workload as it is admitted. Kueue tries the head of a strict queue again and again,
        and any other Workload once.
        """
        ledger = self._ledger
        if strict_only:
            yield from self._admit_the_retried()
        while heads := self._heads(
            [name for name in self._lines if ledger.queues[name].is_strict or not strict_only]
        ):
            admitted, _ = self._cycle(heads)
            refused = [
                entry
                for entry, assignment in heads
                if not ledger.queues[entry.queue].is_strict
                and (not assignment.succeeds or self._loses_its_chance(entry, admitted))
            ]
            if not (admitted or refused):
                return
            for entry in refused:
                self._set_aside(entry, with_its_like=sets_alike_aside)
            for entry, assignment in (head for head in admitted if not head.assignment.victims):
                self._lines[entry.queue].popleft()
                self.assignments[entry], taken = assignment, assignment.reservation
                is_placed_badly = self._places_badly and entry is not self._target
                ledger.reserve(entry.ref, self._at_worst(entry, taken) if is_placed_badly else taken)
                yield entry, assignment.reservation
            self._evict([head for head in admitted if head.assignment.victims])

    def _evict(self, preemptors: list[Head]) -> None:
        """All that was refused is tried again. A preemptor keeps the head of a best-effort queue."""
        if not (preemptors and self._evictor):
            return
        evict, first = self._evictor.evict, {entry for entry, _ in preemptors}
        victims = [evict(victim, entry) for entry, assignment in preemptors for victim in assignment.victims]
        waiting = [*filter(None, victims), *self._refused, *chain(*self._lines.values())]
        self._ledger.steps.spend(5 * len(waiting))
        self._lines, self._refused, queues = {}, [], self._ledger.queues
        for entry in sorted(
            waiting, key=lambda one: (one not in first or queues[one.queue].is_strict, one.place)
        ):
            self._lines.setdefault(entry.queue, deque()).append(entry)

    def claimants(self, entry: Entry) -> list[Head]:
        """The heads of strict queues that take away, in each cycle, what the entry would fit in."""
        others = [name for name in self._lines if name != entry.queue and self._ledger.queues[name].is_strict]
        waiting = [head for head in self._heads(others) if _claims(head.assignment)]
        admitted, claimants = self._cycle([*waiting, self._head(entry)]) if waiting else ([], [])
        return [] if admitted else claimants

    def _admit_the_retried(self) -> Iterator[tuple[Entry, Reservation]]:
        """A head that keeps losing its turn is also tried again and again, so it takes freed quota first."""
        for entry in [entry for entry in self._retried if entry in self._lines[entry.queue]]:
            if (assignment := assign(entry, self._ledger)).mode is Mode.FITS and not self.claimants(entry):
                self._lines[entry.queue].remove(entry)
                self._ledger.reserve(entry.ref, assignment.reservation)
                yield entry, assignment.reservation

    def _loses_its_chance(self, entry: Entry, admitted: list[Head]) -> bool:
        """After a lost turn Kueue tries only the later flavors, and none if it was nodes that were lost."""
        if entry is not self._target or any(head.entry is entry for head in admitted):
            return False
        groups = self._ledger.queues[entry.queue].groups
        return self._places_badly or any(group.flavors[1:] for group in groups)

    def _heads(self, queues: Collection[str]) -> list[Head]:
        heads = (self.head(name) for name in queues if not self.has_ghost_ahead(name))
        return [self._head(entry) for entry in heads if entry]

    def _head(self, entry: Entry) -> Head:
        """A retry comes a cycle late, so the target must not need one."""
        assigned = assign if entry is self._target else assign_with_retries
        return Head(entry, _REFUSED if entry.own_blockers else assigned(entry, self._ledger, self._preemptor))

    def _cycle(self, heads: list[Head]) -> tuple[list[Head], list[Head]]:
        """Returns those that are admitted or preempt, and those that claim quota which is not free."""
        ledger, admitted, claimants = self._ledger, list[Head](), list[Head]()
        with ledger.journal.trial():
            for entry, assignment in sorted(heads, key=self._turn):
                if assignment.victims:
                    admitted += [Head(entry, assignment)] * self._takes_the_place(assignment, admitted)
                elif _claims(assignment) and not ledger.queues[entry.queue].reclaims_any:
                    claim = self._claim(assignment)
                    # It also claims the nodes that it would get if all were empty, wherever those are.
                    hinders = self._places_badly or ledger.queues[entry.queue].is_strict
                    ledger.reserve(None, self._at_worst(entry, claim) if hinders else claim)
                    claimants.append(Head(entry, assignment))
                elif assignment.mode is Mode.FITS and self._has_quota(assignment.reservation):
                    if (admitted or claimants) and assignment.reservation.placements:
                        assignment = assign(entry, ledger)
                    if assignment.mode is Mode.FITS:
                        ledger.reserve(None, assignment.reservation)
                        admitted.append(Head(entry, assignment))
        return admitted, claimants

    def _takes_the_place(self, assignment: Assignment, earlier: list[Head]) -> bool:
        """For the rest of the cycle, a preemptor counts in the place of its victims."""
        if any(victim in head.assignment.victims for head in earlier for victim in assignment.victims):
            return False
        with self._ledger.journal.trial() as trial:
            for victim in assignment.victims:
                self._ledger.end(victim)
            if fits := self._has_quota(assignment.reservation):
                self._ledger.reserve(None, assignment.reservation)
                trial.keep()
        return fits

    def _turn(self, head: Head) -> tuple[object, ...]:
        (entry, assignment), ledger = head, self._ledger
        is_fair, is_target = ledger.queues[entry.queue].shares_fairly, entry is self._target
        # Shares are followed only to foresee preemptions, so that no finding rests on them.
        if not (is_fair and self._evictor):
            return is_fair and is_target, [assignment.borrowing], entry.rank, is_target
        keys = [(flavor, resource) for flavor, resource, _ in assignment.reservation.usage]
        with ledger.journal.trial():
            ledger.reserve(None, Reservation(entry.queue, assignment.reservation.usage))
            below_the_root = reversed(ledger.accounts[entry.queue].path[:-1])
            shares = [part for account in below_the_root for part in (account.borrows(keys), *account.share)]
        return is_target, shares, entry.rank, False

    def _has_quota(self, reservation: Reservation) -> bool:
        account = self._ledger.accounts[reservation.queue]
        return all(
            amount <= account.available((flavor, resource)) for flavor, resource, amount in reservation.usage
        )

    def _claim(self, assignment: Assignment) -> Reservation:
        """A head claims no more than its queue's own quota, or than its borrowing limit if it borrows."""
        account, usage = self._ledger.accounts[assignment.reservation.queue], []
        for flavor, resource, amount in assignment.reservation.usage:
            key = flavor, resource
            most = account.ceiling(key) if assignment.borrowing else account.pooled[key]
            usage.append((*key, amount if most is None else max(min(amount, most - account.used[key]), 0)))
        return Reservation(account.name, tuple(usage))

    def _at_worst(self, entry: Entry, reservation: Reservation) -> Reservation:
        topologies = self._ledger.topologies
        flavors = sorted({flavor for flavor, _, _ in reservation.usage if flavor in topologies})
        placements = (
            topologies[one].worst_placement(pod_set) for one in flavors for pod_set in entry.workload.pod_sets
        )
        return Reservation(reservation.queue, reservation.usage, tuple(placements))

    def _set_aside(self, entry: Entry, *, with_its_like: bool) -> None:
        line, like = self._lines[entry.queue], (entry.workload.priority, entry.workload.pod_sets)
        self._refused.append(line.popleft())
        # Those that follow it directly are enough to keep a long line of replicas cheap.
        while with_its_like and line and (line[0].workload.priority, line[0].workload.pod_sets) == like:
            self._refused.append(line.popleft())


def _claims(assignment: Assignment) -> bool:
    return assignment.mode is not Mode.NO_FIT and not assignment.succeeds
