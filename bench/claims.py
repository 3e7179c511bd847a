"""The device claims and volumes of the churn's pods."""

from tests.differential.volumes import SELECTED_NODE, claim_spec
from tests.harness import devices
from tests.harness.objects import HOSTNAME, resource

CONTROLLERS = "resourceclaim-controller,persistentvolume-binder,pv-protection,pvc-protection"

_PROVISIONERS = {"local": "kubernetes.io/no-provisioner", "dynamic": "disk.example.com"}


def offer_devices_and_storage(api, nodes):
    late = {"volumeBindingMode": "WaitForFirstConsumer"}
    api.create_all(
        devices.device_class("gpu", f"device.driver == '{devices.DRIVER}'"),
        devices.claim_template("gpus", {"count": 2}),
        *(devices.device_slice(each["metadata"]["name"], devices.gpus(8)) for each in nodes),
        *(
            resource("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, **late)
            for name, provisioner in _PROVISIONERS.items()
        ),
    )


class PodClaims:
    """What one life of one pod claims. Each method yields or returns what its writes returned."""

    def __init__(self, api, dice, nodes):
        self._api, self._dice, self._nodes = api, dice, nodes
        self._name = f"data-{dice.getrandbits(48):x}"
        self._claim = self._volume = None

    def add_to(self, pod):
        wanted = self._dice.choice(("devices", "devices", "local", "dynamic", None, None, None, None))
        if wanted == "devices":
            pod["spec"]["resourceClaims"] = [{"name": "gpus", "resourceClaimTemplateName": "gpus"}]
        elif wanted and not pod["spec"]["affinity"]:
            pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": self._name}}]
            # The selector keeps a local claim from taking the volume of another.
            own = {"selector": {"matchLabels": {"for": self._name}}} if wanted == "local" else {}
            spec = claim_spec(["ReadWriteOnce"]) | {"storageClassName": wanted} | own
            claim = resource("v1", "PersistentVolumeClaim", self._name, namespace="default", spec=spec)
            self._claim = self._api.create(claim)
            yield self._claim
            if wanted == "local":
                yield self._create_volume(self._dice.choice(self._nodes)["metadata"]["name"])

    def provision(self):
        """Does a CSI provisioner's part, once the scheduler has chosen a node."""
        if self._claim and not self._volume:
            about = self._api.get(self._claim)["metadata"]
            if node := about.get("annotations", {}).get(SELECTED_NODE):
                return self._create_volume(
                    node, claimRef={key: about[key] for key in ("namespace", "name", "uid")}
                )
        return None

    def remove(self):
        yield from map(self._api.delete, filter(None, (self._claim, self._volume)))

    def _create_volume(self, node, **fields):
        term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "storageClassName": self._claim["spec"]["storageClassName"],
            "local": {"path": "/mnt"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        }
        volume = resource(
            "v1", "PersistentVolume", self._name, labels={"for": self._name}, spec=spec | fields
        )
        self._volume = self._api.create(volume)
        return self._volume
