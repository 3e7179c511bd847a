"""Why a Workload that meets no obstacle of ours may still rightly wait."""

import re

from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.queues import PENDING
from schedrift.integrations.kueue.workloads import Reservation

LACKS_ROOM = re.compile("doesn't allow to fit|allows to fit only")
_ABOUT_ITS_QUEUE = re.compile(r"^(?:Local|Cluster)Queue \S+ (?:doesn't exist|is inactive|not found)")


def doubt(entry: Entry, reservation: Reservation, ledger: Ledger) -> str | None:
    """It is starved only if Kueue's last answer is one that the cluster now refutes."""
    workload, answer = entry.workload, entry.workload.answer
    if workload.unmodelled:
        return f"it depends on {workload.unmodelled}"
    if ledger.queues[entry.queue].orders_by_usage and ledger.queues[entry.queue].is_strict:
        return "it depends on the order of its queue, which follows past usage"
    if not answer:
        # A tenant can make a Workload that Kueue knows of, but cannot write to.
        ghosts = ledger.ghosts.get(entry.queue)
        return None if ghosts and ghosts.excess(PENDING) < 0 else "Kueue has not yet judged it"
    is_refuted = (
        _ABOUT_ITS_QUEUE.search(answer)
        or (reservation.placements and LACKS_ROOM.search(answer))
        or any(
            f"quota for {resource} in flavor {flavor}," in answer for flavor, resource, _ in reservation.usage
        )
    )
    return None if is_refuted else f"Kueue last said: {answer[:500]}"
