"""Puts in words what a Workload lacks, and finds who holds it."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from schedrift.checks.jobs.job import Obstacle, covering
from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.flavors import Offer, Shortfall
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.admission.quotas import Account
from schedrift.integrations.kueue.amounts import FlavorResource
from schedrift.model import Reason
from schedrift.model.resources import describe, number
from schedrift.model.words import count, first, some


class _Lack(NamedTuple):
    reason: Reason
    words: str
    holders: tuple[str, ...] = ()
    enough: tuple[str, ...] = ()


def obstacle(entry: Entry, shortfall: Shortfall, ledger: Ledger) -> Obstacle:
    """Any one flavor would do, so they all make one obstacle."""
    lead = f"for the pod set {shortfall.pod_set.name}, " if entry.workload.pod_sets[1:] else ""
    if not shortfall.offers:
        words = f"{lead}ClusterQueue {entry.queue} has no quota of {some(shortfall.resources)}"
        if entry.workload.has_stated_requests:
            return Obstacle(Reason.QUOTA, words)
        return Obstacle(Reason.UNKNOWN, f"{words}, which Kueue may be set to ignore")
    by_flavor = [list(_lacks(entry, shortfall, offer, ledger)) for offer in shortfall.offers]
    hopeful = [lacks for lacks in by_flavor if all(each.holders for each in lacks)]
    hopeful.sort(key=lambda lacks: sum(len(each.enough) or 1000 for each in lacks))
    # A flavor that is not for such pods at all says the least.
    by_flavor.sort(
        key=lambda lacks: (lacks not in hopeful, lacks[0].reason not in (Reason.QUOTA, Reason.RESOURCES))
    )
    is_unknown = any(lacks[0].reason is Reason.UNKNOWN for lacks in by_flavor)
    return Obstacle(
        Reason.UNKNOWN if is_unknown else by_flavor[0][0].reason,
        lead + first(["; ".join(each.words for each in lacks) for lacks in by_flavor], 4, "; "),
        tuple(dict.fromkeys(name for lacks in hopeful for each in lacks for name in each.holders)),
        partial(list, [name for lacks in hopeful[:1] for each in lacks for name in each.enough]),
    )


def _lacks(entry: Entry, shortfall: Shortfall, offer: Offer, ledger: Ledger) -> Iterator[_Lack]:
    if offer.mismatch:
        yield _Lack(offer.mismatch[0], f"the flavor {offer.flavor} {offer.mismatch[1]}")
    for resource, needed in offer.lacking.items():
        yield _of_quota(ledger.accounts[entry.queue], (offer.flavor, resource), needed, ledger)
    if offer.lacks_room:
        topology, pod_set, pods = ledger.topologies[offer.flavor], shortfall.pod_set, shortfall.pods
        within = f" within one {pod_set.required_level}" if pod_set.required_level else ""
        room = topology.room(pod_set, pods)
        holders = tuple(dict.fromkeys(topology.in_the_way(pod_set, pods)))
        words = f"the nodes of {offer.flavor} have room for {room} of its {count(pods, 'pod')}{within}"
        yield _Lack(Reason.RESOURCES, words, holders, holders[: max(pods - room, 1)])


def _of_quota(account: Account, key: FlavorResource, needed: int, ledger: Ledger) -> _Lack:
    (flavor, resource), available = key, account.available(key)
    lead = f"it needs {describe(resource, needed)} of {flavor}, and ClusterQueue {account.name}"
    if needed > (most := account.available(key, if_empty=True)):
        return _Lack(
            Reason.QUOTA, f"{lead} can have at most {number(resource, most)}{_bound(account, key, most, 0)}"
        )
    words = f"{lead} has {number(resource, max(available, 0))} left"
    words += _bound(account, key, available, account.used[key])
    related = (
        each
        for name, each in ledger.ghosts.items()
        if name in ledger.accounts and ledger.accounts[name].root is account.root
    )
    if ghosts := sum(each.withheld.get(key, 0) for each in related):
        words += f", since Kueue books {number(resource, ghosts)} for no Workload"
    holders = ledger.holders(account, key)
    return _Lack(Reason.QUOTA, words, tuple(holders), tuple(covering(needed - available, holders)))


def _bound(account: Account, key: FlavorResource, available: int, used: int) -> str:
    """What sets the amount, for a queue that is in a cohort."""
    if account.parent is None:
        return ""
    if account.ceiling(key) == available + used:
        return " within its borrowing limit"
    return f" with what the cohort {account.parent.name} can lend"
