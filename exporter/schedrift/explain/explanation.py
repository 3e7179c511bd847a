"""One pod's answer in full: every node, and what it would take."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

from schedrift.explain.search import Search
from schedrift.explain.waiting_work import WaitingWork
from schedrift.fit import Snapshot, Verdict
from schedrift.fit.closest import closest
from schedrift.fit.work_budget import Unlimited
from schedrift.model import Holder, Pod, PodAnswer, Reason, Waiting, WaitingJob, WordedBlocker
from schedrift.scheduling import Blocker, Provisioning, SchedulersByName
from schedrift.scheduling.engine import Engine, all_roles
from schedrift.scheduling.nominees import nominated_wait
from schedrift.scheduling.smallest_change import smallest_change

OUTSIDE_SCOPE = "outside_scope"
_CLOSEST = 3
_STEPS_FOR_ONE, _STEPS_FOR_ALL, _MOST_SEARCHED = 200_000, 2_000_000, 100
_OF_ITS_JOB = (Reason.GANG, Reason.QUEUE, Reason.QUOTA, Reason.ADMISSION_CHECK)


@dataclass(frozen=True)
class Explanation:
    pod: Pod
    waiting: Waiting | None
    job: WaitingJob | None
    _verdict: Verdict
    _engine: Engine
    # The search for `ending` may take so many steps.
    _steps: int

    def answer(self, *, with_every_node: bool) -> PodAnswer:
        pod, provisioning = self.pod, self.provisioning
        groups = {"fits": self.fits, "unknown": self.unsure} | self.by_first_reason()
        gate, other = (
            WordedBlocker(one.reason, one.message) if one else None
            for one in (self.gate_blocker, self.other_blocker)
        )
        return PodAnswer(
            pod=pod.key,
            scheduler=pod.spec.scheduler,
            requests=pod.spec.requests,
            gates=pod.spec.gates,
            verdict=self.verdict,
            reason=self.reason,
            waiting=self.waiting,
            job=self.job,
            fits=tuple(groups["fits"]),
            unsure=tuple(groups["unknown"]),
            unknowns=tuple(self.unknowns),
            nodes_by_reason={reason: nodes for reason, nodes in groups.items() if nodes},
            closest={} if with_every_node else dict(self.closest()),
            refused=dict(self.refused()) if with_every_node else {},
            smallest_change=tuple(self.smallest_change()),
            ending=tuple(self.ending),
            provisioning=provisioning.message if provisioning else None,
            gate_blocker=gate,
            other_blocker=other,
            scheduler_said=pod.refusal_message or None,
        )

    @cached_property
    def ending(self) -> list[Holder]:
        """For a pod in no job, the work whose end lets it start and stay, though other pods wait too."""
        world, policy = self._engine.world, self._engine.policy_of(self.pod)
        if self.job or self.reason is not Reason.RESOURCES or self.other_blocker or not self._steps:
            return []
        unit = next((unit for unit in policy.units if unit.ref == self.pod.ref), None)
        if unit is None or self.preempts:
            return []
        search = Search(unit, self._engine.rivals(policy, unit))
        with world.journal.trial():
            for rival in self._engine.policies:
                rival.reserve()
            for phase in (search.find_one, search.make_sure, search.find_cheaper):
                with world.steps.limit(self._steps):
                    phase()
        return [*map(world.holders.in_full, sorted(search.best or ()))]

    @property
    def preempts(self) -> bool:
        return bool(self.waiting and self.waiting.preemption and self.waiting.preemption.possible)

    @property
    def verdict(self) -> Literal["fits", "unschedulable", "unknown"]:
        if self._verdict.reason:
            return "unschedulable"
        return "fits" if self.fits else "unknown"

    @property
    def reason(self) -> Reason | None:
        return self._verdict.reason

    @property
    def fits(self) -> list[str]:
        return [] if self._unmodelled_refusal else self._names(self._verdict.fits)

    @property
    def unsure(self) -> list[str]:
        return self._names(self._verdict.unsure | (self._verdict.fits if self._unmodelled_refusal else 0))

    @property
    def unknowns(self) -> list[str]:
        return [*self._verdict.unknowns, *filter(None, [self._unmodelled_refusal])] if self.unsure else []

    @property
    def provisioning(self) -> Provisioning | None:
        return self._schedulers.provisioning(self.pod) if self.reason else None

    @property
    def gate_blocker(self) -> Blocker | None:
        """Why a system that admits jobs keeps its gate on the pod."""
        if not self.pod.spec.gates:
            return None
        if self.job:
            return Blocker(self.job.reason, self.job.message)
        return next(filter(None, (policy.gate_blocker(self.pod) for policy in self._engine.policies)), None)

    @property
    def other_blocker(self) -> Blocker | None:
        """What would hold a pod that fits nowhere even if it fitted, where no waiting job tells that."""
        stands_alone = self.reason and not self.job
        blocker = self._engine.policy_of(self.pod).pod_blocker(self.pod) if stands_alone else None
        return blocker if blocker and blocker.reason in _OF_ITS_JOB else None

    def refused(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        """Each refused node, with every reason and what it lacks."""
        outside = set(self._names(self._snapshot.nodes.all & ~self._offered))
        for node in self._snapshot.nodes:
            if node.name in outside:
                why = f"is outside the node selector of {self.pod.spec.scheduler}"
                yield (node.name, [(OUTSIDE_SCOPE, why)])
            elif failed := list(self._verdict.problems(node, self._snapshot)):
                yield node.name, [*failed]

    def by_first_reason(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = defaultdict(list)
        left = self._offered
        groups[OUTSIDE_SCOPE] = self._names(self._snapshot.nodes.all & ~left)
        for reason, rejection in self._verdict.failed:
            groups[reason] += self._names(left & rejection.nodes)
            left &= ~rejection.nodes
        return {reason: sorted(names) for reason, names in groups.items() if names}

    def closest(self) -> list[tuple[str, list[str]]]:
        """The nodes on which the least would have to change, each with its problems."""
        nodes = islice(closest(self._verdict, self._snapshot), _CLOSEST if self.reason else 0)
        return [
            (node.name, [problem for _, problem in self._verdict.problems(node, self._snapshot)])
            for node in nodes
        ]

    def smallest_change(self) -> list[str]:
        """All of these together get the pod bound. The list is empty if we know of none that would."""
        if self.job and (
            self.pod.spec.gates or self.job.ending or not _needs_only_a_node(self.pod, self.job)
        ):
            return self.job.smallest_change
        if not self.reason or self.other_blocker:
            return []
        if (wait := nominated_wait(self.pod, self._snapshot.cluster)) and wait.change:
            return [wait.change]
        if self.preempts:
            return []
        if (provisioning := self.provisioning) and provisioning.change:
            return [provisioning.change]
        if (node := next(closest(self._verdict, self._snapshot), None)) is None:
            return [f"add a node that {self.pod.spec.scheduler} may use"]
        # Room on the closest node is of no use if another pod takes it, or if other room costs less.
        there = (self._engine.world.holders.of(pod) for pod in self._snapshot.pods_on(node.name))
        if (ended := [holder.job for holder in self.ending]) and {*ended} - {ref.key for ref in there if ref}:
            return [f"end {', '.join(ended)}"]
        return smallest_change(self.pod, node, self._snapshot, self._schedulers)

    @property
    def _snapshot(self) -> Snapshot:
        return self._engine.world.snapshot

    @property
    def _schedulers(self) -> SchedulersByName:
        return self._engine.world.schedulers

    @property
    def _offered(self) -> int:
        return self._schedulers.offered(self.pod.spec.scheduler)

    @property
    def _unmodelled_refusal(self) -> str | None:
        return self._engine.policy_of(self.pod).known_refusals.unmodelled(self.pod)

    def _names(self, nodes: int) -> list[str]:
        return [node.name for node in self._snapshot.nodes.members(nodes)]


def _needs_only_a_node(pod: Pod, job: WaitingJob) -> bool:
    """Room that a gang's pod lacks is left to `starts_if_ended`, since another job may take what is freed."""
    # The pods of a job that another system has only admitted are placed one by one.
    if job.scheduler != pod.spec.scheduler:
        return True
    has_other_causes = any(blocker.holders or blocker.reason in _OF_ITS_JOB for blocker in job.blockers)
    return (job.has_minimum or len(job.pods) == 1) and not has_other_causes


def explain(pods: Sequence[Pod], work: WaitingWork, *, is_budgeted: bool = False) -> Iterator[Explanation]:
    cluster = work.cluster
    snapshot = Snapshot(cluster) if is_budgeted else Snapshot(cluster, Unlimited(cluster))
    schedulers = SchedulersByName(work.schedulers, snapshot)
    engine = Engine(snapshot, schedulers, all_roles(schedulers))
    steps = min(_STEPS_FOR_ALL // len(pods), _STEPS_FOR_ONE) if len(pods) <= _MOST_SEARCHED else 0
    for pod in (engine.policy_of(pod).as_scheduled(pod) for pod in pods):
        verdict = schedulers.verdict(pod, snapshot, thorough=True)
        yield Explanation(pod, work.pods.get(pod.key), work.job_of(pod), verdict, engine, steps)
