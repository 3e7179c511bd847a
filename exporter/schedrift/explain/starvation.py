"""The findings for pods and jobs that wait though nothing stands in their way."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from schedrift.checks.blocking import Starved
from schedrift.explain.preemptions import Preemptions
from schedrift.model import ConfirmationRule, Fact, Finding, Kind, Level, Ref, Subject
from schedrift.model.words import kubectl, some
from schedrift.scheduling import AnyPolicy, SchedulersByName, Unit
from schedrift.scheduling.blocker import MOST_HOLDERS
from schedrift.scheduling.preemption import listed

# In saved files, a preemption is late only for work that has waited this long.
_LATE_SECONDS = 300


def starved_jobs(jobs: Sequence[Unit], policy: AnyPolicy) -> Iterator[Finding]:
    backlog = frozenset(job.ref.key for job in jobs)
    for job in jobs:
        (key, kind), have = job.ref, "and the nodes have" if job.gang.pod_sets else "has"
        describe = kubectl("describe", str(kind).lower(), "-n", job.ref.namespace, job.ref.name)
        yield Finding(
            kind=Kind.JOB_STARVED,
            scheduler=job.scheduler,
            level=Level.ERROR,
            object_kind=kind.kind,
            object=key,
            uid=job.uid,
            live={"queue": job.queue},
            message=f"{key} is not admitted, though queue {job.queue} {have} room for it.",
            remedy=policy.known_fault(job)
            or f"Check that {job.scheduler} runs, and read its reason with {describe}. "
            "If it has missed a change, `schedrift heal --apply` mends that. "
            f"If that fails: {policy.world.schedulers.restart(job.scheduler)}",
            basis=ConfirmationRule(
                verified=policy.evidence(job), backlog=backlog, is_normal_briefly=policy.is_only_behind(job)
            ),
        )


def starved_pods(starved: Sequence[Starved], schedulers: SchedulersByName) -> Iterator[Finding]:
    by_scheduler: dict[str, list[str]] = defaultdict(list)
    for pod, *_ in starved:
        by_scheduler[pod.spec.scheduler].append(pod.uid)
    backlogs = {name: frozenset(uids) for name, uids in by_scheduler.items()}
    for pod, _, nodes in starved:
        name, treated = pod.spec.scheduler, "is refused" if pod.status.refusal else "has no recorded attempt"
        yield Finding.of_pod(
            Kind.POD_STARVED,
            name,
            pod,
            level=Level.ERROR,
            live={"fits": list(nodes)},
            message=f"{pod.key} {treated}, though it fits {some(nodes[:3])}.",
            remedy=f"Compare {kubectl('describe', 'pod', '-n', pod.namespace, pod.name)} with "
            "`schedrift explain`. If drift blocks the pod, `schedrift heal --apply` mends that. "
            f"If the scheduler is wrong or silent for no such cause: {schedulers.restart(name)}",
            # Room that comes and goes on different nodes is a busy cluster, not starvation.
            basis=ConfirmationRule(
                unchanged_throughout=(Fact(Subject.POD, pod.key),),
                verified=(Fact(Subject.NODE, nodes[0]), Fact(Subject.PODS_ON_NODE, nodes[0])),
                fingerprints=frozenset(nodes),
                # A pod that was never tried may just be in line behind the others that fit.
                backlog=frozenset() if pod.status.refusal else backlogs[name],
            ),
        )


def starved_preemptors(preemptions: Preemptions, policy: AnyPolicy) -> Iterator[Finding]:
    """A preemption that is due and does not come, or that awaits a victim which never leaves."""
    due = [unit for unit in policy.units if unit in preemptions.due]
    untried = frozenset(pod.uid for pod in policy.pods if due and not pod.status.refusal)
    backlog, cluster = frozenset(unit.ref.key for unit in due), policy.cluster
    for unit in due:
        victims, is_tried = (
            preemptions.due[unit],
            unit.last_refusal or any(pod.status.refusal for pod in unit.pods),
        )
        yield _of_preemptor(
            unit,
            victims,
            policy,
            f"{unit.ref.key} may preempt {listed(victims)}, and {unit.scheduler} does not do so.",
            f"Check that {unit.scheduler} runs with the settings that schedrift reads, and may evict. "
            f"If so: {policy.world.schedulers.restart(unit.scheduler)}",
            ConfirmationRule(
                backlog=backlog if is_tried else backlog | untried,
                is_normal_briefly=not (
                    is_tried and unit.created and cluster.is_past(unit.created + _LATE_SECONDS)
                ),
            ),
        )
    for unit in policy.units:
        # A job that one system has only admitted is left to the scheduler of its pods.
        is_its_own = policy.places_pods or not unit.is_admitted
        if is_its_own and (wait := preemptions.under_way.get(unit)) and wait.stuck:
            message = f"{unit.ref.key} has preempted {listed(wait.stuck)}, which does not leave."
            remedy = f"{wait.change[:1].upper()}{wait.change[1:]}."
            yield _of_preemptor(unit, wait.stuck, policy, message, remedy, ConfirmationRule())


def _of_preemptor(
    unit: Unit,
    victims: Collection[Ref],
    policy: AnyPolicy,
    message: str,
    remedy: str,
    basis: ConfirmationRule,
) -> Finding:
    """A wait that one namespace can cause by itself is no error."""
    is_of_a_queue = unit.is_job and policy.has_queues
    ref, uid = (unit.ref, unit.uid) if is_of_a_queue else (unit.pods[0].ref, unit.pods[0].uid)
    keys = sorted(victim.key for victim in victims)
    pods = (pod for victim in victims for pod in policy.world.holders.pods(victim) if pod.uses_room)
    read = [Fact(Subject.POD, pod.key) for pod in (*unit.pods[:1], *islice(pods, 2))]
    return Finding(
        kind=Kind.JOB_STARVED if is_of_a_queue else Kind.POD_STARVED,
        scheduler=unit.scheduler,
        level=Level.WARNING if all(victim.namespace == ref.namespace for victim in victims) else Level.ERROR,
        object_kind=ref.kind.kind,
        object=ref.key,
        uid=uid,
        live={"victims": keys[:MOST_HOLDERS]} | ({"queue": unit.queue} if is_of_a_queue else {}),
        message=message,
        remedy=remedy,
        basis=replace(
            basis,
            verified=(*(policy.evidence(unit) if is_of_a_queue else ()), *read),
            fingerprints=frozenset(keys),
        ),
    )
