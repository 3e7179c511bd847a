"""Random claims and their volumes, sound and broken."""

from tests.differential import terms
from tests.differential.vocabulary import DRIVER, OLD_ZONE, REGION, ZONES
from tests.harness.objects import HOSTNAME, ZONE, resource

_STORAGE, _TRACKING_DRIVER = "storage.k8s.io/v1", "tracking.example.com"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
_WAITS = {"volumeBindingMode": "WaitForFirstConsumer"}
_TWO_ZONES = [{"matchLabelExpressions": [{"key": ZONE, "values": ZONES[:2]}]}]

CLASSES = (
    resource(_STORAGE, "StorageClass", "standard", provisioner=DRIVER),
    resource(_STORAGE, "StorageClass", "local", provisioner="kubernetes.io/no-provisioner", **_WAITS),
    resource(_STORAGE, "StorageClass", "zonal", provisioner=DRIVER, allowedTopologies=_TWO_ZONES, **_WAITS),
    resource(_STORAGE, "StorageClass", "tracked", provisioner=_TRACKING_DRIVER, **_WAITS),
    resource(_STORAGE, "CSIDriver", _TRACKING_DRIVER, spec={"storageCapacity": True}),
)

_STATES = {
    "bound": 14,
    "deleting": 1,
    "lost": 1,
    "missing": 1,
    "named but not bound": 1,
    "unbound": 1,
    "without its volume": 1,
}


def add_claim(dice, cluster, name, namespace, owner=None):
    """Adds what stands behind that name, which may be nothing."""
    (state,) = dice.choices(list(_STATES), list(_STATES.values()))
    if state == "missing":
        return
    access = [dice.one_of("ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod")]
    claim = resource("v1", "PersistentVolumeClaim", name, namespace=namespace, spec=claim_spec(access))
    if owner:
        claim["metadata"]["ownerReferences"] = [
            {"apiVersion": "v1", "kind": "Pod", "name": owner, "controller": True}
        ]
    cluster.objects.append(claim)
    if state == "unbound":
        claim["spec"] |= dice.optional(0.5, storageClassName="standard")
        return
    claim["spec"]["volumeName"] = f"{namespace}-{name}"
    if state != "without its volume":
        cluster.objects.append(_volume(dice, claim["spec"]["volumeName"], access, cluster.node_names))
    if state != "named but not bound":
        claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        claim["status"] = {"phase": "Lost" if state == "lost" else "Bound"}
    if state == "deleting":
        cluster.terminating.append(claim)


def add_storage(dice, cluster):
    """Volumes that no claim has yet, capacities, and attached volumes that no pod uses."""
    for n, node in enumerate(dice.choices(cluster.node_names, k=2 * len(cluster.node_names))):
        term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}
        # Of two equal volumes, the scheduler takes either.
        spec = _traits(dice) | {"capacity": {"storage": f"{dice.one_of(1, 5, 20) * 1024 + n}Mi"}}
        spec |= {
            "storageClassName": dice.one_of("local", "local", "local", "zonal"),
            "local": {"path": "/mnt"},
        }
        spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
        spec |= dice.optional(0.1, claimRef={"namespace": "default", "name": f"waiting-{n:03}-0"})
        volume = resource(
            "v1", "PersistentVolume", f"open-{n}", labels=dice.optional(0.5, disk="ssd"), spec=spec
        )
        cluster.objects.append(
            volume | {"status": {"phase": "Available" if dice.chance(0.9) else "Released"}}
        )
    for n, zone in enumerate(ZONES):
        room = {"capacity": dice.one_of("2Gi", "50Gi")} | dice.optional(0.3, maximumVolumeSize="6Gi")
        where = {"storageClassName": "tracked", "nodeTopology": {"matchLabels": {ZONE: zone}}}
        cluster.objects.append(
            resource(_STORAGE, "CSIStorageCapacity", f"room-{n}", namespace="default", **room, **where)
        )
    attachable = [
        each for each in cluster.objects if each["kind"] == "PersistentVolume" and "csi" in each["spec"]
    ]
    for n, volume in enumerate(attachable[:4]):
        source = {"persistentVolumeName": volume["metadata"]["name"]}
        spec = {"attacher": DRIVER, "nodeName": dice.choice(cluster.node_names), "source": source}
        cluster.objects.append(resource(_STORAGE, "VolumeAttachment", f"attached-{n}", spec=spec))


def add_waiting_claim(dice, cluster, name, namespace, number):
    """It gets its volume once its pod has a node. `number` makes the sizes of a pod's claims differ."""
    (storage_class,) = dice.choices(("local", "zonal", "tracked", "absent"), (10, 7, 7, 1))
    size = {"resources": {"requests": {"storage": f"{dice.one_of(1, 4, 10) * 1000 + number}Mi"}}}
    spec = _traits(dice) | size | dice.optional(0.15, selector={"matchLabels": {"disk": "ssd"}})
    selected = {SELECTED_NODE: dice.one_of(*cluster.node_names, "gone", "")}
    cluster.objects.append(
        resource(
            "v1",
            "PersistentVolumeClaim",
            name,
            namespace=namespace,
            annotations=dice.optional(0.12, **selected),
            spec=spec | {"storageClassName": storage_class},
        )
    )


def _traits(dice):
    access = ["ReadWriteOnce", "ReadOnlyMany"] if dice.chance(0.2) else ["ReadWriteOnce"]
    return {"accessModes": access} | dice.optional(0.08, volumeMode="Block")


def sound_claim(name, namespace, volume, owner=None):
    """A bound claim, after its volume, which every node can reach."""
    access, annotations = ["ReadWriteMany"], {"pv.kubernetes.io/bind-completed": "yes"}
    spec = claim_spec(access) | {"volumeName": volume}
    claim = resource(
        "v1", "PersistentVolumeClaim", name, namespace=namespace, annotations=annotations, spec=spec
    )
    if owner:
        names = {key: owner["metadata"][key] for key in ("name", "uid")}
        claim["metadata"]["ownerReferences"] = [
            {"apiVersion": "v1", "kind": "Pod", "controller": True, **names}
        ]
    source = {
        "accessModes": access,
        "capacity": {"storage": "1Gi"},
        "nfs": {"server": "files.invalid", "path": "/"},
    }
    return resource("v1", "PersistentVolume", volume, spec=source), claim | {"status": {"phase": "Bound"}}


def volume_for(claim, name):
    """A volume that is kept for the unbound claim, and that every node can reach."""
    asked = claim["spec"]
    spec = {key: asked[key] for key in ("accessModes", "volumeMode", "storageClassName")}
    spec |= {"capacity": asked["resources"]["requests"], "hostPath": {"path": "/mnt"}}
    spec |= {"claimRef": {key: claim["metadata"][key] for key in ("namespace", "name")}}
    return resource("v1", "PersistentVolume", name, spec=spec)


def claim_spec(access):
    return {"accessModes": access, "resources": {"requests": {"storage": "1Gi"}}}


def _volume(dice, name, access, node_names):
    spec = {"accessModes": access, "capacity": {"storage": "1Gi"}}
    spec |= dice.one_of(
        {"csi": {"driver": DRIVER, "volumeHandle": name}}, {"nfs": {"server": "files.invalid", "path": "/"}}
    )
    if dice.chance(0.4):
        spec["nodeAffinity"] = {"required": terms.node_selector(dice, node_names)}
    zones = "__".join(dice.some_of(ZONES))
    labels = dice.optional(0.2, **{ZONE: zones, OLD_ZONE: zones, REGION: "east"})
    return resource("v1", "PersistentVolume", name, labels=labels, spec=spec)
