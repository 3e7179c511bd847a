"""Claims that get their volumes once their pod has a node, and the limit on attached volumes."""

import pytest

from tests.harness.objects import HOSTNAME, ZONE, pod, resource
from tests.offline.kit.cli import audit, explain, fit
from tests.offline.kit.recordings import RECORDINGS
from tests.offline.kit.shapes import expression, refused, status, zoned

STORAGE, DRIVER = "storage.k8s.io/v1", "disks.example.com"
NODES = zoned("a", "a"), zoned("b", "b")


def storage_class(provisioner=DRIVER, **fields):
    waits = {"volumeBindingMode": "WaitForFirstConsumer"}
    return resource(STORAGE, "StorageClass", "disk", provisioner=provisioner, **waits, **fields)


def claim(name="data", size="10Gi", annotations=None, **spec):
    spec |= {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    where = {"namespace": "default", "annotations": annotations}
    return resource("v1", "PersistentVolumeClaim", name, **where, spec={"storageClassName": "disk"} | spec)


def local_volume(on, size):
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [expression(HOSTNAME, "In", on)]}]}}
    spec = {"storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}}
    volume = resource(
        "v1", "PersistentVolume", f"{on}-{size}".lower(), spec=spec | {"nodeAffinity": affinity}
    )
    return status(volume, phase="Available")


def attachable(name):
    """A bound claim and its volume."""
    spec = {"csi": {"driver": DRIVER, "volumeHandle": name}}
    bound = claim(name, annotations={"pv.kubernetes.io/bind-completed": "yes"}, volumeName=name)
    return resource("v1", "PersistentVolume", name, spec=spec), status(bound, phase="Bound")


def csi_node(name, **driver):
    return resource(STORAGE, "CSINode", name, spec={"drivers": [{"name": DRIVER, "nodeID": name, **driver}]})


def using(*claims, name="p", **keywords):
    volumes = [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in claims]
    return pod(name, volumes=volumes, **keywords)


LOCAL = storage_class("kubernetes.io/no-provisioner")
UNLIMITED = csi_node("a"), csi_node("b"), local_volume("elsewhere", "1Gi")


def test_a_local_volume_must_be_on_the_node_and_large_enough():
    cluster = *NODES, *UNLIMITED, LOCAL, local_volume("a", "10Gi"), local_volume("b", "9Gi")

    assert fit(*cluster, claim(), using("data")) == {"a": "fits", "b": "volume"}


def test_two_claims_of_a_pod_need_two_volumes():
    volumes = local_volume("a", "10Gi"), local_volume("a", "20Gi"), local_volume("b", "50Gi")

    answers = fit(*NODES, *UNLIMITED, LOCAL, *volumes, claim(), claim("logs"), using("data", "logs"))

    assert answers == {"a": "fits", "b": "volume"}


def test_of_two_pods_for_one_volume_only_one_is_starved():
    pods = [refused(using(name, name=name), "") for name in ("p", "q")]

    result = audit([*NODES, *UNLIMITED, LOCAL, local_volume("a", "10Gi"), claim("p"), claim("q"), *pods])

    assert result.waiting == {"p": "starved", "q": "volume"}


def test_a_class_makes_volumes_only_in_its_allowed_topologies():
    zonal = storage_class(allowedTopologies=[{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}])

    assert fit(*NODES, *UNLIMITED, zonal, claim(), using("data")) == {"a": "volume", "b": "fits"}


@pytest.mark.parametrize(("is_tracked", "on_b"), [(True, "volume"), (False, "fits")])
def test_storage_capacity_counts_if_the_driver_says_so(is_tracked, on_b):
    driver = resource(STORAGE, "CSIDriver", DRIVER, spec={"storageCapacity": is_tracked})
    capacities = [
        resource(STORAGE, "CSIStorageCapacity", zone, namespace="default", storageClassName="disk")
        | {"capacity": size, "nodeTopology": {"matchLabels": {ZONE: zone}}}
        for zone, size in (("a", "10Gi"), ("b", "10G"))
    ]

    answers = fit(*NODES, *UNLIMITED, storage_class(), driver, *capacities, claim(), using("data"))

    assert answers == {"a": "fits", "b": on_b}


def test_a_claim_that_is_promised_to_a_deleted_node_is_named_with_its_remedy():
    answer = explain(RECORDINGS / "cases" / "claim-pinned-to-gone-node.yaml", "db-0")

    assert answer["smallest_change"] == [
        "let the scheduler choose again for the claim default/data, "
        "with `kubectl annotate pvc -n default data volume.kubernetes.io/selected-node-`"
    ]


def test_a_pod_whose_volume_is_being_made_is_not_starved():
    promised = claim(annotations={"volume.kubernetes.io/selected-node": "a"})

    result = audit([*NODES, *UNLIMITED, storage_class(), promised, using("data")])

    assert (result.findings, result.waiting) == ([], {"p": "volume"})


def test_a_missing_class_is_named():
    answer = explain([*NODES, LOCAL, claim(storageClassName="gone"), using("data")])

    assert answer["refused"]["a"][0]["message"] == (
        "claim data is not bound, and its storage class gone does not exist"
    )


@pytest.mark.parametrize(("wanted", "on_a"), [("new", "volume"), ("old", "fits")])
def test_only_a_volume_that_is_not_attached_yet_counts_against_the_limit(wanted, on_a):
    limits = [csi_node(name, allocatable={"count": 1}) for name in "ab"]
    cluster = *NODES, *limits, *attachable("old"), *attachable("new"), using("old", name="other", node="a")

    assert fit(*cluster, using(wanted)) == {"a": on_a, "b": "fits"}
