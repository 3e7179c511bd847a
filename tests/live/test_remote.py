"""`--server` against a live exporter."""

import json

from tests.harness.exporter import run
from tests.harness.objects import pod, resource
from tests.live.observer import until
from tests.live.stand_ins.endpoints import Endpoint, own_address


def test_explain_sees_a_pod_that_is_newer_than_the_last_audit(api, batch, serve):
    exporter = serve("--interval=1h")
    api.create(pod("wide", cpu=2))

    until(lambda: "needs 2 CPUs, 1 free" in run("explain", "wide", f"--server={exporter.url}").stdout)


def test_a_service_is_reached_through_the_api_server_and_nothing_is_listed(plane, api, proxy, batch, serve):
    api.create(pod("wide", cpu=2))
    exporter = serve()
    # The API server's proxy refuses loopback, on which the exporter listens.
    pages = {"/api/v1/audit": lambda: exporter.get("/api/v1/audit").text}
    front = Endpoint(plane, pages, address=own_address())
    backing = api.create(pod("exporter", node="n1", status={"podIP": front.address}))
    target = {"kind": "Pod", "name": "exporter", "namespace": "default", "uid": backing["metadata"]["uid"]}
    subset = {"addresses": [{"ip": front.address, "targetRef": target}], "ports": [{"port": front.port}]}
    service = api.create(resource("v1", "Service", "drift", spec={"ports": [{"port": 80}]}))
    plane.cleanup.callback(api.delete, service)
    api.create(resource("v1", "Endpoints", "drift", subsets=[subset]))

    done = run("audit", "-o=json", "--server=service:default/drift", f"--kubeconfig={proxy.kubeconfig}")

    assert [each["pod"] for each in json.loads(done.stdout)["unschedulable"]] == ["default/wide"], done.stderr
    assert dict(proxy.requests) == {("get", "drift"): 1, ("get", "audit"): 1}


def test_an_exporter_that_has_lost_the_cluster_gives_exit_2(plane, own_plane, batch, serve):
    exporter = serve()
    plane.stop_server()
    until(lambda: exporter.up("cluster"), 0)

    done = [run(command, f"--server={exporter.url}") for command in ("audit", "explain", "heal")]

    assert [(each.returncode, "API server" in each.stderr) for each in done] == [(2, True)] * 3
