"""Finds what would start each job, within a bound on the work, and puts its outcome in words."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from schedrift.explain.outcomes import Outcome, Outcomes
from schedrift.explain.search import Ended, Search
from schedrift.explain.start_times import StartTime, StartTimes
from schedrift.fit.devices.claims import devices_asked
from schedrift.model import JobState, Preemption, Prospect, Reason, Ref, WaitingJob, WordedBlocker, share
from schedrift.model.resources import Resources, resources, times, total
from schedrift.scheduling import AnyPolicy, Blocker, KnownBy, Unit, World
from schedrift.scheduling.blocker import MOST_HOLDERS
from schedrift.scheduling.engine import Engine

_FEW_JOBS, LONG_BACKLOG = 100, 500
_STEPS_PER_POD = 4000
_LONGEST_QUOTE = 1000


class Depth(NamedTuple):
    """How many steps the search for `starts_if_ended` may take, for a small job and for all."""

    for_one: int
    in_all: int
    # Without this, no job is told whether it preempts.
    with_preemption: bool = True
    # Without this, a job or a pod that does not preempt is not told why.
    with_causes: bool = True


def job_records(
    engine: Engine,
    policy: AnyPolicy,
    found: Outcomes,
    preemptions: Mapping[Unit, Preemption],
    depth: Depth,
    only: Collection[Ref],
) -> Iterator[tuple[Unit, WaitingJob]]:
    """With `only`, no other job gets a search."""
    jobs, outcomes = found.fair_order[policy], found.jobs
    wanted = (job for job in jobs if depth.in_all and (job.ref in only or not only))
    wanted = (job for job in wanted if not preemptions[job].possible)
    searches = {
        job: Search(job, engine.rivals(policy, job)) for job in wanted if _may_have_a_set(outcomes[job])
    }
    _run(searches, depth, engine.world)
    sets = {job: search.best for job, search in searches.items() if search.best}
    blocked = _blocked_by_admitted(jobs, outcomes, sets)
    positions = {unit: number for line in policy.lines() for number, unit in enumerate(line, 1)}
    times = _start_times(StartTimes(engine, outcomes), policy, searches, depth)
    for job in jobs:
        record = found.known.get(job) or _record(
            job, outcomes[job], sets.get(job), blocked.get(job.ref, []), engine.world
        )
        prospect = Prospect.of([blocker.reason for blocker in record.blockers], preemptions[job])
        at, without_deadline = times.get(job, StartTime())
        yield (
            job,
            replace(
                record,
                preemption=preemptions[job],
                outcome=Prospect.NEVER if record.can_ever_start is False else prospect,
                position=positions.get(job),
                starts_by=at,
                without_deadline=tuple(ref.key for ref in without_deadline),
            ),
        )


def _start_times(
    start_times: StartTimes, policy: AnyPolicy, jobs: Iterable[Unit], depth: Depth
) -> dict[Unit, StartTime]:
    found, left = {}, depth.in_all // 2
    for job in jobs:
        with policy.world.steps.limit(max(min(left, depth.for_one), 0)) as spent:
            found[job] = start_times.of(policy, job)
        left -= spent.steps
    return found


def depth_of_an_audit(policy: AnyPolicy) -> Depth:
    """Each attempt costs more the more jobs wait, and so does the rest of the audit."""
    jobs = sum(unit.is_job for unit in policy.units)
    in_all = 1_500_000 * _FEW_JOBS // max(jobs, _FEW_JOBS) if jobs < LONG_BACKLOG else 0
    return Depth(300_000, in_all, with_causes=len(policy.units) < LONG_BACKLOG)


def _may_have_a_set(outcome: Outcome) -> bool:
    holders = (blocker.holders for blocker in outcome.blockers if blocker.reason is not Reason.RESOURCES)
    return bool(outcome.blockers) and all(holders) and outcome.can_ever_start is not False


def _run(searches: Mapping[Unit, Search], depth: Depth, world: World) -> None:
    """Each job gets some set before any gets a cheaper one."""
    left = depth.in_all
    for phase in (Search.find_one, Search.make_sure, Search.find_cheaper):
        for position, (job, search) in enumerate(searches.items()):
            if left <= 0:
                return
            allowed = min(left, depth.for_one + _STEPS_PER_POD * job.gang.missing)
            # The last phase would use up any number of steps, so it gets an equal part of them.
            share = min(left // (len(searches) - position), depth.for_one // 4)
            with world.steps.limit(share if phase is Search.find_cheaper else allowed) as spent:
                phase(search)
            left -= spent.steps


def _blocked_by_admitted(
    jobs: Collection[Unit], outcomes: Mapping[Unit, Outcome], sets: Mapping[Unit, Ended]
) -> Mapping[Ref, list[str]]:
    """For each admitted job that runs nothing, the jobs that would start but for what it holds."""
    idle, blocked = {job.ref for job in jobs if job.state is JobState.ADMITTED}, defaultdict(list)
    for job in jobs:
        blockers, ended = outcomes[job].blockers, sets.get(job, frozenset())
        is_only_reserved = all(blocker.reservers for blocker in blockers)
        reservers = {ref for blocker in blockers if is_only_reserved for ref in blocker.reservers}
        # A job that is merely ahead in the race for free room is no fault of that job.
        takes_no_room = ended <= idle and not any(blocker.reason is Reason.RESOURCES for blocker in blockers)
        for ref in reservers | (ended if takes_no_room else frozenset()):
            blocked[ref].append(job.ref.key)
    return blocked


def _record(job: Unit, outcome: Outcome, ended: Ended | None, blocks: list[str], world: World) -> WaitingJob:
    holders, members = world.holders, sorted(ended or ())
    blockers = tuple(_worded(blocker, job, ended or ()) for blocker in outcome.blockers)
    # Schedulers repeat the refusal of the pod that stopped a gang, with more words, on its other pods.
    refusals = (pod.refusal_message for pod in job.pods if not pod.spec.gates)
    said = max(refusals, key=len, default="") or job.last_refusal
    return WaitingJob(
        job=job.ref.key,
        kind=job.ref.kind.kind,
        owner=job.owner,
        scheduler=job.scheduler,
        queue=job.queue,
        state=job.state,
        since=job.created,
        requests=_with_devices(job, world),
        reason=blockers[0].reason if blockers else Reason.STARVED,
        blockers=blockers,
        can_ever_start=True if ended else outcome.can_ever_start,
        starts_if_ended=tuple(ref.key for ref in members) or None,
        ending=tuple(map(holders.in_full, members)) or None,
        terminating=tuple(ref.key for ref in members if holders.is_terminating(ref)),
        pods=tuple(pod.key for pod in job.pods),
        running_pods=len(job.running),
        waiting_pods=len(job.pods),
        has_minimum=job.has_minimum,
        blocks=tuple(sorted(blocks)),
        presumed=job.gang.known_by is KnownBy.TOTAL,
        scheduler_said=said[:_LONGEST_QUOTE] or None,
    )


def _worded(blocker: Blocker, job: Unit, ended: Collection[Ref]) -> WordedBlocker:
    """The holders that are in the job's set come first."""
    others = (holder for holder in blocker.holders if not job.is_part(holder))
    holders = sorted(others, key=lambda holder: holder not in ended) if ended else others
    keys = tuple(holder.key for holder in islice(holders, MOST_HOLDERS))
    return share(WordedBlocker(blocker.reason, blocker.message, share(keys), blocker.change or None))


def _with_devices(job: Unit, world: World) -> Resources:
    claimed = [
        times(devices_asked(sample, world.cluster), replicas)
        for sample, replicas, _ in job.gang.pod_sets
        if sample.spec.device_claims
    ]
    return resources(total([job.requests, *claimed])) if claimed else job.requests
