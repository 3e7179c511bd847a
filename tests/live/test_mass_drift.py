"""Every node drifts at once. The counts stay true, and the rest stays bounded."""

from tests.harness.objects import node
from tests.live.observer import until
from tests.live.scenes import signalling_volcano
from tests.live.stand_ins.cache import CachedNode
from tests.live.stand_ins.volcano import FakeVolcano


def test_series_json_and_page_say_what_they_leave_out(plane, api, serve):
    api.create(node("survivor"))
    volcano = FakeVolcano(plane)
    volcano.remember(
        [CachedNode(name, node(name), []) for name in (f"gone-{index}" for index in range(3000))]
    )

    exporter = serve(*signalling_volcano(volcano), "--max-finding-series=20", "--interval=1s")
    until(exporter.drift, {"node_ghost": 3000, "node_missing": 1})

    scrape, audit, page = exporter.scrape(), exporter.audit(), exporter.get("/").text
    assert scrape.value("schedrift_findings", check="cache", level="warning") == 3001
    assert len(scrape.series("schedrift_finding_since_timestamp_seconds")) == 20
    assert scrape.value("schedrift_findings_omitted") == 2981
    assert (len(audit["findings"]), audit["omitted"]["findings"]) == (2000, 1001)
    assert len(page) < 2_000_000
    assert "3,001" in page
    assert exporter.total("schedrift_api_requests_total") < 1000
