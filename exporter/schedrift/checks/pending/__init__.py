"""Why each pod waits, and which pods wait for no reason."""

from schedrift.checks.pending.rehearsal import Rehearsal, Starved, Wait
from schedrift.checks.roster import Roster
from schedrift.fit.board import Board
from schedrift.model.finding import Basis, Fact, Finding, Kind, Level, Subject
from schedrift.model.waiting import Reason, Waiting
from schedrift.model.words import kubectl, some

_BACKLOG_PODS = 100
_BACKLOG_SECONDS = 30


def check_pending(board: Board, roster: Roster) -> tuple[list[Waiting], list[Starved]]:
    """Leaves the starved pods on the board."""
    waits = Rehearsal(board, roster).run()
    busy = _working_through_a_backlog(waits, board)
    waits = [wait for wait in waits if not (wait.starved and wait.pod.spec.scheduler in busy)]
    waiting = [
        Waiting(pod.key, pod.spec.scheduler, reason, why, pod.created) for pod, reason, why, _ in waits
    ]
    return sorted(waiting, key=lambda each: each.pod), [wait.starved for wait in waits if wait.starved]


def _working_through_a_backlog(waits: list[Wait], board: Board) -> set[str]:
    """A scheduler that is binding pods while very many more fit is not wrong, only behind."""
    names = [wait.pod.spec.scheduler for wait in waits if wait.reason is Reason.STARVED]
    behind = {name for name in set(names) if names.count(name) > _BACKLOG_PODS}
    if not behind or board.cluster.now is None:
        return set()
    lately = board.cluster.now - _BACKLOG_SECONDS
    return {
        sample.spec.scheduler
        for sample, pods in board.cluster.workloads
        if sample.spec.scheduler in behind and any((pod.bound or 0) > lately for pod in pods)
    }


def starvation(starved: Starved) -> Finding:
    pod, nodes = starved.pod, starved.examples
    treated = "is refused" if pod.status.refusal else "has no recorded attempt"
    return Finding(
        kind=Kind.POD_STARVED,
        scheduler=pod.spec.scheduler,
        level=Level.ERROR,
        object_kind="Pod",
        object=pod.key,
        uid=pod.uid,
        live={"fits": list(nodes)},
        message=f"{pod.key} {treated}, though it fits {some(nodes[:3])}.",
        remedy=f"Compare {kubectl('describe', 'pod', '-n', pod.namespace, pod.name)} with "
        f"`schedrift explain`. If {pod.spec.scheduler} is wrong or silent, restart it.",
        # Room that comes and goes on different nodes is a busy cluster, not starvation.
        basis=Basis(
            steady=(Fact(Subject.POD, pod.key),),
            verified=(Fact(Subject.NODE, nodes[0]), Fact(Subject.RESIDENTS, nodes[0])),
            marks=frozenset(nodes),
        ),
    )
