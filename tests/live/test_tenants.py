"""No tenant can blind or alarm it, and nor does a healthy scheduler, beside the real kube-scheduler."""

import asyncio
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from tests.harness import crds
from tests.harness.api import ApiError
from tests.harness.network import ThreadedServer
from tests.harness.objects import node, pod, resource
from tests.harness.schedulers import KubeScheduler
from tests.harness.waiting import eventually
from tests.live.extremes import extreme_objects
from tests.live.observer import summary, until
from tests.live.scenes import delete_unseen, scraping_kube_scheduler, signalling_kube_scheduler
from tests.offline.kit.shapes import expression

NAME = "default-scheduler"
DEEP = '{"f:a":' * 3000 + "{}" + "}" * 3000


@pytest.mark.usefixtures("own_plane")
def test_a_planted_drift_is_found_beside_extreme_objects_of_every_kind(
    plane, api, proxy, batch, serve, monkeypatch
):
    monkeypatch.setattr("http.client._MAXHEADERS", 100_000)  # The server sends a header for each warning.
    api.install(*crds.VOLCANO, *crds.KARPENTER, *crds.FLUID)
    api.create(node("n2", cpu=64, pods=1000))
    api.patch(node("n1"), {"spec": {"unschedulable": True}})
    scheduler = KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    watching = serve(*signalling_kube_scheduler(scheduler), "--grace=3s").wait_until_clean(NAME)
    accepted = set()
    for obj in extreme_objects(random.Random(1), rounds=12):
        try:
            if "managedFields" in obj["metadata"]:
                api.create_as_text(obj, json.dumps(obj).replace('"DEEP"', DEEP))
            else:
                api.create(obj)
        except (ApiError, ConnectionError):  # The server hangs up on a body above 3 MB.
            continue
        accepted.add(obj["kind"])

    delete_unseen(api, proxy, batch)
    listing = serve(*scraping_kube_scheduler(scheduler), "--grace=3s")

    assert len(accepted) == 23
    for exporter in (watching, listing):
        # These pods make each report slow, and the pause after a report grows with its time.
        until(lambda exporter=exporter: exporter.drift(kind="pod_ghost"), {"pod_ghost": 1}, timeout=180)
        exporter.wait_for_audits(3)
        audit = exporter.audit()
        ours = [
            each
            for each in audit["findings"]
            if each["scheduler"] != "volcano" and each["object_kind"] != "Gauge"
        ]
        grave = [each for each in ours if each["level"] == "error" or each["check"] == "cache"]
        assert summary({"findings": grave}) == [("warning", "pod_ghost", "default/batch")]
        assert exporter.value("schedrift_unreadable_objects") == len(audit["unreadable"]) > 0
        assert exporter.total("schedrift_audit_failures_total") == 0
        assert len(exporter.scrape().text) < 300_000


def test_the_scheduler_reads_1e102_bytes_as_none_and_we_agree(api, scheduler, serve):
    exporter = serve(*signalling_kube_scheduler(scheduler)).wait_until_clean(NAME)

    boundless = api.create(pod("boundless", memory="1e102"))
    until(lambda: api.node_of(boundless), "n1")
    exporter.wait_for_reads(4, NAME)

    assert (exporter.kinds_ever_found(), exporter.course("schedrift_source_up", source="cluster")) == (
        set(),
        [1],
    )


def test_an_object_that_was_set_aside_is_counted_until_it_is_deleted(api, batch, serve):
    exporter = serve()
    until(lambda: exporter.course("schedrift_unreadable_objects"), [0])

    odd = api.create(pod("odd", memory="10e18"))
    until(lambda: [each["object"] for each in exporter.audit()["unreadable"]], ["default/odd"])
    until(lambda: exporter.course("schedrift_unreadable_objects"), [0, 1])
    api.delete(odd)

    until(lambda: exporter.course("schedrift_unreadable_objects"), [0, 1, 0])


def deny_bindings(api):
    admission = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resourceNames": ["denied"]}]},
        "validations": [{"expression": "false", "message": "not today"}],
    }
    api.create(resource(admission, "ValidatingAdmissionPolicy", "deny", spec=policy))
    binding = {"policyName": "deny", "validationActions": ["Deny"]}
    api.create(resource(admission, "ValidatingAdmissionPolicyBinding", "deny", spec=binding))


@pytest.mark.usefixtures("own_plane")
def test_a_typo_and_a_denied_binding_wait_with_the_schedulers_own_error(api, scheduler, serve):
    deny_bindings(api)
    api.create(node("n2"))
    exporter = serve(*signalling_kube_scheduler(scheduler), "--grace=2s").wait_until_clean(NAME)
    typo = [{"weight": 1, "preference": {"matchExpressions": [expression("cuda", "Gt", "11.8")]}}]

    api.create(
        pod("typo", affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": typo}})
    )
    api.create(pod("denied"))
    until(exporter.waiting, {"scheduler_error": 2})
    exporter.wait_for_audits(12)

    denied, mistyped = (each["message"] for each in exporter.audit()["unschedulable"])
    assert ("not today" in denied, "11.8" in mistyped, exporter.kinds_ever_found()) == (True, True, set())


@pytest.mark.usefixtures("own_plane")
def test_binds_that_are_only_queued_are_no_ghosts_but_one_that_is_stuck_is(plane, api, serve):
    async def never_bind(_request):
        await asyncio.Event().wait()

    app = web.Application()
    app.router.add_post("/bind", never_bind)
    binder = ThreadedServer(app)
    plane.cleanup.callback(binder.stop)
    api.create(node("n1", cpu=64, pods=500, gpus=1))
    hanging = {
        "urlPrefix": binder.url,
        "bindVerb": "bind",
        "httpTimeout": "10m",
        "managedResources": [{"name": "nvidia.com/gpu"}],
    }
    slow = {"kubeconfig": str(plane.kubeconfig), "qps": 5, "burst": 5}
    scheduler = KubeScheduler(plane, config={"clientConnection": slow, "extenders": [hanging]})
    exporter = serve(*signalling_kube_scheduler(scheduler), "--grace=3s").wait_until_clean(NAME)

    api.create(pod("stuck", gpus=1))
    with ThreadPoolExecutor(4) as pool:
        pods = list(pool.map(api.create, (pod(f"p{number}") for number in range(80))))
    eventually(lambda: all(map(api.node_of, pods)), timeout=90, every=1)

    until(
        exporter.findings,
        [("error", "pod_ghost", "default/stuck"), ("error", "pod_starved", "default/stuck")],
    )
    named = {
        s.labels["object_name"]
        for scrape in exporter.history
        for s in scrape.series("schedrift_finding_since_timestamp_seconds")
    }
    assert named == {"stuck"}
