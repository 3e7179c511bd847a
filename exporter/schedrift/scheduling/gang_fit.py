"""What keeps a gang off the nodes."""

from collections.abc import Hashable, Iterator
from functools import partial
from math import ceil

from schedrift.fit import NodeSet, Verdict, union
from schedrift.fit.anonymous_pods import equivalence_key, is_independent
from schedrift.fit.closest import closest, nearest_miss
from schedrift.fit.until_changed import UntilChanged
from schedrift.fit.work_budget import TOO_COSTLY
from schedrift.model import Pod, Reason
from schedrift.model.resources import describe, number
from schedrift.model.words import count, some
from schedrift.scheduling.blocker import Blocker, names
from schedrift.scheduling.node_holders import NodeHolders
from schedrift.scheduling.smallest_change import smallest_change
from schedrift.scheduling.unit import Gang, PodSet, Unit
from schedrift.scheduling.world import World

# No pod that comes or goes changes what these rules say.
_OF_THE_NODE = (Reason.CORDONED, Reason.TAINT, Reason.NODE_AFFINITY, Reason.VOLUME)


class GangFit:
    def __init__(self, world: World) -> None:
        self.world, self.holders, self._snapshot = world, NodeHolders(world), world.snapshot
        self._blockers: UntilChanged[Hashable, list[Blocker]] = UntilChanged(world.snapshot)
        self._shortages: UntilChanged[Hashable, str | None] = UntilChanged(world.snapshot)

    def blockers(self, unit: Unit) -> list[Blocker]:
        """An empty list means that the gang fits under any choice of nodes."""
        gang = unit.gang
        pod_sets = tuple((equivalence_key(sample, self._snapshot), *rest) for sample, *rest in gang.pod_sets)
        key = pod_sets, gang.missing, gang.missing_by_role, unit.ref if unit.running else None
        if (known := self._blockers.current.get(key)) is None:
            known = self._blockers.current[key] = self._find_blockers(unit)
        return known

    def _find_blockers(self, unit: Unit) -> list[Blocker]:
        gang, world = unit.gang, self.world
        if world.is_short(gang):
            return [
                blocker
                for pod_set, needed in zip(gang.pod_sets, gang.needed, strict=True)
                if (room := world.slots(pod_set)) < needed
                for blocker in self._lack_of_room(unit, pod_set._replace(replicas=needed), room)
            ]
        crowded = None if self._fits_in_any_order(gang) else self._crowded_out(unit)
        return [crowded] if crowded else self._doubts(gang)

    def _doubts(self, gang: Gang) -> list[Blocker]:
        verdicts = [self.world.verdict(pod_set.sample) for pod_set in gang.pod_sets]
        unknowns = {about for verdict in verdicts for about in verdict.unknowns}
        sample, sure = gang.pod_sets[0].sample, verdicts[0].fits
        is_simple = unknowns and len(verdicts) == 1 and is_independent(sample)
        if is_simple and self.world.count(sample.spec.requests, sure, gang.missing) >= gang.missing:
            return []
        if self._snapshot.pods.has_dropped_terms:
            unknowns.add(TOO_COSTLY)
        return [Blocker(Reason.UNKNOWN, f"it depends on {some(unknowns)}")] if unknowns else []

    def _fits_in_any_order(self, gang: Gang) -> bool:
        """Whether each pod set has room even if every earlier pod takes as much of it as one pod can."""
        for position, (sample, replicas, _) in enumerate(gang.pod_sets):
            requests, earlier = sample.spec.requests, gang.pod_sets[:position]
            self.world.steps.spend(position * len(requests))
            lost = sum(
                other.replicas
                * max(ceil(other.sample.spec.requests.get(name, 0) / requests[name]) for name in requests)
                for other in earlier
            )
            if not is_independent(sample) or (
                earlier and self._slots(sample, replicas + lost) < replicas + lost
            ):
                return False
        return True

    def _slots(self, sample: Pod, most: int) -> int:
        return self.world.slots(PodSet(sample, most))

    def _crowded_out(self, unit: Unit) -> Blocker | None:
        """Each pod set has room, but perhaps not beside the others."""
        gang, world = unit.gang, self.world
        placed, blocker = [0] * len(gang.pod_sets), None
        with world.journal.trial():
            for position, (sample, replicas, _) in enumerate(gang.pod_sets):
                later = [pod_set.sample for pod_set in gang.pod_sets[position + 1 : position + 4]]
                # The last pods hinder no others, so they need only be counted.
                if (
                    is_independent(sample)
                    and not later
                    and gang.is_met([*placed[:-1], self._slots(sample, replicas)])
                ):
                    return None
                while placed[position] < replicas and world.place(unit, position, later):
                    placed[position] += 1
                    if gang.is_met(placed):
                        return None
                if blocker is None and placed[position] < replicas:
                    lead = f"after {sum(placed)} of its pods are placed, the next may fit no node"
                    blocker = self._rejected(unit, sample, lead, gang.needed[position] - placed[position])
                    blocker = self._with_holders_chosen(blocker, unit)
        return blocker

    def _with_holders_chosen(self, blocker: Blocker, unit: Unit) -> Blocker:
        """They must be chosen while the gang's first pods are still in place."""
        chosen = list(blocker.enough(partial(self.world.holders.cost, unit.queue)))
        return blocker._replace(enough=lambda _: chosen)

    def _lack_of_room(self, unit: Unit, pod_set: PodSet, room: int) -> Iterator[Blocker]:
        sample, needed, role = pod_set
        nodes, requests = self._usable(sample), sample.spec.requests
        of_role = f" of the role {role}" if role and unit.gang.pod_sets[1:] else ""
        # Devices are named first, since they are what people count.
        asked = sorted(requests, key=lambda name: "/" not in name) if nodes else ()
        short = {
            name: words for name in asked if (words := self._shortage(name, requests[name], needed, nodes))
        }
        large = self._large_enough(sample, nodes)
        for position, (name, figures) in enumerate(short.items()):
            holders = self.holders.of(name, large)
            leaving = names(*filter(self.world.holders.is_terminating, holders))
            soon = ("; more comes free when the terminating ", leaving, " is gone") if leaving else ()
            yield Blocker(
                Reason.RESOURCES,
                (figures + of_role, *soon),
                holders,
                partial(self.holders.enough, sample, needed - room, name, large, unit),
                "" if large or position else self._change(sample),
            )
        if not short:
            lead = f"only {room} of the {needed} pods{of_role} that it needs fit"
            yield self._rejected(
                unit, sample, lead if room else f"a pod{of_role} fits no node", needed - room
            )

    def _shortage(self, resource: str, amount: int, pods: int, nodes: NodeSet) -> str | None:
        """None means that the nodes have room for so many pods, by this resource alone."""
        if (key := (resource, amount, pods, nodes)) not in (known := self._shortages.current):
            is_short = self.world.count({resource: amount}, nodes, pods) < pods
            known[key] = self._figures(*key) if is_short else None
        return known[key]

    def _figures(self, resource: str, amount: int, pods: int, nodes: NodeSet) -> str:
        free = self._snapshot.free_index(resource)
        largest = self._snapshot.allocatable_index(resource).most(nodes)
        need = f"it needs {number(resource, amount)} for {'one pod' if pods == 1 else f'each of {pods} pods'}"
        if largest < amount:
            return f"no node that it may use has more than {describe(resource, largest)}; {need}"
        words = f"{describe(resource, free.total(nodes))} free"
        if free.total(nodes) >= amount * pods:
            pieces = count((nodes & ~free.below(1, nodes)).bit_count(), "node")
            words += f", but split over {pieces} with at most {number(resource, free.most(nodes))} on one"
        return f"the nodes that it may use have {words}; {need}"

    def _rejected(self, unit: Unit, sample: Pod, lead: str, slots: int) -> Blocker:
        """The blocker that no single resource accounts for."""
        verdict, nodes = self.world.verdict(sample), self._large_enough(sample, self._usable(sample))
        lacking = next((name for name in sample.spec.requests if "/" in name), "cpu")
        self.world.steps.spend(50 + 10 * len(verdict.failed))
        miss = f"; {nearest_miss(verdict, self._snapshot)}" if verdict.failed or verdict.reason else ""
        return Blocker(
            _reason(verdict, nodes),
            lead + miss,
            self.holders.in_the_way(sample, nodes),
            partial(self.holders.enough, sample, max(slots, 1), lacking, nodes, unit),
            "" if nodes else self._change(sample),
        )

    def _change(self, sample: Pod) -> str:
        """What would let one such pod fit, where no node could take it even if it were empty."""
        self.world.steps.spend(1000)
        node = next(closest(self.world.verdict(sample), self._snapshot), None)
        changes = smallest_change(sample, node, self._snapshot, self.world.schedulers) if node else ()
        return "; and ".join(changes)

    def _usable(self, sample: Pod) -> NodeSet:
        failed = self.world.verdict(sample).failed
        refused = union(rejection.nodes for reason, rejection in failed if reason in _OF_THE_NODE)
        return self.world.schedulers.offered(sample.spec.scheduler) & ~refused

    def _large_enough(self, sample: Pod, nodes: NodeSet) -> NodeSet:
        for name, amount in sample.spec.requests.items():
            nodes &= ~self._snapshot.allocatable_index(name).below(amount, nodes)
        return nodes


def _reason(verdict: Verdict, usable: NodeSet) -> Reason:
    """Where some pods fit, this is the last rule that refuses a node which could take one."""
    refusing = (reason for reason, rejection in reversed(verdict.failed) if rejection.nodes & usable)
    return verdict.reason or next(refusing, Reason.RESOURCES)
