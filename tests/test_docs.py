"""The manual against the product. Run as a module, it rewrites the metrics reference."""

import re
from pathlib import Path

import pytest

from schedrift.model.finding import Kind
from schedrift.model.waiting import Reason
from schedrift.outputs.catalog import METRICS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = ROOT / "docs/metrics.md"
MARK = "<!-- `make docs` writes the rest. -->\n"


def current_reference():
    rows = [
        f"| `{each.name}` | {each.type} | {', '.join(f'`{label}`' for label in each.labels)} | {each.help} |"
        for each in METRICS
    ]
    table = "\n".join(["| Metric | Type | Labels | Meaning |", "|---|---|---|---|", *rows])
    return f"{REFERENCE.read_text().partition(MARK)[0]}{MARK}\n{table}\n"


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_metrics_reference_is_current():
    assert REFERENCE.read_text() == current_reference(), "run `make docs`"


def test_every_kind_and_reason_is_explained():
    explained = re.findall(r"`(\w+)`", (ROOT / "docs/findings.md").read_text())
    assert {*Kind, *Reason} - set(explained) == set()


def test_the_readme_lists_every_page():
    listed = re.findall(r"\((docs/\w+\.md)\)", PAGES[0].read_text())
    assert set(listed) == {str(page.relative_to(ROOT)) for page in PAGES[1:]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


if __name__ == "__main__":
    REFERENCE.write_text(current_reference())
