"""A real API server takes the chart in each mode, and the plain manifests."""

import subprocess

import pytest

from tests.deploy.chart import MODES, NAMESPACE, install, secrets, uninstall
from tests.deploy.shipped import ROOT
from tests.harness import crds, objects, programs

RESTRICTED = {"pod-security.kubernetes.io/warn": "restricted"}
OPERATOR = [
    crds.schemaless("monitoring.coreos.com", "v1", kind) for kind in ("ServiceMonitor", "PrometheusRule")
]


@pytest.fixture
def kubectl(plane):
    def run(*arguments):
        command = [programs.kubectl(), f"--kubeconfig={plane.kubeconfig}", "--warnings-as-errors"]
        result = subprocess.run(
            [*command, f"--cache-dir={plane.directory}", *arguments], cwd=ROOT, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr

    return run


def test_each_mode_is_accepted_and_upgrades_keep_the_secrets_which_no_other_install_has(plane, api):
    api.create_all(
        *(objects.namespace(name, RESTRICTED) for name in (NAMESPACE, "volcano-system", "kai-scheduler"))
    )
    contents = set()
    for mode, values in MODES.items():
        if mode == "everything":  # The others must do without the operator.
            api.install(*OPERATOR)
        assert "warn" not in install(plane, values).stderr.lower(), mode
        contents |= {data["token"] for name, data in secrets(plane).items() if "relay" in name}
    assert [*secrets(plane)] == [
        f"{namespace}/schedrift-relay-auth" for namespace in ("kube-system", NAMESPACE, "volcano-system")
    ]
    assert len(contents) == 1

    values = MODES["volcano-exec"] | {"web": {"closeMetrics": True}}
    values |= {"serviceMonitor": {"enabled": True, "namespace": "default"}}
    install(plane, values)
    first = secrets(plane)
    install(plane, values | {"interval": "1m"})
    assert secrets(plane) == first
    assert first["default/schedrift-web-tls"] == {"ca.crt": first["schedrift/schedrift-web-tls"]["ca.crt"]}
    assert first["default/schedrift-web-token"] == first["schedrift/schedrift-web-token"]

    uninstall(plane)
    assert secrets(plane) == {}
    install(plane, values)
    assert all_values(secrets(plane)) & all_values(first) == set()
    assert len(all_values(first)) == 5


def all_values(contents):
    return {value for data in contents.values() for value in data.values()}


def test_the_plain_manifest_and_the_sidecar_patch_apply(api, kubectl):
    kubectl("apply", "--filename=deploy/schedrift.yaml")
    kubectl("create", "deployment", "volcano-scheduler", "--image=volcano-scheduler")
    kubectl("patch", "deployment", "volcano-scheduler", "--patch-file=deploy/volcano-sidecar.yaml")

    def pod_of(name):
        deployments = api.list("Deployment", "apps/v1", fieldSelector=f"metadata.name={name}")
        return deployments[0]["spec"]["template"]["spec"]

    assert [each["name"] for each in pod_of("schedrift")["containers"]] == ["schedrift"]
    assert [each["name"] for each in pod_of("volcano-scheduler")["containers"]] == [
        "volcano-scheduler",
        "schedrift-relay",
    ]
    kubectl("patch", "deployment", "volcano-scheduler", "--patch-file=deploy/volcano-sidecar-removal.yaml")
    assert [each["name"] for each in pod_of("volcano-scheduler")["containers"]] == ["volcano-scheduler"]
    assert pod_of("volcano-scheduler").keys() & {"volumes", "shareProcessNamespace"} == set()
