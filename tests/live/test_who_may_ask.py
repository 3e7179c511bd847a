"""`--web.auth kubernetes` and `--server service:`, against a real API server."""

import json
import ssl
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.certificates import Authority
from tests.harness.control_plane import ControlPlane
from tests.harness.exporter import run
from tests.harness.kubelet import Kubelet
from tests.harness.network import LOOPBACK, fetch
from tests.harness.objects import grant, namespace, node, pod, resource, rule
from tests.live.stand_ins.endpoints import Endpoint, own_address

REVIEWS = (
    rule("create", "tokenreviews", "authentication.k8s.io"),
    rule("create", "subjectaccessreviews", "authorization.k8s.io"),
)
GUARDED = "/", "/api/v1/audit", "/api/v1/explain", "/nodes/n1", "/pods/default/wide"
OPEN = "/metrics", "/healthz", "/readyz"


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("clients"))


@pytest.fixture(scope="module")
def plane(tmp_path_factory, clients):
    """alice may list all pods and use a Service's proxy, bob only his own pods. carol runs the exporter."""
    flags = [f"--client-ca-file={clients.file}"]
    with ControlPlane(tmp_path_factory.mktemp("plane"), flags=flags, audit_log=True) as plane:
        plane.api.create_all(
            node("n1"),
            pod("wide", cpu=64),
            namespace("other"),
            pod("wide", cpu=64, namespace="other"),
            *grant("alice", rule("list", "pods"), rule("get", "services services/proxy")),
            *grant("bob", rule("list", "pods"), rule("get", "services services/proxy"), namespace="default"),
            *grant("carol", rule("get list watch", "nodes pods"), *REVIEWS),
            *grant("dora", rule("list", "pods"), rule("get", "services pods/portforward")),
        )
        yield plane


@pytest.fixture
def guarded(plane, schedrift):
    def start(*flags, user="carol", **options):
        kubeconfig = f"--kubeconfig={plane.write_kubeconfig(plane.tokens[user])}"
        return schedrift("serve", "--web.auth=kubernetes", kubeconfig, *flags, until="/readyz", **options)

    return start


def statuses(url, routes, **client):
    return {fetch(url + route, **client).status for route in routes}


def token_reviews(plane):
    return sum("/tokenreviews" in event["requestURI"] for event in plane.audit_events("carol"))


def test_only_whoever_may_list_pods_gets_the_page_and_the_api(plane, guarded):
    exporter = guarded()
    account = plane.api.ensure(resource("v1", "ServiceAccount", "bot", namespace="default"))
    plane.api.create_all(*grant("system:serviceaccount:default:bot", rule("list", "pods"), name="bot"))

    def made_for(audience):
        spec = {"spec": {"audiences": [audience]}}
        return plane.api.request("POST", f"{plane.api.path(account)}/token", spec)["status"]["token"]

    shown = plane.tokens | {"nobody": None, "a guess": "guess", "no token": "fïrst"}
    shown["may list nothing"] = plane.service_account_token("idle")
    shown |= {"made for us": made_for("schedrift"), "made for another": made_for("vault")}

    assert {who: statuses(exporter.url, GUARDED, token=token) for who, token in shown.items()} == {
        **{key: {200} for key in ("admin", "alice", "bob", "carol", "made for us")},
        **{key: {401} for key in ("nobody", "a guess", "no token", "made for another")},
        "may list nothing": {403},
    }
    assert statuses(exporter.url, OPEN) == {200}
    assert [who for who, token in plane.tokens.items() if token in exporter.log] == []


def test_many_callers_cause_few_reviews(plane, guarded):
    exporter = guarded()

    def ask(tokens):
        before = token_reviews(plane)
        with ThreadPoolExecutor(40) as pool:
            replies = [*pool.map(lambda token: fetch(f"{exporter.url}/api/v1/audit", token=token), tokens)]
        return Counter(reply.status for reply in replies), token_reviews(plane) - before

    assert ask([plane.tokens["alice"]] * 100) == ({200: 100}, 1)
    # A token that is nobody's is tried for two audiences.
    assert ask(["wrong"] * 40) == ({401: 40}, 2)

    answers, reviews = ask([f"wrong-{number}" for number in range(300)])

    assert (answers.keys(), reviews) == ({401, 429}, 2 * answers[401])
    assert answers[401] < 100
    assert ask([plane.tokens["alice"]]) == ({200: 1}, 0)
    assert ask([plane.tokens["admin"]]) == ({200: 1}, 1)


def test_nobody_is_admitted_while_reviews_fail(plane, guarded):
    exporter = guarded(f"--cluster-file={plane.save(plane.new_path('cluster', '.json'))}", user="bob")

    assert statuses(exporter.url, ["/"], token=plane.tokens["admin"]) == {503}
    assert statuses(exporter.url, OPEN) == {200}
    assert "cannot create resource" in exporter.log


def test_a_token_file_closes_the_metrics_and_opens_nothing_else(plane, guarded, tmp_path):
    (token := tmp_path / "token").write_text("for-prometheus")
    exporter = guarded(f"--web.token-file={token}")

    assert [
        [fetch(exporter.url + route, token=shown).status for route in ("/metrics", "/")]
        for shown in (None, "for-prometheus", plane.tokens["alice"])
    ] == [[401, 401], [200, 401], [401, 200]]


def test_a_service_is_reached_with_any_kind_of_login(plane, guarded, clients, tmp_path):
    unverified = ssl._create_unverified_context()
    address = own_address()
    exporter = guarded("--web.port-forward", address=address, tls=unverified)
    hosted = Kubelet(plane).host(exporter, "drift", namespace="default", labels={"app": "drift"}, args=[])
    status = {
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    expose(plane.api, plane.api.set_status(hosted, status), exporter.port, appProtocol="https")
    pair = clients.issue("dora")
    (token_file := tmp_path / "token").write_text(plane.tokens["alice"])

    def explain(user, *flags, name="default/wide"):
        kubeconfig = f"--kubeconfig={plane.write_kubeconfig(user=user)}"
        done = run("explain", name, "--server=service:default/drift", kubeconfig, *flags)
        return done.stdout + done.stderr

    by_certificate = {"client-certificate": str(pair.cert), "client-key": str(pair.key)}
    admin, alice, bob = ({"token": plane.tokens[name]} for name in ("admin", "alice", "bob"))
    before = token_reviews(plane)
    assert "needs 64 CPUs" in explain(by_certificate)
    assert explain(admin, name="nobody").endswith("there is no pod nobody\n")
    assert token_reviews(plane) == before

    assert "needs 64 CPUs" in explain(alice)
    assert "needs 64 CPUs" in explain(bob)
    assert "there is no pod other/wide" in explain(bob, name="other/wide")
    assert "needs 64 CPUs" in explain(bob, f"--server.token-file={token_file}", name="other/wide")
    assert "a valid token is needed" in explain(admin | {"as": "bob"})

    assert statuses(exporter.url, GUARDED, tls=unverified) == {401}
    assert statuses(f"http://{LOOPBACK}:{exporter.port}", GUARDED) == {200}


def test_a_service_without_tls_is_shown_no_token(plane, tmp_path):
    front = Endpoint(plane, {"/api/v1/audit": lambda: json.dumps({})}, address=own_address())
    expose(plane.api, plane.api.create(pod("plain", node="n1", status={"podIP": front.address})), front.port)
    (token_file := tmp_path / "token").write_text("secret")
    asking = "audit", "--server=service:default/plain", f"--kubeconfig={plane.kubeconfig}"

    assert (
        "has no https port, so it is sent no token"
        in run(*asking, f"--server.token-file={token_file}").stderr
    )
    run(*asking)

    assert (front.paths, front.tokens) == (["/api/v1/audit"], set())


def expose(api, backing, port, **fields):
    """Makes a Service of the pod's name, and what a controller would add to it."""
    name = backing["metadata"]["name"]
    spec = {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": port, **fields}]}
    target = {"kind": "Pod", "name": name, "namespace": "default", "uid": backing["metadata"]["uid"]}
    subset = {
        "addresses": [{"ip": backing["status"]["podIP"], "targetRef": target}],
        "ports": [{"port": port}],
    }
    api.create_all(
        resource("v1", "Service", name, spec=spec), resource("v1", "Endpoints", name, subsets=[subset])
    )
