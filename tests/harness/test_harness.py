"""The harness against the real programs. A fault that it failed to inject would let other tests pass."""

import json
import signal

import aiohttp
import pytest

from tests.harness import crds, objects
from tests.harness.api import Api, ApiError
from tests.harness.objects import node, pod
from tests.harness.schedulers import Karpenter, KubeScheduler, Volcano
from tests.harness.waiting import consistently, eventually


@pytest.mark.parametrize("version", ["1.18.8", "1.34.3"])
def test_a_scheduler_binds_and_refuses(start_plane, version):
    plane = start_plane(version=version)
    KubeScheduler(plane)
    plane.api.create(node("n1"))
    small, huge = plane.api.create_all(pod("small"), pod("huge", cpu=5))

    assert plane.api.request("GET", "/version")["gitVersion"].startswith(f"v{version}")
    eventually(lambda: plane.api.node_of(small), "n1")
    eventually(lambda: "Insufficient cpu" in (plane.api.refusal_of(huge) or ""))


def test_objects_outlive_a_restart_and_history_does_not_outlive_compaction(plane, api):
    first = api.create(node("n1"))
    api.label(first, {"step": "1"})
    api.label(first, {"step": "2"})
    plane.compact()
    plane.restart_server()

    assert api.get(first)["metadata"]["labels"]["step"] == "2"
    event = api.request("GET", "/api/v1/nodes", watch=1, resourceVersion=first["metadata"]["resourceVersion"])
    assert (event["type"], event["object"]["code"]) == ("ERROR", 410)


def test_rights_and_tokens_can_be_given_and_taken(start_plane):
    plane = start_plane(audit_log=True)
    username = "system:serviceaccount:default:reader"
    old = plane.client(plane.service_account_token("reader"))
    assert _status(old) == 403

    plane.api.create_all(*objects.grant(username, objects.rule("list", "nodes"), name="reader"))
    eventually(lambda: _status(old), 200)

    new = plane.client(plane.rotate_token("reader"))
    eventually(lambda: (_status(old), _status(new)), (401, 200))
    assert {event["responseStatus"]["code"] for event in plane.audit_events(username)} == {200, 403}


def test_stand_in_resource_types_are_served(api):
    api.install(*crds.VOLCANO, *crds.KARPENTER, *crds.FLUID)
    api.create(objects.queue("night", state="Closed"))

    assert [queue["status"] for queue in api.list("Queue")] == [{"state": "Closed"}]


@pytest.mark.parametrize("fault", ["lose_events", "go_silent"])
def test_a_scheduler_behind_the_proxy_drifts_until_healed(plane, api, proxy, fault):
    api.create(node("old"))
    scheduler = KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    eventually(lambda: proxy.requests["watch", "nodes"])

    getattr(proxy, fault)()
    api.create(node("new"))
    consistently(lambda: "Node name: new" in scheduler.dump(), False, seconds=1)

    proxy.heal()
    eventually(lambda: "Node name: new" in scheduler.dump())


def test_the_proxy_throttles(plane, proxy):
    behind = Api(proxy.url, plane.tokens["admin"], plane.authority.file)
    proxy.throttle(3600)
    assert (_status(behind), proxy.throttled) == (429, 1)

    proxy.heal()
    assert _status(behind) == 200


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cat /proc/1/comm", (b"kube-scheduler\n", b"", "Success")),
        ("echo no >&2; exit 3", (b"", b"no\n", "Failure")),
    ],
)
async def test_exec_runs_inside_the_schedulers_namespace(plane, kubelet, hosted, script, expected):
    assert await _exec(plane, hosted, script) == expected


async def test_a_signal_sent_by_exec_shows_in_the_followed_log(plane, hosted):
    url = f"{plane.url}{plane.api.path(hosted)}/log?follow=true&tailLines=0"
    async with _session(plane) as session, session.get(url) as log:
        await _exec(plane, hosted, "kill -USR2 1")
        assert b"Node name: control-plane" in await log.content.readuntil(b"Dump of scheduling queue")


async def test_a_cut_exec_has_no_status(plane, kubelet, hosted):
    kubelet.cut_after = 3
    assert await _exec(plane, hosted, "echo abcdef") == (b"abc", b"", None)


async def test_exec_never_runs_beside_a_process_that_is_not_isolated(plane, kubelet):
    exposed = kubelet.host_kube_scheduler(plane.spawn("sleep", ["sleep", "600"]))

    with pytest.raises(aiohttp.WSServerHandshakeError):
        await _exec(plane, exposed, "true")
    assert kubelet.commands == []


def test_volcano_binds_and_dumps(plane, api):
    volcano = Volcano(plane)
    *_, member = api.create_all(node("n1"), objects.pod_group("job"), objects.volcano_pod("job-0", "job"))
    eventually(lambda: api.node_of(member), "n1")

    volcano.restart()
    volcano.send(signal.SIGUSR1)
    eventually(lambda: any("default/job-0" in dump.read_text() for dump in volcano.dump_dir.iterdir()))


def test_karpenter_shows_its_nodes(plane, api):
    karpenter = Karpenter(plane)
    api.create(node("n1"))

    eventually(lambda: 'node_name="n1"' in karpenter.get("/metrics").text)


@pytest.fixture
def hosted(plane, kubelet):
    return kubelet.host_kube_scheduler(KubeScheduler(plane, isolated=True))


def _status(api):
    try:
        api.request("GET", "/api/v1/nodes")
    except ApiError as error:
        return error.status
    return 200


def _session(plane):
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=plane.authority.client_context()),
        headers={"Authorization": f"Bearer {plane.tokens['admin']}"},
    )


async def _exec(plane, target, script):
    """Its output, its errors and its status."""
    url = f"{plane.url}{plane.api.path(target)}/exec"
    query = [("stdout", "1"), ("stderr", "1"), *(("command", word) for word in ("sh", "-c", script))]
    channels = {1: b"", 2: b"", 3: b""}
    async with (
        _session(plane) as session,
        session.ws_connect(url, params=query, protocols=["v4.channel.k8s.io"]) as socket,
    ):
        async for message in socket:
            channels[message.data[0]] += message.data[1:]
    return channels[1], channels[2], json.loads(channels[3] or "{}").get("status")
