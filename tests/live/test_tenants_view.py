"""What a tenant is told, with the real API server's reviews."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from urllib.parse import urlencode

import pytest

from tests.differential.dice import Dice
from tests.harness import crds, kai, kueue
from tests.harness.control_plane import ControlPlane
from tests.harness.exporter import Exporter, run
from tests.harness.network import fetch
from tests.harness.objects import grant, pod, resource, rule, volcano_job
from tests.live import marked_tenants
from tests.live.marked_tenants import MARK, NODES, OURS, SHARED, THEIR_QUEUE, THEIRS

TEAM = "alice", "bob", "carol"


@pytest.fixture(scope="module", params=[1])
def site(request, tmp_path_factory):
    """The members of a team may list pods in one namespace."""
    folder = tmp_path_factory.mktemp("plane")
    with ControlPlane(folder) as plane:
        plane.api.install(*crds.VOLCANO, *crds.KUEUE, *crds.KAI)
        plane.api.create_all(
            *marked_tenants.setting(),
        )
        for user in TEAM:
            plane.api.create_all(*grant(user, rule("list", "pods"), namespace=OURS))
        plane.work = plane.api.create_all(*marked_tenants.work(Dice(request.param)))
        flags = (
            f"--kubeconfig={plane.kubeconfig}",
            "--web.auth=kubernetes",
            "--grace=0s",
        )
        exporter = Exporter(folder / "serve.log", "serve", *flags)
        plane.cleanup.callback(exporter.kill)
        plane.site = exporter.wait_until("/readyz").url
        yield plane


def ask(site, user, route, body=None):
    return fetch(site.site + route, token=site.tokens[user], body=body)


def names(site, space):
    own = (one for one in site.work if one["metadata"]["namespace"] == space and one["kind"] != "Event")
    return sorted({f"{space}/{one['metadata']['name']}" for one in own})


def manifests():
    for gpus, rules in ((2, {"priorityClassName": "p2"}), (8, {})):
        yield pod("new", gpus=gpus, namespace=OURS, **rules)
        yield pod(
            "new", gpus=gpus, namespace=OURS, scheduler=kai.NAME, labels={"kai.scheduler/queue": SHARED}
        )
        yield kueue.job("new", SHARED, namespace=OURS, gpus=gpus, **rules)
        yield volcano_job("new", ("w", 2, pod("", gpus=gpus, **rules)), queue=SHARED, namespace=OURS)
    # The nearest name would be the other tenant's.
    yield volcano_job("new", ("w", 1, pod("")), queue=THEIR_QUEUE.replace("7", "8"), namespace=OURS)


def questions(site):
    yield from ((route, None) for route in ("/", "/api/v1/audit", "/forecast", "/queues/all", "/queues/root"))
    yield from ((route, None) for route in (f"/queues/{SHARED}", *(f"/nodes/{name}" for name in NODES)))
    yield from ((f"/jobs/{name}", None) for name in names(site, OURS)[::2])
    yield from ((f"/pods/{name}", None) for name in names(site, OURS)[1::4])
    for form in ("json", "text"):
        for query in ("explain?", "explain?job=true&", "queues?", "queues?name=zq8queue&"):
            yield f"/api/v1/{query}format={form}", None
        yield from ((f"/api/v1/explain?pod={name}&format={form}", None) for name in names(site, OURS)[::7])
    for manifest in map(json.dumps, manifests()):
        yield "/api/v1/forecast?format=both", manifest.encode()
        yield "/forecast", urlencode({"manifest": manifest}).encode()


def test_no_reply_to_a_tenant_has_a_word_that_another_chose(site):
    def reply(question, user):
        return question[0], ask(site, user, *question)

    with ThreadPoolExecutor(len(TEAM)) as pool:
        replies = [*pool.map(reply, questions(site), cycle(TEAM))]

    assert {reply.status for _, reply in replies} == {200, 422}
    assert [
        (route, leak)
        for route, reply in replies
        for leak in re.findall(f"(?i).{{0,80}}{MARK}.{{0,30}}", reply.text + str(reply.headers))[:1]
    ] == []
    assert sum("another team" in reply.text for _, reply in replies) > 15
    assert MARK in ask(site, "admin", f"/api/v1/explain?job=true&namespace={OURS}").text


def test_another_tenants_work_is_like_work_that_does_not_exist(site):
    def told(route, name):
        reply = ask(site, "bob", route + name)
        return reply.status, re.sub(r'data-\w+="[^"]*"|<time.*?</time>', "", reply.text.replace(name, "NAME"))

    for route in ("/jobs/", "/pods/", "/api/v1/explain?pod=", "/api/v1/explain?job=true&pod="):
        expected = told(route, "nowhere/nothing")
        assert [name for name in names(site, THEIRS)[::15] if told(route, name) != expected] == []
    assert told("/api/v1/queues?name=", THEIR_QUEUE) == told("/api/v1/queues?name=", "nothing")


def test_a_tenant_asks_from_the_command_line(site, tmp_path):
    (token := tmp_path / "token").write_text(site.tokens["bob"])

    def command(*words, manifest=None):
        done = run(
            *words, f"--server={site.site}", f"--server.token-file={token}", stdin=json.dumps(manifest)
        )
        return done.returncode, done.stdout + done.stderr

    small = resource("v1", "Pod", "new", spec=pod("", cpu=None, nodeSelector={"a": "b"})["spec"])
    code, text = command("explain", "-f", "-", manifest=small)
    assert (code, text.splitlines()[0]) == (1, f"The Pod {OURS}/new would never start.")
    code, text = command("explain", "-f", "-", "-n", THEIRS, manifest=small)
    assert (code, text.endswith(f"the namespace {THEIRS}, in which you may not list pods\n")) == (2, True)
    assert "another team's work" in command("queues", SHARED)[1]
    assert {
        one["pod"].split("/")[0] for one in json.loads(command("audit", "-o=json")[1])["unschedulable"]
    } == {OURS}


def test_a_tenant_that_floods_it_is_refused_and_another_is_not(site):
    route, manifest = "/api/v1/forecast", json.dumps(next(manifests())).encode()
    ask(site, "admin", "/")

    with ThreadPoolExecutor(24) as pool:
        flood = [pool.submit(ask, site, "bob", route, manifest) for _ in range(24)]
        operators = [ask(site, "admin", "/api/v1/queues").status for _ in range(5)]

    assert operators == [200] * 5
    assert {one.result().status for one in flood} == {200, 429}
