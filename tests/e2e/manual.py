"""The commands of the manual, as they are printed."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def commands(heading, number=0, page="install.md", root=ROOT):
    """A script of one block under the heading, after the variables that install.md sets first."""
    text = (root / "docs" / page).read_text()
    section = re.split(rf"(?m)^#+ {re.escape(heading)}\n", text)[1]
    variables = re.findall(r"(?m)^[A-Z]+=.*\n", _blocks((root / "docs/install.md").read_text())[0])
    return "".join(["set -euo pipefail\n", *variables, _blocks(section)[number]])


def _blocks(text):
    return re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
