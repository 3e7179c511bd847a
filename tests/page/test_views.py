"""The links that an SRE sends in reply to a ticket, on a real process."""

import json

import pytest
from playwright.sync_api import expect

from tests.harness.objects import GPU, pod, queue
from tests.offline.kit.cli import file_flags
from tests.offline.kit.gangs import admitted, gpu_nodes, queued, running, submitted
from tests.offline.kit.shapes import refused

MARKUP = "<img src=x onerror=alert(1)>"
CLUSTER = [
    *gpu_nodes(3),
    queue("a", capability={GPU: "40"}),
    queue("b"),
    *running("sweep", 4, "n0", "n1"),
    *running("train", 6, "n2", queue="b"),
    *admitted("frag", 6, since="08:00:00"),
    *submitted("vast", 9),
    *queued("typo", 1, queue=MARKUP),
    refused(pod("notebook", cpu=70), MARKUP),
]


@pytest.fixture
def url(schedrift, tmp_path):
    return schedrift("serve", *file_flags(tmp_path, cluster=CLUSTER), until="/readyz").url


def test_from_the_overview_to_a_job_its_pod_and_a_node(url, page):
    page.goto(url)
    expect(page.locator("#queues tbody tr").first).to_have_text(
        "a 8 nvidia.com/gpu 2 CPUs 6 nvidia.com/gpu 1 CPU 15 nvidia.com/gpu 2 CPUs 40 nvidia.com/gpu",
        use_inner_text=True,
    )

    page.get_by_role("link", name="default/frag", exact=True).click()
    assert page.url == f"{url}/jobs/default/frag"
    expect(page.locator("h1")).to_have_text(
        "default/frag waits because the nodes have too little free room for it: "
        "wait, or end default/sweep to start it now."
    )
    expect(page.locator(".advice")).to_contain_text(
        "Smallest change end default/sweep That costs default/sweep runs on 2 CPUs, 8 nvidia.com/gpu"
    )
    expect(page.locator(".blockers .holders a")).to_have_text(["default/sweep", "default/train"])

    page.get_by_role("link", name="default/frag-0").click()
    expect(page.locator("#by-node")).to_contain_text("The pod is unschedulable: resources.")

    page.get_by_role("link", name="n0").first.click()
    expect(page.locator("h1")).to_have_text("The node n0 runs 1 pod")
    expect(page.locator("#room tr", has_text=GPU)).to_have_text("nvidia.com/gpu 4 4 8")
    expect(page.locator("#bound .pod")).to_have_text(["default/sweep-0"])

    page.get_by_role("link", name="Overview").click()
    page.locator("#map [value=n2]").click()
    page.get_by_role("link", name="Its pods and free room").click()
    expect(page.locator("#bound .pod")).to_have_text(["default/train-0"])


def test_from_a_queue_to_a_job_that_holds_it_and_its_nodes(url, page):
    page.goto(f"{url}/jobs/default/frag")

    page.get_by_role("link", name="a", exact=True).first.click()
    expect(page.locator("#line tbody a")).to_have_text(["default/frag", "default/vast-0a1b"])

    page.locator("#holders").get_by_role("link", name="default/sweep").click()
    expect(page.locator("h1")).to_have_text("default/sweep has started.")

    page.get_by_role("link", name="n1").click()
    assert page.url == f"{url}/nodes/n1"


def test_a_pasted_manifest_is_forecast_and_can_be_corrected(url, page):
    manifest = json.dumps(pod("new", gpus=16))
    page.goto(url)

    page.get_by_label("Manifest").fill(manifest)
    page.get_by_role("button", name="Would it start?").click()
    expect(page.locator("h1")).to_contain_text("default/new would never start, because it asks for more than")

    page.get_by_label("Manifest").fill(manifest.replace("16", "2"))
    page.clock.fast_forward(3000)
    page.get_by_role("button", name="Would it start?").click()
    expect(page.locator("h1")).to_have_text("default/new would start.")

    page.get_by_label("Manifest").fill(f"</textarea>{MARKUP}")
    page.get_by_role("button", name="Would it start?").click()
    expect(page.locator("h1")).to_contain_text("The manifest is no manifest")
    expect(page.get_by_label("Manifest")).to_have_value(f"</textarea>{MARKUP}")


@pytest.mark.parametrize("path", ["jobs/default/frag", "pods/default/frag-0", "nodes/n0", "queues/a"])
def test_a_view_says_when_it_is_stale_and_recovers(schedrift, tmp_path, page, path):
    exporter = schedrift("serve", *file_flags(tmp_path, cluster=CLUSTER), until="/readyz")
    page.goto(f"{exporter.url}/{path}")
    page.evaluate("window.isSameDocument = true")
    expect(page.locator("#story")).to_contain_text("default/sweep")

    exporter.kill()
    page.clock.fast_forward(3000)
    expect(page.get_by_role("alert")).to_contain_text("Cannot refresh: schedrift does not answer.")

    later = [one for one in CLUSTER if "sweep" not in one["metadata"]["name"]]
    schedrift("serve", *file_flags(tmp_path, cluster=later), port=exporter.port, until="/readyz")
    page.clock.fast_forward(3000)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator("#story")).not_to_contain_text("default/sweep")
    assert page.evaluate("window.isSameDocument")


def test_a_job_opens_by_its_owners_name_and_its_command_is_copied(url, page):
    page.context.grant_permissions(["clipboard-read"])
    page.goto(f"{url}/jobs/default/vast")
    expect(page.locator("h1")).to_contain_text("default/vast can never start")

    page.get_by_role("button", name="Copy the command").click()

    assert page.evaluate("navigator.clipboard.readText()") == "schedrift explain --job default/vast"


def test_the_filter_finds_a_job_and_keeps_its_queue(url, page):
    page.goto(f"{url}/#q=vast")

    expect(page.locator(".row:visible .pod")).to_have_text(["default/vast-0a1b"])
    expect(page.locator("#queues tbody th:visible")).to_have_text(["a"])


def test_a_link_that_has_outlived_its_job_says_so(url, page):
    assert page.goto(f"{url}/jobs/default/gone").status == 404
    expect(page.locator("h1")).to_have_text("Nothing to explain: no job default/gone waits")


def test_every_view_fits_a_phone_and_keeps_text_as_text(url, page):
    page.set_viewport_size({"width": 320, "height": 640})

    for path in ("", "jobs/default/typo", "pods/default/notebook", f"nodes/{MARKUP}", f"queues/{MARKUP}"):
        page.goto(f"{url}/{path}")
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("img")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
