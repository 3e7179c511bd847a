"""The API server misbehaves while a drift stands. Neither a false finding nor a false zero may follow."""

import pytest

from tests.harness.objects import grant, node, pod, resource, rule
from tests.harness.proxy import Proxy
from tests.live.observer import DRIFT, until
from tests.live.scenes import signalling_volcano
from tests.live.stand_ins.volcano import FakeVolcano


@pytest.fixture
def beside_a_ghost(plane, api, batch, serve):
    """Starts an exporter and waits for one standing drift. Volcano selects only the node n1."""

    def start(kubeconfig):
        api.create(pod("web", node="n1"))
        volcano = FakeVolcano(plane, scope="kubernetes.io/hostname:n1")
        api.delete(batch)
        exporter = serve(*signalling_volcano(volcano), kubeconfig=kubeconfig)
        until(exporter.drift, {"pod_ghost": 1})
        return exporter

    return start


def assert_recovers(exporter, api):
    """It sees a new node, and the ghost was its only finding, without a break, all along."""
    api.create(node("late"))
    until(lambda: (exporter.up("cluster"), exporter.objects("nodes")), (1, 2))
    exporter.wait_for_audits(5)
    assert exporter.course(DRIFT, kind="pod_ghost") == [1]
    assert exporter.kinds_ever_found() == {"pod_ghost"}


def test_410_gone_is_followed_by_a_new_list(api, proxy, beside_a_ghost):
    exporter = beside_a_ghost(proxy.kubeconfig)
    watches = proxy.requests["watch", "nodes"]

    proxy.expire_watches()

    until(lambda: proxy.requests["watch", "nodes"] > watches)
    assert_recovers(exporter, api)


class ShortWatches(Proxy):
    """The server sends a bookmark just before it ends a watch. Here it ends each after three seconds."""

    def __init__(self, plane):
        self.node_queries = []
        super().__init__(plane)

    async def _handle(self, request):
        if request.path == "/api/v1/nodes":
            self.node_queries.append(request.query)
        if "watch" in request.query:
            request = request.clone(rel_url=request.rel_url.update_query(timeoutSeconds=3))
        return await super()._handle(request)


def test_a_quiet_watch_resumes_from_its_bookmark(plane, api, batch, serve):
    proxy = ShortWatches(plane)
    exporter = serve(kubeconfig=proxy.kubeconfig)
    proxy.node_queries.clear()

    # With the event lost, only a bookmark can tell it this version.
    proxy.lose_events()
    touched = api.patch(node("n1"), {"metadata": {"annotations": {"touched": "yes"}}})
    version = int(touched["metadata"]["resourceVersion"])

    until(lambda: any(int(query.get("resourceVersion", 0)) >= version for query in proxy.node_queries))
    # It reads one item now and then, to check its count. A whole list it does not need.
    assert [query for query in proxy.node_queries if "watch" not in query and query["limit"] != "1"] == []
    assert exporter.total("schedrift_watch_errors_total") == 0


def test_429_is_waited_out(api, proxy, beside_a_ghost):
    exporter = beside_a_ghost(proxy.kubeconfig)

    proxy.throttle(seconds=3600)
    proxy.expire_watches()
    until(lambda: exporter.total("schedrift_api_requests_total", code="429"))
    exporter.wait_for_audits(5)
    proxy.heal()

    assert_recovers(exporter, api)


@pytest.mark.usefixtures("own_plane")
def test_a_restart_with_the_history_compacted_away(plane, api, beside_a_ghost):
    exporter = beside_a_ghost(plane.kubeconfig)

    for name in ("one", "two"):
        api.create(resource("v1", "ConfigMap", name))
    plane.stop_server()
    plane.compact()
    until(lambda: exporter.up("cluster"), 0)
    assert exporter.get("/healthz").status == 200
    plane.start_server()

    assert_recovers(exporter, api)


def test_a_revoked_right_is_reported_and_never_read_as_no_pods(plane, api, proxy, beside_a_ghost):
    api.create_all(*grant("alice", rule("get list watch", "nodes")))
    role, right_to_pods = grant("alice", rule("get list watch", "pods"), name="pods")
    api.create_all(role, right_to_pods)
    exporter = beside_a_ghost(plane.write_kubeconfig(plane.tokens["alice"], server=proxy.url))

    api.delete(right_to_pods)
    until(lambda: proxy.expire_watches() or exporter.up("cluster"), 0)
    until(lambda: "pods" in exporter.source("cluster")["error"])
    exporter.wait_for_audits(5)
    api.create(right_to_pods)

    assert_recovers(exporter, api)
