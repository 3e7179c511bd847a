"""Sends probes at a bounded pace, in the background, and hands what they show to a confirmer."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Set
from functools import partial

from schedrift.audit.confirmer import Confirmer, Observation
from schedrift.audit.probes.inquiry import About, Inquiry
from schedrift.audit.probes.queue import Batch
from schedrift.audit.timing import Timing
from schedrift.checks.probes.expectations import Expectations
from schedrift.checks.probes.findings import KINDS
from schedrift.clock import Clock
from schedrift.cluster.view import View
from schedrift.framework import Graces
from schedrift.model import Cluster, Finding, Kind, Problem
from schedrift.scheduling import Scheduler
from schedrift.sources.probe_pods import ProbeBound, ProbeLeft, ProbePods, ProbeUnanswered

log = logging.getLogger(__name__)

_GAP_SECONDS = 1.0
_SWEEP_SECONDS = 120
_LONGEST_BACKOFF, _LONGEST_BACKOFF_IF_BUSY = 300, 20
# A scheduler with a backlog leaves a probe unanswered now and then.
_FAILURES_UNTIL_DOWN = 3
# After this many probes the first report is made, and after that many the sweep takes over the nodes' room.
_FIRST_REPORT_PROBES, _FIRST_PASS_PROBES = 60, 600
# A probe that is older than this was left behind by a replica that crashed.
_LEFTOVER_SECONDS = 10
# A copy of the cluster is used for this many times what it costs to make and search.
_REST_FACTOR = 20


class ProbeAuditor:
    def __init__(
        self, pods: ProbePods, scheduler: Callable[[], Scheduler], view: View, timing: Timing, clock: Clock
    ) -> None:
        self.confirmer = Confirmer(partial(timing.grace_for, Graces()), view.changed_since, clock)
        self.problem: Problem | None = None
        self.sent = self.failures = 0
        self.last_success: float | None = None
        self.has_asked_all = False
        # Other evidence points at these nodes, so they are asked about first.
        self.suspected: Set[str] = set()
        self._followed_up: Set[str] = set()
        self._pods = pods
        self._scheduler = scheduler
        self._view = view
        self._timing = timing
        self._clock = clock
        self._task: asyncio.Task[None] | None = None
        self._observations: deque[Observation] = deque(maxlen=1000)
        self._inquiry: Inquiry | None = None
        self._copied = self._copy_again = self._ask_unmet_again = self._cleaned = self._resume = float("-inf")
        self._next_sweep = clock.monotonic() + _SWEEP_SECONDS
        self._failures_in_a_row = 0
        self._has_reported = self._has_ended = False

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._run())

    async def stop(self) -> None:
        """Waits until a probe under way is deleted."""
        # An error can replace the cancellation, and the loop must end all the same.
        self._has_ended = True
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def compare(self) -> None:
        while self._observations:
            self.confirmer.observe(self._observations.popleft())
        self.confirmer.drop_changed()

    async def _run(self) -> None:
        while not self._has_ended:
            began = self._clock.monotonic()
            try:
                inquiry = await self._follow_the_cluster()
                await self._pods.require_none_left()
                if isinstance(self.problem, ProbeLeft):
                    self.problem = None
                if began >= self._resume:
                    await self._probe(inquiry)
            except ProbeLeft as left:
                self.problem = left.bare()
            except Problem as problem:
                self._fail(problem.bare())
            except Exception:
                log.exception("probing failed")
                self._fail(Problem("probing failed: see schedrift's log"))
            await self._clock.sleep(max(began + _GAP_SECONDS / 4 - self._clock.monotonic(), 0))

    async def _follow_the_cluster(self) -> Inquiry:
        if self._inquiry and self._clock.monotonic() < self._copy_again:
            return self._inquiry
        cluster = await self._view.peek()
        earlier, self._copied = self._copied, self._clock.monotonic()
        if self._inquiry is None:
            self._inquiry = await asyncio.to_thread(Inquiry, Expectations(cluster), self._view.changed_since)
        else:
            await asyncio.to_thread(self._inquiry.advance, Expectations(cluster), earlier)
        self._copy_again = self._copied + _REST_FACTOR * (self._clock.monotonic() - self._copied)
        if self._copied > self._cleaned + _LEFTOVER_SECONDS:
            # At our start even the youngest probe may be one that our own crash left.
            is_first, self._cleaned = self._cleaned < 0, self._copied
            before = float("inf") if is_first else (cluster.now or 0) - _LEFTOVER_SECONDS
            await self._pods.remove_leftovers(cluster.pods.values(), before)
        return self._inquiry

    async def _probe(self, inquiry: Inquiry) -> None:
        began, settled_since = self._clock.monotonic(), self._copied - self._timing.delivery
        if began >= self._ask_unmet_again:
            inquiry.schedule.unmet.add(inquiry.unmet)
            is_confirming = self.confirmer.suspects or not self.confirmer.confirmed
            pause = self._timing.usual_grace / 2 if is_confirming else max(self._timing.interval, 5)
            self._ask_unmet_again = began + pause
        suspected, self._followed_up = self.suspected - self._followed_up, self.suspected
        inquiry.ask_first(suspected)
        may_sweep = began >= self._next_sweep
        batch = await asyncio.to_thread(
            inquiry.next, settled_since, self._suspects_due(began), may_sweep=may_sweep
        )
        self._copy_again += _REST_FACTOR * (self._clock.monotonic() - began) * bool(batch)
        if may_sweep:
            self._next_sweep = began + _SWEEP_SECONDS
        shown = await self._ask(inquiry, batch, settled_since) if batch else set()
        # The scheduler may have been holding room for a pod that is newer than our copy.
        later = await self._view.peek() if any(kind is Kind.NODE_REQUESTED for kind, _ in shown) else None
        self._report(inquiry, shown | inquiry.take_voided(), settled_since, later)

    def _suspects_due(self, now: float) -> dict[About, bool]:
        """Only an audit takes in what probes have shown, so until then one answer is enough."""
        confirmer = self.confirmer
        due = {
            (one.finding.kind, one.finding.node): one.reports_lacking > 1 or now >= confirmer.due(one)
            for one in [*confirmer.suspects.values()]
            if one.reports_lacking > 0 or one.last_seen < confirmer.due(one)
        }
        shown = (finding for observation in [*self._observations] for finding in observation.differences)
        return due | {(one.kind, one.node): False for one in shown if one.id not in confirmer.confirmed}

    async def _ask(self, inquiry: Inquiry, batch: Batch, settled_since: float) -> set[About]:
        self.sent += 1
        answer, began = None, self._clock.monotonic()
        try:
            answer = await self._pods.ask(self._scheduler().scope.scheduler_names[0], inquiry.question(batch))
        finally:
            if answer is None:
                inquiry.ask_again(batch.expectations)
        # Besides keeping the pace, this lets our watch see a change that the scheduler saw first.
        await self._clock.sleep(max(began + _GAP_SECONDS - self._clock.monotonic(), _GAP_SECONDS * 0.9))
        if answer is None:
            return set()
        self.problem, self._failures_in_a_row = None, 0
        if self._has_reported:
            self.last_success = self._clock.wall()
        return inquiry.judge(batch, answer, settled_since)

    def _report(
        self, inquiry: Inquiry, about: set[About], settled_since: float, later: Cluster | None
    ) -> None:
        schedule = inquiry.schedule
        if self.sent >= _FIRST_PASS_PROBES:
            schedule.unasked_room.clear()
        self.has_asked_all |= not (
            schedule.unasked_nodes
            or schedule.unasked_room
            or schedule.is_narrowing
            or self._failures_in_a_row
        )
        is_first = not self._has_reported and (
            self.has_asked_all or self.sent - self.failures >= _FIRST_REPORT_PROBES
        )
        if is_first:
            self._has_reported, self.last_success = True, self._clock.wall()
        if about or is_first:
            shown = inquiry.findings(about, self._scheduler(), self._copied, later)
            findings = [*filter(None, shown.values())]
            # A pod in mid-bind would account for these answers, so they neither show a drift nor clear one.
            about = about - {key for key, finding in shown.items() if finding is None}
            kinds = KINDS if self._has_reported else frozenset()
            self._observations.append(
                Observation(
                    findings, kinds, settled_since, self._clock.monotonic(), covers=partial(_is_about, about)
                )
            )

    def _fail(self, problem: Problem) -> None:
        self.failures += 1
        self._failures_in_a_row += 1
        self._has_ended |= isinstance(problem, ProbeBound)
        if self._has_ended or not self._has_reported or self._failures_in_a_row >= _FAILURES_UNTIL_DOWN:
            self.problem = problem
        longest = _LONGEST_BACKOFF_IF_BUSY if isinstance(problem, ProbeUnanswered) else _LONGEST_BACKOFF
        self._resume = self._clock.monotonic() + min(2 ** min(self._failures_in_a_row, 10), longest)


def _is_about(kinds_and_nodes: Set[About], finding: Finding) -> bool:
    return (finding.kind, finding.node) in kinds_and_nodes
