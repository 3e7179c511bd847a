"""Makes a plan, carries it out, and looks again."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from http import HTTPStatus

from schedrift.audit.result import Audit, Leftover
from schedrift.clock import Clock
from schedrift.cluster.api import Api, Refused
from schedrift.cluster.cancellation import run_to_end
from schedrift.healing.planner import NoWrite, Planner
from schedrift.healing.writes import Action, Write
from schedrift.model import Finding, Kind, Problem

_MOST_FINDINGS = 200
_ATTEMPTS = 3
# We stop looking once nothing has cleared for this many audits, and at least this many seconds.
_PATIENT_AUDITS, _PATIENT_SECONDS = 3, 15


@dataclass
class Step:
    subject: Finding | Leftover
    action: Action = Action.NONE
    message: str = ""
    # This is None before anything is written, and where no audit can tell.
    healed: bool | None = None

    @property
    def id(self) -> str:
        subject = self.subject
        return subject.id if isinstance(subject, Finding) else f"leftover:{subject.kind}:{subject.object}"

    @property
    def kind(self) -> str:
        return self.subject.kind if isinstance(self.subject, Finding) else "leftover"

    def will_write(self, writes: Sequence[Write]) -> None:
        self.action = max((each.action for each in writes), key=list(Action).index)
        words = "; ".join(each.words for each in writes)
        self.message = f"{words[0].upper()}{words[1:]}."

    def will_not_write(self, why: object) -> None:
        self.action, self.message = Action.NONE, f"No write, since {why}."


async def plan(audit: Audit, planner: Planner) -> list[Step]:
    steps = [Step(each) for each in audit.leftovers if await planner.is_ours(each)]
    steps += map(Step, filter(planner.concerns, audit.findings))
    planned = 0
    for step in steps:
        try:
            if planned == _MOST_FINDINGS:
                raise NoWrite(f"one run mends at most {_MOST_FINDINGS} findings")
            step.will_write(await planner.writes(step.subject))
            planned += 1
        except (NoWrite, Refused) as why:
            step.will_not_write(why)
    return steps


async def carry_out(steps: Iterable[Step], planner: Planner, api: Api) -> None:
    done: set[str] = set()
    for step in (each for each in steps if each.action is not Action.NONE):
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                await _carry_out(step, planner, api, done)
            except NoWrite as why:
                step.will_not_write(why)
            except Problem as problem:
                if (
                    isinstance(problem, Refused)
                    and problem.status == HTTPStatus.CONFLICT
                    and attempt < _ATTEMPTS
                ):
                    continue
                step.message, step.healed = f"{step.message} That failed: {problem}.", False
            break


async def _carry_out(step: Step, planner: Planner, api: Api, done: set[str]) -> None:
    """The plan is made again, since its objects may have changed."""
    step.will_write(writes := await planner.writes(step.subject))
    for write in (each for each in writes if each.words not in done):
        # Even if we are being stopped, the write must first undo itself.
        await run_to_end(write.run(api))
        done.add(write.words)


async def look_again(steps: Sequence[Step], audit: Callable[[], Awaitable[Audit]], clock: Clock) -> None:
    """A finding is healed once an audit no longer has it, or has its node as fenced."""
    awaited = {
        each.id
        for each in steps
        if each.action is not Action.NONE and each.healed is None and _can_clear(each)
    }
    progressed = clock.monotonic()
    while True:
        latest = await audit()
        standing = {each.id for each in latest.findings if not each.is_fenced}
        standing |= {Step(each).id for each in latest.leftovers}
        # A finding may still stand if the exporter left it out, or has restarted and not yet confirmed it.
        doubted = {each.id for each in steps if _is_unsure(each.subject, latest)}
        if cleared := awaited - standing - doubted:
            awaited, progressed = awaited - cleared, clock.monotonic()
        patience = max(_PATIENT_SECONDS, _PATIENT_AUDITS * (latest.interval or 0))
        if not awaited or clock.monotonic() > progressed + patience:
            break
        await clock.sleep(min(patience / 15, 5))
    for step in steps:
        if _can_clear(step) and (step.id in standing or step.id not in doubted):
            step.healed = step.id not in standing
        elif step.action is Action.NONE:
            step.healed = False


def _can_clear(step: Step) -> bool:
    """A pod stays outside its scheduler's scope when its node is fenced."""
    return step.kind != Kind.OUTSIDE_SCOPE


def _is_unsure(subject: Finding | Leftover, audit: Audit) -> bool:
    if isinstance(subject, Leftover):
        return False
    return (subject.scheduler, subject.kind) in audit.in_doubt or audit.omitted.findings > 0
