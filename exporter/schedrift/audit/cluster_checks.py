"""The checks of one instant of a cluster, with no time and no I/O. Live audits and replays both run them."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from schedrift.audit.result import Audit, Leftover, SchedulerScope, Starving, Unreadable
from schedrift.checks import releases
from schedrift.checks.blocking import with_blocks
from schedrift.checks.cache.rules import NodeWatch
from schedrift.checks.explained import without_explained_totals
from schedrift.checks.isolation import Isolation
from schedrift.checks.placement import check_placements
from schedrift.explain.demand import demand, stranded
from schedrift.explain.waiting_work import WaitingWork, audit_waiting
from schedrift.framework import ClusterCheck, Graces, Registry
from schedrift.model import (
    DEFAULT_SCHEDULER,
    CacheReport,
    Check,
    Cluster,
    Finding,
    Kind,
    Pod,
    Problem,
    Reason,
    Waiting,
    WaitingJob,
    kinds_of,
)
from schedrift.model.fairness import in_turns
from schedrift.model.marks import STAND_IN_LABEL
from schedrift.model.resources import NOTHING
from schedrift.model.words import count, some
from schedrift.scheduling import Scheduler, SchedulersByName
from schedrift.sources.discovery import labelled_pods

Record = TypeVar("Record", Waiting, WaitingJob)

POD_KINDS = kinds_of(Check.PLACEMENT, Check.PENDING)
# The pod garbage collector leaves the pods of a deleted node alone for a minute.
# A stale bind has waited out its grace before the bind.
POD_GRACES = Graces(by_kind={Kind.NODE_GONE: 120, Kind.STALE_BIND: 0})
_MOST_LEFTOVERS = _MOST_RESOURCES = 100


class Kept(NamedTuple):
    """What one audit leaves for the next."""

    work: WaitingWork
    results: Mapping[str, object]


class ClusterChecks:
    def __init__(
        self,
        cluster: Cluster,
        schedulers: Sequence[Scheduler],
        registry: Registry,
        trusted: Collection[str],
        earlier: Kept | None = None,
    ) -> None:
        """What the audit before has found is kept where it still holds."""
        same = earlier if earlier and earlier.work.holds_for(cluster, schedulers) else None
        if earlier and earlier.work.cluster is not cluster:
            (cluster.inherit_all if same else cluster.inherit)(earlier.work.cluster)
        self._cluster, self.isolation = cluster, Isolation(cluster, same.results if same else None)
        self._schedulers = SchedulersByName(schedulers, self.isolation.snapshot)
        self._scopes = tuple(
            SchedulerScope(
                scheduler.name, scheduler.system, scheduler.scope.scheduler_names, scheduler.scope.node_labels
            )
            for scheduler in schedulers
        )
        shared_devices = tuple(prefix for prefix, _ in registry.conventions.shared_devices)
        self.differences = check_placements(self.isolation, self._schedulers, shared_devices)
        self.work = (
            dataclasses.replace(same.work, cluster=cluster, failed_checks=self.isolation.failed, answers={})
            if same
            else audit_waiting(self.isolation, self._schedulers, earlier.work.kept if earlier else {})
        )
        self.kept = Kept(self.work, self.isolation.lasting)
        self.differences += self.work.differences
        # Only a watch sees binds.
        unchecked = {
            Kind.STALE_BIND: cluster.is_saved,
            Kind.JOB_STARVED: not self.work.with_jobs,
            Kind.CLAIM_ORPHAN: cluster.resource_claims is None,
        }
        self.kinds = frozenset(kind for kind in POD_KINDS if not unchecked.get(kind))
        components = [pod for pod in cluster.component_pods if pod.namespace in trusted]
        # A system has None here if its objects could not be read, or its check failed.
        self.differences_by_system = {
            system.name: self._check_system(
                system.name, system.cluster_check, labelled_pods(components, system)
            )
            for system in registry.integrations
            if system.cluster_check
        }

    def _check_system(self, system: str, check: ClusterCheck, pods: Sequence[Pod]) -> list[Finding] | None:
        instances = [scheduler for scheduler in self._schedulers.all if scheduler.system == system]
        return self.isolation.run(
            f"the objects of {system}",
            lambda _: check.run(self._cluster, pods, instances),
            check.kinds,
            [scheduler.name for scheduler in instances] or [system],
        )

    @property
    def notes(self) -> Iterator[str]:
        if unreadable := self._unreadable:
            first = unreadable[0]
            others = f", nor could {count(len(unreadable) - 1, 'other object')}" if unreadable[1:] else ""
            yield (
                f"{first.kind} {first.object} could not be read whole ({first.cause}){others}. "
                "What rests on such an object is unknown."
            )
        if leftovers := self._leftovers:
            objects = some([leftover.object for leftover in leftovers])
            yield (
                f"A heal is under way, or was interrupted, at {objects}. "
                "`schedrift heal --apply` removes what it left, or says what holds it."
            )
        if exhausted := self.work.costly_namespaces:
            yield (
                f"The rules between pods in {some(exhausted)} take too long to evaluate, or their claims do. "
                "So some of their placements are unchecked, and some of their waiting pods are unknown."
            )
        if jobs := self.work.costly_jobs:
            yield (
                f"{count(len(jobs), 'job')} would take too long to evaluate: {some(jobs)}. "
                "Any of them may be starved. `schedrift explain` answers for one at a time."
            )
        if keys := self.work.costly_preemptors:
            yield (
                f"Whether {some(keys)} may preempt would take too long to work out. "
                "`schedrift explain` answers for one at a time."
            )
        yield from releases.notes(self._cluster)

    @cached_property
    def _leftovers(self) -> list[Leftover]:
        cluster = self._cluster
        # A stand-in that a finalizer holds is terminating, and so not among the pending pods.
        pods = [pod for pod in cluster.pods.values() if not pod.node and STAND_IN_LABEL in pod.labels]
        pods = in_turns(sorted(pods, key=lambda pod: pod.key), lambda pod: pod.namespace)
        nodes = (Leftover("Node", name) for name in sorted(cluster.nodes_in_mid_heal))
        return [*nodes, *(Leftover("Pod", pod.key) for pod in pods)][:_MOST_LEFTOVERS]

    @property
    def _unreadable(self) -> list[Unreadable]:
        by_kind = self._cluster.unreadable.items()
        return sorted(Unreadable(kind, *cause) for kind, causes in by_kind for cause in causes.items())

    def scheduler_names(self) -> set[str]:
        """The scheduler names that any pod asks for."""
        cluster = self._cluster
        by_gone_node = (pods for name, pods in cluster.pods_by_node.items() if name not in cluster.nodes)
        on_gone_nodes = chain(*by_gone_node)
        pods = (*(alike.sample for alike in cluster.equivalence_classes), *cluster.pending, *on_gone_nodes)
        return {DEFAULT_SCHEDULER} | {pod.spec.scheduler for pod in pods}

    def kinds_for(self, name: str) -> frozenset[Kind]:
        # A sharded scope with no selector may be one that we could not make out.
        has_selector = any(
            scheduler.role(NodeWatch).has_selector
            and (scheduler.scope.node_labels or not scheduler.scope.sharded)
            for scheduler in self._schedulers.serving(name)
        )
        unchecked = {
            Kind.OUTSIDE_SCOPE: not has_selector,
            Kind.JOB_STARVED: name not in self.work.with_jobs,
            Kind.CLAIM_ORPHAN: name != DEFAULT_SCHEDULER,
        }
        return frozenset(kind for kind in self.kinds if not unchecked.get(kind))

    def conclude(self, confirmed: Sequence[Finding]) -> Audit:
        """A pod or a job that could start counts as waiting only once it is confirmed as starved."""
        # A report may say more of what the cluster alone shows, and its findings come later.
        confirmed = without_explained_totals([*{finding.id: finding for finding in confirmed}.values()])
        work, starved = self.work, Starving.of(confirmed, self.work.jobs.values())
        drift = [finding for finding in confirmed if finding.kind.check is Check.CACHE]
        confirmed_starved = [pod for pod in work.starved_pods if pod.pod.key in starved.pods]
        starving = starved.pods | starved.jobs
        findings = self.isolation.run(
            "what drift blocks",
            lambda snapshot: with_blocks(drift, confirmed_starved, starving, snapshot, self._schedulers),
            {Kind.POD_STARVED},
        )
        findings = [releases.doubted(finding, self._cluster) for finding in findings or drift]
        findings += (finding for finding in confirmed if finding.kind.check is not Check.CACHE)
        waiting = _as_confirmed(work.pods.items(), starved.pods)
        jobs = _as_confirmed(((job.job, job) for job in work.jobs.values()), starved.jobs)
        cluster = self._cluster
        wanted, too_small = self.isolation.run_once(
            "what waiting work asks for",
            lambda snapshot: (
                demand(work.pods.values(), work.jobs.values(), cluster),
                stranded(work.samples, snapshot, self._schedulers),
            ),
            {Kind.JOB_STARVED},
        ) or ({}, NOTHING)
        oldest = min(cluster.nodes.values(), key=lambda node: (node.created or 0, node.name), default=None)
        return Audit(
            sources=(),
            findings=tuple(sorted(findings, key=lambda finding: finding.order)),
            waiting=tuple(waiting),
            waiting_jobs=tuple(jobs),
            queues=tuple(work.queues),
            demand=wanted,
            stranded=too_small,
            namespaces=cluster.namespace_names,
            queue_users=frozenset(work.queue_users),
            cut_short={
                "jobs": len(work.costly_jobs),
                "preemptions": len(work.costly_preemptors),
                "namespaces": len(work.costly_namespaces),
            },
            lost_work=tuple(work.lost_work),
            failed_checks=tuple(self.isolation.failed),
            nodes=tuple(sorted(cluster.nodes)),
            unreadable=tuple(self._unreadable),
            schedulers=self._scopes,
            leftovers=tuple(self._leftovers),
            oldest_node=(oldest.name, oldest.created or 0) if oldest else None,
            pod_count=len(cluster.pods),
            resources=_commonest_resources(cluster),
        )


def _as_confirmed(records: Iterable[tuple[str, Record]], starved: Collection[str]) -> Iterator[Record]:
    for key, record in records:
        if key in starved:
            yield (
                replace(record, reason=Reason.STARVED)
                if record.preemption and record.preemption.possible
                else record
            )
        elif record.reason is not Reason.STARVED:
            yield record


def _commonest_resources(cluster: Cluster) -> tuple[str, ...]:
    """Each of these gets series of its own."""
    nodes_with = Counter(name for node in cluster.nodes.values() for name in node.allocatable)
    nodes_with.update(cluster.class_resources.keys())
    ranked = sorted(nodes_with, key=lambda name: (-nodes_with[name], "/" in name, name))
    return tuple(sorted(ranked[:_MOST_RESOURCES]))


def require_comparable(cluster: Cluster, report: CacheReport) -> None:
    """A saved cluster does not say what was left out of it, and any such pod would look like a ghost."""
    held = {pod.key.partition("/")[0] for node in report.nodes.values() for pod in node.pods}
    saved = {pod.namespace for pod in cluster.pods.values()}
    has_pods = held or report.queue or report.counts.get("pods")
    if not saved and (has_pods or any("pods" in (node.requested or ()) for node in report.nodes.values())):
        raise Problem("the saved cluster holds no pods: add the output of `kubectl get pods -A -o json`")
    if len(saved) == 1 and ("kube-system" in held - saved or len(held - saved) > 1):
        raise Problem(
            f"the saved cluster holds no pods of {some(held - saved)}: save them with `kubectl get pods -A`"
        )
