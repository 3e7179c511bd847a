"""The unit of work that a scheduler starts whole or not at all: a lone pod, a gang or a Workload."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from schedrift.model import JobState, Owner, Pod, Ref, kinds
from schedrift.model.resources import NOTHING, Resources, times, total
from schedrift.scheduling.blocker import Blocker


class PodSet(NamedTuple):
    """Waiting pods of one role that no rule tells apart."""

    sample: Pod
    replicas: int
    role: str = ""


class KnownBy(Enum):
    """How we know what a job's pods ask for."""

    PODS = auto()
    # An admission webhook may still change the pods.
    TEMPLATES = auto()
    # Only their number and their total are known.
    TOTAL = auto()


@dataclass(frozen=True)
class Gang:
    """The pods that wait, in the order in which they are tried, and how many must be placed at once."""

    pod_sets: tuple[PodSet, ...]
    missing: int
    missing_by_role: tuple[tuple[str, int], ...] = ()
    known_by: KnownBy = KnownBy.PODS

    def is_met(self, placed: Sequence[int]) -> bool:
        """`placed` has a number for each pod set."""
        if sum(placed) < self.missing:
            return False
        by_role: Counter[str] = Counter()
        for pod_set, number in zip(self.pod_sets, placed, strict=True) if self.missing_by_role else ():
            by_role[pod_set.role] += number
        return all(by_role[role] >= least for role, least in self.missing_by_role)

    def is_met_by(self, placed: Iterable[PodSet]) -> bool:
        numbers = {(sample, role): replicas for sample, replicas, role in placed}
        counts = [min(numbers.get((sample, role), 0), most) for sample, most, role in self.pod_sets]
        return self.is_met(counts)

    @property
    def has_enough_pods(self) -> bool:
        return self.is_met([pod_set.replicas for pod_set in self.pod_sets])

    @cached_property
    def needed(self) -> list[int]:
        """How many pods of each set make up the minimum."""
        least, numbers = dict(self.missing_by_role), []
        for _, replicas, role in self.pod_sets:
            numbers.append(min(replicas, least.get(role, 0)))
            least[role] = least.get(role, 0) - numbers[-1]
        for position, (_, replicas, _) in enumerate(self.pod_sets):
            numbers[position] += max(min(replicas - numbers[position], self.missing - sum(numbers)), 0)
        return numbers

    @cached_property
    def least_requests(self) -> Mapping[str, int]:
        pairs = zip(self.pod_sets, self.needed, strict=True)
        return total(times(pod_set.sample.spec.requests, number) for pod_set, number in pairs if number)

    @property
    def has_one_minimum(self) -> bool:
        """Whether no other choice of pods than `needed` could make up the minimum."""
        return len(self.pod_sets) == 1 or self.needed == [pod_set.replicas for pod_set in self.pod_sets]


NO_GANG = Gang((), 0)


@dataclass(eq=False, kw_only=True, slots=True)
class Unit:
    ref: Ref
    scheduler: str
    created: int | None
    priority: int = 0
    gang: Gang = NO_GANG
    # These pods wait. They are as their scheduler reads them.
    pods: Sequence[Pod] = ()
    running: Sequence[Pod] = ()
    # It runs as many pods as it needs, so `gang` asks for one more.
    has_minimum: bool = False
    # No queue has to admit it before its pods are tried.
    is_admitted: bool = True
    # No other work's end would lift these.
    own_blockers: tuple[Blocker, ...] = ()
    # These references also stand for parts of the unit, which is never told to end them.
    own_parts: frozenset[Ref] = frozenset()
    state: JobState = JobState.QUEUED
    uid: str = ""
    owner: Owner | None = None
    queue: str = ""
    requests: Resources = NOTHING
    # The scheduler last wrote this on the job itself.
    last_refusal: str = ""

    @property
    def is_job(self) -> bool:
        return self.ref.kind != kinds.POD

    @property
    def order(self) -> tuple[int, int, str]:
        return -self.priority, self.created or 0, self.ref.key

    def is_ahead_of_its_like(self, other: "Unit") -> bool:
        """Whether the other asks the same of the same queue, and is tried later."""

        def shape(unit: Unit) -> object:
            pod_sets = [
                (sample.spec.requests, sample.spec.node_selector, number)
                for sample, number, _ in unit.gang.pod_sets
            ]
            return unit.scheduler, unit.queue, unit.is_admitted, unit.gang.missing, pod_sets

        return self.order[:2] < other.order[:2] and not self.running and shape(self) == shape(other)

    def is_part(self, holder: Ref) -> bool:
        return holder == self.ref or holder in self.own_parts
