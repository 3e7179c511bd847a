"""Why each pod waits, and which pods wait for no reason."""

from schedrift.checks.pending.simulation import Simulation, Starved, Wait
from schedrift.checks.schedulers import SchedulersByName
from schedrift.fit import Snapshot
from schedrift.model import ConfirmationRule, Fact, Finding, Kind, Level, Reason, Subject, Waiting
from schedrift.model.words import kubectl, some

_BACKLOG_PODS = 100
_BACKLOG_SECONDS = 30


def check_pending(snapshot: Snapshot, schedulers: SchedulersByName) -> tuple[list[Waiting], list[Starved]]:
    """The starved pods stay assumed on the snapshot."""
    waits = Simulation(snapshot, schedulers).run()
    busy = _working_through_a_backlog(waits, snapshot)
    waits = [wait for wait in waits if not (wait.starved and wait.pod.spec.scheduler in busy)]
    waiting = [
        Waiting(pod.key, pod.spec.scheduler, reason, why, pod.created) for pod, reason, why, _ in waits
    ]
    return sorted(waiting, key=lambda each: each.pod), [wait.starved for wait in waits if wait.starved]


def _working_through_a_backlog(waits: list[Wait], snapshot: Snapshot) -> set[str]:
    """A scheduler that is binding pods while very many more fit is not wrong, only behind."""
    names = [wait.pod.spec.scheduler for wait in waits if wait.reason is Reason.STARVED]
    behind = {name for name in set(names) if names.count(name) > _BACKLOG_PODS}
    if not behind or snapshot.cluster.now is None:
        return set()
    lately = snapshot.cluster.now - _BACKLOG_SECONDS
    return {
        sample.spec.scheduler
        for sample, pods in snapshot.cluster.equivalence_classes
        if sample.spec.scheduler in behind and any((pod.bound or 0) > lately for pod in pods)
    }


def starvation(starved: Starved) -> Finding:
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
        f"`schedrift explain`. If {pod.spec.scheduler} is wrong or silent, restart it.",
        # Room that comes and goes on different nodes is a busy cluster, not starvation.
        basis=ConfirmationRule(
            unchanged_throughout=(Fact(Subject.POD, pod.key),),
            verified=(Fact(Subject.NODE, nodes[0]), Fact(Subject.PODS_ON_NODE, nodes[0])),
            fingerprints=frozenset(nodes),
        ),
    )
