"""Every kind of object that schedrift reads."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec

from schedrift.cluster.decode import extensions, storage
from schedrift.cluster.decode.node import node
from schedrift.cluster.decode.pod import pod
from schedrift.cluster.decode.wire import Decoded
from schedrift.model.cluster import Cluster
from schedrift.model.extensions import FLUID_RUNTIMES
from schedrift.model.problem import Problem


class ObjectKind(NamedTuple):
    name: str
    api_version: str
    plural: str
    # Where a `Cluster` holds it.
    field: str
    decoder: Callable[[bytes], Decoded]

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, key: str = "") -> str:
        """Of one object, or of them all."""
        namespace, _, name = key.rpartition("/")
        root = f"/apis/{self.api_version}" if self.group else "/api/v1"
        return "/".join(filter(None, (root, namespace and f"namespaces/{namespace}", self.plural, name)))

    def decode(self, raw: bytes) -> Decoded:
        try:
            return self.decoder(raw)
        except (ValueError, OverflowError, RecursionError) as error:
            raise Problem(f"holds a {self.name} that cannot be read: {error}") from None


def _by_its_value(shape: Any) -> Callable[[bytes], Decoded]:
    def decode(raw: bytes) -> Decoded:
        found = msgspec.json.decode(raw, type=shape)
        return Decoded(found.metadata.key, found.metadata.resource_version, found.value())

    return decode


_STORAGE, _VOLCANO, _FLUID = "storage.k8s.io/v1", "scheduling.volcano.sh/v1beta1", "data.fluid.io/v1alpha1"
_OPTIONAL = (
    ("Namespace", "v1", "namespaces", "namespaces", extensions.NamespaceObject),
    ("PersistentVolumeClaim", "v1", "persistentvolumeclaims", "claims", storage.ClaimObject),
    ("PersistentVolume", "v1", "persistentvolumes", "volumes", storage.VolumeObject),
    ("StorageClass", _STORAGE, "storageclasses", "storage_classes", storage.StorageClassObject),
    ("CSINode", _STORAGE, "csinodes", "attach_limits", storage.CsiNodeObject),
    ("PodGroup", _VOLCANO, "podgroups", "pod_groups", extensions.PodGroupObject),
    ("Queue", _VOLCANO, "queues", "queues", extensions.QueueObject),
    ("NodeClaim", "karpenter.sh/v1", "nodeclaims", "node_claims", extensions.NodeClaimObject),
    ("Dataset", _FLUID, "datasets", "datasets", extensions.DatasetObject),
    *((name, _FLUID, f"{name.lower()}s", "runtimes", extensions.RuntimeObject) for name in FLUID_RUNTIMES),
)

NODES = ObjectKind("Node", "v1", "nodes", "nodes", node)
PODS = ObjectKind("Pod", "v1", "pods", "pods", pod)
KINDS = (NODES, PODS, *(ObjectKind(*row[:4], _by_its_value(row[4])) for row in _OPTIONAL))


def cluster_of(objects: Mapping[ObjectKind, Mapping[str, Any]], **rest: Any) -> Cluster:
    """A kind that is left out could not be read."""
    fields: dict[str, Any] = {kind.field: items for kind, items in objects.items()}
    fields["runtimes"] = {kind.name: items for kind, items in objects.items() if kind.field == "runtimes"}
    return Cluster(**fields, **rest)
