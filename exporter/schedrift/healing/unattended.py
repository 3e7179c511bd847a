"""`serve --heal`: after each audit it writes for the confirmed drift, within a budget, while that helps."""

import contextlib
import logging
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Set
from typing import NamedTuple

from schedrift.audit.result import Audit, Healing
from schedrift.audit.timing import Timing
from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import NODES
from schedrift.framework import Registry
from schedrift.healing.attempts import Attempt, Attempts, subject_of
from schedrift.healing.healer import Healer
from schedrift.healing.lease import HealLease, Pause, UnderWay
from schedrift.healing.objects import LiveObjects
from schedrift.healing.planner import Planner
from schedrift.healing.step import Step
from schedrift.healing.undo import NotUndone
from schedrift.healing.writes import Action, NoWrite, Write
from schedrift.model import Check, Finding, Kind, Level, Problem
from schedrift.model.fairness import fair_order

log = logging.getLogger(__name__)

_UNHELPFUL_UNTIL_PAUSED, _MOST_FINDINGS = 3, 100
# These are in intervals between audits. By default they come to two minutes, and to ten.
_BETWEEN_TRIES, _REST = 4, 20
# A touch mends none of the first four, and the end of the last two proves nothing.
_LAST = (
    Kind.NODE_GHOST,
    Kind.POD_GHOST,
    Kind.QUEUE_GHOST,
    Kind.JOB_GHOST,
    Kind.STALE_BIND,
    Kind.OUTSIDE_SCOPE,
)


class Limits(NamedTuple):
    actions: Set[Action]
    writes_an_hour: int


class Unattended:
    def __init__(self, api: Api, namespace: str, limits: Limits, registry: Registry, timing: Timing) -> None:
        self._api, self._limits, self._registry, self._interval = api, limits, registry, timing.interval
        # The Lease must outlast a slow audit, and the half minute for which an undo is retried.
        self._lease = HealLease(api, namespace, int(4 * timing.interval) + 1)
        patience = max(4 * timing.interval + 2 * timing.usual_grace, 10)
        self._attempts = Attempts(patience, max(_REST * timing.interval, 2 * patience))
        self._results = Counter[tuple[str, str, str]]()
        # By scheduler, a write last helped at this time.
        self._last_helped: dict[str, int] = {}
        self._problem = ""

    @property
    def _now(self) -> int:
        return self._api.now or 0

    def status(self, audit: Audit) -> Healing:
        names = [source.name for source in audit.sources if not source.is_cluster]
        results = {
            (name, str(action), result): 0
            for name in names
            for action in self._limits.actions
            for result in ("healed", "failed", "refused")
        }
        left = Counter(one.scheduler for one in self._attempts.by_subject.values() if one.has_helped is False)
        paused = self._lease.state.paused
        notes = [
            f"Healing of {name} is paused, since its last writes did not help. Its watch may be broken. "
            "`schedrift heal --resume` ends the pause."
            for name in sorted(paused)
        ]
        notes += [f"Nothing is being healed: {self._problem}."] * bool(self._problem)
        # What cannot even be tried is not mended either.
        left.update(finding.scheduler for finding in audit.findings if self._problem and _is_wanted(finding))
        return Healing(
            {**results, **self._results},
            {name: name in paused for name in (*names, *paused)},
            {name: left[name] for name in (*names, *left)},
            tuple(notes),
        )

    async def heal(
        self, audit: Audit, started: Mapping[str, float], save_evidence: Callable[[], Awaitable[object]]
    ) -> None:
        """`started` says when each scheduler last started, by the API server's clock."""
        try:
            self._problem, was_paused = "", {*self._lease.state.paused}
            if not await self._lease.take():
                self._attempts.by_subject.clear()
                return
            await self._undo_what_was_left()
            if audit.cluster_error is None:
                await self._follow_outcomes(audit, started, was_paused)
                await self._write(audit, save_evidence)
            await self._lease.save()
        except (Problem, OSError) as problem:
            self._problem = str(problem).removesuffix(".")

    async def _undo_what_was_left(self) -> None:
        if under_way := self._lease.state.under_way:
            await under_way.undo(self._api)
            self._lease.state.under_way = None

    async def _follow_outcomes(
        self, audit: Audit, started: Mapping[str, float], was_paused: Set[str]
    ) -> None:
        state = self._lease.state
        resumed = {*was_paused} - state.paused.keys()
        resumed |= {name for name, pause in state.paused.items() if started.get(name, 0) > pause.since}
        for attempt in [*self._attempts.judge(audit, self._now)]:
            name = attempt.scheduler
            self._results[name, attempt.action, "healed" if attempt.has_helped else "failed"] += 1
            if attempt.has_helped and attempt.is_telling:
                self._last_helped[name], state.unhelpful[name] = self._now, 0
                resumed |= {name} & state.paused.keys()
            elif not attempt.has_helped:
                state.unhelpful[name] = state.unhelpful.get(name, 0) + 1
                self._last_helped.pop(name, None)
        for name in resumed:
            state.paused.pop(name, None)
            state.unhelpful.pop(name, None)
            self._attempts.forget_unhelpful(name)
            await self._tell("Resumed", f"Healing of {name} goes on.")
        for name, number in state.unhelpful.items():
            if number >= _UNHELPFUL_UNTIL_PAUSED and name not in state.paused:
                state.paused[name] = Pause(self._now, self._now)
                words = f"The writes for {number} findings of {name} in a row have not helped."
                await self._tell("Paused", words, is_warning=True)

    async def _write(self, audit: Audit, save_evidence: Callable[[], Awaitable[object]]) -> None:
        planner = Planner(audit, self._registry, LiveObjects(self._api))
        healer, is_saved = Healer(planner, self._api, log.error, self._charged), False
        for scheduler, findings in self._wanted(audit, planner).items():
            for finding in findings[:_MOST_FINDINGS]:
                if not self._may_write(scheduler):
                    break
                step = await self._planned(finding, planner)
                if pause := step.action is not Action.NONE and self._lease.state.paused.get(scheduler):
                    pause.last_try = self._now
                if step.action is not Action.NONE and not is_saved:
                    await save_evidence()
                    is_saved = True
                await healer.carry_out([step])
                await self._note(step, finding, scheduler)

    def _wanted(self, audit: Audit, planner: Planner) -> dict[str, list[Finding]]:
        """The first are those whose end would show that the watch works, and that a touch can mend."""
        by_subject = {
            subject_of(one): one for one in audit.findings if _is_wanted(one) and planner.concerns(one)
        }
        new = [one for subject, one in by_subject.items() if subject not in self._attempts.by_subject]
        # The write for a node's own finding also ends the stale binds to it.
        stale_nodes = {one.node for one in by_subject.values() if one.object_kind == NODES.kind}
        new = [one for one in new if not (one.kind is Kind.STALE_BIND and one.node in stale_nodes)]
        wanted = defaultdict[str, list[Finding]](list)
        for finding in sorted(fair_order(new), key=lambda one: one.kind in _LAST):
            for scope in audit.schedulers_of(finding)[:1]:
                wanted[scope.name].append(finding)
        return wanted

    def _may_write(self, scheduler: str) -> bool:
        state = self._lease.state
        if not self._writes_left():
            raise Problem(f"the budget of {self._limits.writes_an_hour} writes an hour is used up")
        if pause := state.paused.get(scheduler):
            return self._now >= pause.last_try + _BETWEEN_TRIES * self._interval
        # Until one write has helped, no more are made than it takes to pause.
        is_helping = self._now < self._last_helped.get(scheduler, 0) + _REST * self._interval
        doubtful = self._attempts.awaited(scheduler) + state.unhelpful.get(scheduler, 0)
        return is_helping or doubtful < _UNHELPFUL_UNTIL_PAUSED

    def _writes_left(self) -> int:
        state = self._lease.state
        state.writes = {
            minute: number for minute, number in state.writes.items() if minute >= self._now // 60 - 60
        }
        return max(self._limits.writes_an_hour - sum(state.writes.values()), 0)

    async def _planned(self, finding: Finding, planner: Planner) -> Step:
        step = Step(finding)
        try:
            step.will_write(await planner.writes(finding))
        except NoWrite as why:
            step.will_not_write(why)
        return step

    @contextlib.asynccontextmanager
    async def _charged(self, write: Write) -> AsyncIterator[None]:
        """The Lease is written first, so a replica that has lost it makes no write."""
        state = self._lease.state
        if write.action not in self._limits.actions:
            raise NoWrite(f"the action {write.action} is not turned on")
        if state.under_way or not self._writes_left():
            raise NoWrite("an earlier write is not undone" if state.under_way else "the budget is used up")
        state.writes[self._now // 60] = state.writes.get(self._now // 60, 0) + 1
        state.under_way = UnderWay.of(write)
        await self._lease.save()
        try:
            yield
        except Problem as problem:
            state.under_way = state.under_way if isinstance(problem, NotUndone) else None
            raise
        state.under_way = None

    async def _note(self, step: Step, finding: Finding, scheduler: str) -> None:
        has_helped = None if step.is_written else False
        attempt = Attempt(finding, scheduler, step.action, self._now, has_helped)
        self._attempts.by_subject[subject_of(finding)] = attempt
        if not step.is_written:
            self._results[scheduler, step.action, "refused"] += 1
        reason = step.action.title().replace("_", "") if step.is_written else "Refused"
        await self._tell(
            reason, f"{finding.kind} {finding.object}: {step.message}", is_warning=not step.is_written
        )

    async def _tell(self, reason: str, message: str, *, is_warning: bool = False) -> None:
        log.log(logging.WARNING if is_warning else logging.INFO, "heal: %s", message)
        try:
            await self._lease.write_event(reason, message, is_warning=is_warning)
        except Problem as problem:
            log.warning("no Event was written: %s", problem)


def _is_wanted(finding: Finding) -> bool:
    """One namespace can make a job look starved, but only as a warning."""
    is_of_drift = finding.kind.check is Check.CACHE or finding.kind in (Kind.STALE_BIND, Kind.OUTSIDE_SCOPE)
    is_grave = finding.level is Level.ERROR if finding.kind is Kind.JOB_STARVED else is_of_drift
    return is_grave and finding.level is not Level.INFO and not finding.accepted
