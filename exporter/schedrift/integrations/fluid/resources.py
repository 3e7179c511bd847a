"""Fluid's Datasets and runtimes."""

from functools import partial
from hashlib import blake2b
from typing import Any

import msgspec

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.model import Value
from schedrift.model.codec import encode

# Each kind of runtime has the engine names that its node labels can carry.
ENGINES = {
    "AlluxioRuntime": ("alluxio",),
    "CacheRuntime": ("cache",),
    "EFCRuntime": ("efc",),
    "GooseFSRuntime": ("goosefs",),
    "JindoRuntime": ("jindocache", "jindofsx", "jindo"),
    "JuiceFSRuntime": ("juicefs",),
    "ThinRuntime": ("thin",),
    "VineyardRuntime": ("vineyard",),
}


class Dataset(Value, frozen=True):
    uid: str
    is_reference: bool = False
    deleting: bool = False


class Runtime(Value, frozen=True):
    uid: str
    phases: str = ""
    deleting: bool = False
    # These are digests of status.cacheAffinity, as it was written and after sorting.
    affinity: str = ""
    sorted_affinity: str = ""

    def only_reorders(self, before: "Runtime") -> bool:
        same_meaning = (self.uid, self.sorted_affinity) == (before.uid, before.sorted_affinity)
        return same_meaning and self.affinity != before.affinity


class _Mount(Wire):
    mount_point: str = ""


class _Mounts(Wire):
    mounts: list[_Mount] | None = None


class DatasetObject(Wire):
    metadata: Metadata
    spec: _Mounts = msgspec.field(default_factory=_Mounts)

    def value(self) -> Dataset:
        is_reference = any(mount.mount_point.startswith("dataset://") for mount in self.spec.mounts or ())
        return Dataset(self.metadata.uid, is_reference, self.metadata.deleting)


class _RuntimeStatus(Wire):
    master_phase: str = ""
    worker_phase: str = ""
    cache_affinity: Any = None


class RuntimeObject(Wire):
    metadata: Metadata
    status: _RuntimeStatus = msgspec.field(default_factory=_RuntimeStatus)

    def value(self) -> Runtime:
        status = self.status
        phases = {"master": status.master_phase, "workers": status.worker_phase}
        return Runtime(
            self.metadata.uid,
            ", ".join(f"{part} {phase}" for part, phase in phases.items() if phase),
            self.metadata.deleting,
            _digest(status.cache_affinity),
            _digest(_unordered(status.cache_affinity)),
        )


def _unordered(affinity: Any) -> Any:
    """Every list in a node affinity is a set."""
    if isinstance(affinity, dict):
        return {key: _unordered(part) for key, part in affinity.items()}
    return sorted(map(_unordered, affinity), key=encode) if isinstance(affinity, list) else affinity


def _digest(value: Any) -> str:
    return blake2b(encode(value), digest_size=8).hexdigest()


_GROUP, _VERSIONS = "data.fluid.io", ("v1alpha1",)
DATASETS = CustomResource(_GROUP, "Dataset", "datasets", _VERSIONS, wire=DatasetObject, stored_at="datasets")
_runtime = partial(
    CustomResource, _GROUP, versions=_VERSIONS, wire=RuntimeObject, only_reorders=Runtime.only_reorders
)
RUNTIMES = tuple(_runtime(kind, f"{kind.lower()}s", stored_at=f"runtimes/{kind}") for kind in ENGINES)
