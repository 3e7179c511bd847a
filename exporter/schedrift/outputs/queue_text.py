"""Each queue in the terminal: its quota by flavor, who holds it, and what waits."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from schedrift.explain.holdings import QueueReport
from schedrift.model import QueueUsage
from schedrift.model.resources import describe_all, number
from schedrift.outputs.records import timestamp
from schedrift.outputs.terminal import new_table, say, styled

_MOST_OF_SEVERAL = 10
HEADINGS = "Flavor", "Resource", "Quota", "Used", "Borrowed", "Lent"


def figures(queue: QueueUsage) -> Iterator[list[str]]:
    """A row under `HEADINGS` for each flavor and resource. Devices come first."""
    for usage in queue.flavors:
        for name in sorted(usage.quota, key=lambda name: ("/" not in name, name)):
            amounts = (part.get(name, 0) for part in (usage.quota, usage.used, usage.borrowed, usage.lent))
            yield [usage.flavor or "any", name, *(number(name, amount) for amount in amounts)]


def print_queues(reports: Sequence[QueueReport], console: Console) -> None:
    most = _MOST_OF_SEVERAL if reports[1:] else None
    for position, (queue, holders, waiting, omitted) in enumerate(reports):
        if position:
            console.print()
        about = [queue.scheduler, f"in {queue.parent}" * bool(queue.parent), "not open" * (not queue.is_open)]
        say(console, styled(queue.name, "bold"), styled(f" ({', '.join(filter(None, about))})", "dim"))
        table = new_table(*(heading.upper() for heading in HEADINGS))
        for row in figures(queue):
            table.add_row(*map(styled, row))
        console.print(table if table.rows else styled(f"It uses {describe_all(queue.used) or 'nothing'}."))
        held = (
            f"{one.job}: {describe_all(one.requests)}, at priority {one.priority}"
            + f", until {timestamp(one.ends_by)}" * bool(one.ends_by)
            for one in holders
        )
        in_line = (
            f"{one.position or '-'}. {one.job}: {describe_all(one.requests)}, waits for {one.reason}"
            + f", starts by {timestamp(one.starts_by)}" * bool(one.starts_by)
            for one in waiting
        )
        for title, rows, more in zip(("Held by", "Waiting"), ([*held], [*in_line]), omitted, strict=True):
            rest = more + len(rows) - len(rows[:most])
            for line in [styled(f"{title}:", "bold")] * bool(rows) + [
                styled(f"  {row}") for row in rows[:most]
            ]:
                say(console, line)
            if rest:
                say(console, styled(f"  and {rest:,} more", "dim"))
    if not reports:
        say(console, "No queue was found. A queue is listed only if its Workloads or PodGroups can be read.")
