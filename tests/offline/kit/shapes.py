"""States and rules to put on the harness's objects."""

import uuid

from tests.harness.objects import HOSTNAME, ZONE, container, node, pod, resource

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NO_ROOM = "0/1 nodes are available: 1 Insufficient cpu."


def at(clock):
    return f"2026-03-01T{clock}Z"


def meta(obj, **fields):
    return obj | {"metadata": obj["metadata"] | fields}


def status(obj, **fields):
    return obj | {"status": obj.get("status", {}) | fields}


def uid(obj):
    metadata = obj["metadata"]
    name = f"{obj['kind']}/{metadata.get('namespace')}/{metadata['name']}"
    return metadata.get("uid") or str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def as_list(objects):
    """What `kubectl get -o json` saves."""
    return {"apiVersion": "v1", "items": [meta(obj, uid=uid(obj)) for obj in objects], "kind": "List"}


def recreated(obj):
    """Another object of the same name."""
    return meta(obj, uid=str(uuid.uuid5(uuid.NAMESPACE_OID, uid(obj))))


def terminating(obj):
    return meta(obj, deletionTimestamp=at("10:00:00"))


def finished(obj, phase="Succeeded"):
    return status(obj, phase=phase)


def refused(obj, message=NO_ROOM, reason="Unschedulable"):
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    return status(obj, phase="Pending", conditions=[condition])


def nominated(obj, node_name):
    return status(refused(obj), nominatedNodeName=node_name)


def owned_by(kind, obj):
    owner = {"apiVersion": "v1", "kind": kind, "name": "owner", "uid": "owner", "controller": True}
    return meta(obj, ownerReferences=[owner])


def resizing(obj, running_with, reason=None):
    """The kubelet still runs the pod's container with that much CPU."""
    requests = {"cpu": str(running_with)}
    running = {"name": "main", "resources": {"requests": requests}, "allocatedResources": requests}
    conditions = [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else []
    return status(obj, phase="Running", containerStatuses=[running], conditions=conditions)


def not_ready(obj):
    return status(obj, conditions=[{"type": "Ready", "status": "False"}])


def zoned(name, zone, **keywords):
    return node(name, labels={ZONE: zone}, **keywords)


def bystander():
    """A saved cluster must hold a pod. This one takes no room and waits for none."""
    return finished(pod("bystander"))


def init(name, cpu):
    return container(name, {"cpu": cpu})


def sidecar(name, cpu, **fields):
    return container(name, {"cpu": cpu}, restartPolicy="Always", **fields)


def taint(key="dedicated", effect="NoSchedule", **fields):
    return {"key": key, "effect": effect, **fields}


def tolerate(key="dedicated", **fields):
    return {"key": key, "operator": "Exists", **fields}


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def on_nodes(*terms):
    """Required node affinity. Each term is a list of expressions."""
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": term} for term in terms]}}}


def pinned_to(name):
    term = {"matchFields": [expression("metadata.name", "In", name)]}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}


def beside(app, by=ZONE, **fields):
    return {"podAffinity": {REQUIRED: [_pods_of(app, by) | fields]}}


def away_from(app, by=HOSTNAME, **fields):
    return {"podAntiAffinity": {REQUIRED: [_pods_of(app, by) | fields]}}


def spread(app, by=ZONE, **fields):
    return [_pods_of(app, by) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"} | fields]


def app(name, of="web", **keywords):
    """A pod with the label `app`."""
    return pod(name, labels={"app": of} | keywords.pop("labels", {}), **keywords)


def system_pod(name, namespace, labels, *arguments, env=None, **keywords):
    """A running pod of a scheduler or a controller."""
    variables = [{"name": key, "value": value} for key, value in (env or {}).items()]
    main = container(name.rpartition("-")[0], args=list(arguments), env=variables)
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return pod(name, namespace=namespace, labels=labels, containers=[main], status=running, **keywords)


def node_claim(name, provider_id=None):
    launched = {"providerID": provider_id} if provider_id else {}
    return resource("karpenter.sh/v1", "NodeClaim", name, spec={}, status=launched)


def _pods_of(app, by):
    return {"topologyKey": by, "labelSelector": {"matchLabels": {"app": app}}}
