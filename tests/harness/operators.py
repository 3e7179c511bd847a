"""The real controllers of JobSet, LeaderWorkerSet, Kubeflow and Ray.

OPERATORS names a folder with one folder for each. That holds `manager`, statically linked, the folder
`crds` and, if it has mutating webhooks, `webhooks.yaml`. Kubeflow's older operator listens on every
address, so run these in a network namespace of their own.
"""

import base64
import json
import os
import shutil

import yaml

from tests.harness import crds, objects, programs
from tests.harness.network import LOOPBACK, free_port

_CERTIFICATES = "tmp/k8s-webhook-server/serving-certs"
_KUBECONFIG, _CONFIG = "--kubeconfig=/kubeconfig", "--config=/config"
_NO_PORTS = "--health-probe-bind-address=0", _KUBECONFIG
# Each has the group of its configuration, and its flags.
OPERATORS = {
    "jobset": ("jobset.x-k8s.io", [_KUBECONFIG, _CONFIG]),
    "lws": ("lws.x-k8s.io", [_KUBECONFIG, _CONFIG]),
    "trainer": ("trainer.kubeflow.org", [_KUBECONFIG, _CONFIG]),
    "mpi-operator": (None, ["--kubeConfig=/kubeconfig", "--lock-namespace=default"]),
    "ray-operator": (None, [*_NO_PORTS, "--metrics-addr=0", "--enable-leader-election=false"]),
    "training-operator": (None, [*_NO_PORTS, "--metrics-bind-address=0", "--enable-scheme=pytorchjob"]),
}


def start_operator(plane, name):
    """It gets a root folder of its own, since it reads certificates at fixed paths."""
    source, root, port = programs.external("OPERATORS") / name, plane.new_path(name), free_port()
    group, flags = OPERATORS[name]
    plane.api.install(*crds.in_folder(source / "crds"))
    (root / _CERTIFICATES).mkdir(parents=True)
    shutil.copy(plane.serving.cert, root / _CERTIFICATES / "tls.crt")
    shutil.copy(plane.serving.key, root / _CERTIFICATES / "tls.key")
    shutil.copy(source / "manager", root / "manager")
    shutil.copy(plane.kubeconfig, root / "kubeconfig")
    (root / "config").write_text(json.dumps(_configuration(name, group, port)))
    if name == "training-operator":
        _provide_for_its_certificates(plane.api)
    as_root = ["--map-root-user"] if os.geteuid() else []
    plane.cleanup.callback(shutil.rmtree, root)
    plane.spawn(name, [programs.system("unshare"), *as_root, f"--root={root}", "/manager", *flags])
    for webhooks in yaml.safe_load_all((source / "webhooks.yaml").read_text()) if group else ():
        if webhooks["kind"] == "MutatingWebhookConfiguration":
            _register(plane, webhooks | {"metadata": {"name": name}}, port)


def _configuration(name, group, port):
    return {
        "apiVersion": f"config.{group}/v1alpha1",
        "kind": "Configuration",
        "health": {"healthProbeBindAddress": f"{LOOPBACK}:{free_port()}"},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": LOOPBACK, "port": port},
        "leaderElection": {"leaderElect": False},
        "certManagement" if name == "trainer" else "internalCertManagement": {"enable": False},
    }


def _provide_for_its_certificates(api):
    webhooks = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
    api.create_all(
        objects.namespace("kubeflow"),
        objects.resource("v1", "Secret", "training-operator-webhook-cert", namespace="kubeflow"),
        objects.resource(*webhooks, "validator.training-operator.kubeflow.org"),
    )


def _register(plane, configuration, port):
    for hook in configuration["webhooks"]:
        hook["clientConfig"] = {
            "url": f"https://{LOOPBACK}:{port}{hook['clientConfig']['service']['path']}",
            "caBundle": base64.b64encode(plane.authority.file.read_bytes()).decode(),
        }
    plane.api.create(configuration)
