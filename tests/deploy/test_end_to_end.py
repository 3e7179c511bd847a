"""From `helm install` to a delivered alert, with nothing but real programs on the way."""

import re
import ssl

import pytest

from tests.deploy import chart, shipped
from tests.deploy.monitoring import Alertmanager, Prometheus
from tests.deploy.pods import Pods
from tests.deploy.shipped import DASHBOARDS, promtool, write_yaml
from tests.harness import crds, objects
from tests.harness.network import fetch
from tests.harness.schedulers import KubeScheduler, Volcano
from tests.harness.waiting import eventually
from tests.live.scenes import unseen
from tests.offline.kit.gangs import queued

HASTY = {"interval": "500ms", "grace": "1s", "dumpInterval": "2s"}


@pytest.fixture
def plane(start_plane):
    plane = start_plane(audit_log=True)
    plane.api.create(objects.namespace(chart.NAMESPACE))
    return plane


@pytest.fixture
def pods(plane, kubelet, schedrift):
    return Pods(plane, kubelet, schedrift)


def test_a_lost_deletion_pages_fills_the_dashboards_and_resolves(plane, api, proxy, kubelet, pods):
    api.install(*crds.FLUID, *crds.VOLCANO, *crds.KARPENTER)
    api.install(crds.schemaless("monitoring.coreos.com", "v1", "ServiceMonitor"))
    closed = {"web": {"closeMetrics": True}, "serviceMonitor": {"enabled": True}}
    chart.install(plane, HASTY | chart.MODES["kube-scheduler-api"] | closed)
    size = {"cpu": 3, "memory": "1Gi", "gpus": 1}
    _, batch = api.create_all(objects.node("gpu-1", gpus=1), objects.pod("batch", node="gpu-1", **size))
    scheduler = KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    kubelet.elect(kubelet.host_kube_scheduler(scheduler), "kube-scheduler")
    # Other tests' schedulers have the same name.
    only_ours = {"process:kube-scheduler": f"process:{scheduler.pid}"}
    pods.run("DaemonSet", "kube-system", "schedrift-kube-scheduler-relay", only_ours)
    token = chart.secrets(plane)["schedrift/schedrift-web-token"]["token"]
    exporter = pods.run("Deployment", chart.NAMESPACE, "schedrift", token=token)
    assert fetch(f"{exporter.url}/metrics", tls=ssl._create_unverified_context()).status == 401
    alertmanager = Alertmanager(plane)
    prometheus = Prometheus(plane, prometheus_config(plane, exporter, alertmanager))
    eventually(lambda: prometheus.query('schedrift_cache_drift{kind="pod_ghost"}'), [0])
    assert pages(alertmanager, "firing") == []

    proxy.lose_events(about=lambda obj: obj["metadata"]["name"] == "batch")
    api.delete(batch)
    train = api.create(objects.pod("train", **size))
    make_lesser_faults(api)

    (page,) = eventually(lambda: pages(alertmanager, "firing"), timeout=60)
    assert page["labels"] == {
        "alertname": "SchedriftCacheDriftBlocksPods",
        "severity": "critical",
        "cluster": "eu",
        "scheduler": "default-scheduler",
        "kind": "pod_ghost",
        "node": "gpu-1",
    }
    assert page["annotations"]["description"].endswith("Run `schedrift heal`.")
    assert promtool("check", "metrics", stdin=exporter.scrape().text) == ""
    eventually(lambda: queries_without_data(prometheus), [], every=1)
    for cost in ("withheld_gpu_hours:sum1w", "blocked_job_hours:sum1w"):
        eventually(lambda cost=cost: prometheus.query(f"schedrift:{cost} > 0"))

    proxy.heal()
    (resolution,) = eventually(lambda: pages(alertmanager, "resolved"), timeout=60)
    assert resolution["labels"] == page["labels"]
    assert api.node_of(train) == "gpu-1"
    assert {each["fingerprint"] for each in pages(alertmanager, "firing")} == {page["fingerprint"]}

    requests = pods.requests()
    assert ("watch", "/api/v1/pods", 200) in requests["schedrift"]
    log = "/api/v1/namespaces/kube-system/pods/kube-scheduler-control-plane/log"
    assert ("get", log, 200) in requests["schedrift-kube-scheduler-relay"]
    assert refused(requests) == []


def test_volcano_is_audited_through_its_relay_with_the_charts_rights(plane, api, kubelet, pods):
    volcano = Volcano(plane, isolated=True)
    arguments = [argument for argument in volcano.args if "leader-elect" not in argument]
    kubelet.elect(kubelet.host_volcano(volcano, args=arguments), "volcano")
    chart.install(plane, HASTY | {"volcano": {"relay": {"enabled": True, "dump": "log"}}})
    pods.run("Deployment", "volcano-system", "schedrift-volcano-relay")
    exporter = pods.run("Deployment", chart.NAMESPACE, "schedrift")

    eventually(lambda: exporter.value("schedrift_cache_drift", scheduler="volcano", kind="node_missing"), 0)
    requests = pods.requests()
    paths = {path.rpartition("/")[2] for _, path, _ in requests["schedrift-volcano-relay"]}
    assert paths == {"pods", "volcano-scheduler-0", "exec", "log", "volcano"}
    assert refused(requests) == []


def test_the_exporter_takes_every_flag_and_file_that_the_chart_can_give_it(plane, api, pods):
    secrets = {
        "web": {"token": "open-sesame"},
        "tls": {"tls.crt": plane.serving.cert.read_text(), "tls.key": plane.serving.key.read_text()},
    }
    for name, data in secrets.items():
        api.create(objects.resource("v1", "Secret", name, namespace=chart.NAMESPACE, stringData=data))
    api.create_all(objects.namespace("volcano-system"), objects.namespace("gpu"))
    api.create(objects.pod("scheduler", namespace="gpu", labels={"app": "volcano-scheduler"}))
    without_operator = {"serviceMonitor": {"enabled": False}, "prometheusRule": {"enabled": False}}
    chart.install(plane, chart.MODES["everything"] | without_operator)
    tls = plane.authority.client_context()
    tls.check_hostname = False
    exporter = pods.run("Deployment", chart.NAMESPACE, "schedrift", token="open-sesame", tls=tls)

    assert fetch(f"{exporter.url}/metrics", tls=tls).status == 401
    assert fetch(f"{exporter.url}/healthz", tls=tls).status == 200
    assert exporter.value("schedrift_source_up", source="cluster") == 1
    assert exporter.value("schedrift_captures_total", result="failed") == 0
    assert "gpu" in {source["name"] for source in exporter.audit()["sources"]}
    assert refused(pods.requests()) == []


def test_probes_work_with_the_charts_rights_in_its_restricted_namespace(plane, api, proxy, pods):
    chart.install(plane, HASTY | chart.MODES["probes"])
    api.create(objects.node("n1", labels={"pool": "a"}))
    KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    with unseen(proxy, "n1"):
        api.label(objects.node("n1"), {"pool": "b"})

    exporter = pods.run("Deployment", chart.NAMESPACE, "schedrift", token=plane.tokens["admin"])

    eventually(lambda: exporter.value("schedrift_accepted_findings"), 1, timeout=90)
    assert [each["accepted"]["reason"] for each in exporter.audit()["findings"]] == ["known"]
    assert exporter.value("schedrift_cache_drift", kind="node_labels") == 0
    requests = pods.requests()
    written = {path.split("/")[4] for verb, path, _ in requests["schedrift"] if verb in ("create", "delete")}
    assert (written, refused(requests)) == ({"schedrift-probes", "tokenreviews", "subjectaccessreviews"}, [])


def prometheus_config(plane, exporter, alertmanager):
    """The shipped rules, with seconds in place of the minutes that a finding must last."""
    (findings,) = (group for group in shipped.GROUPS if group["name"] == "schedrift.findings")
    hurried = findings | {
        "rules": [rule | {"for": "1s", "keep_firing_for": "1s"} for rule in findings["rules"]]
    }
    groups = [(hurried if group is findings else group) | {"interval": "1s"} for group in shipped.GROUPS]
    target = {"targets": [exporter.url.partition("//")[2]], "labels": {"cluster": "eu"}}
    return {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(write_yaml(plane.new_path("rules", ".yaml"), {"groups": groups}))],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]},
        "scrape_configs": [{"job_name": "schedrift", "static_configs": [target], **as_monitored(plane)}],
    }


def as_monitored(plane):
    """What the Prometheus Operator makes of the installed ServiceMonitor."""
    (monitor,) = plane.api.list("ServiceMonitor", "monitoring.coreos.com/v1")
    (endpoint,) = monitor["spec"]["endpoints"]

    def as_file(selector):
        path = plane.new_path(selector["key"])
        path.write_text(chart.secrets(plane)[f"{chart.NAMESPACE}/{selector['name']}"][selector["key"]])
        return str(path)

    tls = endpoint["tlsConfig"]
    return {
        "scheme": endpoint["scheme"],
        "tls_config": {"ca_file": as_file(tls["ca"]["secret"]), "server_name": tls["serverName"]},
        "authorization": {"credentials_file": as_file(endpoint["authorization"]["credentials"])},
    }


def make_lesser_faults(api):
    """None of these may page, and each gives some panel something to show."""
    api.create_all(
        objects.node("small", cpu=1, labels={"fluid.io/s-ml-gone": "true", "fluid.io/dataset-num": "1"}),
        objects.pod("misplaced", node="small", nodeSelector={"disk": "ssd"}),
        objects.pod("huge", cpu=64),
        objects.queue("nlp"),
        *queued("vast", 8, queue="nlp"),
    )


def pages(alertmanager, status):
    return [alert for alert in alertmanager.alerts(status) if alert["labels"]["severity"] == "critical"]


def queries_without_data(prometheus):
    """With "All" chosen, and with the faulty node or the one queue alone."""
    empty = []
    for name, dashboard in DASHBOARDS.items():
        scheduler = "volcano" if name == "queues.json" else "default-scheduler"
        for chosen in ({}, {"cluster": "eu", "scheduler": scheduler, "node": "gpu-1", "queue": "nlp"}):
            queries = [shipped.interpolated(each, dashboard, **chosen) for each in shipped.queries(dashboard)]
            # Nothing is preempted here. The tests of preemption read those series.
            asked = (query for query in queries if not re.search("_preempted_|_recent_preemptions", query))
            empty += [query for query in asked if not prometheus.query(query)]
        for selector, label in shipped.variable_queries(dashboard):
            match = {"match[]": shipped.interpolated(selector, dashboard)}
            empty += [] if prometheus.get(f"label/{label}/values", **match) else [selector]
    return empty


def refused(requests):
    return [request for made in requests.values() for request in made if request[2] in (401, 403)]


def test_the_chart_heals_a_drift_by_itself_with_its_own_rights(plane, api, proxy, pods):
    chart.install(plane, HASTY | {"heal": {"enabled": True}, "kubeScheduler": {"probe": {"enabled": True}}})
    api.create_all(objects.node("n1", labels={"pool": "a"}), objects.node("gone"))
    KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    exporter = pods.run("Deployment", chart.NAMESPACE, "schedrift")

    with unseen(proxy, "n1", "gone"):
        api.label(objects.node("n1"), {"pool": "b"})
        api.delete(objects.node("gone"))

    def healed():
        return exporter.scrape().nonzero("action", "schedrift_heals_total", result="healed")

    eventually(healed, {"touch": 1, "stand_in": 1}, timeout=90)
    assert refused(pods.requests()) == []
