"""The simulated cluster. Policies keep their accounts in its journal too, so one trial undoes everything."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from schedrift.fit import NodeSet, Snapshot, Verdict
from schedrift.fit.anonymous_pods import AnonymousPods, equivalence_key
from schedrift.fit.until_changed import UntilChanged
from schedrift.model import Pod, PodStatus, Ref
from schedrift.scheduling.holders import Holders
from schedrift.scheduling.journal import Journal
from schedrift.scheduling.node_choices import NODES_COMPARED, NodeChoice, Wanted, worst
from schedrift.scheduling.schedulers import SchedulersByName
from schedrift.scheduling.steps import Steps
from schedrift.scheduling.unit import Gang, PodSet, Unit

_STEPS_TO_FILTER, _STEPS_TO_MOVE, _STEPS_TO_COUNT = 60, 80, 15
_UNTRIED = PodStatus()


class World:
    """A node that only a rule we cannot evaluate may refuse is taken to fit."""

    def __init__(
        self, snapshot: Snapshot, schedulers: SchedulersByName, holders: Holders, steps: Steps
    ) -> None:
        self.snapshot, self.schedulers, self.holders, self.steps = snapshot, schedulers, holders, steps
        self.cluster, self.journal = snapshot.cluster, Journal()
        self.anonymous = AnonymousPods(snapshot)
        # These say what has happened in the simulation. `placed` has a number for each pod set.
        self.ended: set[Ref] = set()
        self.admitted: set[Unit] = set()
        self.placed: dict[Unit, tuple[int, ...]] = {}
        # These holders have lost pods, or their quota, to each unit.
        self.victims: dict[Unit, frozenset[Ref]] = {}
        # Each of these pods counts in `placed`, for that pod set of that unit.
        self._placed_as: dict[int, tuple[Unit, int]] = {}
        self._assumed: dict[int, tuple[Pod, Ref | None]] = {}
        self._removed: set[int] = set()
        self._verdicts: UntilChanged[Hashable, Verdict] = UntilChanged(snapshot)
        self._slots: UntilChanged[PodSet, int] = UntilChanged(snapshot)

    @property
    def assumed(self) -> list[Pod]:
        return [pod for pod, _ in self._assumed.values() if id(pod) not in self._removed]

    def is_assumed(self, pod: Pod) -> bool:
        return id(pod) in self._assumed

    def holder_of(self, pod: Pod) -> Ref | None:
        return self._assumed[id(pod)][1] if self.is_assumed(pod) else self.holders.of(pod)

    def assume(self, pod: Pod, node: str, holder: Ref | None) -> Pod:
        self.steps.spend(_STEPS_TO_MOVE)
        placed = self.snapshot.assume_pod(pod, node)
        self.journal.record(partial(self.snapshot.count_pod, placed, -1))
        self.journal.put(self._assumed, id(placed), (placed, holder))
        return placed

    def remove(self, holder: Ref) -> None:
        """Takes the holder's pods off their nodes."""
        assumed = (pod for pod, owner in self._assumed.values() if owner == holder)
        for pod in (*self.holders.pods(holder), *assumed):
            if not pod.node:
                self.journal.add(self.ended, pod.ref)
            else:
                self.take_off(pod)

    def is_on_a_node(self, pod: Pod) -> bool:
        return pod.uses_room and pod.node in self.cluster.nodes and id(pod) not in self._removed

    def take_off(self, pod: Pod) -> None:
        if self.is_on_a_node(pod):
            self.steps.spend(_STEPS_TO_MOVE)
            self.snapshot.count_pod(pod, -1)
            self.journal.record(partial(self.snapshot.count_pod, pod, 1))
            self.journal.add(self._removed, id(pod))

    def evict(self, pod: Pod, preemptor: Unit) -> None:
        """Its unit, if it has one, then lacks that pod."""
        self.take_off(pod)
        holder = self.holder_of(pod) if self.is_assumed(pod) else self.holders.job_of(pod)
        self.note_victim(holder or pod.ref, preemptor)
        if self.unit_of(pod) in self.placed:
            unit, position = self._placed_as[id(pod)]
            numbers = (number - (index == position) for index, number in enumerate(self.placed[unit]))
            self.journal.put(self.placed, unit, tuple(numbers))

    def note_victim(self, victim: Ref, preemptor: Unit) -> None:
        self.journal.put(self.victims, preemptor, self.victims.get(preemptor, frozenset()) | {victim})

    def unit_of(self, pod: Pod) -> Unit | None:
        return self._placed_as[id(pod)][0] if id(pod) in self._placed_as else None

    def adopt(self, unit: Unit) -> None:
        """Takes the unit's `pods`, which run, for its placed pod sets. Once evicted, they are made again."""
        positions = {(sample, role): index for index, (sample, _, role) in enumerate(unit.gang.pod_sets)}
        self.journal.put(self.placed, unit, tuple(pod_set.replicas for pod_set in unit.gang.pod_sets))
        for pod in unit.pods:
            self.journal.put(self._placed_as, id(pod), (unit, positions[self.sample(pod), pod.spec.task]))

    def runs(self, unit: Unit) -> bool:
        return unit in self.placed and unit.gang.is_met(self.placed[unit])

    def reserve(self, pod: Pod, node: str | None) -> None:
        """Keeps room on the node for a waiting pod from all other pods. With None, no room is kept for it."""
        nominations = self.snapshot.nominations
        before = nominations.node_of.get(pod.key)
        if node in self.cluster.nodes or (before and not node):
            self.journal.record(partial(self.snapshot.nominate, pod, before, nominations.is_reserved(pod)))
            self.snapshot.nominate(pod, node, True)

    def sample(self, pod: Pod) -> Pod:
        """The pod without its name and its status, so that it equals its replicas."""
        return self.anonymous.of(pod, _UNTRIED)

    def pod_sets(self, pods: Iterable[Pod]) -> tuple[PodSet, ...]:
        replicas = Counter((self.sample(pod), pod.spec.task) for pod in pods)
        return tuple(PodSet(sample, number, role) for (sample, role), number in replicas.items())

    def verdict(self, sample: Pod) -> Verdict:
        key = equivalence_key(sample, self.snapshot)
        if (verdict := self._verdicts.current.get(key)) is None:
            self.steps.spend(_STEPS_TO_FILTER + 5 * len(sample.spec.requests))
            verdict = self.schedulers.verdict(sample, self.snapshot, thorough=True, heeds_nominees=False)
            self._verdicts.current[key] = verdict
        return verdict

    def slots(self, pod_set: PodSet) -> int:
        """How many of its pods there is room for. Rules between them may allow fewer."""
        if (known := self._slots.current.get(pod_set)) is None:
            verdict, requests = self.verdict(pod_set.sample), pod_set.sample.spec.requests
            known = self.count(requests, verdict.fits | verdict.unsure, pod_set.replicas)
            self._slots.current[pod_set] = known
        return known

    def count(self, requests: Mapping[str, int], nodes: NodeSet, most: int) -> int:
        """How many times the requests fit on those nodes."""
        slots = layer = 0
        while nodes and slots < most:
            layer += 1
            self.steps.spend(_STEPS_TO_COUNT * len(requests))
            for name, amount in requests.items():
                nodes &= ~self.snapshot.free_index(name).below(layer * amount, nodes)
            slots += nodes.bit_count()
        return min(slots, most)

    def is_short(self, gang: Gang) -> bool:
        """Whether the gang lacks room wherever its pods are put."""
        return not gang.is_met([self.slots(pod_set) for pod_set in gang.pod_sets])

    def place(
        self, unit: Unit, position: int, rivals: Sequence[Pod] = (), choose: NodeChoice = worst
    ) -> bool:
        """Assumes one pod of that pod set if it fits. The choice of its node may matter to `rivals`."""
        sample = unit.gang.pod_sets[position].sample
        verdict = self.verdict(sample)
        if not (nodes := verdict.fits | verdict.unsure):
            return False
        wanted = [Wanted(rival.spec.requests, self.verdict(rival).fits & nodes) for rival in rivals]
        if wanted and nodes.bit_count() > 1:
            self.steps.spend(10 * min(nodes.bit_count(), NODES_COMPARED) * len(wanted))
            node = choose(self.snapshot, sample.spec.requests, nodes, wanted)
        else:
            node = self.snapshot.nodes.first(nodes).name
        self.place_on(node, unit, position)
        return True

    def place_on(self, node: str, unit: Unit, position: int) -> Pod:
        sample = unit.gang.pod_sets[position].sample
        holder = unit.ref if unit.is_job else self.holders.of(unit.pods[0])
        placed = self.assume(sample if sample.name else replace(sample, key=unit.ref.key), node, holder)
        self.journal.put(self._placed_as, id(placed), (unit, position))
        return placed
