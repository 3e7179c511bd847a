"""The custom resources of Volcano, Karpenter and Fluid."""

from schedrift.model.resources import Resources
from schedrift.model.values import FrozenMap, Value


class PodGroup(Value, frozen=True):
    queue: str
    min_member: int
    min_task_members: FrozenMap[int]
    admitted: bool
    unmodelled: tuple[str, ...] = ()


class Queue(Value, frozen=True):
    state: str
    # Unlike other amounts, a zero here is kept: it forbids the resource.
    capability: Resources
    parent: str = ""
    guarantee: Resources | None = None


class NodeClaim(Value, frozen=True):
    provider_id: str = ""
    deleting: bool = False


class Dataset(Value, frozen=True):
    uid: str
    is_reference: bool = False
    deleting: bool = False


class Runtime(Value, frozen=True):
    uid: str
    phases: str = ""
    deleting: bool = False
    # Digests of status.cacheAffinity as written and once sorted.
    affinity: str = ""
    sorted_affinity: str = ""

    def only_reorders(self, before: "Runtime") -> bool:
        same_meaning = (self.uid, self.sorted_affinity) == (before.uid, before.sorted_affinity)
        return same_meaning and self.affinity != before.affinity


FLUID_RUNTIMES = {
    "AlluxioRuntime": ("alluxio",),
    "CacheRuntime": ("cache",),
    "EFCRuntime": ("efc",),
    "GooseFSRuntime": ("goosefs",),
    "JindoRuntime": ("jindocache", "jindofsx", "jindo"),
    "JuiceFSRuntime": ("juicefs",),
    "ThinRuntime": ("thin",),
    "VineyardRuntime": ("vineyard",),
}
"""Each kind of runtime, and the engine names that its node labels can carry."""
