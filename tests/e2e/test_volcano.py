"""Needs a static VOLCANO_BINARY, and VOLCANO_MANIFEST: installer/volcano-development.yaml of its source."""

import json

import pytest
import yaml

from schedrift.sources.token_tls import trusting_holders_of
from tests.deploy.chart import secrets
from tests.e2e import released
from tests.e2e.node import is_ready
from tests.e2e.release import CHANGELOG, await_findings, await_source, source, upgrade
from tests.harness import objects, programs
from tests.harness.network import fetch
from tests.harness.waiting import consistently, eventually

KUBECTL = "kubectl -n volcano-system"
ROLL_OUT = f"{KUBECTL} rollout status deployment/volcano-scheduler --timeout=3m"


@pytest.fixture(scope="module")
def image(started_node):
    return started_node.load("localhost/volcano:test", programs.external("VOLCANO_BINARY"), "/vc-scheduler")


@pytest.fixture
def volcano(node, image):
    """The scheduler of Volcano's own manifest, with its own rights, and a node selector."""
    manifest = yaml.load_all(programs.external("VOLCANO_MANIFEST").read_text(), yaml.CSafeLoader)
    wanted = [
        each
        for each in filter(None, manifest)
        if each["kind"] in ("Namespace", "CustomResourceDefinition")
        or each["metadata"]["name"].startswith("volcano-scheduler")
    ]
    (deployment,) = (each for each in wanted if each["kind"] == "Deployment")
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    container |= {
        "image": image,
        "imagePullPolicy": "Never",
        "args": ["--node-selector=train:true", *container["args"]],
    }
    (path := node.new_path("volcano", ".json")).write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": wanted})
    )
    node.shell(f"kubectl apply --server-side -f {path} && {ROLL_OUT}")
    yield
    node.shell(f"{KUBECTL} delete deployment volcano-scheduler --cascade=foreground")


def scheduler_pod(node):
    (pod,) = node.pods("volcano-system", "app=volcano-scheduler")
    return pod


def deselect_and_fence(node):
    node.api.label(objects.node("gpu-0"), {"train": None})
    await_findings(node, ("node_deselected_idle", "gpu-0"))
    node.follow("Heal a drift")
    await_findings(node)


def patch_container(node, **fields):
    patch = {"spec": {"template": {"spec": {"containers": [{"name": "volcano-scheduler", **fields}]}}}}
    node.shell(f"{KUBECTL} patch deployment volcano-scheduler -p '{json.dumps(patch)}' && {ROLL_OUT}")


def test_the_exec_relay_finds_a_deselected_node_and_falls_back_on_the_log(node, add, installed, volcano):
    add(objects.node("gpu-0", labels={"train": "true"}))
    add(objects.node("gpu-1", labels={"train": "true"}))
    installed("volcano.relay.enabled=true")
    await_source(node, "volcano", "json")
    deselect_and_fence(node)

    patch_container(node, securityContext={"readOnlyRootFilesystem": True})

    await_source(node, "volcano", "log")


def test_the_sidecar_reads_every_dump_and_never_harms_its_pod(node, add, installed, volcano):
    for number in range(15):
        add(objects.node(f"gpu-{number}", cpu=64, labels={"train": "true"}))
    for number in range(1500):
        add(objects.pod(f"bound-{number}", node=f"gpu-{number % 15}"))
    installed("dumpInterval=10m")
    node.follow("Volcano's sidecar")
    await_source(node, "volcano", "json")

    assert dumps_read(node, 20) == 20 * [1500]
    assert "Open Session" in node.shell(f"{KUBECTL} logs deploy/volcano-scheduler --tail=500")
    deselect_and_fence(node)

    # With this little memory, a JSON dump is not safe.
    upgrade(node, "dumpInterval=10s")
    patch_container(node, resources={"limits": {"memory": "200Mi"}})
    await_source(node, "volcano", "log")

    node.shell(f"{KUBECTL} exec deploy/volcano-scheduler -- sh -c 'kill -9 $(pidof schedrift)'")
    consistently(lambda: is_ready(scheduler_pod(node)), True, seconds=10)
    node.shell(f"helm uninstall schedrift -n schedrift && {KUBECTL} rollout restart deployment && {ROLL_OUT}")
    consistently(lambda: is_ready(scheduler_pod(node)), True, seconds=20)
    assert [each["restartCount"] for each in scheduler_pod(node)["status"]["containerStatuses"]] == [0, 0]

    node.follow("Uninstall", 1)
    node.shell(ROLL_OUT)
    assert [each["name"] for each in scheduler_pod(node)["spec"]["containers"]] == ["volcano-scheduler"]


def test_an_older_sidecar_is_down_until_it_is_patched_by_the_changelog(node, add, volcano):
    add(objects.node("gpu-0", labels={"train": "true"}))
    released.follow(node, "Install the chart")
    released.follow(node, "Volcano's sidecar")
    await_source(node, "volcano", "json")

    node.follow("Upgrade the chart", 0, CHANGELOG)

    eventually(lambda: "apply a sidecar's patch again" in str(source(node, "volcano")), timeout=60, every=1)
    assert source(node, "volcano")["up"] is False

    node.follow("Patch Volcano's sidecar again", 0, CHANGELOG)

    await_source(node, "volcano", "json")


def dumps_read(node, number):
    """The number of pods in each of so many dumps. A failed one raises."""
    token = secrets(node)["volcano-system/schedrift-relay-auth"]["token"]
    url = f"https://{scheduler_pod(node)['status']['podIP']}:19685/api/v1/report?max-age=0&json=true"
    pods_by_tag = {}

    def has_all():
        reply = fetch(url, token=token, tls=trusting_holders_of(token))
        if reply.status != 200:
            pytest.fail(f"dump {len(pods_by_tag) + 1}: {reply.text}")
        nodes = json.loads(reply.text)["report"]["nodes"].values()
        pods_by_tag[reply.headers["ETag"]] = sum(
            len(each["pods"]) for each in nodes if each["name"].startswith("gpu-")
        )
        return len(pods_by_tag) == number

    eventually(has_all, timeout=900, every=1)
    return list(pods_by_tag.values())
