"""The page of a real process."""

import json

from playwright.sync_api import expect

from tests.harness.objects import grant, namespace, node, pod, rule
from tests.harness.waiting import eventually
from tests.offline.kit.cli import file_flags
from tests.offline.kit.dumps import volcano_json
from tests.offline.kit.shapes import refused

MARKUP = "<img src=x onerror=alert(1)></script>"


def test_saved_files_from_drift_to_a_lost_exporter(schedrift, page, tmp_path):
    cluster = [node("n1", labels={"rack": "r7"}), node("n2"), refused(pod("huge", cpu=64))]
    dump = volcano_json(node("n1", labels={"rack": MARKUP}), node("n2"))
    flags = file_flags(tmp_path, cluster=cluster, volcano=dump)
    exporter = schedrift("serve", *flags, "--web.telemetry-path=/m", until="/readyz")

    policy = page.goto(exporter.url).headers["content-security-policy"]

    assert policy.startswith("default-src 'none'; style-src 'sha256-")
    assert "unsafe" not in policy
    expect(page.locator("h1")).to_have_text("1 warning")
    expect(page.locator(".cached")).to_have_text("rack <img src=x onerror=alert(1)></script>")
    expect(page.locator(".live")).to_have_text("rack r7")
    expect(page.locator(".remedy")).to_have_text(
        "Remedy Mend it with schedrift heal --apply. If that fails: Restart volcano: delete the leader's pod."
    )
    expect(page.locator("#waiting .row")).to_contain_text("needs 64 CPUs, 4 free")
    expect(page.locator("img")).to_have_count(0)
    links = page.locator("nav a").evaluate_all("links => links.map(link => link.pathname)")
    assert links == ["/m", "/api/v1/audit"]

    exporter.kill()
    page.clock.fast_forward(3000)

    expect(page.get_by_role("alert")).to_contain_text("Cannot refresh: schedrift does not answer.")
    expect(page.locator("h1")).to_have_text("1 warning")
    expect(page).to_have_title("Cannot refresh · schedrift")


def test_the_browser_asks_for_the_password(schedrift, browser, tmp_path):
    """Chromium sends these credentials only in answer to a challenge that it would show to a person."""
    flags = file_flags(tmp_path, cluster=[node("n1"), pod("p", node="n1")], **{"web.token_file": "sesame"})
    exporter = schedrift("serve", *flags, until="/readyz")

    with browser.new_context(http_credentials={"username": "anyone", "password": "sesame"}) as context:
        page = context.new_page()

        assert page.goto(exporter.url).status == 200
        assert page.goto(f"{exporter.url}/nodes/n1").status == 200


def test_the_demo_drifts_and_heals_without_a_reload(schedrift, page):
    page.goto(schedrift("demo", "--scene=1s", until="/readyz").url)
    page.evaluate("window.isSameDocument = true")

    def has_drifted():
        page.clock.fast_forward(3000)
        return page.title() == "2 errors, 3 warnings · schedrift"

    eventually(has_drifted, timeout=60, what="the drifted scene")

    def has_healed():
        page.clock.fast_forward(3000)
        return "It blocked default/starved-0." in page.locator("#cleared").inner_text()

    eventually(has_healed, timeout=60, what="the cleared findings")
    assert page.evaluate("window.isSameDocument")


def test_a_tenant_signs_in_with_its_own_token(schedrift, browser, plane):
    plane.api.create_all(node("n1"), namespace("nlp"), *grant("bob", rule("list", "pods"), namespace="nlp"))
    plane.api.create_all(*(refused(pod("wide", cpu=64, namespace=name)) for name in ("nlp", "default")))
    flags = "--web.auth=kubernetes", f"--kubeconfig={plane.kubeconfig}"
    exporter = schedrift("serve", *flags, until="/readyz")

    with browser.new_context(http_credentials={"username": "me", "password": plane.tokens["bob"]}) as context:
        page = context.new_page()
        page.goto(exporter.url)
        expect(page.locator("#waiting .pod")).to_have_text(["nlp/wide"])

        page.get_by_label("Manifest").fill(json.dumps(pod("new", namespace=None)))
        page.get_by_role("button", name="Would it start?").click()
        expect(page.locator("h1")).to_have_text("nlp/new would start.")
