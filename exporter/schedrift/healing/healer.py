"""Makes a plan, and carries it out."""

from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from http import HTTPStatus

from schedrift.audit.result import Audit, Leftover
from schedrift.cluster.api import Api, Refused
from schedrift.cluster.cancellation import run_to_end
from schedrift.healing.planner import Planner
from schedrift.healing.step import Step
from schedrift.healing.undo import NotUndone
from schedrift.healing.writes import Action, NoWrite, Write
from schedrift.model import Finding, Problem

_MOST_FINDINGS = 200
_ATTEMPTS = 3


async def plan(audit: Audit, planner: Planner) -> list[Step]:
    """Leftovers come first, since one that cannot be removed stops the writes of its kind."""
    steps = [*map(Step, await planner.leftovers()), *map(Step, filter(planner.concerns, audit.findings))]
    planned = 0
    for step in steps:
        try:
            if planned == _MOST_FINDINGS:
                raise NoWrite(f"one run mends at most {_MOST_FINDINGS} findings")
            step.will_write(await planner.writes(step.subject))
            planned += isinstance(step.subject, Finding)
        except (NoWrite, Refused) as why:
            step.will_not_write(why)
    return steps


class Healer:
    def __init__(
        self,
        planner: Planner,
        api: Api,
        warn: Callable[[str], None],
        around: Callable[[Write], AbstractAsyncContextManager[object]] = nullcontext,
    ) -> None:
        """Each write is made inside `around`, which may refuse it."""
        self._planner, self._api, self._warn, self._around = planner, api, warn, around
        self._done: set[str] = set()
        self._not_undone: dict[str | None, NotUndone] = {}

    async def carry_out(self, steps: Iterable[Step]) -> None:
        for step in (step for step in steps if step.action is not Action.NONE):
            for _ in range(_ATTEMPTS):
                problems = await self._attempt(step)
                if not any(map(_is_conflict, problems)):
                    break
            if problems:
                step.failed(problems[0])
            if any(isinstance(problem, NotUndone) for problem in problems):
                step.healed = False
            elif isinstance(step.subject, Leftover):
                step.healed = not problems

    async def _attempt(self, step: Step) -> list[Problem]:
        """The plan is made again, since its objects may have changed. The gravest problem comes first."""
        try:
            step.will_write(writes := await self._planner.writes(step.subject))
        except Problem as problem:
            return [problem]
        problems = []
        for write in writes:
            try:
                # Even if we are being stopped, the write must first undo itself.
                await run_to_end(self._run(write))
                step.is_written = True
            except Problem as problem:
                problems.append(problem)
        return sorted(problems, key=lambda problem: not isinstance(problem, NotUndone))

    async def _run(self, write: Write) -> None:
        if write.words in self._done:
            return
        if earlier := self._not_undone.get(write.kind):
            raise NoWrite(earlier.left)
        try:
            async with self._around(write):
                await write.run(self._api)
        except NotUndone as problem:
            self._not_undone[problem.kind] = problem
            self._warn(str(problem))
            raise
        self._done.add(write.words)


def _is_conflict(problem: Problem) -> bool:
    return isinstance(problem, Refused) and problem.status == HTTPStatus.CONFLICT
