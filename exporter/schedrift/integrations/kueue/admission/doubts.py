"""Why a Workload that meets no obstacle of ours may still rightly wait."""

import re

from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.queues import PENDING
from schedrift.integrations.kueue.workloads import Reservation

LACKS_ROOM = re.compile("doesn't allow to fit|allows to fit only")
# After such an answer the Workload stays at the head of its queue, so that no other is tried.
KEEPS_THE_HEAD = re.compile(
    r"Pending the (?:preemption|migration)|failed, will retry|overlapping preemption|no longer fits after"
)
_LIMITING_RESOURCE = re.compile(r'resource "([^"]+)"')
_ABOUT_ITS_QUEUE = re.compile(r"^(?:Local|Cluster)Queue \S+ (?:doesn't exist|is inactive|not found)")


def doubt(entry: Entry, reservation: Reservation, ledger: Ledger) -> str | None:
    """It is starved only if Kueue's last answer is one that the cluster now refutes."""
    answer = entry.workload.answer
    if ledger.queues[entry.queue].orders_by_usage and ledger.queues[entry.queue].is_strict:
        return "it depends on the order of its queue, which follows past usage"
    flavors = {flavor for booked in ledger.unattributed for flavor, _, _ in booked.usage}
    if reservation.placements and flavors & ledger.topologies.keys():
        return "it depends on the nodes that are assigned to a Workload which could not be read"
    if not answer:
        # A tenant can make a Workload that Kueue knows of, but cannot write to.
        ghosts = ledger.ghosts.get(entry.queue)
        return None if ghosts and ghosts.excess(PENDING) < 0 else "Kueue has not yet judged it"
    is_refuted = (
        _ABOUT_ITS_QUEUE.search(answer)
        or (LACKS_ROOM.search(answer) and _has_room_for_sure(reservation, answer))
        or any(
            f"quota for {resource} in flavor {flavor}," in answer for flavor, resource, _ in reservation.usage
        )
    )
    return None if is_refuted else f"Kueue last said: {answer[:500]}"


def _has_room_for_sure(reservation: Reservation, answer: str) -> bool:
    """Kueue may put one pod set in the way of the next, and a plugin of kube-scheduler may refuse a node."""
    if len(reservation.placements) != 1 or "schedulerLibraryNoFit" in answer:
        return False
    asked = reservation.placements[0].requests.keys()
    # Only for a resource that has a quota does an admission show what a LimitRange has added.
    known = {"pods", *(resource for _, resource, _ in reservation.usage if resource in asked)}
    return known.issuperset(_LIMITING_RESOURCE.findall(answer) or asked)
