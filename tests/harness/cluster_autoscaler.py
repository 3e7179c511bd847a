"""The real Cluster Autoscaler. Its kwok provider makes a Node from a group's template, and needs no cloud."""

import json

from tests.harness import objects, programs
from tests.harness.network import LOOPBACK, free_port

GROUP_LABEL = "kwok-nodegroup"
_NAMESPACE, _ANNOTATION = "kube-system", "cluster-autoscaler.kwok.nodegroup"


def node_group(name, most, *, is_ready=True, **node):
    """Without a kubelet, a node is ready exactly if its template says so."""
    template = objects.node(name, labels={GROUP_LABEL: name}, **node)
    template["metadata"]["annotations"] = {f"{_ANNOTATION}/name": name, f"{_ANNOTATION}/max-count": str(most)}
    template["status"]["conditions"][0]["status"] = str(is_ready)
    return template


def start_cluster_autoscaler(plane, *groups, kubeconfig=None):
    """Needs CLUSTER_AUTOSCALER_BINARY."""
    binary, kubeconfig = programs.external("CLUSTER_AUTOSCALER_BINARY"), kubeconfig or plane.kubeconfig
    config = {
        "apiVersion": "v1alpha1",
        "readNodesFrom": "configmap",
        "nodegroups": {"fromNodeLabelKey": GROUP_LABEL},
        "nodes": {"skipTaint": True},
        "configmap": {"name": "kwok-provider-templates"},
    }
    templates = {"apiVersion": "v1", "kind": "List", "items": groups}
    for name, content in (("config", config), ("templates", templates)):
        data = {name: json.dumps(content)}
        plane.api.create(
            objects.resource("v1", "ConfigMap", f"kwok-provider-{name}", namespace=_NAMESPACE, data=data)
        )
    command = [
        binary,
        "--cloud-provider=kwok",
        f"--kubeconfig={kubeconfig}",
        f"--address={LOOPBACK}:{free_port()}",
        "--leader-elect=false",
        "--scan-interval=1s",
        "--scale-down-enabled=false",
    ]
    environment = {"KWOK_PROVIDER_MODE": "local", "POD_NAMESPACE": _NAMESPACE, "KUBECONFIG": kubeconfig}
    return plane.spawn("cluster-autoscaler", command, env=environment)
