"""Schedules the waiting pods on paper, so that no two of them are promised the same room."""

from collections import defaultdict
from itertools import islice
from typing import NamedTuple

from schedrift.checks.pending.gangs import Gangs
from schedrift.checks.pending.groups import Groups
from schedrift.checks.pending.queues import Queues
from schedrift.checks.pending.testimony import given_node, room_awaited_on, room_found_on, unmodelled_refusal
from schedrift.checks.roster import Roster
from schedrift.fit.board import Board
from schedrift.fit.fleet import NodeSet
from schedrift.fit.peers import as_read_while_waiting
from schedrift.fit.verdict import Verdict, judge
from schedrift.model.pod import Pod
from schedrift.model.waiting import Reason
from schedrift.model.words import count

_EXAMPLES = 8


class Starved(NamedTuple):
    pod: Pod
    fits: NodeSet
    examples: tuple[str, ...]


class Wait(NamedTuple):
    pod: Pod
    reason: Reason
    why: str
    starved: Starved | None = None


class Rehearsal:
    def __init__(self, board: Board, roster: Roster) -> None:
        self._board, self._roster = board, roster
        groups = Groups(board.cluster)
        self._queues = Queues(board, roster, groups)
        self._gangs = Gangs(board.cluster, groups, self._queues)
        self._verdicts: dict[object, tuple[Verdict, str]] = {}
        self._judged_at = board.moves

    def run(self) -> list[Wait]:
        units: dict[object, list[Pod]] = defaultdict(list)
        for pod in self._board.cluster.pending:
            if not pod.spec.gates:
                is_grouped = self._in_gang(pod) and pod.spec.group
                units[("group", pod.group_key) if is_grouped else pod.key].append(pod)
        for pods in units.values():
            self._keep_awaited_room(pods)
        return [wait for pods in units.values() for wait in self._try_together(pods)]

    def _try_together(self, pods: list[Pod]) -> list[Wait]:
        """One pod, or the waiting pods of one group. They stay on the board if they could all start."""
        excused = {pod.key: wait for pod in pods if (wait := self._excuse(pod))}
        excused |= self._short_beyond_scope(pods)
        # Where Volcano put the first members decides whether the rest fit, so we follow its choice.
        hopeful = sorted((pod for pod in pods if pod.key not in excused), key=lambda pod: not given_node(pod))
        waits: list[Wait] = []
        placed: list[Pod] = []
        for pod in hopeful:
            if wait := self._excuse(pod) if placed else None:
                waits.append(wait)
                continue
            fits = self._judge(pod)[0].fits
            examples = tuple(node.name for node in islice(self._board.fleet.members(fits), _EXAMPLES))
            why = f"fits {count(fits.bit_count(), 'node')}"
            waits.append(Wait(pod, Reason.STARVED, why, Starved(pod, fits, examples)))
            chosen = given_node(pod) or pod.status.nominated
            placed.append(
                self._board.place(pod, chosen if self._board.fleet.named([chosen]) & fits else examples[0])
            )
            self._queues.charge(pod, 1)

        if placed and self._in_gang(pods[0]) and (shortfall := self._gangs.shortfall(placed)):
            for pod in placed:
                self._board.lift(pod)
                self._queues.charge(pod, -1)
            # A gang that only its queue's limit keeps short waits for the queue.
            limited = any(wait.reason is Reason.QUEUE for wait in (*excused.values(), *waits))
            reason = Reason.QUEUE if limited else Reason.GANG
            waits = [Wait(pod, reason, shortfall) for pod in hopeful]
        else:
            for pod in placed:
                self._board.forget_nomination(pod)
        return [*excused.values(), *waits]

    def _keep_awaited_room(self, pods: list[Pod]) -> None:
        """While a member waits for pods to leave, Volcano keeps its gang's room from all others."""
        board = self._board
        if any(self._is_emptying(room_awaited_on(pod)) for pod in pods):
            for pod in pods:
                if (node := given_node(pod)) and node in board.cluster.nodes:
                    board.booked.add(pod.key)
                    if pod not in board.nominees[node]:
                        board.nominees[node].append(pod)

    def _is_emptying(self, node: str | None) -> bool:
        return any(pod.status.terminating for pod in self._board.cluster.residents.get(node or "", ()))

    def _short_beyond_scope(self, pods: list[Pod]) -> dict[str, Wait]:
        """Volcano goes on trying a node that left its selector. A gang too large for it waits as a gang."""
        fleet = self._board.fleet
        beyond = {
            pod.spec: node
            for pod in pods
            if (node := room_found_on(pod))
            and fleet.named([node]) & ~self._roster.offered(pod.spec.scheduler)
        }
        why = "only part of its group fits {}, which its scheduler still tries though it is out of scope"
        return {
            pod.key: Wait(pod, Reason.GANG, why.format(beyond[pod.spec]))
            for pod in pods
            if pod.spec in beyond and self._judge(pod)[0].reason
        }

    def _in_gang(self, pod: Pod) -> bool:
        return any(each.habits.schedules_gangs for each in self._roster.serving(pod.spec.scheduler))

    def _excuse(self, pod: Pod) -> Wait | None:
        """Why the pod may rightly wait, on the board as it stands."""
        verdict, why = self._judge(pod)
        # Volcano holds to the node that it is clearing, even if another falls free.
        committed = room_awaited_on(pod) == pod.status.nominated and self._is_emptying(pod.status.nominated)
        if committed or (verdict.reason and self._is_preempting(pod)):
            return Wait(pod, Reason.PREEMPTING, f"waits for pods to leave {pod.status.nominated}")
        if verdict.reason:
            return Wait(pod, verdict.reason, why)
        if self._in_gang(pod) and (hold := self._gangs.hold(pod)):
            return Wait(pod, *hold)
        if doubt := self._doubt(pod, verdict):
            return Wait(pod, Reason.UNKNOWN, f"depends on {doubt}")
        return None

    def _doubt(self, pod: Pod, verdict: Verdict) -> str | None:
        if not verdict.fits:
            return ", ".join(verdict.doubts)
        if not (schedulers := self._roster.serving(pod.spec.scheduler)):
            return f"the rules of {pod.spec.scheduler}, which are not modelled"
        if any(each.scope.shares_by_hash or each.scope.sharded for each in schedulers):
            return "which nodes its scheduler's shard holds"
        if any(as_read_while_waiting(term) != term for term in pod.spec.affinity):
            return "a namespaceSelector that only excludes, which scheduler versions read differently"
        return unmodelled_refusal(pod)

    def _is_preempting(self, pod: Pod) -> bool:
        cluster, node = self._board.cluster, pod.status.nominated
        return node in cluster.nodes and any(
            other.status.terminating or other.spec.priority < pod.spec.priority
            for other in cluster.residents.get(node, ())
        )

    def _judge(self, pod: Pod) -> tuple[Verdict, str]:
        """Once for all replicas, for as long as nothing moves on the board."""
        board = self._board
        if self._judged_at != board.moves or len(self._verdicts) > 1000:
            self._verdicts.clear()
        is_unique = pod.status.nominated or pod.spec.ephemeral_volumes or pod.key in board.booked
        key = pod.key if is_unique else pod.likeness
        if key not in self._verdicts:
            verdict = judge(pod, board, self._roster.offered(pod.spec.scheduler))
            why = _nearest_miss(verdict, board)
            if full := verdict.fits & self._too_full_for(pod):
                verdict = verdict._replace(fits=verdict.fits ^ full)
                if not (verdict.fits or verdict.unsure):
                    verdict = verdict._replace(reason=Reason.RESOURCES)
                    why = f"closest is {board.fleet.first(full).name}: its CPU or memory is overcommitted"
            self._verdicts[key] = verdict, why
            self._judged_at = board.moves
        return self._verdicts[key]

    def _too_full_for(self, pod: Pod) -> NodeSet:
        """Volcano refuses an overcommitted node even to a pod that asks for none of what it lacks."""
        if self._in_gang(pod) and len(pod.spec.requests) > 1:
            return self._board.overcommitted("cpu") | self._board.overcommitted("memory")
        return 0


def _nearest_miss(verdict: Verdict, board: Board) -> str:
    if not verdict.closest:
        return "its scheduler has no node"
    node = board.fleet.first(verdict.nearest(verdict.closest))
    return f"closest is {node.name}: {'; '.join(words.lack for _, words in verdict.against(node, board))}"
