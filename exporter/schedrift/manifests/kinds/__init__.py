"""The pod sets that each kind of manifest makes."""

from collections.abc import Mapping

from schedrift.manifests.kinds import jobset, kubeflow, kubernetes, leader_worker_set, ray
from schedrift.manifests.submission import Reader
from schedrift.model import GroupKind

KINDS: Mapping[GroupKind, Reader] = {
    **kubernetes.KINDS,
    **jobset.KINDS,
    **leader_worker_set.KINDS,
    **kubeflow.KINDS,
    **ray.KINDS,
}
RESOURCES = kubeflow.RUNTIMES
