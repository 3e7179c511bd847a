from playwright.sync_api import expect

from tests.page.audits import audit, ghost, names, stale, waits

NODES = names(40)


def test_a_refresh_keeps_the_readers_place(stage, page):
    waiting = (waits("ml/node-trainer"),)
    stage.open(audit(*map(stale, NODES[5:]), nodes=NODES, waiting=waiting), "#q=node-")
    page.locator(".source summary").last.click()
    page.locator("#waiting summary").click()
    page.get_by_role("button", name="Show 30 more").click()
    row = page.locator(".row", has_text="node-0020")
    row.evaluate("row => scrollBy(0, row.getBoundingClientRect().top - 200)")

    later = (*waiting, waits("ml/other"))
    stage.publish(audit(*map(stale, NODES), ghost("unwanted"), nodes=NODES, waiting=later))

    expect(page.locator("h1")).to_have_text("1 error, 40 warnings")
    expect(page.get_by_role("searchbox")).to_have_value("node-")
    expect(page.locator("#findings .row:visible")).to_have_count(40)
    expect(page.locator(".source[open] b")).to_have_text("volcano")
    expect(page.locator("#waiting [open]")).to_have_count(0)
    expect(page.get_by_role("button", name="Show fewer")).to_be_focused()
    assert 199 <= row.bounding_box()["y"] <= 201


def test_it_says_when_it_is_out_of_date(stage, page):
    stage.open(audit())
    notice = page.get_by_role("alert")

    stage.answer(status=503)
    expect(notice).to_contain_text("Cannot refresh: the answer was HTTP 503.")
    expect(page.locator("#verdict")).to_have_css("filter", "grayscale(1)")

    stage.answer(body="<h1>Sign in</h1>")
    expect(notice).to_contain_text("Cannot refresh: the answer was not schedrift's page.")

    stage.publish(audit(finished_at=1e9))
    expect(notice).to_contain_text("The last audit ended")

    stage.publish(audit(stale("n1")))
    expect(notice).to_have_count(0)

    page.get_by_role("button", name="Pause").click()
    stage.publish(audit())
    expect(notice).to_contain_text("Paused.")
    expect(page.locator("h1")).to_have_text("1 warning")

    page.get_by_role("button", name="Resume").click()
    expect(page.locator("h1")).to_have_text("No findings")
