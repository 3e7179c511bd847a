"""The state of each node, and which nodes a row of the page is about."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from schedrift.audit.result import Audit
from schedrift.model import Finding, Kind, Level, Waiting, WaitingJob
from schedrift.outputs.page.listing import Listing

_MOST_CELLS = 6000
_MOST_RELATED = 25
# A source that shows no more than these kinds says nothing of any single node.
_ONLY_COUNTS = {Kind.CACHE_SIZE, Kind.CACHE_UNSYNCED, Kind.GAUGE_STALE}
_NAME = re.compile(r"[\w./-]*\w")


class Cell(NamedTuple):
    name: str
    state: str
    is_gone: bool
    kinds: list[str]
    # These are the node's findings that the list has no room for, the gravest first.
    unlisted: list[Finding]


class NodeMap(NamedTuple):
    cells: list[Cell]
    states: dict[str, int]
    gone: int
    omitted: int


def map_nodes(audit: Audit, listing: Listing[Finding], *, is_complete: bool) -> NodeMap:
    by_node: dict[str, list[Finding]] = defaultdict(list)
    for finding in audit.findings:
        if finding.node:
            by_node[finding.node].append(finding)
    listed = {id(finding) for group in listing.groups for finding in group.rows}
    sees_nodes = any(not source.is_cluster and source.checked - _ONLY_COUNTS for source in audit.sources)
    live, quiet = set(audit.nodes), "clean" if is_complete and sees_nodes else "unchecked"

    def cell(name: str) -> Cell:
        findings = by_node.get(name, [])
        return Cell(
            name,
            findings[0].level if findings else quiet,
            name not in live,
            sorted({finding.kind for finding in findings}),
            [finding for finding in findings if id(finding) not in listed],
        )

    order = [*Level, quiet]
    cells = sorted(map(cell, live | by_node.keys()), key=lambda cell: (order.index(cell.state), cell.name))
    states = Counter(cell.state for cell in cells)
    return NodeMap(
        # Cells are sorted by name, so that a pool stays together and a node keeps its place.
        sorted(cells[:_MOST_CELLS], key=lambda cell: cell.name),
        states,
        sum(cell.is_gone for cell in cells),
        len(cells[_MOST_CELLS:]),
    )


class Mentions:
    """A row is about the nodes that it names. A starved pod is also about those whose drift blocks it."""

    def __init__(self, audit: Audit) -> None:
        self._nodes = set(audit.nodes)
        self._blockers: dict[str, set[str]] = defaultdict(set)
        for finding in audit.findings:
            for pod in finding.blocks if finding.node else ():
                self._blockers[pod].add(finding.node)

    def blockers(self, pod: str) -> set[str]:
        return self._blockers.get(pod, set())

    def nodes_of(self, row: Finding | Waiting | WaitingJob) -> list[str]:
        own = [row.node] if isinstance(row, Finding) and row.node else []
        pods = row.pods if isinstance(row, WaitingJob) else (row.pod,)
        others = self._nodes.intersection(_NAME.findall(row.message)).union(*map(self.blockers, pods))
        return own + sorted(others.difference(own))[:_MOST_RELATED]
