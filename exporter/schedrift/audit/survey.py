"""The checks of one instant of a cluster, with no time and no I/O."""

import contextlib
from collections.abc import Iterable, Sequence

from schedrift.checks.blocking import with_blocks
from schedrift.checks.datasets import check_datasets
from schedrift.checks.pending import check_pending, starvation
from schedrift.checks.placement import check_placements
from schedrift.checks.roster import Roster
from schedrift.fit.board import Board
from schedrift.model.cluster import Cluster
from schedrift.model.finding import PLACEMENT_KINDS, Check, Finding, Kind
from schedrift.model.launch import is_fluid_controller
from schedrift.model.pod import DEFAULT_SCHEDULER
from schedrift.model.problem import Problem
from schedrift.model.report import CacheReport
from schedrift.model.scheduler import Scheduler
from schedrift.model.selectors import Selector
from schedrift.model.waiting import Reason, Waiting
from schedrift.model.words import some

POD_KINDS = PLACEMENT_KINDS | {Kind.POD_STARVED}


class Survey:
    def __init__(self, cluster: Cluster, schedulers: Sequence[Scheduler], trusted: Iterable[str]) -> None:
        self._board = board = Board(cluster)
        self._roster = Roster(schedulers, board.fleet)
        # Placements come first: the pending check leaves pods on the board.
        self.differences = check_placements(board, self._roster)
        self._waiting, self._starved = check_pending(board, self._roster)
        self.differences += map(starvation, self._starved)
        self.dataset_differences = None
        if cluster.datasets is not None:
            self.dataset_differences = check_datasets(cluster, _unlabelled_by_fluid(cluster, set(trusted)))

    def scheduler_names(self) -> set[str]:
        """Those that any pod asks for."""
        cluster = self._board.cluster
        orphans = (
            pod for name in cluster.residents.keys() - cluster.nodes.keys() for pod in cluster.residents[name]
        )
        pods = (*(workload.sample for workload in cluster.workloads), *cluster.pending, *orphans)
        return {DEFAULT_SCHEDULER} | {pod.spec.scheduler for pod in pods}

    def kinds_for(self, name: str) -> frozenset[Kind]:
        # A sharded scope with no selector may be one that we could not make out.
        has_selector = any(
            each.habits.has_node_selector and (each.scope.node_labels or not each.scope.sharded)
            for each in self._roster.serving(name)
        )
        return POD_KINDS if has_selector else POD_KINDS - {Kind.OUTSIDE_SCOPE}

    def conclude(self, confirmed: Sequence[Finding]) -> tuple[tuple[Finding, ...], tuple[Waiting, ...]]:
        """A pod that fits counts as waiting only once it is confirmed as starved."""
        starved = {finding.object for finding in confirmed if finding.kind is Kind.POD_STARVED}
        drift = [finding for finding in confirmed if finding.kind.check is Check.CACHE]
        victims = [each for each in self._starved if each.pod.key in starved]
        findings = with_blocks(drift, victims, self._board, self._roster)
        findings += (finding for finding in confirmed if finding.kind.check is not Check.CACHE)
        waiting = (each for each in self._waiting if each.reason is not Reason.STARVED or each.pod in starved)
        return tuple(sorted(findings, key=lambda finding: finding.order)), tuple(waiting)


def require_comparable(cluster: Cluster, report: CacheReport) -> None:
    """A saved cluster does not say what was left out of it, and whatever was would look like a ghost."""
    held = {pod.key.partition("/")[0] for node in report.nodes.values() for pod in node.pods}
    saved = {pod.namespace for pod in cluster.pods.values()}
    has_pods = held or report.queue or report.counts.get("pods")
    if not saved and (has_pods or any("pods" in (node.requested or ()) for node in report.nodes.values())):
        raise Problem("the saved cluster holds no pods: add the output of `kubectl get pods -A -o json`")
    if len(saved) == 1 and ("kube-system" in held - saved or len(held - saved) > 1):
        raise Problem(
            f"the saved cluster holds no pods of {some(held - saved)}: save them with `kubectl get pods -A`"
        )


def _unlabelled_by_fluid(cluster: Cluster, trusted: set[str]) -> Selector | None:
    for pod in cluster.system_pods:
        command = pod.launch and pod.launch.main
        if command and pod.namespace in trusted and is_fluid_controller(pod.labels):
            with contextlib.suppress(Problem):
                if text := command.last("fluid-schedule-info-exclude-node-selector"):
                    return Selector.parse(text)
    return None
