"""Whether a Workload could be admitted at all, or with its flavors in another order."""

import dataclasses

from msgspec.structs import replace

from schedrift.integrations.kueue.admission import shortfalls
from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.flavors import Mode, assign
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.model import Pod, PodLabels, PodStatus, Reason
from schedrift.scheduling import Blocker

_MOST_FLAVORS_TRIED = 8


def can_ever_fit(entry: Entry, emptied: Ledger) -> bool | None:
    """Kueue gives each pod set the first flavor and nodes that fit. If the next then lacks them,
    the Workload may still fit in a cluster that is partly full.
    """
    if assign(entry, emptied).mode is Mode.FITS:
        return True
    groups, workload = emptied.queues[entry.queue].groups, entry.workload
    has_choices = any(group.flavors[1:] or emptied.topologies.keys() & group.flavors for group in groups)
    parts = [(pod_set,) for pod_set in workload.pod_sets] if has_choices else [workload.pod_sets]
    for pod_sets in parts:
        part = dataclasses.replace(entry, workload=replace(workload, pod_sets=pod_sets))
        assigned = assign(part, emptied)
        blockers = [shortfalls.blocker(part, shortfall, emptied) for shortfall in assigned.shortfalls]
        if any(blocker.reason is not Reason.UNKNOWN for blocker in blockers):
            return False
    return None


def lacking_only_nodes(entry: Entry, ledger: Ledger) -> list[Pod]:
    """A sample of each pod set that has no room in a topology, if nothing else keeps the Workload out."""
    lacking, namespace = assign(entry, ledger).shortfalls, entry.ref.namespace
    if not all(any(offer.lacks_room and not offer.lacking for offer in one.offers) for one in lacking):
        return []
    return [
        Pod(f"{namespace}/", namespace, "", "", PodLabels.of({}), one.pod_set.spec, PodStatus())
        for one in lacking
    ]


def with_better_order(blocker: Blocker, entry: Entry, ledger: Ledger) -> Blocker:
    """Adds to a blocker that it is only the order of the flavors that keeps the Workload out, if it is."""
    leading, *rest = entry.workload.pod_sets
    queue = ledger.queues[entry.queue]
    later = (name for group in queue.groups for name in group.flavors[1:_MOST_FLAVORS_TRIED])
    if not (
        rest
        and (flavor := next((one for one in later if assign(entry, ledger, first=one).mode is Mode.FITS), ""))
    ):
        return blocker
    change = f"list the flavor {flavor} first in ClusterQueue {entry.queue}"
    if len(rest) == 1 and flavor in ledger.flavors and ledger.flavors[flavor].labels:
        change += f", or have the pod set {leading.name} select that flavor's nodes"
    cause = f"; the quota would do, but Kueue gives the pod set {leading.name} the first flavor that it fits"
    return blocker._replace(change=change).reworded(after=cause)
