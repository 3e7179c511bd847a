"""Puts in words what a Workload lacks, and finds who holds it."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.flavors import Offer, Shortfall
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.admission.quotas import Account
from schedrift.integrations.kueue.admission.topology import Topology
from schedrift.integrations.kueue.amounts import FlavorResource
from schedrift.model import Reason, Ref
from schedrift.model.resources import describe, number
from schedrift.model.words import count, first, some
from schedrift.scheduling import Blocker, Cost, covering
from schedrift.scheduling.blocker import joined
from schedrift.scheduling.node_choices import slots_in

_MOST_IGNORED = 500


def blocker(entry: Entry, shortfall: Shortfall, ledger: Ledger) -> Blocker:
    """Any one flavor would do, so they all make one blocker."""
    lead = f"for the pod set {shortfall.pod_set.name}, " if entry.workload.pod_sets[1:] else ""
    if not shortfall.offers:
        words = f"{lead}ClusterQueue {entry.queue} has no quota of {some(shortfall.resources)}"
        if entry.workload.has_stated_requests:
            return Blocker(Reason.QUOTA, words)
        return Blocker(Reason.UNKNOWN, f"{words}, which Kueue may be set to ignore")
    ledger.steps.spend(60 * len(shortfall.offers))
    by_flavor = [list(_lacks(entry, shortfall, offer, ledger)) for offer in shortfall.offers]
    if not (lead or by_flavor[1:] or by_flavor[0][1:]):
        return by_flavor[0][0]
    hopeful = [lacks for lacks in by_flavor if all(lack.holders for lack in lacks)]
    # A flavor that is not for such pods at all says the least.
    by_flavor.sort(
        key=lambda lacks: (lacks not in hopeful, lacks[0].reason not in (Reason.QUOTA, Reason.RESOURCES))
    )
    is_unknown = any(lacks[0].reason is Reason.UNKNOWN for lacks in by_flavor)

    def enough(cost: Cost) -> list[Ref]:
        ways = ([holder for lack in lacks for holder in lack.enough(cost)] for lacks in hopeful)
        return min(filter(None, ways), key=cost, default=[])

    return Blocker(
        Reason.UNKNOWN if is_unknown else by_flavor[0][0].reason,
        lead + first(["; ".join(lack.message for lack in lacks) for lacks in by_flavor], 4, "; "),
        joined([lack.holders for lacks in hopeful for lack in lacks]),
        enough,
        next((lack.change for lacks in by_flavor for lack in lacks if lack.change), ""),
    )


def _lacks(entry: Entry, shortfall: Shortfall, offer: Offer, ledger: Ledger) -> Iterator[Blocker]:
    if offer.mismatch:
        yield Blocker(offer.mismatch[0], f"the flavor {offer.flavor} {offer.mismatch[1]}")
    for resource, needed in offer.lacking.items():
        yield _of_quota(entry, (offer.flavor, resource), needed, ledger)
    if offer.lacks_room:
        yield _of_room(ledger.topologies[offer.flavor], shortfall, ledger)


def _of_room(topology: Topology, shortfall: Shortfall, ledger: Ledger) -> Blocker:
    pod_set, pods, change = shortfall.pod_set, shortfall.pods, ""
    within = f" within one {pod_set.required_level}" if pod_set.required_level else ""
    room, holders = topology.room(pod_set, pods), tuple(dict.fromkeys(topology.in_the_way(pod_set, pods)))
    words = f"the nodes of {topology.name} have room for {room} of its {count(pods, 'pod')}{within}"
    ignored = list(islice(ledger.nodes.members(topology.unlabelled), _MOST_IGNORED))
    ledger.steps.spend(10 * len(ignored))
    slots = (slots_in(ledger.cluster.free[node.name], pod_set.spec.requests) for node in ignored)
    if room + sum(slots) >= pods:
        nodes = some([node.name for node in ignored])
        labels = some({level for level in topology.levels for node in ignored if level not in node.labels})
        words += f", since Kueue ignores {nodes} for lack of the label {labels}, a level of its Topology"
        change = f"give {nodes} the label {labels}"
    return Blocker(Reason.RESOURCES, words, holders, lambda _: holders[: max(pods - room, 1)], change)


def _of_quota(entry: Entry, key: FlavorResource, needed: int, ledger: Ledger) -> Blocker:
    account = ledger.accounts[entry.queue]
    (flavor, resource), available = key, account.available(key)
    lead = f"it needs {describe(resource, needed)} of {flavor}, and ClusterQueue {account.name}"
    if needed > (most := account.available(key, if_empty=True)):
        return Blocker(
            Reason.QUOTA, f"{lead} can have at most {number(resource, most)}{_bound(account, key, most, 0)}"
        )
    words = f"{lead} has {number(resource, max(available, 0))} left"
    words += _bound(account, key, available, account.used[key])
    related = (
        drift
        for name, drift in ledger.ghosts.items()
        if name in ledger.accounts and ledger.accounts[name].root is account.root
    )
    if ghosts := sum(drift.withheld.get(key, 0) for drift in related):
        words += f", since Kueue counts {number(resource, ghosts)} for no Workload"
    holders = ledger.holders(account, key)
    if entry.own_parts:
        holders = {ref: amount for ref, amount in holders.items() if ref not in entry.own_parts}
    return Blocker(Reason.QUOTA, words, holders, partial(covering, needed - available, holders))


def _bound(account: Account, key: FlavorResource, available: int, used: int) -> str:
    """What sets the amount, for a queue that is in a cohort."""
    if account.parent is None:
        return ""
    if account.ceiling(key) == available + used:
        return " within its borrowing limit"
    return f" with what the cohort {account.parent.name} can lend"
