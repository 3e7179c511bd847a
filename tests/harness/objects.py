"""Kubernetes objects as plain dicts, valid both for posting and for saved cluster files.

Further keywords go into the object's `spec` under their Kubernetes names.
"""

import json
import uuid
from datetime import UTC, datetime

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
GPU = "nvidia.com/gpu"


def resource(api_version, kind, name, *, namespace=None, labels=None, annotations=None, **fields):
    metadata = _present(name=name, namespace=namespace, labels=labels, annotations=annotations)
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **_present(**fields)}


def namespace(name, labels=None):
    return resource("v1", "Namespace", name, labels=labels)


def node(name, *, cpu=4, memory="8Gi", pods=110, gpus=None, allocatable=None, labels=None, **spec):
    room = _quantities({"cpu": cpu, "memory": memory, "pods": pods, GPU: gpus} | (allocatable or {}))
    status = {
        "capacity": room,
        "allocatable": dict(room),
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return resource("v1", "Node", name, labels={HOSTNAME: name} | (labels or {}), spec=spec, status=status)


def container(name="main", requests=None, **fields):
    requests = _quantities(requests or {})
    # Extended resources and huge pages cannot be overcommitted: their limit must repeat the request.
    limits = {key: amount for key, amount in requests.items() if "/" in key or key.startswith("hugepages-")}
    resources = _present(requests=requests or None, limits=limits or None)
    return {"name": name, "image": "none", "resources": resources, **fields}


def pod(
    name,
    *,
    cpu="100m",
    memory=None,
    gpus=None,
    node=None,
    namespace="default",
    labels=None,
    annotations=None,
    scheduler="default-scheduler",
    status=None,
    **spec,
):
    containers = [container(requests={"cpu": cpu, "memory": memory, GPU: gpus})]
    spec = _present(containers=containers, nodeName=node, schedulerName=scheduler) | spec
    return resource(
        "v1",
        "Pod",
        name,
        namespace=namespace,
        labels=labels,
        annotations=annotations,
        spec=spec,
        status=status,
    )


def pod_group(name, *, min_member=1, queue="default", namespace="default", **spec):
    spec = {"minMember": min_member, "queue": queue, **spec}
    return resource("scheduling.volcano.sh/v1beta1", "PodGroup", name, namespace=namespace, spec=spec)


def volcano_pod(name, group, *, scheduler="volcano", **keywords):
    return pod(name, scheduler=scheduler, annotations={"scheduling.k8s.io/group-name": group}, **keywords)


def volcano_job(name, *tasks, queue="default", namespace="default", min_available=None, **spec):
    """With the defaults that Volcano's webhook adds. Each task is a name, its replicas and a pod."""
    total = sum(replicas for _, replicas, _ in tasks)
    least = min_available or total
    listed = [
        {"name": task, "replicas": replicas, "minAvailable": replicas, "template": {"spec": like["spec"]}}
        for task, replicas, like in tasks
    ]
    spec = {
        "schedulerName": "volcano",
        "queue": queue,
        "minAvailable": least,
        "maxRetry": 3,
        "tasks": listed,
        **spec,
    }
    return resource("batch.volcano.sh/v1alpha1", "Job", name, namespace=namespace, spec=spec)


def queue(name, state="Open", **spec):
    spec = {"weight": 1, **spec}
    return resource("scheduling.volcano.sh/v1beta1", "Queue", name, spec=spec, status={"state": state})


def lease(name, namespace, holder):
    """`holder` is a host or pod name. No one renews this Lease, so it is given an hour."""
    spec = {
        "holderIdentity": f"{holder}_{uuid.uuid4()}",
        "leaseDurationSeconds": 3600,
        "acquireTime": now(micro=True),
        "renewTime": now(micro=True),
    }
    return resource("coordination.k8s.io/v1", "Lease", name, namespace=namespace, spec=spec)


def rule(verbs, resources, group=""):
    """An RBAC rule from space-separated words."""
    return {"verbs": verbs.split(), "resources": resources.split(), "apiGroups": [group]}


def grant(user, *rules, name=None, namespace=None):
    """A role and its binding to a user; cluster-wide unless a namespace is given."""
    rbac, name = "rbac.authorization.k8s.io", name or user
    kind = "Role" if namespace else "ClusterRole"
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": kind, "name": name},
        "subjects": [{"apiGroup": rbac, "kind": "User", "name": user}],
    }
    return (
        resource(f"{rbac}/v1", kind, name, namespace=namespace, rules=list(rules)),
        resource(f"{rbac}/v1", f"{kind}Binding", name, namespace=namespace, **binding),
    )


def save(path, objects):
    """Writes what `kubectl get -o json` would. Objects that no server has seen get a UID from their name."""
    items = [obj | {"metadata": {"uid": _uid(obj)} | obj["metadata"]} for obj in objects]
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return path


def now(micro=False):
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ" if micro else "%Y-%m-%dT%H:%M:%SZ")


def _uid(obj):
    metadata = obj["metadata"]
    return str(
        uuid.uuid5(uuid.NAMESPACE_OID, f"{obj['kind']}/{metadata.get('namespace')}/{metadata['name']}")
    )


def _quantities(amounts):
    return {key: str(amount) for key, amount in amounts.items() if amount is not None}


def _present(**fields):
    return {key: value for key, value in fields.items() if value is not None}
