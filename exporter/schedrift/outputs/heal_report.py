"""What `heal` prints: its plan, and what came of it."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console

from schedrift.checks.remedies import IF_THAT_FAILS
from schedrift.healing.healer import Step
from schedrift.model import Finding
from schedrift.model.words import count
from schedrift.outputs.terminal import new_table, say, styled


def steps_document(steps: Sequence[Step]) -> list[dict[str, Any]]:
    return [
        {
            "id": step.id,
            "kind": step.kind,
            "object": step.subject.object,
            "action": step.action,
            "message": step.message,
            "healed": step.healed,
        }
        for step in steps
    ]


def print_plan(steps: Sequence[Step], console: Console) -> None:
    table = new_table("ACTION", "SCHEDULER", "KIND", "WHAT")
    for step in steps:
        scheduler = step.subject.scheduler if isinstance(step.subject, Finding) else ""
        table.add_row(
            step.action, styled(scheduler), step.kind, styled(f"{step.subject.object}: {step.message}")
        )
    console.print(table if steps else "There is nothing to heal.")


def print_outcome(steps: Sequence[Step], console: Console) -> None:
    for step in (each for each in steps if not each.healed):
        state = styled("Left: ", "bold red") if step.healed is False else styled("Not verified: ", "yellow")
        say(console, state, f"{step.kind} {step.subject.object}. {step.message}")
        if step.healed is False and isinstance(step.subject, Finding):
            say(console, "  ", step.subject.remedy.rpartition(IF_THAT_FAILS)[2])
    say(console, f"Healed {sum(bool(each.healed) for each in steps):,} of {count(len(steps), 'finding')}.")
