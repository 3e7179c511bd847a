"""Runs a kubeconfig's `exec` plugin. The Kubernetes client would set no time limit, and ignore a failure."""

import json
import os
import subprocess
from base64 import b64encode
from datetime import datetime
from pathlib import Path
from typing import Any

from schedrift.model import Problem

_PLUGIN_SECONDS = 60
_CONFIG_EXTENSION = "client.authentication.k8s.io/exec"
_CLUSTER_FIELDS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
    "disable-compression",
)
_USER_FIELDS = {"client-certificate-data": "clientCertificateData", "client-key-data": "clientKeyData"}


def cluster_info(cluster: dict[str, Any], folder: Path) -> dict[str, Any]:
    """What a plugin with `provideClusterInfo` is told. `folder` is that of the cluster's kubeconfig."""
    info = {name: cluster[name] for name in _CLUSTER_FIELDS if cluster.get(name)}
    if file := cluster.get("certificate-authority"):
        info["certificate-authority-data"] = b64encode((folder / file).read_bytes()).decode()
    extensions = {entry["name"]: entry.get("extension") for entry in cluster.get("extensions") or ()}
    return info | {"config": extensions.get(_CONFIG_EXTENSION)}


def run_plugin(plugin: dict[str, Any], cluster: dict[str, Any], folder: Path) -> tuple[dict[str, str], float]:
    """Returns the credentials as a kubeconfig's user would hold them, and when they must be renewed."""
    command = plugin["command"]
    if plugin.get("interactiveMode") == "Always":
        raise Problem(
            f"the credential plugin {command} has `interactiveMode: Always`, and gets no terminal here"
        )
    spec = {"interactive": False} | ({"cluster": cluster} if plugin.get("provideClusterInfo") else {})
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    variables = {variable["name"]: variable["value"] for variable in plugin.get("env") or ()}
    try:
        done = subprocess.run(
            [folder / command if os.sep in command else command, *(plugin.get("args") or ())],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PLUGIN_SECONDS,
            check=True,
        )
        return _read(json.loads(done.stdout)["status"])
    except subprocess.CalledProcessError as error:
        words = error.stderr.decode(errors="replace").strip()
        raise Problem(f"the credential plugin {command} failed: {words}") from None
    except subprocess.TimeoutExpired:
        raise Problem(f"the credential plugin {command} gave no answer in {_PLUGIN_SECONDS} s") from None
    except OSError as error:
        hint = " ".join(plugin.get("installHint", "").split())
        raise Problem(
            f"cannot run the credential plugin {command}: {error.strerror}. {hint}".strip(". ")
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Problem(f"the credential plugin {command} did not print an ExecCredential") from None


def _read(status: dict[str, Any]) -> tuple[dict[str, str], float]:
    user = {"token": status["token"]} if status.get("token") else {}
    if status.get("clientCertificateData") or not user:
        user |= {field: b64encode(status[name].encode()).decode() for field, name in _USER_FIELDS.items()}
    expiry = status.get("expirationTimestamp")
    return user, datetime.fromisoformat(expiry).timestamp() - 5 if expiry else float("inf")
