"""Why each pod waits, and which pods wait for no reason."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from schedrift.checks.isolation import Isolation
from schedrift.checks.pending.simulation import Simulation, Starved, Wait
from schedrift.checks.schedulers import SchedulersByName
from schedrift.fit import Snapshot
from schedrift.model import ConfirmationRule, Fact, Finding, Kind, Level, Pod, Reason, Subject, Waiting
from schedrift.model.words import kubectl, some

_BACKLOG_PODS = 100


def check_pending(isolation: Isolation, schedulers: SchedulersByName) -> tuple[list[Waiting], list[Starved]]:
    waits = _simulated(isolation, schedulers)
    snapshot = isolation.snapshot
    busy = _working_through_a_backlog(waits, snapshot)
    waits = [wait for wait in waits if not (wait.starved and wait.pod.spec.scheduler in busy)]
    waiting = [
        Waiting(pod.key, pod.spec.scheduler, reason, why, pod.created) for pod, reason, why, _ in waits
    ]
    return sorted(waiting, key=lambda each: each.pod), [wait.starved for wait in waits if wait.starved]


def _simulated(isolation: Isolation, schedulers: SchedulersByName) -> list[Wait]:
    """All pods are tried together. If that fails, each policy's are tried alone, to find the faulty one."""

    def simulate(pods: Sequence[Pod], snapshot: Snapshot) -> list[Wait]:
        return Simulation(snapshot, schedulers).run(pods)

    pending = isolation.snapshot.cluster.pending
    if (waits := isolation.run("waiting pods", partial(simulate, pending), ())) is not None:
        return waits
    isolation.failed.pop()
    waits, by_policy = [], defaultdict(list)
    for pod in pending:
        by_policy[schedulers.wait_policy(pod.spec.scheduler)].append(pod)
    for policy, pods in by_policy.items():
        system = next((one.system for one in schedulers.all if one.traits.wait_policy is policy), "others")
        name, served = f"the waiting pods of {system}", {pod.spec.scheduler for pod in pods}
        unknown = (
            Wait(pod, Reason.UNKNOWN, f"the check of {name} failed") for pod in pods if not pod.spec.gates
        )
        alone = isolation.run(name, partial(simulate, pods), {Kind.POD_STARVED}, served)
        waits += unknown if alone is None else alone
    return waits


def _working_through_a_backlog(waits: list[Wait], snapshot: Snapshot) -> set[str]:
    """A scheduler that is binding pods while very many more fit is not wrong, only behind."""
    fitting = Counter(wait.pod.spec.scheduler for wait in waits if wait.starved)
    behind = (name for name, pods in fitting.items() if pods > _BACKLOG_PODS)
    return set(filter(snapshot.cluster.has_bound_lately, behind))


def starvations(starved: Sequence[Starved], schedulers: SchedulersByName) -> Iterator[Finding]:
    """A pod that was never tried may just be in line behind the others that fit."""
    by_scheduler: dict[str, list[str]] = defaultdict(list)
    for pod, *_ in starved:
        by_scheduler[pod.spec.scheduler].append(pod.uid)
    backlogs = {name: frozenset(uids) for name, uids in by_scheduler.items()}
    for each in starved:
        name = each.pod.spec.scheduler
        yield _starvation(
            each, frozenset() if each.pod.status.refusal else backlogs[name], schedulers.restart(name)
        )


def _starvation(starved: Starved, backlog: frozenset[str], restart: str) -> Finding:
    pod, nodes = starved.pod, starved.examples
    treated = "is refused" if pod.status.refusal else "has no recorded attempt"
    return Finding.of_pod(
        Kind.POD_STARVED,
        pod.spec.scheduler,
        pod,
        level=Level.ERROR,
        live={"fits": list(nodes)},
        message=f"{pod.key} {treated}, though it fits {some(nodes[:3])}.",
        remedy=f"Compare {kubectl('describe', 'pod', '-n', pod.namespace, pod.name)} with "
        "`schedrift explain`. If drift blocks the pod, `schedrift heal --apply` mends that. "
        f"If the scheduler is wrong or silent for no such cause: {restart}",
        # Room that comes and goes on different nodes is a busy cluster, not starvation.
        basis=ConfirmationRule(
            unchanged_throughout=(Fact(Subject.POD, pod.key),),
            verified=(Fact(Subject.NODE, nodes[0]), Fact(Subject.PODS_ON_NODE, nodes[0])),
            fingerprints=frozenset(nodes),
            backlog=backlog,
        ),
    )
