"""Places the pods of gangs on a snapshot, and takes them off again."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

from msgspec.structs import replace

from schedrift.checks.jobs.job import Gang, Members
from schedrift.checks.jobs.steps import Steps
from schedrift.checks.schedulers import SchedulersByName
from schedrift.fit import NodeSet, Snapshot, Verdict
from schedrift.model import Pod

_STEPS_TO_FILTER, _STEPS_TO_MOVE, _STEPS_TO_COUNT = 60, 40, 15
_NODES_COMPARED = 16


def slots_in(free: Mapping[str, int], requests: Mapping[str, int]) -> int:
    return max(min(free.get(name, 0) // amount for name, amount in requests.items()), 0)


def is_independent(pod: Pod) -> bool:
    """Whether the pod's replicas compete for nothing but resources."""
    return not (pod.spec.has_rules_between_pods or pod.spec.host_ports or pod.claims)


class Placer:
    """A node that only a rule we cannot evaluate may refuse is taken to fit."""

    def __init__(self, snapshot: Snapshot, schedulers: SchedulersByName, steps: Steps) -> None:
        self.snapshot, self.schedulers, self.steps = snapshot, schedulers, steps
        self.assumed: list[Pod] = []
        self._generation = snapshot.generation
        self._verdicts: dict[Pod, Verdict] = {}
        self._slots: dict[Members, int] = {}

    def verdict(self, sample: Pod) -> Verdict:
        self._forget_if_changed()
        if (verdict := self._verdicts.get(sample)) is None:
            self.steps.spend(_STEPS_TO_FILTER + 5 * len(sample.spec.requests))
            verdict = self.schedulers.verdict(sample, self.snapshot, thorough=True, heeds_nominees=False)
            self._verdicts[sample] = verdict
        return verdict

    def slots(self, members: Members) -> int:
        """How many of them there is room for. Rules between them may allow fewer."""
        self._forget_if_changed()
        if (known := self._slots.get(members)) is None:
            verdict, requests = self.verdict(members.sample), members.sample.spec.requests
            known = self._slots[members] = self.count(requests, verdict.fits | verdict.unsure, members.number)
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
        return not gang.is_met([self.slots(each) for each in gang.members])

    def place(self, sample: Pod, job: str, others: Sequence[Pod] = ()) -> bool:
        """We cannot foresee the scheduler's choice, so the pod goes where it leaves `others` least room."""
        verdict = self.verdict(sample)
        if not (nodes := verdict.fits | verdict.unsure):
            return False
        self.steps.spend(2 * _STEPS_TO_MOVE)
        named = sample if sample.name else replace(sample, key=job)
        self.assumed.append(self.snapshot.assume_pod(named, self._worst_node(sample, nodes, others)))
        return True

    def take_back(self, kept: int) -> None:
        """Forgets all but the first so many assumed pods."""
        while len(self.assumed) > kept:
            self.snapshot.forget_pod(self.assumed.pop())

    @contextmanager
    def trial(self, gone: Iterable[Pod] = ()) -> Iterator[None]:
        """Afterwards, the snapshot is as it was."""
        kept, gone = len(self.assumed), list(gone)
        self.steps.spend(2 * _STEPS_TO_MOVE * len(gone))
        with self.snapshot.without(gone):
            try:
                yield
            finally:
                self.take_back(kept)

    def _worst_node(self, pod: Pod, nodes: NodeSet, others: Sequence[Pod]) -> str:
        snapshot = self.snapshot
        wanted = [(each.spec.requests, self.verdict(each).fits & nodes) for each in others]
        contested = next((both for _, both in wanted if both), 0)
        if not contested:
            return snapshot.nodes.first(nodes).name

        def harm(node: str) -> tuple[int, float]:
            free, bit = snapshot.free[node], snapshot.nodes.named([node])
            left = {name: amount - pod.spec.requests.get(name, 0) for name, amount in free.items()}
            lost = (slots_in(free, asked) - slots_in(left, asked) for asked, fits in wanted if fits & bit)
            # Where no slot is lost yet, the next pod is likeliest to cost one where least is to spare.
            asked = next(asked for asked, fits in wanted if fits & bit)
            whole = slots_in(left, asked)
            return sum(lost), -min(left[name] / amount - whole for name, amount in asked.items())

        for _, fits in wanted:
            contested |= fits
        compared = [each.name for each in islice(snapshot.nodes.members(contested), _NODES_COMPARED)]
        self.steps.spend(10 * len(compared) * len(wanted))
        return max(compared, key=harm)

    def _forget_if_changed(self) -> None:
        if self._generation != self.snapshot.generation:
            self._generation = self.snapshot.generation
            self._verdicts.clear()
            self._slots.clear()
