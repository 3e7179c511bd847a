"""Random claims and their volumes, sound and broken."""

from tests.differential import terms
from tests.differential.vocabulary import DRIVER, OLD_ZONE, REGION, ZONES
from tests.harness.objects import ZONE, resource

STORAGE_CLASS = resource("storage.k8s.io/v1", "StorageClass", "standard", provisioner=DRIVER)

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
