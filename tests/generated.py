"""The files that are made from the code. Run as a module, it rewrites them."""

import re
import tomllib
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

from schedrift.cli import application
from schedrift.outputs.catalog import METRICS
from tests.offline.kit.cli import run

ROOT = Path(__file__).parent.parent
MARK = "<!-- `make docs` writes the rest. -->\n"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def metrics_reference():
    rows = [
        f"| `{each.name}` | {each.type} | {', '.join(f'`{label}`' for label in each.labels)} | {each.help} |"
        for each in METRICS
    ]
    return "\n".join(["", "| Metric | Type | Labels | Meaning |", "|---|---|---|---|", *rows, ""])


def flags():
    """The commands that take each flag, by its group, its names and its help."""
    app, commands = application(), defaultdict(list)
    for command in (name for name in app if not name.startswith("-")):
        for each in app[command].assemble_argument_collection(parse_docstring=True):
            if each.show and each.names[0].startswith("--") and each.parameter.help:
                commands[each.parameter.group[0].name, each.names, each.parameter.help].append(command)
    return commands


def flags_reference():
    tables = defaultdict(lambda: "| Flag | Commands | Meaning |\n|---|---|---|\n")
    for (group, names, meaning), commands in flags().items():
        cells = ", ".join(f"`{each}`" for each in names), ", ".join(commands), meaning.replace("|", "\\|")
        tables[group] += f"| {' | '.join(cells)} |\n"
    return "".join(f"\n## {group}\n\n{table}" for group, table in tables.items())


def with_examples(text):
    """Runs each example on the saved files that the comment above it names, and gives its real output."""

    def example(match):
        with chdir(ROOT / "tests"):
            printed = run(*match["words"].split(), *match["files"].split()).out
        return "".join([match["head"], *(f"{line.rstrip()}\n" for line in printed.splitlines()), "```"])

    head = r"<!-- example: (?P<files>.+) -->\n```console\n\$ schedrift (?P<words>.+)\n"
    return re.sub(rf"(?P<head>{head})(?s:.*?)```", example, text)


def _after_mark(reference):
    return lambda text: text.partition(MARK)[0] + MARK + reference()


def _with_version(before):
    return lambda text: re.sub(rf"(?m)({before})[\w.+-]+", rf"\g<1>{VERSION}", text)


# Each takes the file's text, and returns it as it should be.
GENERATED = {
    str(page.relative_to(ROOT)): with_examples
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "<!-- example:" in page.read_text()
} | {
    "docs/metrics.md": _after_mark(metrics_reference),
    "docs/flags.md": _after_mark(flags_reference),
    "charts/schedrift/Chart.yaml": _with_version("^version: |^appVersion: "),
    "deploy/volcano-sidecar.yaml": _with_version("image: schedrift:"),
    "deploy/schedrift.yaml": _with_version('image: "schedrift:|app.kubernetes.io/version: "'),
}

if __name__ == "__main__":
    for name, current in GENERATED.items():
        (ROOT / name).write_text(current((ROOT / name).read_text()))
