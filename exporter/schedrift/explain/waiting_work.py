"""All that waits at one instant, pods and jobs, from one simulation."""

import dataclasses
from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from schedrift.checks.blocking import Starved
from schedrift.checks.isolation import Isolation
from schedrift.explain.evictions import Evictions
from schedrift.explain.job_records import Depth, depth_of_an_audit, job_records
from schedrift.explain.kept_records import KeptRecords, Records
from schedrift.explain.outcomes import TOO_COSTLY, Outcomes
from schedrift.explain.preemptions import CUT_SHORT, WITHOUT_CAUSES, Preemptions
from schedrift.explain.starvation import starved_jobs, starved_pods, starved_preemptors
from schedrift.fit import Snapshot
from schedrift.model import (
    Cluster,
    FailedCheck,
    Finding,
    Kind,
    LostWork,
    Pod,
    PreemptedBy,
    QueueUsage,
    Reason,
    Ref,
    Waiting,
    WaitingJob,
)
from schedrift.scheduling import AnyPolicy, Choices, Scheduler, SchedulersByName, Scheduling
from schedrift.scheduling.engine import Engine, all_roles, pending_by_role
from schedrift.scheduling.policy import Assigned
from schedrift.scheduling.simulation import simulate

_BACKLOG_PODS = 100
_STEPS_TO_ADMIT = 3_000_000
_LONGEST_QUOTE, _MOST_ANSWERS = 500, 200


@dataclass
class WaitingWork:
    """A pod or a job with the reason `starved` is only a suspect here."""

    cluster: Cluster
    schedulers: Sequence[Scheduler]
    failed_checks: Sequence[FailedCheck] = ()
    pods: dict[str, Waiting] = field(default_factory=dict)
    jobs: dict[Ref, WaitingJob] = field(default_factory=dict)
    # This has the waiting job of each pod that has one, gated pods too.
    job_refs: dict[str, Ref] = field(default_factory=dict)
    queues: list[QueueUsage] = field(default_factory=list)
    starved_pods: list[Starved] = field(default_factory=list)
    differences: list[Finding] = field(default_factory=list)
    # These are the waiting pods, and a sample of those that waiting jobs have yet to make.
    samples: list[Pod] = field(default_factory=list)
    # The queues of these `schedulerName`s were looked at.
    with_jobs: set[str] = field(default_factory=set)
    # The rules between pods in these namespaces took too long, and so did these jobs.
    costly_namespaces: set[str] = field(default_factory=set)
    costly_jobs: list[str] = field(default_factory=list)
    # Whether these jobs and pods preempt took too long to work out.
    costly_preemptors: list[str] = field(default_factory=list)
    # These pods are terminating or gone.
    preempted_pods: dict[str, PreemptedBy] = field(default_factory=dict)
    lost_work: list[LostWork] = field(default_factory=list)
    # In a forecast, these jobs would be admitted now, or once their victims have left.
    admitted: dict[Ref, Sequence[Assigned]] = field(default_factory=dict)
    # In a forecast, these lone pods would fit no node even if all other work were gone.
    hopeless_pods: set[str] = field(default_factory=set)
    # Each is a queue, and a namespace that uses it.
    queue_users: set[tuple[str, str]] = field(default_factory=set)
    # Sets to end and start times were searched for.
    is_in_full: bool = True
    kept: Records = field(default_factory=dict)
    # These are the records that questions about these jobs and pods have got.
    answers: dict[tuple[Ref, ...], tuple[dict[Ref, WaitingJob], dict[str, Waiting]]] = field(
        default_factory=dict
    )

    def with_answers(self, refs: tuple[Ref, ...], depth: Depth) -> "WaitingWork":
        """These jobs and pods get a search of their own, once."""
        if not (answer := self.answers.get(refs)):
            found = look_at(self.cluster, self.schedulers, depth, refs, self.kept)
            if found.failed_checks:
                return found
            jobs = {ref: found.jobs[ref] for ref in refs if ref in found.jobs}
            keys = (*(ref.key for ref in refs), *(key for job in jobs.values() for key in job.pods))
            answer = jobs, {key: found.pods[key] for key in keys if key in found.pods}
            if len(self.answers) < _MOST_ANSWERS:
                self.answers[refs] = answer
        return dataclasses.replace(self, jobs=self.jobs | answer[0], pods=self.pods | answer[1])

    def holds_for(self, cluster: Cluster, schedulers: Sequence[Scheduler]) -> bool:
        are_same = sorted(schedulers, key=lambda scheduler: scheduler.name) == self.schedulers
        return are_same and not self.failed_checks and cluster.differs_only_in_time(self.cluster)

    def job_of(self, pod: Pod) -> WaitingJob | None:
        return self.jobs[self.job_refs[pod.key]] if pod.key in self.job_refs else None

    def add(self, other: "WaitingWork") -> None:
        for name, part in vars(other).items():
            if isinstance(part, dict | set):
                getattr(self, name).update(part)
            elif isinstance(part, list) and name != "schedulers":
                getattr(self, name).extend(part)


def audit_waiting(isolation: Isolation, schedulers: SchedulersByName, kept: Records) -> WaitingWork:
    return _checked(isolation, schedulers, None, (), kept)


def _checked(
    isolation: Isolation,
    schedulers: SchedulersByName,
    depth: Depth | None,
    only: Collection[Ref],
    kept: Records,
) -> WaitingWork:
    """All systems are simulated together. If that fails, each is simulated alone, to find the faulty one."""
    check, roles = partial(_simulated, schedulers, depth, only, kept), all_roles(schedulers)
    if (work := isolation.run("waiting work", partial(check, roles), ())) is None:
        isolation.failed.pop()
        work = WaitingWork(isolation.snapshot.cluster, schedulers.all)
        pending = pending_by_role(isolation.snapshot, schedulers)
        for role in roles:
            instances = [scheduler for scheduler in schedulers.all if scheduler.role(Scheduling) == role]
            system = "other schedulers" if role == Scheduling() else instances[0].system
            name = f"the waiting work of {system}"
            pods = [pod for pod in pending[role] if not pod.spec.gates]
            served = {pod.spec.scheduler for pod in pods}.union(*(scheduler.names for scheduler in instances))
            kinds = {Kind.POD_STARVED, Kind.JOB_STARVED}
            if alone := isolation.run(name, partial(check, [role]), kinds, served):
                work.add(alone)
            for pod in () if alone else pods:
                why = f"the check of {name} failed"
                work.pods[pod.key] = Waiting(pod.key, pod.spec.scheduler, Reason.UNKNOWN, why, pod.created)
    work.failed_checks = isolation.failed
    work.pods, work.jobs = dict(sorted(work.pods.items())), dict(sorted(work.jobs.items()))
    return work


def look_at(
    cluster: Cluster,
    schedulers: Sequence[Scheduler],
    depth: Depth | None = None,
    only: Collection[Ref] = (),
    kept: Records | None = None,
) -> WaitingWork:
    """With no depth, that of an audit is taken."""
    isolation = Isolation(cluster)
    return _checked(isolation, SchedulersByName(schedulers, isolation.snapshot), depth, only, kept or {})


def _simulated(
    schedulers: SchedulersByName,
    depth: Depth | None,
    only: Collection[Ref],
    earlier: Records,
    roles: Collection[Scheduling],
    snapshot: Snapshot,
) -> WaitingWork:
    engine, work = Engine(snapshot, schedulers, roles), WaitingWork(snapshot.cluster, schedulers.all)
    work.is_in_full = depth is None or bool(depth.in_all)
    with engine.world.journal.trial():
        for policy in engine.policies:
            policy.reserve()
        for victim in snapshot.cluster.forecast_victims:
            engine.world.remove(victim)
        depths, kept = {one: depth or depth_of_an_audit(one) for one in engine.policies}, KeptRecords(earlier)
        for policy in (one for one in engine.policies if (only and earlier) or not depths[one].with_causes):
            kept.recall(policy, only)
        outcomes = Outcomes(engine, only, kept.known)
        work.costly_namespaces = set(snapshot.budget.exhausted)
        snapshot.budget.renew()
        preemptions = Preemptions(engine, outcomes, only, depths)
        evictions = Evictions(engine)
        work.preempted_pods, work.lost_work = evictions.of_departed(), list(evictions.lost_work())
        for policy in engine.policies:
            for job, record in job_records(engine, policy, outcomes, preemptions.of, depths[policy], only):
                work.jobs[job.ref] = replace(record, preempted_by=evictions.of_unit(job))
                is_settled = job not in outcomes.with_turns and outcomes.jobs[job].blockers != (TOO_COSTLY,)
                if is_settled and record.preemption == WITHOUT_CAUSES:
                    kept.keep(job, work.jobs[job.ref])
            work.admitted |= _admitted(policy, [ref for ref in only if ref.is_new])
            work.hopeless_pods |= _hopeless(policy, outcomes) if any(ref.is_new for ref in only) else set()
            work.queues += policy.queues()
            work.with_jobs.update(*(scheduler.names for scheduler in policy.schedulers if policy.has_queues))
            unblocked = [job for job in policy.units if not (job.is_admitted or outcomes.jobs[job].blockers)]
            work.differences += starved_jobs([job for job in unblocked if job not in preemptions.due], policy)
            work.differences += starved_preemptors(preemptions, policy)
            _add_pods(work, policy, outcomes, preemptions, evictions)
    work.queue_users, work.kept = engine.world.holders.queue_users(), kept.records
    work.costly_jobs = [
        job.ref.key for job, outcome in outcomes.jobs.items() if outcome.blockers == (TOO_COSTLY,)
    ]
    work.costly_preemptors = [unit.ref.key for unit, told in preemptions.of.items() if told == CUT_SHORT]
    # A scheduler that is binding pods while very many more fit is not wrong, only behind.
    fitting = Counter(starved.pod.spec.scheduler for starved in outcomes.pods.starved.values())
    for key, starved in outcomes.pods.starved.items():
        name = starved.pod.spec.scheduler
        if fitting[name] > _BACKLOG_PODS and work.cluster.has_bound_lately(name):
            del work.pods[key]
        else:
            work.starved_pods.append(starved)
    work.differences += starved_pods(work.starved_pods, schedulers)
    return work


def _hopeless(policy: AnyPolicy, outcomes: Outcomes) -> set[str]:
    blocked = [unit for unit in policy.units if unit.ref.is_new and unit.ref.key in outcomes.pods.blockers]
    return {line[0].ref.key for line in policy.alike(blocked) if policy.can_ever_start(line[0]) is False}


def _admitted(policy: AnyPolicy, new: Collection[Ref]) -> dict[Ref, Sequence[Assigned]]:
    world, found = policy.world, dict[Ref, Sequence[Assigned]]()
    arenas = {policy.arena(unit) for unit in policy.units if new and unit.ref in new and not unit.is_admitted}
    for arena in arenas:
        units = [unit for unit in policy.units if policy.arena(unit) == arena]
        with world.steps.limit(_STEPS_TO_ADMIT), world.journal.trial():
            deque(simulate(world, {policy: units}, (), Choices(preempts=not policy.places_pods)), 0)
            found |= {unit.ref: policy.assigned(unit) for unit in world.admitted if unit.ref.is_new}
    return found


def _add_pods(
    work: WaitingWork, policy: AnyPolicy, outcomes: Outcomes, preemptions: Preemptions, evictions: Evictions
) -> None:
    """Systems that only admit jobs come last, so their jobs' pods have been listed by then."""
    for unit in policy.units:
        if not unit.pods:
            work.samples += (pod_set.sample for pod_set in unit.gang.pod_sets)
        for pod in unit.pods:
            if policy.places_pods and not pod.spec.gates:
                blocker, said = outcomes.of_pod(pod, unit), pod.refusal_message[:_LONGEST_QUOTE]
                work.pods[pod.key] = Waiting(
                    pod.key,
                    pod.spec.scheduler,
                    blocker.reason,
                    blocker.message,
                    pod.created,
                    scheduler_said=said,
                    preemption=preemptions.of[unit],
                    preempted_by=evictions.of_pod(pod),
                )
                work.samples.append(work.cluster.pods[pod.key])
            # A job that is not yet admitted comes first, since no scheduler tries its pods before then.
            if unit.is_job and not (pod.key in work.job_refs and unit.is_admitted):
                work.job_refs[pod.key] = unit.ref
                if pod.key in work.pods:
                    work.pods[pod.key] = replace(work.pods[pod.key], job=unit.ref.key, queue=unit.queue)
