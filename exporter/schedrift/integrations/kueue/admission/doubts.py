"""Why a Workload that meets no obstacle of ours may still rightly wait."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.queues import PENDING
from schedrift.integrations.kueue.usage import differences
from schedrift.integrations.kueue.workloads import WORKLOADS, Reservation
from schedrift.model import History, Ref
from schedrift.model.words import quoted
from schedrift.scheduling import names
from schedrift.scheduling.blocker import Phrase

LACKS_ROOM = re.compile("doesn't allow to fit|allows to fit only")
_FLAVOR = re.compile(r"flavor ([^\s,]+)")
_LIMITING_RESOURCE = re.compile(r'resource "([^"]+)"')
_ABOUT_ITS_QUEUE = re.compile(r"^(?:Local|Cluster)Queue \S+ (?:doesn't exist|is inactive|not found)")


class Doubts:
    def __init__(self, ledger: Ledger, in_line: Sequence[Entry]) -> None:
        self._ledger, self._cluster = ledger, ledger.cluster
        self.kept_heads = {entry.queue: entry for entry in reversed(in_line) if entry.workload.keeps_the_head}
        self._in_unsure_order = {entry.queue for entry in in_line if entry.workload.has_unsure_place}

    def about(self, entry: Entry, would_get: Reservation) -> Iterator[str | Phrase]:
        """It is starved only if Kueue's last answer is one that the cluster now refutes."""
        ledger, queue, answer = self._ledger, self._ledger.queues[entry.queue], entry.workload.answer
        if ledger.accounts[entry.queue].root in self._overcounted_roots:
            yield "Kueue's status still counts a Workload that has just left"
        if (head := self.kept_heads.get(entry.queue, entry)) is not entry:
            yield "Kueue may be trying only ", names(head.ref), " in its queue"
        if queue.is_strict and queue.orders_by_usage:
            yield "it depends on the order of its queue, which follows past usage"
        if queue.is_strict and entry.queue in self._in_unsure_order:
            yield "it depends on the order of its queue, which Kueue's configuration sets"
        if self._has_blocked_admission and self.unready:
            yield "Kueue may admit nothing until the pods of ", self.unready, " are ready"
        if entry.workload.unmodelled:
            yield f"it depends on {entry.workload.unmodelled}"
        if would_get.placements and self._has_unseen_placements:
            yield "it depends on the nodes that are assigned to a Workload which could not be read"
        if answer and not (_is_refuted(answer, would_get) or self.passed_over(entry, would_get)):
            yield f"Kueue last said: {quoted(answer, 500)}"
        # A tenant can make a Workload that Kueue knows of, but cannot write to.
        ghosts = ledger.ghosts.get(entry.queue)
        if not (answer or entry.ref.is_new or (ghosts and ghosts.excess(PENDING) < 0)):
            yield "Kueue has not yet judged it"

    def passed_over(self, entry: Entry, would_get: Reservation) -> str | None:
        """Before 0.18.5 and 0.19.1, a full flavor can outrank the one that is returned, which fits."""
        queue, answer = self._ledger.queues[entry.queue], entry.workload.answer
        fitting = {flavor for flavor, _, _ in would_get.usage if f" flavor {flavor}," not in answer}
        for flavors in (group.flavors for group in queue.groups if queue.prefers_preemption):
            full = [position for position, name in enumerate(flavors) if f" flavor {name}," in answer]
            if full and (later := fitting.intersection(flavors[full[0] :])):
                return min(later)
        return None

    @cached_property
    def unready(self) -> frozenset[Ref]:
        """With `blockAdmission`, Kueue admits nothing until the pods of these holders are ready."""
        workloads = (WORKLOADS.objects(self._cluster) or {}).items()
        return frozenset(WORKLOADS.ref(key) for key, one in workloads if one.held and not one.has_ready_pods)

    @cached_property
    def _has_blocked_admission(self) -> bool:
        """Kueue goes on waiting even if the Workload on which it said so is deleted."""
        earlier = self._cluster.history.earlier_states.get(str(WORKLOADS.group_kind), ())
        return any(state and state.awaits_ready_pods for _, state, _ in earlier)

    @cached_property
    def _has_unseen_placements(self) -> bool:
        flavors = (flavor for reported in self._ledger.unattributed for flavor, _, _ in reported.usage)
        return not self._ledger.topologies.keys().isdisjoint(flavors)

    @cached_property
    def _overcounted_roots(self) -> set[object]:
        """If that lasts, it becomes a finding of its own."""
        at_once = differences(dataclasses.replace(self._cluster, history=History())).values()
        queues = (drift.queue for drift in at_once if drift.withheld or drift.excess(PENDING) > 0)
        accounts, known = self._ledger.accounts, self._ledger.ghosts
        return {accounts[name].root for name in queues if name in accounts and name not in known}


def _is_refuted(answer: str, would_get: Reservation) -> bool:
    return bool(
        _ABOUT_ITS_QUEUE.search(answer)
        or (LACKS_ROOM.search(answer) and _has_room_for_sure(answer, would_get))
        or any(_has_quota_for_sure(answer, would_get, resource) for _, resource, _ in would_get.usage)
    )


def _has_quota_for_sure(answer: str, would_get: Reservation, resource: str) -> bool:
    """On a retry Kueue skips some flavors for a pod set, and its answer then does not name them."""
    flavors = {flavor for flavor, used, _ in would_get.usage if used == resource}
    is_named = any(f"quota for {resource} in flavor {flavor}," in answer for flavor in flavors)
    return is_named and flavors <= {*_FLAVOR.findall(answer)}


def _has_room_for_sure(answer: str, would_get: Reservation) -> bool:
    """Kueue may put one pod set in the way of the next, and a plugin of kube-scheduler may refuse a node."""
    if len(would_get.placements) != 1 or "schedulerLibraryNoFit" in answer:
        return False
    asked = would_get.placements[0].requests.keys()
    # Only for a resource that has a quota does an admission show what a LimitRange has added.
    known = {"pods", *(resource for _, resource, _ in would_get.usage if resource in asked)}
    return known.issuperset(_LIMITING_RESOURCE.findall(answer) or asked)
