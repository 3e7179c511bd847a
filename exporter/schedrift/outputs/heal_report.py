"""What `heal` prints: its plan, and what came of it."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console

from schedrift.audit.result import Audit
from schedrift.healing.step import Step
from schedrift.model import Finding, Level
from schedrift.model.remedies import without_healing
from schedrift.model.words import count, some
from schedrift.outputs.terminal import new_console, new_table, say, styled


def steps_document(steps: Sequence[Step]) -> list[dict[str, Any]]:
    return [
        {
            "id": step.id,
            "kind": step.kind,
            "object": step.subject.object,
            "action": step.action,
            "message": step.message,
            "healed": step.healed,
            "remedy": _remedy(step) or None,
        }
        for step in steps
    ]


def print_plan(steps: Sequence[Step], audit: Audit, console: Console) -> None:
    table = new_table("ACTION", "SCHEDULER", "KIND", "WHAT")
    for step in steps:
        scheduler = step.subject.scheduler if isinstance(step.subject, Finding) else ""
        what = f"{step.subject.object}: {step.message}"
        table.add_row(step.action, styled(scheduler), step.kind, styled(what))
    planned = {step.id for step in steps}
    errors = (found for found in audit.unaccepted.findings if found.level is Level.ERROR)
    unplanned = [f"{found.kind} {found.object}" for found in errors if found.id not in planned]
    if steps:
        console.print(table)
    if unplanned:
        say(console, f"No write is aimed at {count(len(unplanned), 'error')}: {some(unplanned)}.")
    elif not steps and not audit.failed_checks:
        say(console, "There is nothing to heal.")


def print_not_undone(words: str) -> None:
    """This comes at once and on the standard error, so that it is seen even if `heal` is being stopped."""
    say(new_console(for_errors=True), styled("NOT UNDONE: ", "bold red"), f"{words}.")


def print_outcome(steps: Sequence[Step], console: Console) -> None:
    for step in (step for step in steps if not step.healed):
        state = styled("Left: ", "bold red") if step.healed is False else styled("Not verified: ", "yellow")
        say(console, state, f"{step.kind} {step.subject.object}. {step.message}")
        if (remedy := _remedy(step)) not in step.message:
            say(console, "  ", remedy)
    healed = sum(bool(step.healed) for step in steps)
    say(console, f"Healed {healed:,} of {count(len(steps), 'finding')}.")


def _remedy(step: Step) -> str:
    subject = step.subject
    if step.healed is False and step.is_unseen:
        return "Its scheduler cannot be read now, so the write may have helped. Audit again once it can."
    return without_healing(subject.remedy) if step.healed is False and isinstance(subject, Finding) else ""
