"""Which Workloads can get quota before another, and how much of it they take."""

from collections.abc import Collection, Mapping, Sequence
from math import ceil

from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.flavors import Mode, assign
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.model.resources import beyond, times, total


def may_overtake(other: Entry, entry: Entry, ledger: Ledger) -> bool:
    """One that is behind in the same queue goes first only if it fits where the entry does not."""
    queue = ledger.queues[entry.queue]
    if other.queue != entry.queue or other.place < entry.place or queue.orders_by_usage:
        return True
    # In a topology, what fits depends on the sizes of the pods.
    is_as_large = other.workload.pod_sets == entry.workload.pod_sets or (
        ledger.arena(entry.queue) is not None
        and not (entry.workload.pod_sets[1:] or any(group.flavors[1:] for group in queue.groups))
        and not beyond(entry.requests, _least(other))
    )
    return not (queue.is_strict or is_as_large)


def room_beside(
    entry: Entry, others: Sequence[Entry], strict_queues: Collection[str], ledger: Ledger
) -> tuple[int, list[int]]:
    """A share is the quota for the entry or, in a strict queue, for any Workload that is ahead of it."""
    queue, assigned = ledger.queues[entry.queue], assign(entry, ledger)
    has_choices = any(group.flavors[1:] for group in queue.groups)
    if (
        assigned.mode is not Mode.FITS
        or ledger.arena(entry.queue) is None
        or {*strict_queues} - {entry.queue}
        or (queue.is_strict and has_choices)
    ):
        return 1, [1] * len(others)
    ahead = [other.requests for other in others if queue.is_strict and other.queue == entry.queue]
    share = {
        (flavor, name): max([amount, *(requests.get(name, 0) for requests in ahead)])
        for flavor, name, amount in assigned.reservation.usage
        if amount > 0
    }
    if not share or any(requests.keys() - entry.requests.keys() for requests in ahead):
        return 1, [1] * len(others)
    shares = min(ledger.accounts[entry.queue].available(key) // amount for key, amount in share.items())
    asked = (
        {**other.requests, "pods": sum(one.count for one in other.workload.pod_sets)} for other in others
    )
    taken = [max(ceil(one.get(name, 0) / amount) for (_, name), amount in share.items()) for one in asked]
    return (shares, taken) if shares > 1 else (1, [1] * len(others))


def _least(entry: Entry) -> Mapping[str, int]:
    return total(times(pod_set.requests, pod_set.least) for pod_set in entry.workload.pod_sets)
