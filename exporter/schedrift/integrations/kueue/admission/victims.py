"""The Workloads that Kueue would preempt, in the classical way or by fair sharing."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.admission.quotas import Account
from schedrift.integrations.kueue.amounts import FlavorResource
from schedrift.integrations.kueue.configuration import FINAL_SHARE
from schedrift.integrations.kueue.queues import ANY, LOWER_PRIORITY, NEVER, PreemptionPolicies
from schedrift.integrations.kueue.workloads import WORKLOADS, Reservation, Workload
from schedrift.model import LAST_TIME, Ref


class Need(NamedTuple):
    usage: Mapping[FlavorResource, int]
    # Only the users of these can be victims.
    lacking: Collection[FlavorResource]
    has_room: Callable[[], bool] = lambda: True


@dataclass
class Preemptor:
    ledger: Ledger
    # Without fair sharing there are none.
    strategies: Sequence[str]
    # These take the place of some queues' own, to see what a change would do.
    policies: Mapping[str, PreemptionPolicies] = field(default_factory=dict)
    # These Workloads got their quota in the simulation, at these made-up times.
    reserved_at: dict[Ref, int] = field(default_factory=dict)

    def policies_of(self, queue: str) -> PreemptionPolicies:
        return self.policies.get(queue) or self.ledger.queues[queue].preemption or PreemptionPolicies()

    def preempts_to_borrow(self, queue: str) -> bool:
        policies = self.policies_of(queue)
        return policies.while_borrowing != NEVER or (bool(self.strategies) and policies.reclaim != NEVER)

    def workload(self, ref: Ref) -> Workload:
        return (WORKLOADS.objects(self.ledger.cluster) or {})[ref.key]

    def note_reservation(self, ref: Ref) -> None:
        self.ledger.journal.put(self.reserved_at, ref, max(self.reserved_at.values(), default=LAST_TIME) + 1)

    def may_take(self, entry: Entry, holder: Ref, policy: str) -> bool:
        other = self.workload(holder)
        if policy in (NEVER, ANY):
            return policy == ANY
        is_newer = other.priority == entry.priority and (other.queued or 0) > (entry.workload.queued or 0)
        return other.priority < entry.priority or (is_newer and policy != LOWER_PRIORITY)

    def victims(self, entry: Entry, need: Need) -> list[Ref]:
        """There are none unless they make it fit."""
        policies, account = self.policies_of(entry.queue), self.ledger.accounts[entry.queue]
        if policies.within_queue == policies.reclaim == NEVER:
            return []
        if any(need.usage.get(key, 0) > self._most_within_reach(entry, key) for key in need.lacking):
            return []
        candidates: dict[Ref, str] = {}
        for queue, users in self.ledger.users(account, need.lacking).items():
            policy = policies.within_queue if queue == entry.queue else policies.reclaim
            if policy != NEVER and (
                queue == entry.queue or self.ledger.accounts[queue].borrows(need.lacking)
            ):
                self.ledger.steps.spend(3 * len(users))
                candidates |= {user: queue for user in users if self.may_take(entry, user, policy)}
        ranks = {user: self._rank(user, queue == entry.queue) for user, queue in candidates.items()}
        ordered = {
            user: self.ledger.accounts[candidates[user]] for user in sorted(ranks, key=ranks.__getitem__)
        }
        search = (_ByShares if self.strategies else _Classical)(self, entry, need, ordered)
        return search.run() if ordered else []

    def is_out_of_reach(self, entry: Entry) -> bool:
        """Whether some pod set would lack quota in every flavor, whatever it evicted."""
        groups = () if entry.own_parts else self.ledger.queues[entry.queue].groups
        self.ledger.steps.spend(10 * len(entry.workload.pod_sets) * sum(len(one.flavors) for one in groups))
        return any(
            all(
                any(
                    pod_set.least * amount > max(self._most_within_reach(entry, (flavor, name)), 0)
                    for name in group.resources
                    if (amount := pod_set.requests.get(name))
                )
                for flavor in group.flavors
            )
            for pod_set in entry.workload.pod_sets
            for group in groups
            if group.flavors
        )

    def _most_within_reach(self, entry: Entry, key: FlavorResource) -> int:
        """No evictions could leave it more. This is quick, and settles most of a long backlog."""
        policies, account = self.policies_of(entry.queue), self.ledger.accounts[entry.queue]
        most = self.ledger.available(account, key)
        for queue, policy in ((entry.queue, policies.within_queue), (None, policies.reclaim)):
            if policy != NEVER:
                priorities, totals = self._by_priority(account, key, queue)
                below = bisect_left(priorities, entry.priority + (policy != LOWER_PRIORITY))
                most += totals[-1 if policy == ANY else below]
        return most

    def _by_priority(
        self, account: Account, key: FlavorResource, queue: str | None
    ) -> tuple[list[int], list[int]]:
        """The priorities in a queue, or else in all that borrow, and what the first 0, 1, 2... hold."""
        ledger, place = self.ledger, (account.root, key, queue)
        if place not in ledger.known:
            by_queue, accounts = ledger.held_in_tree(account, key), ledger.accounts
            names = (
                [queue] if queue else [one for one in by_queue if accounts[one].borrows(accounts[one].used)]
            )
            held = [pair for name in names for pair in by_queue.get(name, {}).items()]
            ledger.steps.spend(len(held) + (0 if queue else len(by_queue)))
            ranked = sorted((self.workload(ref).priority, amount) for ref, amount in held)
            ledger.known[place] = (
                [one[0] for one in ranked],
                [*accumulate((one[1] for one in ranked), initial=0)],
            )
        found: tuple[list[int], list[int]] = ledger.known[place]
        return found

    def is_leaving(self, ref: Ref) -> bool:
        return self.workload(ref).is_evicted and ref not in self.reserved_at

    def _rank(self, ref: Ref, is_own: bool) -> tuple[bool, bool, int, int, str]:
        workload = self.workload(ref)
        reserved_at = self.reserved_at.get(ref) or workload.reserved_at or LAST_TIME
        return not self.is_leaving(ref), is_own, workload.priority, -reserved_at, workload.uid


class _Search:
    def __init__(
        self, preemptor: Preemptor, entry: Entry, need: Need, candidates: Mapping[Ref, Account]
    ) -> None:
        """The candidates are in Kueue's order, each with its queue."""
        self._preemptor, self._entry, self._need, self._candidates = preemptor, entry, need, candidates
        self._ledger, self._account = preemptor.ledger, preemptor.ledger.accounts[entry.queue]

    def _fits(self, *, may_borrow: bool = True) -> bool:
        account = self._account
        self._ledger.steps.spend(5 * len(self._need.usage))
        return (
            all(
                amount <= account.available(key)
                and (may_borrow or account.used[key] + amount <= account.pooled[key])
                for key, amount in self._need.usage.items()
            )
            and self._need.has_room()
        )

    def _until_it_fits(self, chosen: Iterator[Ref], *, may_borrow: bool = True) -> list[Ref]:
        """Each is removed before the next is chosen. The needless are then spared, the last first."""
        ledger, removed = self._ledger, dict[Ref, Reservation]()
        with ledger.journal.trial():
            for victim in chosen:
                removed[victim] = ledger.reservations[victim]
                ledger.end(victim)
                if self._fits(may_borrow=may_borrow):
                    break
            else:
                return []
            for victim in reversed([*removed][:-1]):
                ledger.reserve(victim, removed[victim])
                if self._fits(may_borrow=may_borrow):
                    del removed[victim]
                else:
                    ledger.end(victim)
        return [*removed]

    def _branches(self, other: Account) -> tuple[list[Account], list[Account]]:
        """The parts of the two paths that are below the lowest cohort which they share."""
        own = self._account.path
        return [one for one in own if one not in other.path], [one for one in other.path if one not in own]


class _Classical(_Search):
    def run(self) -> list[Ref]:
        account, lacking = self._account, self._need.lacking
        policies = self._preemptor.policies_of(account.name)
        others = {
            ref: queue
            for ref, queue in self._candidates.items()
            if queue is not account and self._borrows(queue)
        }
        due = {ref for ref, queue in others.items() if self._is_due_at(len(self._branches(queue)[0]))}
        own = (ref for ref, queue in self._candidates.items() if queue is account)
        ordered = sorted(
            [*others, *own], key=lambda ref: (not self._preemptor.is_leaving(ref), ref not in due)
        )
        is_under_quota = all(account.used[key] < account.pooled[key] for key in lacking)
        if not others or (policies.while_borrowing == NEVER and not is_under_quota):
            attempts = [True]
        else:
            attempts = [False, True] if policies.while_borrowing == NEVER and not due else [True, False]

        def is_valid(ref: Ref, may_borrow: bool) -> bool:
            if ref not in others:
                return True
            priority = self._preemptor.workload(ref).priority
            is_low = priority < self._entry.priority and (
                policies.threshold is None or priority <= policies.threshold
            )
            is_allowed = ref in due or not may_borrow or (policies.while_borrowing != NEVER and is_low)
            return is_allowed and self._borrows(others[ref])

        for may_borrow in attempts:
            chosen = (ref for ref in ordered if is_valid(ref, may_borrow))
            if victims := self._until_it_fits(chosen, may_borrow=may_borrow):
                return victims
        return []

    def _borrows(self, queue: Account) -> bool:
        return all(account.borrows(self._need.lacking) for account in self._branches(queue)[1])

    def _is_due_at(self, levels: int) -> bool:
        """Whether the request is within the own quota of its queue, or of a cohort, in so many levels."""
        left = dict(self._need.usage)
        for account in self._account.path[:levels]:
            if all(account.used[key] + amount <= account.pooled[key] for key, amount in left.items()):
                return True
            unused = {key: max(account.kept_back(key) - account.used[key], 0) for key in left}
            left = {key: max(amount - unused[key], 0) for key, amount in left.items()}
        return False


class _ByShares(_Search):
    def run(self) -> list[Ref]:
        return self._until_it_fits(self._chosen())

    def _chosen(self) -> Iterator[Ref]:
        strategy, *second = self._preemptor.strategies
        with self._as_if_admitted():
            is_within_quota = not self._account.borrows(self._need.lacking)
        lines, passed_over = self._by_queue(self._candidates), []
        while queue := self._next_queue(lines):
            while lines[queue]:
                ref = lines[queue].pop(0)
                if queue is self._account or is_within_quota or self._is_fair(queue, ref, strategy):
                    yield ref
                    break
                passed_over.append(ref)
        lines = self._by_queue(passed_over if second else ())
        while queue := self._next_queue(lines):
            if self._is_fair(queue, ref := lines.pop(queue)[0], second[0]):
                yield ref

    def _by_queue(self, refs: Collection[Ref]) -> dict[Account, list[Ref]]:
        lines: dict[Account, list[Ref]] = {}
        for ref in refs:
            lines.setdefault(self._candidates[ref], []).append(ref)
        return lines

    def _next_queue(self, lines: Mapping[Account, list[Ref]]) -> Account | None:
        """From the root down, the branch with the largest share gives the next victim."""
        with self._as_if_admitted():
            queues = [
                queue
                for queue, line in lines.items()
                if line and all(account.borrows(account.pooled) for account in self._branches(queue)[1])
            ]
            self._ledger.steps.spend(20 * len(queues))
            order = [*self._candidates]
            return max(
                sorted(queues, key=lambda queue: order.index(lines[queue][0])),
                key=lambda queue: [(account.share, account is not queue) for account in reversed(queue.path)],
                default=None,
            )

    def _is_fair(self, queue: Account, ref: Ref, strategy: str) -> bool:
        (*_, own), (*_, other) = self._branches(queue)
        with self._as_if_admitted():
            if strategy != FINAL_SHARE:
                return own.share < other.share
            own_share = own.share
            self._ledger.end(ref)
            return own_share <= other.share

    @contextmanager
    def _as_if_admitted(self) -> Iterator[None]:
        with self._ledger.journal.trial():
            usage = tuple((*key, amount) for key, amount in self._need.usage.items())
            self._ledger.reserve(None, Reservation(self._account.name, usage))
            yield
