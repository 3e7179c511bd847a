"""What one system adds to the engine. This base class starts each pod that fits, by priority and age."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from schedrift.model import Fact, Pod, PodSpec, Preemption, QueueUsage, Ref, Toleration, WordedCause
from schedrift.scheduling.blocker import Blocker
from schedrift.scheduling.emptied import Emptied, short_pod_sets
from schedrift.scheduling.gang_fit import GangFit
from schedrift.scheduling.holders import Jobs
from schedrift.scheduling.node_choices import NodeChoice, ways_to_choose, worst
from schedrift.scheduling.preemption import Eviction, unknown
from schedrift.scheduling.refusal_messages import DEFAULT_PLUGINS
from schedrift.scheduling.schedulers import Scheduler
from schedrift.scheduling.unit import Gang, PodSet, Unit
from schedrift.scheduling.world import World

Job = TypeVar("Job", bound=Unit)
# So many pods of each spec have been placed in one turn of a unit.
Taken = Mapping[PodSpec, int]


class Choices(NamedTuple):
    """One way in which what we cannot foresee could go. Where chance decides, it goes against `target`."""

    target: Unit | None = None
    node: NodeChoice = worst
    # This picks one of the ways in which the target's own system may be set up, or may behave.
    variant: int = 0
    # With 1 or -1, the changes come one at a time, in their order or in reverse.
    direction: int = 0
    # Units evict others as their schedulers allow, and the victims then wait again.
    preempts: bool = False


class Assigned(NamedTuple):
    pod_set: str
    pods: int
    node_selector: Mapping[str, str]
    tolerations: Sequence[Toleration]


class Policy(Generic[Job]):
    """One object serves all instances of a system. It changes its accounts only through the journal."""

    known_refusals: ClassVar = DEFAULT_PLUGINS
    places_pods: ClassVar = True
    # A pod of its own is nominated only while it preempts.
    clears_nominations: ClassVar = True
    # The system's queues, or the jobs in them, could be read.
    has_queues = False

    def __init__(self, world: World, schedulers: Sequence[Scheduler], pods: Sequence[Pod]) -> None:
        """`pods` are those that wait for it."""
        self.world, self.cluster, self.schedulers, self.pods = world, world.cluster, schedulers, pods
        self.gang_fit, self.emptied = GangFit(world), Emptied(world)
        self._lone_gangs: dict[Pod, Gang] = {}

    # The work that waits.

    def jobs(self) -> Iterable[Job]:
        """Its jobs that are short of pods."""
        return ()

    def as_scheduled(self, pod: Pod) -> Pod:
        """The pod as this system's filters read it."""
        return pod

    def reserve(self) -> None:
        """Marks in the world the room that the system already keeps for waiting pods."""

    def queues(self) -> Iterable[QueueUsage]:
        return ()

    @cached_property
    def units(self) -> list[Unit]:
        """Its jobs, and a unit for each pod that is in none of them."""
        units = list[Unit](self.jobs())
        in_jobs = {pod.key for job in units for pod in job.pods}
        lone = (self.as_scheduled(pod) for pod in self.pods if not (pod.spec.gates or pod.key in in_jobs))
        return sorted([*units, *map(self.lone_unit, lone)], key=lambda unit: unit.order)

    def lone_unit(self, pod: Pod) -> Unit:
        sample, spec = self.world.sample(pod), pod.spec
        gang = self._lone_gangs.get(sample) or self._lone_gangs.setdefault(
            sample, Gang((PodSet(sample, 1),), 1)
        )
        return Unit(
            ref=pod.ref,
            scheduler=spec.scheduler,
            created=pod.created,
            priority=spec.priority,
            gang=gang,
            pods=[pod],
        )

    # Why a job waits.

    def blockers(self, job: Job, variant: int | None = None) -> list[Blocker]:
        """All that keeps the job from starting in the world as it is, under that variant or under any."""
        return [*job.own_blockers, *(self.gang_fit.blockers(job) if job.gang.has_enough_pods else ())]

    def equivalence_key(self, job: Job) -> object:
        """Jobs with one key have the same blockers and the same prospects."""
        return job.ref if job.running else (job.gang, job.own_blockers)

    def inputs(self) -> Iterable[tuple[Hashable, Mapping[Unit, object]]]:
        """For each arena that needs no nodes: all that its jobs' blockers and verdicts on preemption rest on.

        The first part is what the jobs share. It must not keep the world alive.
        """
        return ()

    def can_ever_start(self, job: Job) -> bool | None:
        return None if job.own_blockers else self.emptied.could_fit(job)

    def without_nodes(self, job: Job) -> Iterable[Pod]:
        """A sample of each of the job's pod sets that lacks room on the nodes."""
        short = short_pod_sets(job.gang, self.world) if self.world.is_short(job.gang) else ()
        return (pod_set.sample for pod_set in short)

    def to_get_pods(self, job: Job) -> str:
        """The change that would have the job's pods made and tried, so that an autoscaler sees them."""
        return ""

    def doubt(self, job: Job) -> Blocker | None:
        """How a setting that we cannot see could keep out a job that has no blocker and is not admitted."""
        return None

    def evidence(self, job: Job) -> tuple[Fact, ...]:
        """These objects must be read directly before a job that is not admitted is called starved."""
        return ()

    def is_only_behind(self, job: Job) -> bool:
        """Whether the scheduler is starting other work, and may not have come to this job yet."""
        return False

    def cost(self, job: Job, ended: Collection[Ref]) -> tuple[int, ...]:
        """The harm of ending these for the job."""
        return self.world.holders.cost(job.queue, ended)

    def known_fault(self, job: Job) -> str:
        """The remedy for a starved job, if a fault of the system is known that no restart would cure."""
        return ""

    # Why a pod waits, by what its scheduler has written about it.

    def overriding_blocker(self, pod: Pod, fits: bool) -> Blocker | None:
        """A reason that takes the place of what the filters say."""
        return None

    def pod_blocker(self, pod: Pod) -> Blocker | None:
        """Why a pod that fits may not start."""
        return None

    def gate_blocker(self, pod: Pod) -> Blocker | None:
        """Why the system keeps its gate on a pod that is in none of its jobs."""
        return None

    def chosen_node(self, pod: Pod) -> str | None:
        """The node that the scheduler says it would give the pod."""
        return None

    # Whom the system evicts.

    @cached_property
    def may_preempt(self) -> bool:
        """Whether some unit could evict another, now or after some change."""
        return False

    def preemption(self, unit: Unit) -> Preemption:
        """What the system would do for the unit if no other had a turn first. It gives no causes."""
        return unknown(f"the rules of {unit.scheduler} are not modelled")

    def causes(self, unit: Unit) -> Iterable[WordedCause]:
        """Why the system evicts nothing for a unit that cannot start."""
        return ()

    def preemption_key(self, unit: Job) -> object:
        """Units with one key have the same `preemption` and the same `causes`."""
        return self.equivalence_key(unit), unit.priority

    def evictions(self) -> Iterable[Eviction]:
        """What the system says that it has preempted lately, the oldest first."""
        return ()

    # When a job starts.

    def lines(self) -> Iterable[Sequence[Unit]]:
        """The units of each queue, in the order in which they are tried, where that is known."""
        return by_queue(self.units)

    def may_start_before(self, other: Unit, job: Job) -> bool:
        """Whether another unit could take room that is freed while the job still waits."""
        return True

    def room_beside(self, job: Job, others: Sequence[Unit]) -> tuple[int, Sequence[int]]:
        """How many shares of room there are, each enough for the job, and how many each other would take."""
        return 1, [1] * len(others)

    def assigned(self, job: Job) -> Sequence[Assigned]:
        """What each pod set of a job gets that has just been admitted in the simulation."""
        return ()

    # What the system does next.

    def arena(self, unit: Unit) -> Hashable:
        """Units of different arenas do not compete. None is the arena of all that need room on nodes."""
        return None

    def choices(self, target: Job, *, thorough: bool) -> Iterator[Choices]:
        """Advice must hold under each. Use one before asking for the next."""
        return (Choices(target, node) for node in ways_to_choose(thorough=thorough))

    def turns(self, units: Sequence[Unit], choices: Choices, *, is_settled: bool) -> Iterator[Unit]:
        """Yields each unit just before it starts or is refused. Each start may change the order of the rest.

        Unless `is_settled`, more changes are about to come, and only what cannot wait gets a turn.
        """
        # Once a unit finds no room, those like it are skipped, which keeps a long backlog cheap.
        alike = self.alike(units)
        heads = [(line[0].order, position, 0) for position, line in enumerate(alike) if is_settled]
        self.world.steps.spend(len(heads))
        while heads:
            _, position, index = heapq.heappop(heads)
            line = alike[position]
            unit, target = line[index], choices.target
            self.world.steps.spend(2)
            is_left_out = unit.ref in self.world.ended or (target and unit.ref in target.own_parts)
            if not is_left_out:
                yield unit
            if index + 1 < len(line) and (is_left_out or unit in self.world.placed):
                heapq.heappush(heads, (line[index + 1].order, position, index + 1))

    def runs(self, unit: Job) -> bool:
        """Whether the unit has started in the simulation, and has not been evicted since."""
        return self.world.runs(unit)

    def allows(self, unit: Unit, taken: Taken, variant: int) -> bool:
        """Whether the unit's queue lets it place these pods too."""
        return True

    def charge(self, unit: Unit, taken: Taken) -> None:
        """Counts placed pods against the unit's queue."""

    def release(self, holder: Ref) -> None:
        """Frees what an ended holder of any kind has in this system's accounts."""

    def alike(self, units: Sequence[Unit]) -> list[list[Unit]]:
        """Lines of units that differ only in their names and their ages."""
        return self._alike if units is self.units else _by_gang(units)

    @cached_property
    def _alike(self) -> list[list[Unit]]:
        return _by_gang(self.units)


AnyPolicy = Policy[Any]


def with_one_more(taken: Taken, pod: Pod) -> Taken:
    return {**taken, pod.spec: taken.get(pod.spec, 0) + 1}


def by_queue(units: Iterable[Unit]) -> list[list[Unit]]:
    lines = defaultdict(list)
    for unit in units:
        lines[unit.scheduler, unit.queue].append(unit)
    return list(lines.values())


def _by_gang(units: Iterable[Unit]) -> list[list[Unit]]:
    lines = defaultdict(list)
    for unit in units:
        lines[id(unit.gang)].append(unit)
    return list(lines.values())


@dataclass(frozen=True)
class Scheduling:
    """The role of a system that decides when work starts."""

    policy: type[AnyPolicy] = Policy
    jobs: type[Jobs] = Jobs
    # A scheduler that we do not know is likely a build of this system, and is given its policy.
    has_other_builds: bool = False
