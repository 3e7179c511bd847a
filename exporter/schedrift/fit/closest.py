"""The rejected nodes on which the least would have to change."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from schedrift.fit.node_index import NodeSet, union
from schedrift.fit.rejection import Effort
from schedrift.fit.snapshot import Snapshot
from schedrift.fit.verdict import Verdict
from schedrift.model import Node, Reason

_MOST_PROBLEMS = 10


def closest(verdict: Verdict, snapshot: Snapshot) -> Iterator[Node]:
    """The closest node, and then those that fail the same rules, the nearest miss first."""
    by_rule = _efforts_by_rule(verdict)
    by_effort, left = _added_up(by_rule), union(rejection.nodes for _, rejection in verdict.failed)
    while left:
        among = next(nodes & left for nodes in by_effort if nodes & left)
        # Of equal efforts, the node that gets furthest through the rules wins.
        for _, rejection in verdict.failed:
            among = among & ~rejection.nodes or rejection.nearest(among)
        yield (node := snapshot.nodes.first(among))
        bit = snapshot.nodes.named([node.name])
        left ^= bit
        for rejected in (union(efforts.values()) for efforts in by_rule):
            left &= rejected if rejected & bit else ~rejected


def nearest_miss(verdict: Verdict, snapshot: Snapshot) -> str:
    if (node := next(closest(verdict, snapshot), None)) is None:
        return "its scheduler has no node"
    problems = (problem for _, problem in islice(verdict.problems(node, snapshot), _MOST_PROBLEMS))
    return f"closest is {node.name}: {'; '.join(problems)}"


def _efforts_by_rule(verdict: Verdict) -> list[dict[Effort, NodeSet]]:
    """One pod that leaves frees several resources, so only the greatest effort within a rule counts."""
    by_rule: dict[Reason, dict[Effort, NodeSet]] = defaultdict(lambda: defaultdict(int))
    for reason, rejection in verdict.failed:
        left = rejection.nodes
        for effort, nodes in reversed([(rejection.effort, left), *rejection.other_efforts()]):
            by_rule[reason][effort] |= nodes & left
            left &= ~nodes
    for efforts in by_rule.values():
        greater = 0
        for effort in sorted(efforts, reverse=True):
            efforts[effort], greater = efforts[effort] & ~greater, greater | efforts[effort]
    return list(by_rule.values())


def _added_up(by_rule: list[dict[Effort, NodeSet]]) -> list[NodeSet]:
    """The nodes for each total of efforts, the least first."""
    totals = {0: -1}
    for efforts in by_rule:
        earlier, totals = totals, defaultdict(int)
        for total, nodes in earlier.items():
            for effort, rejected in ((0, ~union(efforts.values())), *efforts.items()):
                if both := nodes & rejected:
                    totals[total + effort] |= both
    return [totals[total] for total in sorted(totals)]
