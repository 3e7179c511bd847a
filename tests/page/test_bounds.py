from playwright.sync_api import expect

from schedrift.outputs.page import render
from tests.page.audits import audit, flood, names, stale, waits


def test_5000_drifting_nodes_and_5000_waiting_pods(stage, page):
    stage.open(flood())

    expect(page.locator("h1")).to_have_text("5,001 warnings")
    expect(page.locator("#map .warning")).to_have_count(5000)
    expect(page.locator(".row")).to_have_count(2000)
    expect(page.locator(".left-out:not([hidden])")).to_have_text(
        [
            "The page and its filter hold 1,000 of 5,001 findings. schedrift audit -o json lists all.",
            "The page and its filter hold 1,000 of 5,000 pods. schedrift audit -o json lists all.",
        ]
    )
    expect(page.locator(".total")).to_have_text(["999 of 5,000 findings", "1 finding", "1,000 of 5,000 pods"])

    page.locator("#map [value=node-4999]").click()

    expect(page.locator("#unlisted")).to_have_text(
        "node-4999: 1 finding left out. The cached copy of node-4999 is stale."
    )
    expect(page.locator("#unlisted")).to_be_in_viewport()
    expect(page.locator("#matches")).to_have_text("0 findings, 0 waiting pods, 1 node of those listed")


def test_long_texts_made_up_schedulers_and_too_many_nodes_are_cut():
    labels = {f"label-{serial}": "v" * 1000 for serial in range(1000)}
    page = render(
        audit(
            stale("node-6999", message="m" * 1_000_000, cached=labels),
            nodes=names(7000),
            notes=names(1000),
            waiting=tuple(waits(name, scheduler=name) for name in names(5000)),
        ),
        "/metrics",
    ).plain.decode()

    assert len(page) < 800_000
    assert "and 992 more" in page
    assert "and 980 more, which the JSON lists" in page
    assert "hold 100 of 5,000 pods" in page
    assert "The map leaves out 1,000 nodes, the least troubled." in page
    assert 'title="node-6999: warning, node_labels"' in page
