"""The findings that unmet expectations add up to. A probe shows that a value is wrong, but not what it is."""

from collections.abc import Callable, Collection
from typing import Any

from msgspec.structs import replace

from schedrift.checks import candidates
from schedrift.checks.cache.comparison import Comparison, shown
from schedrift.checks.cache.counts import about_gauge
from schedrift.checks.cache.nodes import ghost, missing
from schedrift.checks.cache.rules import PodWatch
from schedrift.checks.cache.slow_binds import SlowBinds
from schedrift.checks.probes.expectations import Expectation, Expectations, Topic
from schedrift.model import (
    CachedNode,
    CacheReport,
    Cluster,
    ConfirmationRule,
    Fact,
    Finding,
    Kind,
    Pod,
    Subject,
    Via,
)
from schedrift.model.resources import describe_all
from schedrift.model.words import some
from schedrift.scheduling import Scheduler

KINDS_BY_TOPIC = {
    Topic.COUNT: (Kind.CACHE_SIZE,),
    Topic.CACHED: (Kind.NODE_GHOST, Kind.NODE_MISSING),
    Topic.LABELS: (Kind.NODE_LABELS,),
    Topic.HAS_TAINT: (Kind.NODE_TAINTS,),
    Topic.NO_OTHER_TAINT: (Kind.NODE_TAINTS,),
    Topic.HAS_ROOM: (Kind.NODE_REQUESTED,),
    Topic.NO_MORE_ROOM: (Kind.NODE_REQUESTED,),
}
# A pod that is bound late, or deleted in mid-bind, makes any one such answer wrong now and then.
_ANSWERS_TO_SHOW_LESS_ROOM = 4
KINDS = frozenset(kind for kinds in KINDS_BY_TOPIC.values() for kind in kinds)


class ProbeFindings:
    def __init__(
        self,
        expectations: Expectations,
        scheduler: Scheduler,
        still_waits: Callable[[Pod], bool],
        later: Cluster,
    ) -> None:
        """`still_waits` says whether a pod of that instant has stayed unbound until after the answer."""
        self._still_waits, self._later = still_waits, later
        self._expectations, self._cluster, self._scheduler = expectations, expectations.cluster, scheduler
        self._sides = Comparison(self._cluster, CacheReport(Via.PROBE, frozenset()), scheduler)
        self._slow_binds = SlowBinds(later, scheduler.role(PodWatch).awaits_gang)

    def of(self, unmet: Collection[Expectation], last_met: float) -> Finding | None:
        """The expectations are about one node, and of one kind. `last_met` is by the server's clock."""
        topic, name, _ = next(iter(unmet))
        if topic is Topic.CACHED:
            node = self._cluster.nodes.get(name)
            return missing(node, self._sides) if node else ghost(CachedNode(name), self._sides)
        if topic is Topic.LABELS:
            return self._labels(name, sorted({key for expectation in unmet for key in expectation.details}))
        return self._room(name, unmet, last_met) if topic.is_about_room else self._taints(name, unmet)

    def of_count(self, cached: int, unnamed: int) -> Finding:
        live, name = len(self._cluster.nodes), self._scheduler.name
        return about_gauge(
            Kind.CACHE_SIZE,
            "nodes",
            self._scheduler,
            message=f"{name} counts {cached:,} nodes where the cluster has {live:,}. "
            "Probes cannot name a node that was deleted before schedrift started.",
            remedy=f"A dump of its cache would show what differs. {self._scheduler.restart}",
            cached={"nodes": cached},
            live={"nodes": live},
            basis=ConfirmationRule(
                unchanged_around_report=(Fact(Subject.COUNT, "nodes"),),
                fingerprints=frozenset({str(unnamed)}),
            ),
        )

    def _labels(self, name: str, keys: list[str]) -> Finding:
        live = {key: self._cluster.nodes[name].labels.get(key) for key in keys}
        words = [
            f"only the cache has the label {key}" if value is None else f"the cache lacks {key}={value}"
            for key, value in live.items()
        ]
        cached = dict.fromkeys(keys, "(differs)")
        parts = [f"label {key}" for key in keys]
        return self._stale(
            Kind.NODE_LABELS,
            name,
            words,
            parts,
            cached=cached,
            live=live,
            blocks_refused_with=("node affinity",),
        )

    def _taints(self, name: str, unmet: Collection[Expectation]) -> Finding:
        lacking = sorted(taint for expectation in unmet for taint in expectation.details)
        has_other = any(expectation.topic is Topic.NO_OTHER_TAINT for expectation in unmet)
        words = [f"only the node has the taint {taint}" for taint in lacking]
        words += ["the cache has a taint or a cordon that the node lacks"] * has_other
        node = self._cluster.nodes[name]
        return self._stale(
            Kind.NODE_TAINTS,
            name,
            words,
            ["taints"],
            cached={"lacks": lacking, "has_another": has_other},
            live={"taints": [str(taint) for taint in node.taints], "cordoned": node.cordoned},
            blocks_refused_with=("taint", "were unschedulable") * has_other,
        )

    def _room(self, name: str, unmet: Collection[Expectation], last_met: float) -> Finding | None:
        node, free = self._cluster.nodes[name], self._expectations.free(name) or {}
        short = [expectation for expectation in unmet if expectation.topic is Topic.HAS_ROOM]
        # The scheduler may have counted any of these here, and not yet have bound it.
        fitting = [
            pod
            for pod in (self._later.pending if short else ())
            if pod.spec.scheduler in self._scheduler.scope.scheduler_names
            and self._cluster.could_take(node, pod, free)
            and not self._slow_binds.is_elsewhere(node, pod)
        ]
        if any(self._slow_binds.may_be_on(node, pod) for pod in fitting):
            return None
        room = {
            resource: free.get(resource, 0)
            for expectation in short or unmet
            for resource in expectation.details
        }
        missed = "the end" if short else "the binding"
        direction = "less" if short else "more"
        finding = self._sides.about_node(
            Kind.NODE_REQUESTED,
            name,
            f"{name} has {describe_all(room)} free, but the cache has {direction}: "
            f"it missed {missed} of a pod, or a change of the allocatable resources.",
            ["allocatable"],
            cached={"free": direction},
            live={"free": shown(room)},
            candidates=candidates.on_node(self._cluster, name, counts_too_much=bool(short), since=last_met),
            blocks_refused_with=tuple(f"Insufficient {resource}" for resource in room if short),
        )
        basis = replace(
            finding.basis,
            # Only an answer during which the pods held still gets this far.
            verified=(Fact(Subject.PODS_ON_NODE, name),),
            fingerprints=frozenset({direction}),
            backlog=frozenset(pod.uid for pod in fitting if self._is_old(pod)),
            least_reports=_ANSWERS_TO_SHOW_LESS_ROOM if short else 2,
        )
        return replace(finding, basis=basis)

    def _is_old(self, pod: Pod) -> bool:
        """On a busy cluster some new pod always fits, so only the older ones can put a finding off."""
        return pod.key in self._cluster.pods and self._still_waits(pod)

    def _stale(self, kind: Kind, name: str, words: list[str], parts: list[str], **fields: Any) -> Finding:
        message = f"The cached copy of {name} is stale: {some(words)}."
        return self._sides.about_node(kind, name, message, parts, **fields)
