"""Which Workloads Kueue would admit but for its drift."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from schedrift.fit.node_index import NodeIndex
from schedrift.integrations.kueue.admission.cycles import PendingQueues
from schedrift.integrations.kueue.admission.entries import entries
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.amounts import FlavorResource
from schedrift.integrations.kueue.owners import Orphan
from schedrift.integrations.kueue.queues import PENDING
from schedrift.integrations.kueue.usage import Difference
from schedrift.integrations.kueue.workloads import WORKLOADS, Placement, Reservation
from schedrift.model import Cluster, FrozenMap
from schedrift.scheduling import Journal, Steps

_STEPS = 2_000_000


class Blocked:
    """Nothing is worked out until a finding asks."""

    def __init__(
        self,
        cluster: Cluster,
        differences: Mapping[str, Difference],
        orphans: Sequence[Orphan],
        rooms: Mapping[str, Mapping[str, int]] | None = None,
    ) -> None:
        """`rooms` has what Kueue counts too much on each node of a topology."""
        self._cluster, self._differences, self._rooms = cluster, differences, rooms or {}
        self._orphans = [orphan.key for orphan in orphans if orphan.is_kueues_fault]

    def by_usage(self, difference: Difference) -> tuple[str, ...]:
        queue = self._ledger.queues[difference.queue]
        is_ahead = queue.is_strict and difference.excess(PENDING) > 0
        behind = (
            key
            for key, reservation in self._kept_out.items()
            if is_ahead and reservation.queue == difference.queue
        )
        return tuple(sorted({*behind, *self._needing(difference.queue, difference.withheld)}))

    def by_orphan(self, orphan: Orphan) -> tuple[str, ...]:
        if not (orphan.is_kueues_fault and (held := orphan.workload.held)):
            return ()
        leaves = (leaf for placement in held.placements for leaf, _ in placement.pods_by_domain)
        by_quota = self._needing(held.queue, [(flavor, resource) for flavor, resource, _ in held.usage])
        return tuple(sorted({*by_quota, *(key for leaf in leaves for key in self.by_room(leaf))}))

    def by_room(self, leaf: str) -> tuple[str, ...]:
        def is_there(reservation: Reservation) -> bool:
            return any(
                leaf == domain for placed in reservation.placements for domain, _ in placed.pods_by_domain
            )

        return tuple(sorted(key for key, reservation in self._kept_out.items() if is_there(reservation)))

    def _needing(self, queue: str, held: Iterable[FlavorResource]) -> Iterable[str]:
        accounts, keys = self._ledger.accounts, set(held)
        for key, reservation in self._kept_out.items() if queue in accounts else ():
            is_related = accounts[reservation.queue].root is accounts[queue].root
            if is_related and any(used[:2] in keys for used in reservation.usage):
                yield key

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._cluster, NodeIndex.of(self._cluster), Steps(), Journal())

    @cached_property
    def _kept_out(self) -> dict[str, Reservation]:
        """Each with what it would get. If the work is cut short, those that were found by then."""
        ledger, sound = self._ledger, dict[str, Reservation]()
        in_line = [entry for entry in entries(ledger, "") if entry.is_in_line]
        with ledger.steps.limit(_STEPS), ledger.journal.trial():
            for key in self._orphans:
                ledger.end(WORKLOADS.ref(key))
            for entry, reservation in PendingQueues(in_line, ledger).run():
                sound[entry.ref.key] = reservation
        with ledger.steps.limit(_STEPS), ledger.journal.trial():
            ledger.add_ghosts(self._differences.values())
            for leaf, excess in self._rooms.items():
                room = Placement((), True, FrozenMap(excess), ((leaf, 1),))
                ledger.reserve(None, Reservation("", (), (room,)))
            for entry, _ in PendingQueues(in_line if sound else (), ledger).run():
                sound.pop(entry.ref.key, None)
        return sound
