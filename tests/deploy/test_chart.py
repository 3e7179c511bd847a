"""What the chart renders. No server is involved."""

import json
import os
import subprocess

import pytest

from tests.deploy.chart import CHART, MODES, HelmError, documents, helm, of_kind, render
from tests.deploy.shipped import ALERTS, DASHBOARDS, GROUPS, ROOT
from tests.harness import programs


def rights(objects, kind):
    """Those of the Job that fills the Secrets are left out."""
    return {
        (role["metadata"].get("namespace"), verb, resource)
        for role in of_kind(objects, kind)
        if role["metadata"]["name"] != "schedrift-secrets"
        for rule in role["rules"]
        for verb in rule["verbs"]
        for resource in rule.get("resources") or rule["nonResourceURLs"]
    }


def component(obj):
    return obj["metadata"]["labels"]["app.kubernetes.io/component"]


def test_it_lints():
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=MODES["everything"]).stdout


def test_the_plain_manifest_is_current():
    environment = os.environ | {"HELM": str(programs.helm()), "KUBECONFIG": os.devnull}
    fresh = subprocess.run(ROOT / "deploy/render.sh", env=environment, capture_output=True, check=True).stdout
    committed = (ROOT / "deploy/schedrift.yaml").read_text()
    assert documents(committed) == documents(fresh), "run: deploy/render.sh > deploy/schedrift.yaml"


def test_by_default_it_is_one_hardened_deployment():
    objects = render({})
    kinds = sorted(each["kind"] for each in objects if component(each) != "secrets")
    assert kinds == ["ClusterRole", "ClusterRoleBinding", "Deployment", "Service", "ServiceAccount"]
    (container,) = of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"] is True
    assert container["resources"] == {
        "requests": {"cpu": "200m", "memory": "384Mi"},
        "limits": {"memory": "768Mi"},
    }


def test_the_exporter_only_ever_reads_and_never_secrets_or_logs():
    rendered = render(MODES["everything"] | {"web": {}})
    granted = rights(rendered, "ClusterRole")
    assert {(verb, resource) for _, verb, resource in granted if verb not in ("get", "list", "watch")} == {
        ("create", "tokenreviews"),
        ("create", "subjectaccessreviews"),
    }
    forbidden = {"*", "secrets", "pods/exec", "pods/log", "pods/proxy", "nodes/proxy"}
    assert not forbidden & {resource for _, _, resource in granted}
    rules = (rule for role in of_kind(rendered, "ClusterRole") for rule in role["rules"])
    (named,) = (rule for rule in rules if "configmaps" in rule.get("resources", ()))
    assert (named["verbs"], len(named["resourceNames"])) == (["get"], 4)


@pytest.mark.parametrize(
    ("mode", "namespace", "expected"),
    [
        ("volcano-sidecar", "volcano-system", ["get pods/log"]),
        (
            "kai",
            "kai-scheduler",
            ["get pods", "list pods", "get pods/portforward", "create pods/portforward", "get leases"],
        ),
        ("kube-scheduler-file", None, []),
        ("kube-scheduler-api", "kube-system", ["list pods", "get pods/log"]),
        (
            "volcano-exec",
            "volcano-system",
            ["get pods", "list pods", "get pods/log", "get pods/exec", "create pods/exec", "get leases"],
        ),
    ],
)
def test_a_relay_gets_only_what_its_mode_needs(mode, namespace, expected):
    objects = render(MODES[mode])
    assert rights(objects, "Role") == {(namespace, *right.split()) for right in expected}
    for binding in of_kind(objects, "RoleBinding"):
        if component(binding) != "secrets":
            assert [each["namespace"] for each in binding["subjects"]] == [namespace]


def test_two_renders_are_equal_and_only_a_job_may_fill_their_empty_secrets():
    values = MODES["everything"] | {"web": {"closeMetrics": True}}
    objects = render(values)
    assert objects == render(values)
    assert [
        secret.keys() - {"apiVersion", "kind", "metadata"} for secret in of_kind(objects, "Secret")
    ] == 5 * [set()]

    filling = [obj for obj in objects if component(obj) == "secrets"]
    only = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "patch"]}
    relay, web = ["schedrift-relay-auth"], ["schedrift-web-token", "schedrift-web-tls"]
    assert {role["metadata"]["namespace"]: role["rules"] for role in of_kind(filling, "Role")} == {
        "kube-system": [only | {"resourceNames": relay}],
        "schedrift": [only | {"resourceNames": relay + web}],
        "volcano-system": [only | {"resourceNames": relay}],
    }
    assert {binding["subjects"][0]["name"] for binding in of_kind(filling, "RoleBinding")} == {
        "schedrift-secrets"
    }
    assert [
        workload["kind"]
        for workload in of_kind(objects, "Deployment", "DaemonSet", "Job")
        if workload["spec"]["template"]["spec"]["serviceAccountName"] == "schedrift-secrets"
    ] == ["Job"]


@pytest.mark.parametrize(
    ("web", "auth", "scheme", "has_job"),
    [
        ({}, "kubernetes", "https", True),
        ({"auth": None, "portForward": None}, "kubernetes", "https", True),
        ({"tokenSecret": "mine"}, "token", "https", True),
        ({"tlsSecret": "mine"}, "kubernetes", "https", False),
        ({"auth": "token"}, "token", "https", True),
        ({"auth": "none"}, "none", "http", False),
    ],
)
def test_the_probes_and_the_monitor_follow_the_choice_of_who_may_ask(web, auth, scheme, has_job):
    objects = render({"web": web, "serviceMonitor": {"enabled": True}})
    (container,) = of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"]
    (endpoint,) = of_kind(objects, "ServiceMonitor")[0]["spec"]["endpoints"]

    assert f"--web.auth={auth}" in container["args"]
    assert ("--web.port-forward=true" in container["args"]) == (scheme == "https")
    assert (endpoint["scheme"], container["readinessProbe"]["httpGet"]["scheme"]) == (scheme, scheme.upper())
    assert ("authorization" in endpoint, bool(of_kind(objects, "Job"))) == (auth == "token", has_job)


def test_only_probes_bring_a_right_to_write_and_only_in_a_namespace_of_their_own():
    objects = render(MODES["probes"])
    assert rights(objects, "Role") == {("schedrift-probes", verb, "pods") for verb in ("create", "delete")}
    assert rights(objects, "ClusterRole") == rights(render({}), "ClusterRole")
    with pytest.raises(HelmError, match="must be one of its own"):
        render({"kubeScheduler": {"probe": {"enabled": True, "namespace": "kube-system"}}})


def test_values_that_were_stored_before_probes_existed_still_render():
    absent = {
        "kubeScheduler": {"probe": None},
        "dumpSchedule": None,
        "accept": None,
        "kai": None,
        "kueue": None,
    }
    assert render(absent) == render({})


def test_on_openshift_the_cluster_picks_the_user_and_the_relay_finds_its_log():
    values = MODES["kube-scheduler-file"] | MODES["volcano-exec"]
    objects = documents(
        helm("template", CHART, "--api-versions=security.openshift.io/v1", values=values).stdout
    )
    pods = [each["spec"]["template"]["spec"] for each in of_kind(objects, "Deployment", "DaemonSet")]
    relay, *others = sorted(pods, key=lambda each: "hostPID" not in each)
    assert [each["securityContext"] for each in others] == 2 * [
        {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    ]
    logs = "/var/log/pods/openshift-kube-scheduler_openshift-kube-scheduler-*/kube-scheduler/*.log"
    assert f"--kube-scheduler.log={logs}" in relay["containers"][0]["args"]
    assert ("kube-system", "use", "securitycontextconstraints") in rights(objects, "Role")


def test_the_service_and_the_monitor_select_only_the_exporter():
    objects = render(MODES["everything"])
    (service,), (monitor,) = of_kind(objects, "Service"), of_kind(objects, "ServiceMonitor")
    assert [
        workload["metadata"]["name"]
        for workload in of_kind(objects, "Deployment", "DaemonSet")
        if service["spec"]["selector"].items() <= workload["spec"]["template"]["metadata"]["labels"].items()
    ] == ["schedrift"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["metadata"]["labels"]["release"] == "stack"
    assert monitor["spec"]["endpoints"] == [
        {
            "port": "http",
            "scheme": "https",
            "interval": "30s",
            "authorization": {"credentials": {"name": "web", "key": "token"}},
            "relabelings": [{"targetLabel": "cluster", "replacement": "eu"}],
            "tlsConfig": {"serverName": "schedrift"},
        }
    ]


def test_rules_and_dashboards_pass_through_unchanged():
    objects = render({"prometheusRule": {"enabled": True}, "dashboards": {"enabled": True}})
    assert of_kind(objects, "PrometheusRule")[0]["spec"]["groups"] == GROUPS
    maps = of_kind(objects, "ConfigMap")
    assert {each["metadata"]["labels"]["grafana_dashboard"] for each in maps} == {"1"}
    files = {name: json.loads(text) for each in maps for name, text in each["data"].items()}
    assert files == {f"schedrift-{name}": dashboard for name, dashboard in DASHBOARDS.items()}


def test_rules_can_be_adapted():
    options = {
        "enabled": True,
        "runbookUrl": "https://wiki.example/schedrift",
        "alertLabels": {"team": "sre", "severity": "ignored"},
        "keepFiringFor": False,
        "disabled": [rule["alert"] for rule in GROUPS[1]["rules"]],
    }
    (resource,) = of_kind(render({"prometheusRule": options}), "PrometheusRule")
    groups = resource["spec"]["groups"]
    rules = {rule["alert"]: rule for group in groups for rule in group["rules"] if "alert" in rule}
    left = [group["name"].removeprefix("schedrift.") for group in groups]
    assert left == ["findings", "healing", "costs", "health"]
    assert ALERTS.keys() - rules.keys() == set(options["disabled"])
    starved = rules["SchedriftPodsStarved"]
    assert starved["labels"] == {"severity": "critical", "team": "sre"}
    assert starved["annotations"]["runbook_url"] == "https://wiki.example/schedrift#schedriftpodsstarved"
    assert "keep_firing_for" not in starved


def test_names_stay_distinct_and_valid_under_the_longest_release_name():
    objects = render(MODES["everything"], release="r" * 53)
    names = [(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]) for each in objects]
    assert len(set(names)) == len(names)
    assert max(len(name) for _, _, name in names) <= 63


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"servicemonitor": {"enabled": True}}, "servicemonitor"),
        ({"web": {"auth": "none", "closeMetrics": True}}, "would guard nothing"),
        ({"interval": "30"}, "interval"),
        ({"volcano": {"source": "exec"}}, "source"),
        ({"volcano": {"nodeSelector": ["train=true"]}}, "nodeSelector"),
        ({"volcano": {"source": "off", "relay": {"enabled": True}}}, "volcano.source"),
        ({"kubeScheduler": {"source": "off", "relay": {"enabled": True}}}, "kubeScheduler.source"),
        ({"prometheusRule": {"enabled": True, "disabled": ["Typo"]}}, "no alert is called Typo"),
    ],
)
def test_mistakes_are_refused(values, complaint):
    with pytest.raises(HelmError, match=complaint):
        render(values)


@pytest.mark.parametrize(
    ("action", "on_nodes", "on_pods"),
    [
        ("touch", ["patch"], ["patch"]),
        ("stand_in", ["create", "delete"], ["create", "delete"]),
        ("fence", ["patch"], []),
    ],
)
def test_healing_gets_the_rights_of_its_actions_alone(action, on_nodes, on_pods):
    rendered = render({"heal": {"enabled": True, "actions": [action]}})
    added = rights(rendered, "ClusterRole") - rights(render({}), "ClusterRole")

    def verbs(resource):
        return sorted(verb for _, verb, granted in added if granted == resource)

    assert (verbs("nodes"), verbs("pods")) == (on_nodes, on_pods)
