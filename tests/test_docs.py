"""The manual against the product."""

import re

import pytest

from schedrift.model.finding import Kind
from schedrift.model.waiting import Reason
from tests.generated import GENERATED, ROOT, flags
from tests.offline.kit.cli import run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", GENERATED)
def test_a_generated_file_is_current(name):
    text = (ROOT / name).read_text()
    assert text == GENERATED[name](text), "run `make docs`"


@pytest.mark.parametrize("command", ["audit", "explain", "heal", "capture", "serve", "relay", "demo"])
def test_help_shows_every_flag(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    taken = {name for (_, names, _), commands in flags().items() if command in commands for name in names}

    assert taken - set(run(command, "--help").out.split()) == set()
    assert command != "audit" or taken > {"-o", "-n", "--fail-on", "--capture"}


def test_every_kind_and_reason_is_explained():
    explained = re.findall(r"`(\w+)`", "".join(page.read_text() for page in PAGES))
    assert {*Kind, *Reason} - set(explained) == set()


def test_the_readme_lists_every_page():
    listed = re.findall(r"\((docs/\w+\.md)\)", PAGES[0].read_text())
    assert set(listed) == {str(page.relative_to(ROOT)) for page in PAGES[1:]}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []
