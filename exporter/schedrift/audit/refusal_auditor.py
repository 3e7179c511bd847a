"""Holds the refusals that a scheduler writes for users' pods against the cluster, with read rights alone."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from schedrift.audit.confirmer import Confirmer, Observation
from schedrift.audit.timing import Timing
from schedrift.checks.cache import nodes
from schedrift.checks.cache.comparison import Comparison
from schedrift.checks.cache.rules import PodWatch
from schedrift.checks.isolation import Isolation
from schedrift.checks.refusals import findings, standing
from schedrift.checks.refusals.counts import Missed, SoundCounts
from schedrift.checks.refusals.evidence import AGREEING, Evidence
from schedrift.clock import Clock
from schedrift.cluster.view import View
from schedrift.fit import Snapshot
from schedrift.framework import Graces
from schedrift.model import (
    ANY_EVENT,
    CacheReport,
    Fact,
    Finding,
    Pod,
    Refusal,
    Release,
    Subject,
    Tally,
    Via,
    WrittenRefusal,
)
from schedrift.model.fairness import in_turns
from schedrift.scheduling import Scheduler

_MOST_AN_AUDIT = 12
# These are in graces: how long an event may take to reach a scheduler, how long a vote outlasts an
# event of its object, and how long a scheduler may take to write a status again that it failed to write.
_DELIVERY, _AFTER_AN_EVENT, _TO_TRY_AGAIN = 0.25, 2, 5.5
_RESULTS = {True: "agrees", False: "differs", None: "unexplained"}


class RefusalAuditor:
    def __init__(
        self, tally: Callable[[Refusal, Release], Tally | None], view: View, timing: Timing, clock: Clock
    ) -> None:
        self.confirmer = Confirmer(partial(timing.grace_for, Graces()), view.changed_since, clock)
        self.results = Counter(dict.fromkeys((*_RESULTS.values(), "unreadable"), 0))
        self.last_success: float | None = None
        # Two namespaces' refusals point at these nodes.
        self.suspected: set[str] = set()
        self._tally, self._view, self._clock, self._grace = tally, view, clock, timing.usual_grace
        self._evidence, self._looked = Evidence(), clock.monotonic()
        self._read: Sequence[WrittenRefusal] = ()

    @property
    def unproven(self) -> frozenset[str]:
        return self._evidence.unproven

    def compare(self, isolation: Isolation, scheduler: Scheduler) -> None:
        name, began = f"the refusals of {scheduler.name}", self._clock.monotonic()
        check = partial(self._observation, scheduler, began)
        if observation := isolation.run(name, check, findings.KINDS, [scheduler.name]):
            self.confirmer.observe(observation)
            self.last_success = self._clock.wall() if observation.kinds else None
        self._looked = began

    def _observation(self, scheduler: Scheduler, began: float, snapshot: Snapshot) -> Observation:
        cluster, now = snapshot.cluster, snapshot.cluster.now or 0
        sides = Comparison(cluster, CacheReport(Via.REFUSALS, frozenset()), scheduler)
        names, tally = scheduler.scope.scheduler_names, lambda one: self._tally(one, cluster.least_release)
        pods = [pod for pod in cluster.pending if pod.spec.scheduler in names]
        refusals = [one for one in cluster.history.refusals if one.pod.spec.scheduler in names]
        uncached = standing.uncached_nodes(pods, tally, snapshot)
        self._evidence.age(now, self._has_event, _AFTER_AN_EVENT * self._grace)
        self._judge(refusals, tally, uncached, snapshot)

        found = [
            findings.witnessed(nodes.missing(cluster.nodes[one], sides), uncached[one]) for one in uncached
        ]
        awaits_gang = scheduler.role(PodWatch).awaits_gang
        found += self._untried(
            [*standing.overtaken([p for p in pods if not awaits_gang(p)], refusals, snapshot)], sides
        )
        believed = [*self._believed(sides)]
        held = {finding.id for finding, _ in believed}
        found += (finding for finding, last_seen in believed if last_seen == now)
        seen = {finding.id: finding for finding in reversed(found)}
        self.suspected = {
            case.missed.node
            for case in self._evidence.cases
            if len(case.shown_by | case.suspected_by) >= AGREEING
        }
        has_judged = self.results["agrees"] or self.results["differs"] or seen or self.confirmer.kinds
        return Observation(
            seen.values(),
            findings.KINDS if has_judged else frozenset(),
            self._looked,
            began,
            covers=lambda finding: finding.id in seen or finding.id not in held,
        )

    def _judge(
        self,
        refusals: Sequence[WrittenRefusal],
        tally: Callable[[Refusal], Tally | None],
        uncached: dict[str, set[str]],
        snapshot: Snapshot,
    ) -> None:
        """The latest are taken, and namespaces take turns."""
        cluster, delivery, read = snapshot.cluster, int(_DELIVERY * self._grace) + 1, {*map(id, self._read)}
        self._read = refusals
        new = [one for one in reversed(refusals) if id(one) not in read]
        counted = [(one, tally(one.pod.status.refusal)) for one in new if one.pod.status.refusal]
        self.results["unreadable"] += sum(counts is None for _, counts in counted)
        # A volume can limit the nodes that are tried, as a name does.
        usable = [
            (one, counts)
            for one, counts in counted
            if counts and counts.counts and one.at - delivery > cluster.history.complete_from
            if not (one.pod.claims or one.pod.spec.unmodelled or standing.names_its_nodes(one.pod))
        ]
        chosen = in_turns(usable, lambda pair: pair[0].pod.namespace, lambda pair: id(pair[0].pod.spec))
        if (
            not (chosen := sorted(chosen[:_MOST_AN_AUDIT], key=lambda pair: pair[0].at))
            or snapshot.unreadable_nodes
        ):
            return
        sound = SoundCounts(snapshot, chosen[0][0].at - delivery)
        for (pod, _), counts in chosen:
            known = (name for name, by in uncached.items() if len(by) >= AGREEING or pod.namespace in by)
            self.results[_RESULTS[self._evidence.judge(pod, counts, sound, known, cluster.now or 0)]] += 1

    def _believed(self, sides: Comparison) -> Iterator[tuple[Finding, int]]:
        """Each finding, with the time when a refusal last showed it. The best attested come first."""
        cases = sorted(self._evidence.cases, key=lambda case: -len(case.shown_by))
        for case in cases:
            if finding := case.shown_by and findings.of_case(case, sides):
                yield findings.witnessed(finding, case.shown_by), case.last_seen
        named = {case.missed.node for case in cases if case.shown_by}
        if suspects := [case for case in cases if case.missed.node not in named]:
            yield findings.of_suspects(suspects, sides), max(case.last_seen for case in suspects)

    def _untried(self, overtaken: Sequence[tuple[Pod, set[str]]], sides: Comparison) -> Iterator[Finding]:
        """A tenant can keep its own pod from getting a status, so two namespaces must have such pods."""
        backlog, having = frozenset(pod.uid for pod, _ in overtaken), {pod.namespace for pod, _ in overtaken}
        for pod, behind in overtaken:
            finding = findings.of_untried(pod, sides, backlog, _TO_TRY_AGAIN * self._grace)
            yield findings.witnessed(finding, min(behind, having, key=len))

    def _has_event(self, missed: Missed) -> bool:
        subject = (Subject.POD, missed.move.pod) if missed.move else (Subject.NODE, missed.node)
        return any(self._view.changed_since(Fact(*subject, part), self._looked) for part in ("", ANY_EVENT))
