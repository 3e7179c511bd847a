"""Volcano's PodGroups and Queues."""

import re

import msgspec

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.admission import in_thousandths
from schedrift.cluster.decode.limits import BeyondLimit
from schedrift.cluster.decode.quantities import Exact, exact, overflows
from schedrift.cluster.decode.wire import Metadata, Quantities, Wire, seconds
from schedrift.integrations.volcano.forgery import imitation
from schedrift.model import FrozenMap, Owner, Value, share
from schedrift.model.codec import encode
from schedrift.model.resources import LARGEST_AMOUNT, Resources, in_scheduler_units, without_pod_slots

GROUP = "scheduling.volcano.sh"
# A group with more tasks or resources is still read, so that it leaves no doubt about any other.
_MOST_NAMES = 40
UNREAD_MINIMUM = "a minResources that we cannot read as Volcano does"
_ALLOCATED_MEMBERS = re.compile(r"pod group is not ready, [^;.]*\d Allocated")


class PodGroup(Value, frozen=True):
    queue: str
    min_member: int
    min_task_members: FrozenMap[int]
    admitted: bool
    unmodelled: tuple[str, ...] = ()
    # A log dump prints the whole PodGroup, and this one holds text that could pass for lines of a dump.
    imitates_dump: bool = False
    uid: str = ""
    phase: str = ""
    created: int | None = None
    owner: Owner | None = None
    priority_class: str = ""
    # Volcano admits a group with None at once.
    min_resources: Resources | None = None
    # This is all of `minResources`, in thousandths, as it is held against a ResourceQuota.
    quota_needs: FrozenMap[int] | None = None
    # In each cycle, Volcano counts some members that it does not bind, since the rest have no room yet.
    has_booked_members: bool = False
    prefers_topology: bool = False
    refusal: str = ""


class Queue(Value, frozen=True):
    state: str
    # Unlike other amounts, a zero here is kept: it forbids the resource.
    capability: Resources
    parent: str = ""
    guarantee: Resources | None = None
    # The scheduler writes this from its cache.
    allocated: Resources | None = None
    # Only the proportion plugin reads the weight, and only the capacity plugin `deserved`.
    weight: int = 1
    deserved: Resources | None = None
    priority: int = 0
    created: int | None = None
    has_node_groups: bool = False
    is_reclaimable: bool = True


class _Topology(Wire):
    mode: str = "hard"


class _GroupSpec(Wire):
    queue: str = ""
    min_member: int = 0
    min_task_member: dict[str, int] | None = None
    min_resources: Quantities | None = None
    priority_class_name: str = ""
    network_topology: _Topology | None = None
    sub_group_policy: list[msgspec.Raw] | None = None


class _Condition(Wire):
    type: str = ""
    message: str = ""


class _GroupStatus(Wire):
    phase: str = ""
    conditions: list[_Condition] | None = None


class PodGroupObject(Wire):
    metadata: Metadata
    spec: _GroupSpec = msgspec.field(default_factory=_GroupSpec)
    status: _GroupStatus = msgspec.field(default_factory=_GroupStatus)

    def value(self) -> PodGroup:
        spec, metadata, tasks = self.spec, self.metadata, self.spec.min_task_member or {}
        minimum, owner = _minimum(spec.min_resources), metadata.controller
        printed = spec, self.status, metadata.owner_references
        messages = {condition.type: condition.message[:300] for condition in self.status.conditions or ()}
        rules = {
            "network topology": spec.network_topology and spec.network_topology.mode == "hard",
            "subgroup policies": spec.sub_group_policy,
            f"the minimums of more than {_MOST_NAMES} tasks": len(tasks) > _MOST_NAMES,
            UNREAD_MINIMUM: spec.min_resources and minimum is None,
        }
        return PodGroup(
            spec.queue or "default",
            spec.min_member,
            share(FrozenMap(tasks if len(tasks) <= _MOST_NAMES else {})),
            admitted=self.status.phase not in ("", "Pending"),
            unmodelled=tuple(name for name, applies in rules.items() if applies),
            imitates_dump=bool(imitation([*(metadata.annotations or {}).values(), encode(printed)])),
            uid=metadata.uid,
            phase=share(self.status.phase),
            created=seconds(metadata.creation_timestamp),
            owner=Owner(share(owner.kind), owner.name) if owner.name else None,
            priority_class=share(spec.priority_class_name),
            min_resources=None if spec.min_resources is None else _counted(minimum or {}),
            quota_needs=in_thousandths(minimum) if minimum else None,
            has_booked_members=any(map(_ALLOCATED_MEMBERS.search, messages.values())),
            prefers_topology=spec.network_topology is not None,
            refusal="" if self.status.phase == "Running" else share(messages.get("Unschedulable", "")),
        )


def _minimum(quantities: Quantities | None) -> Exact | None:
    """None stands for amounts that Volcano counts in a way of its own."""
    named = quantities or {}
    is_odd = any(name.startswith("attachable-volumes-") or overflows(named[name]) for name in named)
    try:
        amounts = exact(named) if len(named) <= _MOST_NAMES and not is_odd else None
    except BeyondLimit:
        return None
    in_range = (0 <= 1000 * amount <= LARGEST_AMOUNT for amount in (amounts or {}).values())
    return amounts if all(in_range) else None


def _counted(minimum: Exact) -> Resources:
    """Volcano's controller adds the names that only a ResourceQuota has."""
    only_of_quotas = ("requests.", "count/")
    counted = {name: amount for name, amount in minimum.items() if not name.startswith(only_of_quotas)}
    return without_pod_slots(in_scheduler_units(counted))


class _Guarantee(Wire):
    resource: Quantities | None = None


class _Affinity(Wire):
    node_group_affinity: dict[str, list[str] | None] | None = None
    node_group_anti_affinity: dict[str, list[str] | None] | None = None


class _QueueSpec(Wire):
    affinity: _Affinity | None = None
    guarantee: _Guarantee = msgspec.field(default_factory=_Guarantee)
    capability: Quantities | None = None
    parent: str = ""
    weight: int = 1
    deserved: Quantities | None = None
    priority: int = 0
    reclaimable: bool = True


class _QueueStatus(Wire):
    state: str = ""
    allocated: Quantities | None = None


class QueueObject(Wire):
    metadata: Metadata
    spec: _QueueSpec = msgspec.field(default_factory=_QueueSpec)
    status: _QueueStatus = msgspec.field(default_factory=_QueueStatus)

    def value(self) -> Queue:
        limits, affinity = exact(self.spec.capability), self.spec.affinity or _Affinity()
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
            self.spec.weight,
            in_scheduler_units(exact(self.spec.deserved)) or None,
            self.spec.priority,
            seconds(self.metadata.creation_timestamp),
            has_node_groups=bool(affinity.node_group_affinity or affinity.node_group_anti_affinity),
            is_reclaimable=self.spec.reclaimable,
        )

    def _allocated(self) -> Resources | None:
        try:
            return in_scheduler_units(exact(self.status.allocated)) if self.status.allocated else None
        except BeyondLimit:
            return None  # A tenant's pod can make the total overflow, and the queue must still be read.


_VERSIONS = ("v1beta1",)
POD_GROUPS = CustomResource(
    GROUP,
    "PodGroup",
    "podgroups",
    _VERSIONS,
    wire=PodGroupObject,
    stored_at="pod_groups",
    stand_in_spec={"minMember": 1, "queue": "default"},
)
QUEUES = CustomResource(GROUP, "Queue", "queues", _VERSIONS, wire=QueueObject, stored_at="queues")
