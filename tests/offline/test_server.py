"""`serve` over saved files, and `demo`."""

import base64
import itertools
import re
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from tests.harness import programs
from tests.harness.certificates import Authority
from tests.harness.exporter import run
from tests.harness.network import LOOPBACK, fetch
from tests.harness.objects import node, pod
from tests.harness.waiting import eventually
from tests.offline.kit.cli import file_flags
from tests.offline.kit.dumps import kube_dump
from tests.offline.kit.recordings import KUBE_LOG

GOLDEN = Path(__file__).with_name("golden.prom")
DRIFT = "schedrift_cache_drift"
BY_THE_CLOCK = r"duration_seconds|(?:success|since)_timestamp_seconds|source_reads_total"


def timeless(text):
    """Our own families, with whatever depends on the clock or the release left open."""
    lines = (line for line in text.splitlines() if re.match(r"(# TYPE )?schedrift_", line))
    lines = (re.sub(rf"^(\w*(?:{BY_THE_CLOCK})\S*) \S+$", r"\1 _", line) for line in lines)
    return "".join(re.sub(r'\b(version|python)="[^"]*"', r'\1="_"', line) + "\n" for line in lines)


def test_the_routes_over_a_recording(schedrift):
    exporter = schedrift("serve", *KUBE_LOG.argv, until="/readyz")
    metrics = exporter.get("/metrics")

    assert timeless(metrics.text) == GOLDEN.read_text()
    assert metrics.headers["Content-Type"].startswith("text/plain; version=")
    assert exporter.audit() == KUBE_LOG.audit().json
    assert "default/batch" in exporter.get("/").text
    assert exporter.stop() == 0

    promtool = [programs.system("promtool"), "check", "metrics"]
    checked = subprocess.run(promtool, input=metrics.text, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")


def test_a_dump_that_is_cut_holds_its_gauges_and_one_that_is_mended_clears_them(schedrift, tmp_path):
    n, dump = node("n"), tmp_path / "dump"
    dump.write_text(kube_dump(n, node("gone")))
    flags = file_flags(tmp_path, cluster=[n, pod("p", cpu=64, scheduler="other")], kube_scheduler=dump)
    exporter = schedrift("serve", *flags, "--interval=100ms", until="/readyz")

    def state():
        scrape = exporter.scrape()
        return scrape.value("schedrift_source_up", source="default-scheduler"), scrape.value(
            DRIFT, kind="node_ghost"
        )

    assert state() == (1, 1)
    dump.write_text(kube_dump(n)[:-20])
    eventually(state, (0, 1))
    dump.write_text(kube_dump(n))
    eventually(state, (1, 0))


def test_the_demo_goes_from_0_to_drift_and_back_and_loses_no_series(schedrift):
    exporter = schedrift("demo", "--scene=400ms", until="/readyz")
    scrapes = []

    def has_looped():
        scrapes.append(exporter.scrape().by("kind", DRIFT))
        states = "".join(
            "0n"[drifts] for drifts, _ in itertools.groupby(any(each.values()) for each in scrapes)
        )
        return "0n0n" in states

    eventually(has_looped, every=0.05)
    assert {frozenset(each) for each in scrapes} == {frozenset(scrapes[0])}


def test_every_node_drifts_and_every_pod_has_a_scheduler_of_its_own(schedrift, tmp_path):
    live = [node(f"n{number}") for number in range(2500)]
    pods = [pod(f"p{number}", cpu=64, scheduler=f"s{number}") for number in range(2100)]
    dump = kube_dump(*(node(f"n{number}", cpu=2) for number in range(2500)))

    exporter = schedrift(
        "serve", *file_flags(tmp_path, cluster=live + pods, kube_scheduler=dump), until="/readyz"
    )

    scrape, audit = exporter.scrape(), exporter.audit()
    assert scrape.nonzero("kind", DRIFT) == {"node_allocatable": 2500}
    assert scrape.nonzero("reason", "schedrift_unschedulable_pods") == {"resources": 2100}
    assert scrape.value("schedrift_misbooked_capacity", resource="cpu", direction="withheld") == 5000
    assert len(scrape.series("schedrift_finding_since_timestamp_seconds")) == 500
    assert scrape.value("schedrift_findings_omitted") == 2000
    assert len(scrape.samples) < 1200
    assert (len(audit["findings"]), len(audit["unschedulable"])) == (2000, 2000)
    assert audit["omitted"] == {"findings": 500, "unschedulable": 100}
    assert len(exporter.get("/").text) < 1_000_000


def test_tls_and_a_token_guard_all_but_the_health_routes(schedrift, tmp_path):
    authority, token = Authority(tmp_path), tmp_path / "token"
    pair, tls = authority.issue(), authority.client_context()
    token.write_bytes(b"\xef\xbb\xbffirst\r\n")
    flags = f"--web.tls-cert-file={pair.cert}", f"--web.tls-key-file={pair.key}", f"--web.token-file={token}"
    exporter = schedrift("serve", *KUBE_LOG.argv, *flags, tls=tls, until="/readyz")

    def statuses(shown):
        routes = "/healthz", "/readyz", "/metrics", "/api/v1/audit", "/"
        return [fetch(exporter.url + route, token=shown, tls=tls).status for route in routes]

    assert statuses("first") == [200] * 5
    for wrong in (None, "firs", "first1", "fïrst"):
        assert statuses(wrong) == [200, 200, 401, 401, 401]

    token.write_text("second\n")
    assert (statuses("first")[-1], statuses("second")[-1]) == (401, 200)

    as_a_browser = {"Authorization": f"Basic {base64.b64encode(b'anyone:second').decode()}"}
    direct = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    with direct.open(urllib.request.Request(exporter.url, headers=as_a_browser)) as page:
        assert page.status == 200

    token.write_text("")
    assert statuses(None) == [200, 200, 401, 401, 401]
    with pytest.raises((ConnectionError, urllib.error.URLError)):
        fetch(f"http://{LOOPBACK}:{exporter.port}/healthz")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"web.token_file": "\n"}, "is empty"),
        ({"web.token_file": "two\ntokens\n"}, "does not hold one token"),
        ({"web.tls_cert_file": "x"}, "TLS needs both"),
        ({"web.tls_cert_file": "x", "web.tls_key_file": "x"}, "for TLS"),
    ],
    ids=str,
)
def test_a_guard_that_cannot_be_set_up_stops_the_server(files, cause, tmp_path):
    flags = file_flags(tmp_path, **files)

    result = run("serve", f"--web.listen-address={LOOPBACK}:0", *KUBE_LOG.argv, *flags, timeout=30)

    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert cause in result.stderr
