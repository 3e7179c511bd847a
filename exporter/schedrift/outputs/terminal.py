"""What all terminal output shares. Text from the cluster is never read as markup or as an escape."""

import sys
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from schedrift.model.words import printable

_PIPE_WIDTH = 160


def new_console(*, for_errors: bool = False, file: TextIO | None = None) -> Console:
    file = file or (sys.stderr if for_errors else sys.stdout)
    width = None if file.isatty() else _PIPE_WIDTH
    return Console(file=file, markup=False, emoji=False, highlight=False, width=width)


def styled(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def say(console: Console, *parts: str | Text) -> None:
    """Leaves the wrapping to the terminal, so that a command in the text can be copied whole."""
    pieces = (styled(part) if isinstance(part, str) else part for part in parts)
    console.print(Text.assemble(*pieces), soft_wrap=True)


def new_table(*headings: str) -> Table:
    """Only the fourth column wraps, since it holds sentences."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for position, heading in enumerate(headings):
        table.add_column(heading, overflow="fold", no_wrap=position != 3)
    return table
