"""What the page says of an audit."""

from playwright.sync_api import expect

from schedrift.audit.result import Audit, SourceStatus
from schedrift.model.finding import Kind, Level
from tests.page.audits import audit, ghost, stale, volcano, waits

MARKUP = "\"'><img/src=x>`<b>`</script>"


def test_it_is_green_only_when_all_was_checked(stage, page):
    never_read = {"last_success": None, "checked": frozenset()}
    partly = "No findings, but not all was checked"
    cases = [
        (audit(), "clean", "No findings", [], 3),
        (audit(notes=("No right.",)), "clean", "No findings in what was checked", ["Note No right."], 3),
        (audit(schedulers=[volcano(checked=frozenset({Kind.CACHE_SIZE}))]), "clean", "No findings", [], 0),
        (audit(schedulers=[]), "unchecked", partly, [], 0),
        (
            audit(schedulers=[volcano(error="refused")]),
            "unchecked",
            partly,
            ["Down volcano: refused. What it last showed is held."],
            0,
        ),
        (
            audit(schedulers=[volcano(**never_read)]),
            "unchecked",
            partly,
            ["Not audited volcano: no report has come yet"],
            0,
        ),
        (
            audit(in_doubt=frozenset({("volcano", Kind.POD_GHOST)})),
            "unchecked",
            partly,
            ["In doubt Neither confirmed nor ruled out yet: pod_ghost of volcano."],
            0,
        ),
        (
            Audit((SourceStatus("cluster", "kubernetes", error="HTTP 401"),)),
            "unchecked",
            "Nothing has been audited",
            ["Down cluster: HTTP 401."],
            0,
        ),
    ]
    stage.open(audit(stale("n1")))
    for each, state, headline, gaps, clean_nodes in cases:
        stage.publish(each)
        expect(page.locator(f"#verdict.{state} h1")).to_have_text(headline)
        expect(page.locator(".gaps li")).to_have_text(gaps)
        expect(page.locator("#map .mark.clean")).to_have_count(clean_nodes)


def test_a_finding_its_node_and_its_sources(stage, page):
    stage.open(audit(ghost("old", blocks=("ml/a",)), waiting=(waits("ml/a", "fits 1 node"),)))

    expect(page.locator(".lead p").first).to_have_text(
        "Drift blocks 1 pod. Checked 3 nodes, 7 pods and the cache of volcano."
    )
    expect(page.locator(".cached p")).to_have_text(["cpu 4", "memory 8Gi"])
    expect(page.locator(".live")).to_have_text("absent")
    expect(page.locator("#findings time")).to_have_text("seen for 10h")
    expect(page.locator("#waiting .row")).to_have_text("ml/a fits 1 node, blocked by drift on old for 5h")
    expect(page.locator(".source summary").last).to_have_text("volcano read 2h ago up")
    expect(page.locator("#map button").last).to_have_attribute("title", "old (gone): error, node_ghost")
    assert page.locator("nav a").evaluate_all("links => links.map(link => link.pathname)") == [
        "/api/v1/namespaces/monitoring/services/schedrift:19684/proxy/metrics",
        "/api/v1/namespaces/monitoring/services/schedrift:19684/proxy/api/v1/audit",
    ]


def test_text_from_the_cluster_stays_text(stage, page):
    texts = dict.fromkeys(("message", "remedy", "scheduler"), MARKUP)
    hostile = audit(
        stale(MARKUP, cached={MARKUP: MARKUP}, live=["a\u202eb\ud800"], blocks=(MARKUP,), **texts),
        schedulers=[volcano(error=MARKUP)],
        notes=(MARKUP,),
        waiting=(waits(MARKUP, MARKUP, scheduler=MARKUP),),
    )
    stage.open(hostile)
    page.locator("#map .warning").first.click()

    expect(page.locator("#findings .row p").first).to_have_text("\"'><img/src=x>`<b>`</script>")
    expect(page.locator(".live")).to_have_text(r"a\u202eb\ud800")
    expect(page.locator("#matches")).to_have_text("1 finding, 1 waiting pod, 1 node")
    expect(page.locator("img, code b")).to_have_count(0)
    expect(page.locator("script")).to_have_count(1)


def test_light_dark_and_narrow(stage, page):
    note = stale("n2", kind=Kind.POD_AFFINITY, level=Level.INFO, message="long" * 100)
    stage.open(audit(ghost("old"), stale("n1"), note))
    shapes = page.locator(".legend .mark").evaluate_all(
        r"marks => marks.map(mark => getComputedStyle(mark).backgroundImage.match(/\w+/)[0])"
    )
    assert shapes == ["linear", "conic", "radial", "none"]
    expect(page.locator(".legend li")).to_have_text(["error 1", "warning 1", "info 1", "no findings 1"])
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")

    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 700})

    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
    expect(page.locator("body")).to_have_css("color", "rgb(228, 231, 237)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
