"""Places the pods of gangs on a snapshot, and takes them off again."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from schedrift.checks.jobs.job import Gang, Members
from schedrift.checks.jobs.node_choices import NODES_COMPARED, NodeChoice, Wanted, worst
from schedrift.checks.jobs.steps import Steps
from schedrift.checks.schedulers import SchedulersByName
from schedrift.fit import NodeSet, Snapshot, Verdict
from schedrift.fit.anonymous_pods import likeness
from schedrift.fit.until_changed import UntilChanged
from schedrift.model import Pod

_STEPS_TO_FILTER, _STEPS_TO_MOVE, _STEPS_TO_COUNT = 60, 40, 15


class Placer:
    """A node that only a rule we cannot evaluate may refuse is taken to fit."""

    def __init__(self, snapshot: Snapshot, schedulers: SchedulersByName, steps: Steps) -> None:
        self.snapshot, self.schedulers, self.steps = snapshot, schedulers, steps
        self.assumed: list[Pod] = []
        self._verdicts: UntilChanged[Hashable, Verdict] = UntilChanged(snapshot)
        self._slots: UntilChanged[Members, int] = UntilChanged(snapshot)

    def verdict(self, sample: Pod) -> Verdict:
        key = likeness(sample, self.snapshot)
        if (verdict := self._verdicts.current.get(key)) is None:
            self.steps.spend(_STEPS_TO_FILTER + 5 * len(sample.spec.requests))
            verdict = self.schedulers.verdict(sample, self.snapshot, thorough=True, heeds_nominees=False)
            self._verdicts.current[key] = verdict
        return verdict

    def slots(self, members: Members) -> int:
        """How many of them there is room for. Rules between them may allow fewer."""
        if (known := self._slots.current.get(members)) is None:
            verdict, requests = self.verdict(members.sample), members.sample.spec.requests
            known = self.count(requests, verdict.fits | verdict.unsure, members.number)
            self._slots.current[members] = known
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

    def place(self, sample: Pod, job: str, others: Sequence[Pod] = (), choose: NodeChoice = worst) -> bool:
        """`others` are the pods whose room the choice of a node may matter to."""
        verdict = self.verdict(sample)
        if not (nodes := verdict.fits | verdict.unsure):
            return False
        self.steps.spend(2 * _STEPS_TO_MOVE)
        named = sample if sample.name else replace(sample, key=job)
        self.assumed.append(self.snapshot.assume_pod(named, self._node(sample, nodes, others, choose)))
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

    def _node(self, pod: Pod, nodes: NodeSet, others: Sequence[Pod], choose: NodeChoice) -> str:
        wanted = [Wanted(each.spec.requests, self.verdict(each).fits & nodes) for each in others]
        if not others or nodes.bit_count() == 1:
            return self.snapshot.nodes.first(nodes).name
        self.steps.spend(10 * min(nodes.bit_count(), NODES_COMPARED) * len(wanted))
        return choose(self.snapshot, pod.spec.requests, nodes, wanted)
