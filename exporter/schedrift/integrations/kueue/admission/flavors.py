"""Gives each pod set a flavor for each group of resources, as Kueue does."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from schedrift.integrations.kueue.admission.entries import Entry
from schedrift.integrations.kueue.admission.ledger import Ledger
from schedrift.integrations.kueue.admission.quotas import Account
from schedrift.integrations.kueue.admission.victims import Need, Preemptor
from schedrift.integrations.kueue.amounts import FlavorResource
from schedrift.integrations.kueue.queues import Flavor, ResourceGroup
from schedrift.integrations.kueue.workloads import Placement, PodSet, Reservation
from schedrift.model import NodeTerm, PodSpec, Reason, Ref, Selector
from schedrift.model.resources import times
from schedrift.model.words import some

_REFUSED_FOR_LABELS = re.compile(r"flavor (\S+) does ?n.t match node affinity")
_MOST_RETRIES = 8

# For a pod set's name and a group, so many of the group's flavors have been tried.
_Tried = Mapping[tuple[str, ResourceGroup], int]


class Mode(IntEnum):
    NO_FIT = 0
    # The queue has a claim to what is in use, and Kueue keeps what comes free from the rest of its cohort.
    CLAIMS = 1
    # It fits once Workloads are preempted: some of its own queue, or only those of others.
    PREEMPTS = 2
    RECLAIMS = 3
    FITS = 4


class Offer(NamedTuple):
    """What one flavor can do for one pod set."""

    flavor: str
    mode: Mode
    borrowing: int = 0
    # This says why the flavor is not for such pods, whatever is free.
    mismatch: tuple[Reason, str] | None = None
    # The Workload needs these totals, its earlier pod sets included, and they are not available.
    lacking: Mapping[str, int] = {}
    lacks_room: bool = False
    placement: Placement | None = None


class Shortfall(NamedTuple):
    """No flavor of a group fits. With no offers, the queue has no quota of these resources at all."""

    pod_set: PodSet
    pods: int
    resources: tuple[str, ...]
    offers: tuple[Offer, ...] = ()


class Assignment(NamedTuple):
    mode: Mode
    borrowing: int
    reservation: Reservation
    shortfalls: tuple[Shortfall, ...]
    # This has only the pod sets that have more flavors to try.
    tried: _Tried | None = None
    victims: tuple[Ref, ...] = ()
    # Each is the name of a pod set, the number of its pods, and one of its flavors.
    flavors: tuple[tuple[str, int, str], ...] = ()

    @property
    def succeeds(self) -> bool:
        return self.mode is Mode.FITS or bool(self.victims)


def assign_with_retries(entry: Entry, ledger: Ledger, preemptor: Preemptor | None = None) -> Assignment:
    """Kueue at once tries a refused Workload again, and gives each pod set the flavor after its last."""
    latest = earliest = assign(entry, ledger, preemptor)
    for _ in range(_MOST_RETRIES if preemptor or entry.workload.pod_sets[1:] else 0):
        if latest.tried and not latest.succeeds:
            latest = assign(entry, ledger, preemptor, skipped=latest.tried)
    return latest if latest.succeeds else earliest


def assign(
    entry: Entry,
    ledger: Ledger,
    preemptor: Preemptor | None = None,
    first: str = "",
    skipped: _Tried | None = None,
) -> Assignment:
    """If the whole Workload does not fit, a part of it may. The flavor `first` is tried before all others."""
    pod_sets, assigner = (
        entry.workload.pod_sets,
        partial(_Assigner, entry, ledger, preemptor, first, skipped or {}),
    )
    most_spared = max((pod_set.count - pod_set.least for pod_set in pod_sets), default=0)
    best = assigner().assign(0)
    if best.succeeds or not most_spared:
        return best
    too_few, enough = 0, most_spared
    best = assigner().assign(enough)
    while best.succeeds and enough - too_few > 1:
        spared = (too_few + enough) // 2
        if (tried := assigner().assign(spared)).succeeds:
            best, enough = tried, spared
        else:
            too_few = spared
    return best


def replaced_slice(entry: Entry, ledger: Ledger) -> Reservation | None:
    """We do not follow how a slice takes over room in a topology."""
    held = (ledger.reservations.get(ref) for ref in entry.own_parts if ref.namespace == entry.ref.namespace)
    return next((old for old in held if old and old.queue == entry.queue and not old.placements), None)


class _Assigner:
    def __init__(
        self, entry: Entry, ledger: Ledger, preemptor: Preemptor | None, first: str, skipped: _Tried
    ) -> None:
        """With no preemptor, nothing is ever evicted."""
        self._preemptor = preemptor
        self._entry, self._ledger, self._first, self._skipped = entry, ledger, first, skipped
        self._queue, self._account = ledger.queues[entry.queue], ledger.accounts[entry.queue]
        # A slice is charged less what the slice that it replaces holds, and must keep that one's flavors.
        self._usage: dict[FlavorResource, int] = defaultdict(int)
        replaced = replaced_slice(entry, ledger) if entry.own_parts else None
        for flavor, resource, amount in replaced.usage if replaced else ():
            self._usage[flavor, resource] -= amount
        self._kept_flavors = {flavor for flavor, _ in self._usage}
        # An admission check may bring the nodes, and Kueue then looks for room only afterwards.
        self._needs_room = not self._queue.checks or "topology" in entry.workload.answer

    def assign(self, spared: int) -> Assignment:
        chosen: list[Offer] = []
        shortfalls: list[Shortfall] = []
        in_topologies: list[tuple[Offer, PodSet, int, Collection[str]]] = []
        flavors, tried = [], {}
        with self._ledger.journal.trial():
            for pod_set in self._entry.workload.pod_sets:
                count = max(pod_set.count - spared, pod_set.least)
                wanted = times(pod_set.requests | {"pods": 1}, count) if count else {}
                self._ledger.steps.spend(40 + len(wanted))
                shortfalls += self._uncovered(pod_set, count, wanted)
                is_placed = False
                for group in self._queue.groups:
                    if not (amounts := {name: wanted[name] for name in group.resources if name in wanted}):
                        continue
                    offers = tuple(self._offers(pod_set, count, group, amounts, is_placed=is_placed))
                    best = offers[-1] if offers else Offer("", Mode.NO_FIT)
                    if offers[1:] and not self._ends_search(best):
                        best = max(offers, key=self._preference)
                    if best.mode is not Mode.FITS:
                        shortfalls.append(Shortfall(pod_set, count, tuple(amounts), offers))
                    if (best.mode > Mode.CLAIMS if self._preemptor else not shortfalls) and (
                        last := offers[-1].flavor
                    ) != group.flavors[-1]:
                        tried[pod_set.name, group] = group.flavors.index(last) + 1
                    if best.placement or best.lacks_room:
                        in_topologies.append((best, pod_set, count, amounts))
                    if best.placement:
                        is_placed = True
                        self._ledger.reserve(None, Reservation("", (), (best.placement,)))
                    if best.mode is not Mode.NO_FIT or len(offers) == 1:
                        for name, amount in amounts.items():
                            self._usage[best.flavor, name] += amount
                    chosen.append(best)
                    flavors.append((pod_set.name, count, best.flavor))
        usage = tuple((*key, amount) for key, amount in self._usage.items())
        placements = tuple(offer.placement for offer in chosen if offer.placement)
        is_covered = all(shortfall.offers for shortfall in shortfalls)
        assignment = Assignment(
            min((offer.mode for offer in chosen), default=Mode.FITS) if is_covered else Mode.NO_FIT,
            max((offer.borrowing for offer in chosen), default=0),
            Reservation(self._entry.queue, usage, placements),
            tuple(shortfalls),
            tried,
            flavors=tuple(flavors),
        )
        if self._preemptor is None or assignment.mode in (Mode.NO_FIT, Mode.FITS):
            return assignment
        lacking = {(offer.flavor, name) for offer in chosen for name in offer.lacking}
        lacking.update((offer.flavor, name) for offer, _, _, names in in_topologies for name in names)
        need = Need(self._usage, lacking, partial(self._has_room, [room[:3] for room in in_topologies]))
        return assignment._replace(victims=tuple(self._preemptor.victims(self._entry, need)))

    def _has_room(self, wanted: Iterable[tuple[Offer, PodSet, int]]) -> bool:
        with self._ledger.journal.trial():
            for offer, pod_set, count in wanted:
                if not (placement := self._ledger.topologies[offer.flavor].place(pod_set, count)):
                    return False
                self._ledger.reserve(None, Reservation("", (), (placement,)))
        return True

    def _preference(self, offer: Offer) -> tuple[int, ...]:
        ranks = (
            (-offer.borrowing, offer.mode)
            if self._queue.prefers_preemption
            else (offer.mode, -offer.borrowing)
        )
        return min(offer.mode, Mode.PREEMPTS), *ranks

    def _ends_search(self, offer: Offer) -> bool:
        stops_to_preempt = self._queue.preemption and self._queue.preemption.stops_search
        is_enough = offer.mode >= (Mode.PREEMPTS if stops_to_preempt else Mode.FITS)
        return is_enough and not (offer.borrowing and self._queue.avoids_borrowing)

    def _uncovered(self, pod_set: PodSet, count: int, wanted: Mapping[str, int]) -> Iterator[Shortfall]:
        """Kueue can be set to ignore such a resource, and then refuses the Workload for something else."""
        workload = self._entry.workload
        covered = (resource for group in self._queue.groups for resource in group.resources)
        is_ignored = workload.has_stated_requests and "unavailable in ClusterQueue" not in workload.answer
        if (uncovered := wanted.keys() - {"pods", *covered}) and (self._entry.ref.is_new or not is_ignored):
            yield Shortfall(pod_set, count, tuple(sorted(uncovered)))

    def _offers(
        self,
        pod_set: PodSet,
        count: int,
        group: ResourceGroup,
        amounts: Mapping[str, int],
        *,
        is_placed: bool,
    ) -> Iterator[Offer]:
        kept = [name for name in group.flavors if name in self._kept_flavors]
        untried = group.flavors[self._skipped.get((pod_set.name, group), 0) :]
        for name in sorted(kept or untried, key=lambda name: name != self._first):
            self._ledger.steps.spend(20 + 20 * len(amounts) + pod_set.steps_to_match)
            if mismatch := self._mismatch(pod_set, name, group):
                yield Offer(name, Mode.NO_FIT, mismatch=mismatch)
                continue
            offer = self._of_quota(name, amounts)
            if (topology := self._ledger.topologies.get(name)) and self._needs_room and not is_placed:
                placement = topology.place(pod_set, count)
                mode = offer.mode if placement else min(offer.mode, Mode.CLAIMS)
                offer = offer._replace(mode=mode, placement=placement, lacks_room=placement is None)
            yield offer
            if self._ends_search(offer):
                return

    def _of_quota(self, flavor: str, amounts: Mapping[str, int]) -> Offer:
        account, mode, borrowing, lacking = self._account, Mode.FITS, 0, {}
        for resource, amount in amounts.items():
            key = flavor, resource
            needed = self._usage.get(key, 0) + amount
            lender = account.lender(key, needed)
            if needed > self._ledger.available(account, key):
                lacking[resource] = needed
                has_claim = needed <= account.pooled[key] or lender.parent or self._preempts_to_borrow
                is_possible = has_claim and needed <= account.available(key, if_empty=True)
                its_mode, lender = self._by_preemption(key, needed) if is_possible else (Mode.NO_FIT, lender)
                mode = min(mode, its_mode)
            borrowing = max(borrowing, lender.height)
        return Offer(flavor, mode, borrowing, lacking=lacking)

    @property
    def _preempts_to_borrow(self) -> bool:
        preemptor = self._preemptor
        return (
            preemptor.preempts_to_borrow(self._entry.queue) if preemptor else self._queue.preempts_to_borrow
        )

    def _by_preemption(self, key: FlavorResource, needed: int) -> tuple[Mode, Account]:
        """What preempting for this resource alone would do, and whose quota it would then use."""
        ledger, preemptor = self._ledger, self._preemptor
        if not (victims := preemptor and preemptor.victims(self._entry, Need({key: needed}, [key]))):
            return Mode.CLAIMS, self._account.lender(key, needed)
        queues = {ledger.reservations[victim].queue for victim in victims}
        mode = Mode.PREEMPTS if self._entry.queue in queues else Mode.RECLAIMS
        with ledger.journal.trial():
            for victim in victims:
                ledger.end(victim)
            return mode, self._account.lender(key, needed)

    def _mismatch(self, pod_set: PodSet, name: str, group: ResourceGroup) -> tuple[Reason, str] | None:
        if (flavor := self._ledger.flavors.get(name)) is None:
            return Reason.QUEUE, "does not exist"
        topology, level = self._ledger.topologies.get(name), pod_set.required_level or pod_set.preferred_level
        if flavor.topology and not topology:
            return Reason.UNKNOWN, f"has the topology {flavor.topology}, which could not be read"
        # A group of resources that Kueue makes up, such as credits, needs no topology.
        if pod_set.asks_for_topology and not topology:
            of_nodes = {"cpu", "memory", *pod_set.spec.requests} - {"pods"}
            if not (self._ledger.topologies and of_nodes.isdisjoint(group.resources)):
                return Reason.NODE_AFFINITY, "has no topology"
        if topology and level and level not in topology.levels:
            return Reason.NODE_AFFINITY, f"has no level {level}"
        flavors = (one for group in self._queue.groups for one in group.flavors)
        if topology and not (pod_set.asks_for_topology or self._ledger.topologies.keys() >= {*flavors}):
            return Reason.NODE_AFFINITY, "is only for pods that ask for a topology"
        spec = pod_set.spec
        untolerated = spec.untolerated(flavor.taints) if flavor.taints else ()
        if taints := [
            one for one in untolerated if not any(its.tolerates(one) for its in flavor.tolerations)
        ]:
            return Reason.TAINT, f"has the taint {some([*map(str, taints)])}"
        if not (spec.node_selector.requirements or spec.node_terms):
            return None
        keys = set(flavor.labels)
        # Before 0.17.6 and 0.18.2, Kueue asks about the labels of all the flavors of the group.
        if name in _REFUSED_FOR_LABELS.findall(self._entry.workload.answer):
            others = filter(None, map(self._ledger.flavors.get, group.flavors))
            keys.update(*(other.labels for other in others))
        if not _may_select(spec, flavor, keys):
            return Reason.NODE_AFFINITY, "has labels that its pods refuse"
        return None


def _may_select(spec: PodSpec, flavor: Flavor, keys: Set[str]) -> bool:
    """Only the requirements on these keys are asked."""

    def may_match(selector: Selector) -> bool:
        labels = flavor.labels
        return all(
            requirement.accepts(labels.get(requirement.key))
            for requirement in selector.requirements
            if requirement.key in keys
        )

    return may_match(spec.node_selector) and any(
        may_match(term.labels) for term in spec.node_terms or [NodeTerm()]
    )
