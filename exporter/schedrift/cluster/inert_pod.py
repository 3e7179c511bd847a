from collections.abc import Mapping
from typing import Any


def inert_pod(metadata: dict[str, Any], scheduler: str, amounts: Mapping[str, str] = {}) -> dict[str, Any]:
    """A pod that could not start even if it were bound, and that the strictest Pod Security level admits."""
    container = {
        "name": "none",
        "image": "schedrift.invalid/none:none",
        "imagePullPolicy": "Never",
        "resources": {"requests": dict(amounts), "limits": dict(amounts)},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "schedulerName": scheduler,
        "containers": [container],
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
