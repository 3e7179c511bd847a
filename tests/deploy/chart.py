"""Helm, and the ways in which the chart can be set up."""

import base64
import json
import os
import subprocess

import yaml

from tests.deploy.shipped import ROOT
from tests.harness import programs
from tests.harness.exporter import run

CHART = ROOT / "charts/schedrift"
RELEASE = NAMESPACE = "schedrift"

MODES = {
    "default": {},
    "probes": {
        "kubeScheduler": {"probe": {"enabled": True}},
        "dumpSchedule": "0 3 * * *",
        "accept": [{"kind": "node_labels", "until": "2999-01-01", "reason": "known"}],
    },
    "heal": {"heal": {"enabled": True}},
    "volcano-exec": {"volcano": {"nodeSelector": ["train:true"], "relay": {"enabled": True, "dump": "log"}}},
    "volcano-sidecar": {"volcano": {"relay": {"enabled": True, "mode": "sidecar"}}},
    "kai": {
        "kai": {"relay": {"enabled": True, "podSelectors": ["app=kai-scheduler-a", "app=kai-scheduler-b"]}}
    },
    "kube-scheduler-file": {"kubeScheduler": {"relay": {"enabled": True}}},
    "kube-scheduler-api": {"kubeScheduler": {"relay": {"enabled": True, "logs": "api"}}},
    "everything": {
        "image": {"repository": "registry.example/schedrift", "digest": "sha256:" + "0" * 64},
        "imagePullSecrets": [{"name": "pull"}],
        "replicas": 2,
        "trustedNamespaces": ["autoscaling"],
        "volcano": {"nodeSelector": ["train:true"], "relay": {"enabled": True}},
        "kubeScheduler": {"relay": {"enabled": True}},
        "karpenter": {"source": "off"},
        "kueue": {"source": "off"},
        "schedulers": [{"system": "volcano", "name": "gpu", "source": "auto", "namespace": "gpu"}],
        "web": {"tlsSecret": "tls", "tokenSecret": "web"},
        "captures": {"enabled": True, "volume": {"persistentVolumeClaim": {"claimName": "captures"}}},
        "serviceMonitor": {
            "enabled": True,
            "additionalLabels": {"release": "stack"},
            "interval": "30s",
            "sampleLimit": 1000000,
            "relabelings": [{"targetLabel": "cluster", "replacement": "eu"}],
            "tlsConfig": {"serverName": "schedrift"},
        },
        "prometheusRule": {"enabled": True, "rules": [{"record": "mine", "expr": "vector(1)"}]},
        "dashboards": {"enabled": True, "annotations": {"grafana_folder": "Scheduling"}},
        "networkPolicy": {"enabled": True, "egress": [{"ports": [{"port": 443}]}]},
        "podLabels": {"team": "sre"},
        "priorityClassName": "system-cluster-critical",
        "tolerations": [{"operator": "Exists"}],
        "extraEnv": [{"name": "TZ", "value": "UTC"}],
        "extraVolumes": [{"name": "scratch", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    },
}


class HelmError(Exception):
    pass


def helm(*arguments, values=None, kubeconfig=os.devnull):
    result = subprocess.run(
        [programs.helm(), *arguments, f"--namespace={NAMESPACE}", "--values=-"],
        input=json.dumps(values or {}),
        env=os.environ | {"KUBECONFIG": str(kubeconfig)},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise HelmError(result.stdout + result.stderr)
    return result


def install(plane, values):
    """Installs or upgrades, and does what the Job would. No kubelet runs the pods."""
    done = helm("upgrade", "--install", RELEASE, CHART, values=values, kubeconfig=plane.kubeconfig)
    for job in plane.api.list("Job", "batch/v1"):
        pod = job["spec"]["template"]["spec"]
        kubeconfig = plane.write_kubeconfig(plane.service_account_token(pod["serviceAccountName"], NAMESPACE))
        filled = run(*pod["containers"][0]["args"], f"--kubeconfig={kubeconfig}")
        assert filled.returncode == 0, filled.stderr
    return done


def uninstall(plane):
    command = [programs.helm(), "uninstall", RELEASE, f"--namespace={NAMESPACE}"]
    subprocess.run([*command, f"--kubeconfig={plane.kubeconfig}"], check=True, capture_output=True)


def secrets(plane):
    """The contents of each Secret of the chart, by NAMESPACE/NAME."""
    return {
        "{namespace}/{name}".format(**secret["metadata"]): {
            key: base64.b64decode(value).decode() for key, value in secret.get("data", {}).items()
        }
        for secret in plane.api.list("Secret", labelSelector="app.kubernetes.io/name=schedrift")
    }


def render(values, release=RELEASE):
    return documents(helm("template", release, CHART, values=values).stdout)


def documents(text):
    return [document for document in yaml.safe_load_all(text) if document]


def of_kind(objects, *kinds):
    return [each for each in objects if each["kind"] in kinds]
