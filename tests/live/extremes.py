"""Valid objects of every kind that schedrift reads, each with a field or two pushed to an extreme."""

import copy

from tests.harness import devices
from tests.harness.objects import (
    HOSTNAME,
    ZONE,
    container,
    namespace,
    node,
    pod,
    pod_group,
    queue,
    resource,
    volcano_job,
)
from tests.offline.kit.shapes import (
    away_from,
    beside,
    expression,
    meta,
    node_claim,
    on_nodes,
    spread,
    taint,
    tolerate,
)

TEXTS = ["", "x" * 200_000, "a\nb\n", "\x00\x1b[2J", "é" * 400, '"\\{}', "11.8", "-", "$(A)" * 20_000]
AMOUNTS = ["0", "1n", "1e-30", "1e102", "1e400", "10e18", "9223372036854775807", "100Ei", "9" * 300, "-1"]
NUMBERS = [0, -1, 2**31 - 1, 2**63 - 1]
_AMOUNT_KEYS = ("cpu", "memory", "storage", "ephemeral-storage", "pods")
_FLUID, _STORAGE = "data.fluid.io/v1alpha1", "storage.k8s.io/v1"


def extreme_objects(dice, rounds):
    for serial in range(rounds):
        for number, obj in enumerate(_usual_objects(f"r{serial}")):
            obj = copy.deepcopy(obj)
            obj["metadata"]["name"] = f"r{serial}-{obj['metadata']['name']}"
            make_extreme(obj, dice)
            if (serial + number) % 40 == 0:
                obj["metadata"]["managedFields"] = [_deeply_managed(obj["apiVersion"])]
            yield obj


def make_extreme(obj, dice):
    for parent, key in dice.choices(list(_places(obj)), k=dice.choice([1, 1, 2])):
        _push(parent, key, dice)


def _usual_objects(prefix):
    in_zone = {"nodeSelectorTerms": [{"matchExpressions": [expression(ZONE, "In", "a")]}]}
    room, access = {"storage": "1Gi"}, {"accessModes": ["ReadWriteOnce"]}
    main = container(
        requests={"cpu": "1m", "memory": "1Mi", "ephemeral-storage": "1Mi"},
        ports=[{"containerPort": 80, "hostPort": 80, "hostIP": "10.0.0.1"}],
        args=["--node-selector=$(A)"],
        env=[{"name": "A", "value": "a:b"}],
    )
    preferred = [{"weight": 1, "preference": {"matchExpressions": [expression("size", "Gt", "1")]}}]
    in_default = {"namespace": "default"}
    for name, on in (("bound", "n2"), ("waiting", None)):
        yield pod(f"{name}-plain", node=on, memory="1Mi")
        yield pod(f"{name}-odd", node=on, containers=[main], labels={"app": "volcano-scheduler"})
        yield pod(
            f"{name}-choosy",
            node=on,
            labels={"app": prefix},
            affinity=on_nodes([expression(HOSTNAME, "NotIn", "x")])
            | away_from("x")
            | beside(prefix, HOSTNAME),
            topologySpreadConstraints=spread(prefix, HOSTNAME),
            tolerations=[tolerate(effect="NoExecute", tolerationSeconds=5)],
            volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": f"{prefix}-claim"}}],
        )
        group = {"scheduling.k8s.io/group-name": f"{prefix}-group", "volcano.sh/task-spec": "worker"}
        yield pod(f"{name}-member", node=on, scheduler="volcano", annotations=group)
    yield pod(
        "preferring",
        affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
    )
    yield node("node", labels={"size": "2"}, taints=[taint(value="a")], providerID="a")
    yield namespace("namespace", {"team": "a"})
    notes = {"volume.kubernetes.io/selected-node": "n2", "volume.beta.kubernetes.io/storage-class": "a"}
    claim = access | {"resources": {"requests": room}, "volumeName": f"{prefix}-volume"}
    yield resource("v1", "PersistentVolumeClaim", "claim", annotations=notes, spec=claim, **in_default)
    disk = {
        "capacity": room,
        "csi": {"driver": "a", "volumeHandle": "a"},
        "nodeAffinity": {"required": in_zone},
    }
    yield resource("v1", "PersistentVolume", "volume", labels={ZONE: "a"}, spec=access | disk)
    yield resource(_STORAGE, "StorageClass", "class", provisioner="a", parameters={"a": "b"})
    driver = {"name": "a", "nodeID": "a", "allocatable": {"count": 1}}
    yield resource(_STORAGE, "CSINode", "node", spec={"drivers": [driver]})
    yield from _usual_storage(prefix)
    yield from _usual_devices(prefix)
    yield pod_group("group", queue=f"{prefix}-queue", minTaskMember={"worker": 1})
    choosy = pod(
        "", scheduler="volcano", containers=[main], affinity=away_from("x"), tolerations=[tolerate()]
    )
    yield volcano_job("job", ("worker", 2, choosy), queue=f"{prefix}-queue")
    owner = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": f"{prefix}-job", "uid": "a"}
    least = {"minResources": {"cpu": "2m", "memory": "2Mi"}, "priorityClassName": f"{prefix}-priority"}
    of_the_job = pod_group("of-the-job", min_member=2, queue=f"{prefix}-queue", **least)
    yield meta(of_the_job, ownerReferences=[owner | {"controller": True}])
    # No controller counts its use, so the API server would refuse the pods of its namespace.
    hard = {"hard": {"cpu": "1", "pods": "1"}}
    yield resource("v1", "ResourceQuota", "quota", namespace="kube-public", spec=hard, status=hard)
    yield resource("scheduling.k8s.io/v1", "PriorityClass", "priority", value=1, description="a")
    template = {"requirements": [expression(ZONE, "In", "a")], "startupTaints": [taint()]}
    pool = {"template": {"spec": template}, "limits": {"cpu": "1"}}
    yield resource("karpenter.sh/v1", "NodePool", "pool", spec=pool, status={"resources": {"cpu": "1"}})
    yield queue("queue", capability={"cpu": "1"}, guarantee={"resource": {"memory": "1"}}, parent="root")
    yield node_claim("claim", "a")
    yield resource(_FLUID, "Dataset", "data", spec={"mounts": [{"mountPoint": "a"}]}, **in_default)
    state = {"workerPhase": "Ready", "cacheAffinity": in_zone}
    yield resource(_FLUID, "AlluxioRuntime", "data", status=state, **in_default)


def _usual_storage(prefix):
    waits = {"provisioner": f"{prefix}-driver", "volumeBindingMode": "WaitForFirstConsumer"}
    topologies = [{"matchLabelExpressions": [{"key": ZONE, "values": ["a"]}]}]
    yield resource(_STORAGE, "StorageClass", "late", allowedTopologies=topologies, **waits)
    yield resource(
        _STORAGE, "CSIDriver", "driver", spec={"storageCapacity": True, "tokenRequests": [{"audience": "a"}]}
    )
    room = {
        "storageClassName": f"{prefix}-late",
        "capacity": "1Gi",
        "nodeTopology": {"matchLabels": {ZONE: "a"}},
    }
    yield resource(_STORAGE, "CSIStorageCapacity", "room", namespace="default", **room)
    attached = {"attacher": "a", "nodeName": "n2", "source": {"persistentVolumeName": f"{prefix}-volume"}}
    yield resource(_STORAGE, "VolumeAttachment", "attached", spec=attached)
    asked = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    asked |= {"storageClassName": f"{prefix}-late", "selector": {"matchLabels": {"a": "b"}}}
    yield resource("v1", "PersistentVolumeClaim", "late", namespace="default", spec=asked)
    yield pod("storing", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": f"{prefix}-late"}}])


def _usual_devices(prefix):
    yield devices.device_class("gpu", f"device.driver == '{devices.DRIVER}'")
    cards = [devices.device("gpu-0", memory="1Gi", model="a", numa=1)]
    yield devices.device_slice(f"{prefix}-pool", cards, reach={"nodeName": "n2"})
    selectors = devices.selectors(f"device.attributes['{devices.DRIVER}'].numa == 1")
    asked = {"deviceClassName": f"{prefix}-gpu", "count": 1, "selectors": selectors}
    same = [{"matchAttribute": f"{devices.DRIVER}/model"}]
    yield devices.claim("devices", asked, [asked], constraints=same)
    yield devices.claim_template("devices", asked)
    yield pod("claiming", **devices.claiming(f"{prefix}-devices"))


def _places(value):
    """Each container with one of its keys, but for those that say which object it is."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        if key not in ("apiVersion", "kind", "name", "namespace", "image"):
            if key not in ("metadata", "spec", "status"):
                yield value, key
            if len(str(value[key])) < 5000:
                yield from _places(value[key])


def _push(parent, key, dice):
    match value := parent[key]:
        case str():
            parent[key] = dice.choice(AMOUNTS if key in _AMOUNT_KEYS else TEXTS)
        case int():
            parent[key] = dice.choice(NUMBERS)
        case [first, *_]:
            parent[key] = [_renamed(first, number) for number in range(min(1500, 500_000 // len(str(first))))]
        case dict() if value and all(isinstance(each, str) for each in value.values()):
            parent[key] = value | {f"kubernetes.io/k{number}": "1" for number in range(1500)}


def _renamed(item, number):
    if isinstance(item, dict):
        # The API server needs minutes to word its refusal of an object with so many controllers.
        item = {key: value for key, value in item.items() if key != "controller" or not number}
        return item | {key: f"{item[key]}{number}" for key in ("name", "key", "topologyKey") if key in item}
    return f"{item}{number}" if isinstance(item, str) else item


def _deeply_managed(api_version):
    # The test's own JSON encoder could not nest this deep, so `DEEP` is put in as text.
    return {
        "manager": "deep",
        "operation": "Update",
        "apiVersion": api_version,
        "fieldsType": "FieldsV1",
        "fieldsV1": "DEEP",
    }
