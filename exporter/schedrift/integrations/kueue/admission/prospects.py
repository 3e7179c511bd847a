"""Whether a Workload could be admitted at all."""

import dataclasses

from msgspec.structs import replace

from schedrift.integrations.kueue.admission import shortfalls
from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.flavors import Mode, assign
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.model import Reason


def can_ever_fit(entry: Entry, emptied: Ledger) -> bool | None:
    """Kueue gives each pod set the first flavor and nodes that fit. If the next then lacks them,
    the Workload may still fit in a cluster that is partly full.
    """
    if assign(entry, emptied).mode is Mode.FITS:
        return True
    groups, workload = emptied.queues[entry.queue].groups, entry.workload
    has_choices = any(each.flavors[1:] or emptied.topologies.keys() & each.flavors for each in groups)
    parts = [(each,) for each in workload.pod_sets] if has_choices else [workload.pod_sets]
    for pod_sets in parts:
        part = dataclasses.replace(entry, workload=replace(workload, pod_sets=pod_sets))
        obstacles = [shortfalls.obstacle(part, each, emptied) for each in assign(part, emptied).shortfalls]
        if any(each.reason is not Reason.UNKNOWN for each in obstacles):
            return False
    return None
