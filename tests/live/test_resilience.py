"""Faults around the audit that must not hang or end it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.exporter import run
from tests.harness.network import LOOPBACK
from tests.harness.objects import pod
from tests.live.observer import until
from tests.live.stand_ins.endpoints import FakeKarpenter


def test_a_504_on_every_list_of_pods_is_exit_2(proxy, batch):
    proxy.time_out("pods")

    result = run("audit", f"--kubeconfig={proxy.kubeconfig}", timeout=60)

    assert (result.returncode, "504" in result.stderr) == (2, True)


def test_a_504_on_every_list_of_another_kind_is_a_note(proxy, batch):
    proxy.time_out("storageclasses")

    (note, _) = json.loads(run("audit", "-o", "json", f"--kubeconfig={proxy.kubeconfig}", timeout=60).stdout)[
        "notes"
    ]

    assert ("storageclasses is unknown" in note, "504" in note) == (True, True)


@pytest.mark.parametrize(("version", "query"), [("1.34.3", "resourceVersion=0"), ("1.18.8", "limit=500")])
def test_only_a_server_that_streams_is_asked_for_all_pods_at_once(version, query, start_plane, schedrift):
    plane = start_plane(version=version, audit_log=True)

    schedrift("serve", f"--kubeconfig={plane.kubeconfig}", until="/readyz")

    uris = (event["requestURI"] for event in plane.audit_events("admin") if event["verb"] == "list")
    lists = [uri for uri in uris if uri.startswith("/api/v1/pods?") and not uri.endswith("limit=1")]
    assert lists == [f"/api/v1/pods?{query}"]


def test_a_capture_folder_that_cannot_be_used_is_said_at_the_start_and_is_never_fatal(
    api, batch, serve, tmp_path
):
    # Root may search any folder, but not one that is a link to itself.
    (folder := tmp_path / "captures").symlink_to(folder)
    exporter = serve(f"--capture-dir={folder}")
    assert f"no capture can be saved in --capture-dir {folder}" in exporter.log

    api.create(pod("starved"))

    until(lambda: exporter.value("schedrift_captures_total", result="failed"))
    until(exporter.findings, [("error", "pod_starved", "default/starved")])


def test_more_sources_by_host_name_than_the_common_pool_has_threads(plane, batch, serve, tmp_path):
    endpoints = [FakeKarpenter(plane) for _ in range(34)]
    for each in endpoints:
        each.catch_up()
    entries = [
        {"system": "karpenter", "name": f"k{each.port}", "source": f"http://localhost:{each.port}"}
        for each in endpoints
    ]
    (tmp_path / "config").write_text(json.dumps({"schedulers": entries}))

    exporter = serve(f"--config={tmp_path}/config")

    until(lambda: exporter.total("schedrift_source_up"), 35)
    assert exporter.total("schedrift_source_failures_total") == 0


def test_a_request_that_stays_half_sent_is_closed(schedrift):
    exporter = schedrift("demo")

    def wait_for_close(request):
        with socket.create_connection((LOOPBACK, exporter.port), timeout=60) as connection:
            connection.sendall(request)
            return connection.makefile("rb").read().count(b"HTTP/1.1 200")

    half, whole = b"GET /healthz HTTP/1.1\r\nHost: ", b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(wait_for_close, [b"", half, whole + half])) == [0, 0, 1]
