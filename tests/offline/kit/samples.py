"""Small inputs that reach most of what schedrift reads."""

from tests.harness.objects import (
    ZONE,
    container,
    namespace,
    node,
    pod,
    pod_group,
    queue,
    resource,
    volcano_pod,
)
from tests.offline.kit.shapes import (
    app,
    at,
    away_from,
    beside,
    expression,
    meta,
    node_claim,
    nominated,
    on_nodes,
    refused,
    resizing,
    sidecar,
    spread,
    status,
    system_pod,
    taint,
    tolerate,
)

_FLUID = "data.fluid.io/v1alpha1"
_IN_ZONE_A = {"required": {"nodeSelectorTerms": [{"matchExpressions": [expression(ZONE, "In", "a")]}]}}

EVERY_KIND = [
    namespace("default", {"team": "t"}),
    node("n", gpus=2, labels={ZONE: "a", "size": "9", "train": "true", "fluid.io/dataset-num": "1"}),
    node("m", taints=[taint(effect="NoExecute", timeAdded=at("09:00:00"))]),
    app(
        "web",
        node="m",
        affinity=away_from("web"),
        tolerations=[tolerate(effect="NoExecute", tolerationSeconds=30)],
    ),
    resizing(pod("grows", cpu=2, node="n", initContainers=[sidecar("s", 1)], overhead={"cpu": "10m"}), 1),
    meta(
        refused(
            app(
                "choosy",
                priority=5,
                containers=[container(requests={"cpu": 1}, ports=[{"hostPort": 80}])],
                affinity=on_nodes([expression("size", "Gt", "8")]) | beside("web", namespaceSelector={}),
                topologySpreadConstraints=spread("web", minDomains=2),
                volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}],
            )
        ),
        creationTimestamp=at("10:00:00"),
    ),
    nominated(pod("nominee", gpus=1), "n"),
    system_pod(
        "volcano-0", "volcano-system", {"app": "volcano-scheduler"}, "--node-selector=train:true", node="n"
    ),
    queue("default", capability={"cpu": "2"}),
    status(pod_group("g", minTaskMember={"master": 1}), phase="Inqueue"),
    volcano_pod("member", "g"),
    resource(
        "v1",
        "PersistentVolumeClaim",
        "data",
        namespace="default",
        annotations={"pv.kubernetes.io/bind-completed": "yes"},
        spec={"volumeName": "disk"},
        status={"phase": "Bound"},
    ),
    resource(
        "v1",
        "PersistentVolume",
        "disk",
        labels={ZONE: "a"},
        spec={"nodeAffinity": _IN_ZONE_A, "csi": {"driver": "ebs"}},
    ),
    resource("storage.k8s.io/v1", "StorageClass", "fast", volumeBindingMode="Immediate"),
    resource(
        "storage.k8s.io/v1", "CSINode", "n", spec={"drivers": [{"name": "ebs", "allocatable": {"count": 9}}]}
    ),
    node_claim("claim", "kwok://n"),
    resource(_FLUID, "Dataset", "images", namespace="default", status={"phase": "Bound"}),
    resource(_FLUID, "AlluxioRuntime", "images", namespace="default", status={"workerPhase": "Ready"}),
]

CONFIG = """\
schedulers:
  - system: volcano
    name: training
    source: dump.json
    node-selector: ["train:true"]
    namespace: volcano-system
    pod-selector: release=training,tier!=test
    dump: json
  - system: volcano
    scheduler-name: batch
    source: "off"
    hash-ring: true
"""
