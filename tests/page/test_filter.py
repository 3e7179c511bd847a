from playwright.sync_api import expect

from tests.page.audits import audit, ghost, stale, waits


def drifted():
    return audit(
        stale("n1"),
        stale("n10"),
        ghost("old", blocks=("ml/blocked",)),
        waiting=(waits("ml/blocked"), waits("ml/huge", "closest is n1: needs 64 CPUs")),
    )


def test_words_narrow_the_lists_and_live_in_the_fragment(stage, page):
    stage.open(drifted(), "#q=WARNING+n10")
    rows, box = page.locator(".row:visible"), page.get_by_role("searchbox")

    expect(box).to_have_value("WARNING n10")
    expect(rows).to_contain_text(["copy of n10"])
    expect(rows).to_have_count(1)
    expect(page.locator("#map button:not(.dim)")).to_have_text(["n10"])

    box.fill("ml/huge & co")
    expect(page.locator(".no-match:visible")).to_have_count(2)
    assert page.url.endswith("/proxy/#q=ml%2Fhuge+%26+co")

    page.evaluate("location.hash = 'q=resources'")
    expect(page.locator("#matches")).to_have_text("0 findings, 2 pods, 2 nodes")

    page.get_by_role("button", name="Clear").click()
    expect(rows).to_have_count(5)
    assert page.url.endswith("/proxy/")


def test_a_node_filters_by_click_or_keyboard(stage, page):
    stage.open(drifted())
    first_cells = page.locator(".row:visible > :first-child")

    page.locator("#map [value=n1]").click()
    expect(first_cells).to_have_text(["The cached copy of n1 is stale. seen for 10h", "ml/huge"])
    assert page.url.endswith("#q=node:n1")

    for key in ("End", "Enter"):
        page.keyboard.press(key)
    expect(first_cells).to_have_text(["old no longer exists. Blocks ml/blocked seen for 10h", "ml/blocked"])
    expect(page.locator("[aria-pressed=true]")).to_have_text("old")

    page.keyboard.press("Enter")
    expect(first_cells).to_have_count(5)


def test_headings_count_what_matches(stage, page):
    stage.open(drifted(), "#q=n10")

    expect(page.locator("h2:has(.count)")).to_have_text(["Findings 1 of 3", "Waiting pods 0 of 2"])
    expect(page.locator(".total:visible")).to_have_text(["1 of 2 findings"])

    page.get_by_role("button", name="Clear").click()
    expect(page.locator("h2:has(.count)")).to_have_text(["Findings 3", "Waiting pods 2"])


def test_a_whole_name_finds_that_pod_alone_even_in_a_closed_group(stage, page):
    stage.open(audit(waiting=tuple(waits(f"ml/job-{serial}") for serial in range(40))))
    page.locator("#waiting summary").click()

    for name in ("ml/job-1", "job-1"):
        page.get_by_role("searchbox").fill(name)
        expect(page.locator(".row:visible .pod")).to_have_text(["ml/job-1"])

    page.get_by_role("searchbox").fill("ob-1")
    expect(page.locator("#matches")).to_contain_text("11 pods")


def test_on_a_phone_the_results_follow_the_filter_and_nothing_overflows(stage, page):
    page.set_viewport_size({"width": 320, "height": 640})
    stage.open(drifted())

    page.get_by_role("searchbox").fill("n10")

    expect(page.locator(".row:visible")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.locator(".masthead").evaluate("header => header.scrollWidth <= header.clientWidth")
