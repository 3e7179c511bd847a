"""One pod's answer in full: every node, and what it would take."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from schedrift.checks.pending import check_pending
from schedrift.checks.pending.testimony import unmodelled_refusal
from schedrift.checks.roster import Roster
from schedrift.fit.board import Board
from schedrift.fit.objection import Words
from schedrift.fit.verdict import Verdict, judge
from schedrift.model.cluster import Cluster
from schedrift.model.pod import Pod
from schedrift.model.scheduler import Scheduler
from schedrift.model.waiting import Reason, Waiting

OUTSIDE_SCOPE = "outside_scope"
_CLOSEST = 3


@dataclass(frozen=True)
class Explanation:
    """The pod judged alone. `waiting` says how it fares among the others that wait."""

    pod: Pod
    waiting: Waiting | None
    _verdict: Verdict
    _offered: int
    _board: Board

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
        return [] if unmodelled_refusal(self.pod) else self._names(self._verdict.fits)

    @property
    def unsure(self) -> list[str]:
        return self._names(self._verdict.unsure | (self._verdict.fits if unmodelled_refusal(self.pod) else 0))

    @property
    def doubts(self) -> list[str]:
        return [*self._verdict.doubts, *filter(None, [unmodelled_refusal(self.pod)])] if self.unsure else []

    def refused(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        """Each refused node, with every reason and what it lacks."""
        outside = set(self._names(self._board.fleet.all & ~self._offered))
        for node in self._board.fleet.nodes:
            if node.name in outside:
                yield (
                    node.name,
                    [(OUTSIDE_SCOPE, f"is outside the node selector of {self.pod.spec.scheduler}")],
                )
            elif grounds := self._verdict.against(node, self._board):
                yield node.name, [(reason, words.lack) for reason, words in grounds]

    def by_first_reason(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = defaultdict(list)
        left = self._offered
        groups[OUTSIDE_SCOPE] = self._names(self._board.fleet.all & ~left)
        for reason, objection in self._verdict.grounds:
            groups[reason] += self._names(left & objection.nodes)
            left &= ~objection.nodes
        return {reason: sorted(names) for reason, names in groups.items() if names}

    def closest(self) -> list[tuple[str, list[Words]]]:
        """The nodes that got furthest through the rules, the nearest miss first."""
        fleet, left = self._board.fleet, self._verdict.closest
        found: list[tuple[str, list[Words]]] = []
        while left and len(found) < _CLOSEST:
            node = fleet.first(self._verdict.nearest(left))
            found.append((node.name, [words for _, words in self._verdict.against(node, self._board)]))
            left &= ~fleet.named([node.name])
        return found

    def smallest_change(self) -> list[str]:
        if self.reason is Reason.NO_NODES:
            return [f"add a node that {self.pod.spec.scheduler} may use"]
        return [*dict.fromkeys(words.change for _, lacks in self.closest()[:1] for words in lacks)]

    def _names(self, nodes: int) -> list[str]:
        return [node.name for node in self._board.fleet.members(nodes)]


def explain(pods: Iterable[Pod], cluster: Cluster, schedulers: Iterable[Scheduler]) -> Iterator[Explanation]:
    board = Board(cluster)
    roster = Roster(schedulers, board.fleet)
    waiting = {each.pod: each for each in check_pending(Board(cluster), roster)[0]}
    for pod in pods:
        offered = roster.offered(pod.spec.scheduler)
        yield Explanation(
            pod, waiting.get(pod.key), judge(pod, board, offered, thorough=True), offered, board
        )
