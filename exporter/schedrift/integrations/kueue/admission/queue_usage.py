"""Each ClusterQueue's limits and usage, with its flavors added up."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.workloads import WORKLOADS
from schedrift.model import QueueUsage
from schedrift.model.resources import total, without_pod_slots


def queue_usages(ledger: Ledger, entries: Sequence[Entry], scheduler: str) -> Iterator[QueueUsage]:
    used, reserved, waiting = (defaultdict[str, Counter[str]](Counter) for _ in range(3))
    for workload in (WORKLOADS.objects(ledger.cluster) or {}).values():
        if held := workload.held:
            for _, resource, amount in held.usage:
                (used if workload.is_admitted else reserved)[held.queue][resource] += amount
    for entry in (each for each in entries if not each.workload.held):
        waiting[entry.queue].update(entry.requests)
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
            limit=without_pod_slots(limit),
            used=without_pod_slots(used[name]),
            reserved=without_pod_slots(reserved[name]),
            waiting=without_pod_slots(waiting[name]),
        )
