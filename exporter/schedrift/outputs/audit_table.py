"""An audit for the terminal: what was not checked, then what is wrong and what to do, the gravest first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from schedrift.audit.result import Audit
from schedrift.model import Finding, Level, Waiting, WaitingJob
from schedrift.model.resources import describe_all
from schedrift.model.words import count, duration, first, some
from schedrift.outputs import job_words
from schedrift.outputs.records import timestamp
from schedrift.outputs.terminal import new_table, say, styled

_STYLES = {Level.ERROR: "bold red", Level.WARNING: "yellow", Level.INFO: "cyan"}
_MOST_OF_A_KIND = 10
_MOST_JOBS = 20


def print_audit(audit: Audit, console: Console) -> None:
    print_notes(audit, console)
    if audit.findings:
        _print_findings(audit, console)
    if audit.waiting_jobs:
        _print_jobs(audit.waiting_jobs, console)
    if audit.waiting:
        _print_waiting(audit.waiting, console)
    if devices := {name: amount for name, amount in audit.stranded.items() if "/" in name}:
        say(console, f"Stranded: {describe_all(devices)}, free in pieces too small for any work that waits.")
    say(console, _summary(audit))


def print_notes(audit: Audit, console: Console) -> None:
    for check in audit.failed_checks:
        say(console, styled("Failed: ", "bold red"), str(check))
    gaps = [*audit.notes]
    for source in audit.sources:
        gaps += (f"{source.name}: {words}" for words in filter(None, (source.error, *source.notes)))
    for gap in gaps:
        say(console, styled("Note: ", "yellow"), gap)
    if gaps:
        console.print()


def _print_findings(audit: Audit, console: Console) -> None:
    groups: dict[tuple[Level, str, str], list[Finding]] = defaultdict(list)
    for finding in audit.findings:
        groups[finding.level, finding.scheduler, finding.kind].append(finding)
    remedies: dict[str, int] = {}
    table = new_table("LEVEL", "SCHEDULER", "KIND", "WHAT IS WRONG", "DO")
    for (level, scheduler, kind), findings in groups.items():
        for finding in findings[:_MOST_OF_A_KIND]:
            number = remedies.setdefault(finding.remedy, len(remedies) + 1)
            table.add_row(
                styled(level, _STYLES[level]),
                styled(scheduler),
                kind,
                _description(finding, audit),
                f"[{number}]",
            )
        if (rest := len(findings) - _MOST_OF_A_KIND) > 0:
            table.add_row("", "", "", styled(f"and {rest:,} more: -o json lists them all", "dim"), "")
    console.print(table)
    console.print()
    for remedy, number in remedies.items():
        say(console, styled(f"[{number}] ", "bold"), remedy)
    console.print()


def _description(finding: Finding, audit: Audit) -> Text:
    story = styled(finding.message)
    if finding.blocks:
        story.append_text(styled(f" It blocks {some(finding.blocks)}.", "bold"))
    if accepted := finding.accepted:
        until = f" until {timestamp(accepted.until)}" if accepted.until else ""
        note = f" Accepted{until}{': ' if accepted.reason else ''}{accepted.reason}"
        story.append_text(styled(note, "green"))
    if finding.id in audit.unconfirmed:
        story.append(" (unconfirmed)", "dim")
    elif finding.since and audit.observed_at and not audit.is_saved:
        story.append(f" (seen for {duration(audit.observed_at - finding.since)})", "dim")
    return story


def _print_jobs(jobs: Sequence[WaitingJob], console: Console) -> None:
    table = new_table("WAITING JOB", "QUEUE", "REASON", "WHAT IS IN ITS WAY")
    for job in sorted(jobs, key=job_words.urgency)[:_MOST_JOBS]:
        lines = [styled("It can never start.", "bold red")] if job.can_ever_start is False else []
        for blocker in job.blockers:
            holders = styled(f" (held by {first(blocker.holders)})" if blocker.holders else "", "dim")
            lines.append(styled(blocker.message) + holders)
        lines += (styled(f"{label}: ", "bold") + styled(words) for label, words in job_words.advice(job))
        table.add_row(
            styled(job.job), styled(job.queue), job.reason, Text("\n").join(lines or [styled("nothing")])
        )
    if (rest := len(jobs) - _MOST_JOBS) > 0:
        table.add_row("", "", "", styled(f"and {rest:,} more: -o json lists them all", "dim"))
    console.print(table)
    console.print()


def _print_waiting(waiting: Iterable[Waiting], console: Console) -> None:
    groups: dict[tuple[str, str], list[Waiting]] = defaultdict(list)
    for pod in waiting:
        groups[pod.scheduler, pod.reason].append(pod)
    table = new_table("WAITING", "SCHEDULER", "REASON", "OLDEST")
    for (scheduler, reason), pods in sorted(groups.items()):
        oldest = min(pods, key=lambda pod: (pod.since or 0, pod.pod))
        example = f"{oldest.pod}: {oldest.message}"
        table.add_row(count(len(pods), "pod"), styled(scheduler), reason, styled(example))
    console.print(table)
    console.print()


def _summary(audit: Audit) -> Text:
    caches = [
        f"{source.name} ({source.via})"
        for source in audit.sources
        if source.checked and not source.is_cluster
    ]
    scope = f"{count(audit.node_count, 'node')}, {count(audit.pod_count, 'pod')}"
    scope += f" and the cache of {', '.join(caches)}" if caches else " and no cache"
    style = next((_STYLES[finding.level] for finding in audit.unaccepted.findings), "green")
    if audit.failed_checks:
        return styled(f"{audit.tally}, but {count(len(audit.failed_checks), 'check')} failed.", "bold red")
    return Text.assemble(styled(f"{audit.tally}. ", style), styled(f"Checked {scope}."))
