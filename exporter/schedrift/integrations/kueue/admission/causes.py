"""Why Kueue preempts nothing for a Workload that lacks quota or room."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from math import ceil

from msgspec.structs import replace

from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.flavors import Assignment, assign_with_retries
from schedrift.integrations.kueue.admission.victims import Preemptor
from schedrift.integrations.kueue.amounts import FlavorResource
from schedrift.integrations.kueue.queues import ANY, LOWER_PRIORITY, NEVER
from schedrift.model import Cause, Ref, WordedCause
from schedrift.model.resources import describe, number
from schedrift.model.words import some
from schedrift.scheduling.preemption import least_priority, listed, not_enough, outranked


class Causes:
    """Each holder of what the Workload lacks is put under the causes that spare it."""

    def __init__(self, entry: Entry, refused: Assignment, preemptor: Preemptor) -> None:
        self._entry, self._preemptor, ledger = entry, preemptor, preemptor.ledger
        self._account, self._policies = ledger.accounts[entry.queue], preemptor.policies_of(entry.queue)
        self._lacking = dict(self._within_reach(refused))
        users = {queue: refs for queue, refs in ledger.users(self._account, self._lacking).items() if refs}
        ledger.steps.spend(300 + 3 * sum(map(len, users.values())))
        self._own = users.pop(entry.queue, set())
        own_path = self._account.path
        self._within_quota = {
            queue: refs
            for queue, refs in users.items()
            if not all(
                one.borrows(self._lacking) for one in ledger.accounts[queue].path if one not in own_path
            )
        }
        self._borrowers = {
            ref for queue, refs in users.items() if queue not in self._within_quota for ref in refs
        }

    def __iter__(self) -> Iterator[WordedCause]:
        policies, preemptor = self._policies, self._preemptor
        allowed = [
            *(ref for ref in self._own if preemptor.may_take(self._entry, ref, policies.within_queue)),
            *(ref for ref in self._borrowers if preemptor.may_take(self._entry, ref, policies.reclaim)),
        ]
        found = [*self._off(), *self._priority(), *self._of_shares(allowed)]
        yield from found
        if not found or (allowed and all(cause.cause is not Cause.MUST_BORROW for cause in found)):
            yield not_enough(allowed)

    def _within_reach(self, refused: Assignment) -> Iterator[tuple[FlavorResource, int]]:
        """What it lacks in the flavors that could hold it if they were empty."""
        for shortfall in refused.shortfalls:
            for offer in (offer for offer in shortfall.offers if not offer.mismatch):
                names = shortfall.resources if offer.lacks_room else offer.lacking
                needed = {(offer.flavor, name): offer.lacking.get(name, 0) for name in names}
                if all(
                    amount <= self._account.available(key, if_empty=True) for key, amount in needed.items()
                ):
                    yield from needed.items()

    def _off(self) -> Iterator[WordedCause]:
        queue = f"ClusterQueue {self._entry.queue}"
        for field, holders, policy in (
            ("withinClusterQueue", self._own, self._policies.within_queue),
            ("reclaimWithinCohort", self._borrowers, self._policies.reclaim),
        ):
            if holders and policy == NEVER:
                message = f"preemption.{field} of {queue} is Never, which spares {listed(holders)}"
                yield WordedCause(
                    Cause.OFF, message, f"set preemption.{field} of {queue} to {LOWER_PRIORITY}"
                )

    def _priority(self) -> Iterator[WordedCause]:
        entry, preemptor, stated = self._entry, self._preemptor, self._policies
        within, reclaim = (
            LOWER_PRIORITY if one == NEVER else one for one in (stated.within_queue, stated.reclaim)
        )
        spared = [ref for ref in self._own if not preemptor.may_take(entry, ref, within)]
        spared += (ref for ref in self._borrowers if not preemptor.may_take(entry, ref, reclaim))
        turned_on = {entry.queue: replace(stated, within_queue=within, reclaim=reclaim)}
        relaxed = dataclasses.replace(preemptor, policies=turned_on)

        def is_enough(priority: int) -> bool:
            return assign_with_retries(
                dataclasses.replace(entry, priority=priority), preemptor.ledger, relaxed
            ).succeeds

        if spared and not is_enough(entry.priority):
            enough = least_priority((preemptor.workload(ref).priority for ref in spared), is_enough)
            yield outranked(entry.priority, spared, enough, "its WorkloadPriorityClass")

    def _of_shares(self, allowed: Collection[Ref]) -> Iterator[WordedCause]:
        queue, policies, is_fair = self._entry.queue, self._policies, bool(self._preemptor.strategies)
        # It would use this much once the Workloads of its own queue that it may evict were gone.
        beyond = {
            key: amount
            for key, needed in self._lacking.items()
            if (amount := needed + self._kept(key, allowed)) > self._account.pooled[key]
        }
        is_own_beyond = any(needed > self._account.pooled[key] for key, needed in self._lacking.items())
        if beyond and (
            self._borrowers or (self._own and is_own_beyond and not self._preemptor.preempts_to_borrow(queue))
        ):
            (flavor, name), amount = next(iter(beyond.items()))
            message = (
                f"ClusterQueue {queue} would use {describe(name, amount)} of {flavor}, "
                f"and its nominalQuota is {number(name, self._account.pooled[flavor, name])}"
            )
            if is_fair and policies.reclaim != NEVER:
                limit = "fair sharing then lets it take only from queues with a larger share"
                yield WordedCause(Cause.WITHIN_SHARE, f"{message}; {limit}", _raising(queue, beyond))
            else:
                yield WordedCause(
                    Cause.MUST_BORROW, f"{message}; {self._borrowing_rule}", _raising(queue, beyond)
                )
        if self._within_quota:
            holders = [ref for refs in self._within_quota.values() for ref in refs]
            owners = some(self._within_quota)
            yield WordedCause(
                Cause.WITHIN_SHARE,
                f"what {listed(holders)} holds is within the nominalQuota of ClusterQueue {owners}, "
                "or of a cohort above",
            )

    @property
    def _borrowing_rule(self) -> str:
        policies = self._policies
        if policies.while_borrowing == NEVER:
            return "preemption.borrowWithinCohort.policy is Never, so it does not preempt in order to borrow"
        threshold = (
            "" if policies.threshold is None else f", up to the maxPriorityThreshold of {policies.threshold}"
        )
        despite = ", whatever reclaimWithinCohort says" * (policies.reclaim == ANY)
        return f"in order to borrow it takes only lower priorities{threshold}{despite}"

    def _kept(self, key: FlavorResource, evicted: Collection[Ref]) -> int:
        usages = (self._preemptor.ledger.reservations[ref].usage for ref in evicted if ref in self._own)
        return self._account.used[key] - sum(
            amount for usage in usages for *its, amount in usage if (*its,) == key
        )


def _raising(queue: str, amounts: Mapping[FlavorResource, int]) -> str:
    flavor = next(iter(amounts))[0]
    figures = (describe(name, amount, ceil) for (its, name), amount in amounts.items() if its == flavor)
    return f"raise the nominalQuota of {flavor} in ClusterQueue {queue} to {' and '.join(figures)}"
