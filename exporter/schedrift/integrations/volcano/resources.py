"""Volcano's PodGroups and Queues."""

import msgspec

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.limits import BeyondLimit
from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.decode.wire import Metadata, Quantities, Wire
from schedrift.integrations.volcano.forgery import imitation
from schedrift.model import FrozenMap, Value
from schedrift.model.codec import encode
from schedrift.model.resources import Resources, in_scheduler_units


class PodGroup(Value, frozen=True):
    queue: str
    min_member: int
    min_task_members: FrozenMap[int]
    admitted: bool
    unmodelled: tuple[str, ...] = ()
    # A log dump prints the whole PodGroup, and this one holds text that could pass for lines of a dump.
    imitates_dump: bool = False


class Queue(Value, frozen=True):
    state: str
    # Unlike other amounts, a zero here is kept: it forbids the resource.
    capability: Resources
    parent: str = ""
    guarantee: Resources | None = None
    # The scheduler writes this from its cache.
    allocated: Resources | None = None


class _Topology(Wire):
    mode: str = "hard"


class _GroupSpec(Wire):
    queue: str = ""
    min_member: int = 0
    min_task_member: dict[str, int] | None = None
    network_topology: _Topology | None = None
    sub_group_policy: list[msgspec.Raw] | None = None


class _Phase(Wire):
    phase: str = ""


class PodGroupObject(Wire):
    metadata: Metadata
    spec: _GroupSpec = msgspec.field(default_factory=_GroupSpec)
    status: _Phase = msgspec.field(default_factory=_Phase)

    def value(self) -> PodGroup:
        spec = self.spec
        rules = {
            "network topology": spec.network_topology and spec.network_topology.mode == "hard",
            "subgroup policies": spec.sub_group_policy,
        }
        return PodGroup(
            spec.queue or "default",
            spec.min_member,
            FrozenMap(spec.min_task_member or {}),
            admitted=self.status.phase not in ("", "Pending"),
            unmodelled=tuple(name for name, applies in rules.items() if applies),
            imitates_dump=bool(imitation([*(self.metadata.annotations or {}).values(), encode(spec)])),
        )


class _Guarantee(Wire):
    resource: Quantities | None = None


class _QueueSpec(Wire):
    guarantee: _Guarantee = msgspec.field(default_factory=_Guarantee)
    capability: Quantities | None = None
    parent: str = ""


class _QueueStatus(Wire):
    state: str = ""
    allocated: Quantities | None = None


class QueueObject(Wire):
    metadata: Metadata
    spec: _QueueSpec = msgspec.field(default_factory=_QueueSpec)
    status: _QueueStatus = msgspec.field(default_factory=_QueueStatus)

    def value(self) -> Queue:
        limits = exact(self.spec.capability)
        # Volcano reads zero CPU or memory as no limit.
        forbidden = {
            name: 0 for name, amount in limits.items() if not amount and name not in ("cpu", "memory")
        }
        return Queue(
            self.status.state,
            FrozenMap(sorted((forbidden | in_scheduler_units(limits)).items())),
            self.spec.parent,
            in_scheduler_units(exact(self.spec.guarantee.resource)) or None,
            self._allocated(),
        )

    def _allocated(self) -> Resources | None:
        try:
            return in_scheduler_units(exact(self.status.allocated)) if self.status.allocated else None
        except BeyondLimit:
            return None  # A tenant's pod can make the total overflow, and the queue must still be read.


_GROUP, _VERSIONS = "scheduling.volcano.sh", ("v1beta1",)
POD_GROUPS = CustomResource(
    _GROUP, "PodGroup", "podgroups", _VERSIONS, wire=PodGroupObject, stored_at="pod_groups"
)
QUEUES = CustomResource(_GROUP, "Queue", "queues", _VERSIONS, wire=QueueObject, stored_at="queues")
