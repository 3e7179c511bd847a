"""Each ClusterQueue's limits and usage, in all and by flavor."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.workloads import WORKLOADS
from schedrift.model import FrozenMap, QueueUsage
from schedrift.model.resources import Resources, total
from schedrift.scheduling.lending import Stake, flavor_usages


def queue_usages(ledger: Ledger, entries: Sequence[Entry], scheduler: str) -> Iterator[QueueUsage]:
    used, reserved, waiting = (defaultdict[str, Counter[str]](Counter) for _ in range(3))
    for workload in (WORKLOADS.objects(ledger.cluster) or {}).values():
        if held := workload.held:
            for _, resource, amount in held.usage:
                (used if workload.is_admitted else reserved)[held.queue][resource] += amount
    # A tenant can ask for any number of resources that no queue knows.
    known = {quota.resource for queue in ledger.queues.values() for quota in queue.quotas}
    known |= ledger.nodes.resources
    queued = (entry for entry in entries if not (entry.workload.reservation or entry.workload.is_variant))
    for entry in queued:
        for pod_set in entry.workload.pod_sets:
            for resource in pod_set.requests.keys() & known:
                waiting[entry.queue][resource] += pod_set.count * pod_set.requests[resource]
    flavors = flavor_usages(_stakes(ledger))
    for name, queue in sorted(ledger.queues.items()):
        account = ledger.accounts.get(name)
        limit = (
            total({key[1]: account.available(key, if_empty=True)} for key in account.quotas)
            if account
            else {}
        )
        yield QueueUsage(
            name=name,
            scheduler=scheduler,
            parent=queue.cohort,
            is_open=not queue.closure,
            limit=_shown(limit),
            used=_shown(+used[name]),
            reserved=_shown(+reserved[name]),
            waiting=_shown(+waiting[name]),
            flavors=flavors[name],
        )


def _stakes(ledger: Ledger) -> Iterator[Stake]:
    """A cohort's own quota is all lent."""
    for account in dict.fromkeys(one for queue in ledger.accounts.values() for one in queue.path):
        is_queue = ledger.accounts.get(account.name) is account
        for key, quota in account.quotas.items():
            name, used = (account.name, account.used[key]) if is_queue else ("", 0)
            yield Stake(
                name, quota.resource, quota.nominal, used, quota.flavor, account.root, quota.lending_limit
            )


def _shown(amounts: Mapping[str, int]) -> Resources:
    """A limit of 0 is kept, since a resource that is absent has no limit."""
    return FrozenMap(sorted(item for item in amounts.items() if item[0] != "pods"))
