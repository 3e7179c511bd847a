from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from schedrift.model import kinds
from schedrift.model.devices import CLASS_RESOURCE, DeviceClass, ResourceClaim
from schedrift.model.history import History
from schedrift.model.kinds import GroupKind, Ref
from schedrift.model.marks import FENCE, FENCE_TAINT, STAND_IN_LABEL
from schedrift.model.node import Node
from schedrift.model.pod import Pod
from schedrift.model.release import NEWEST_KNOWN, Release
from schedrift.model.resources import minus, total
from schedrift.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from schedrift.model.values import FrozenMap, Labels, share

V = TypeVar("V")

_LATELY_SECONDS = 30
_KEY = attrgetter("key")


class EquivalenceClass(NamedTuple):
    """Pods that differ only in what no rule reads. A rule is evaluated once for them all."""

    sample: Pod
    pods: tuple[Pod, ...]


@dataclass(frozen=True)
class Cluster:
    """One instant of a cluster, keyed by name or namespace/name. A kind that is None could not be read."""

    nodes: Mapping[str, Node]
    pods: Mapping[str, Pod]
    namespaces: Mapping[str, Labels] | None = None
    claims: Mapping[str, PersistentVolumeClaim] | None = None
    volumes: Mapping[str, PersistentVolume] | None = None
    storage_classes: Mapping[str, StorageClass] | None = None
    attach_limits: Mapping[str, FrozenMap[int]] | None = None  # by node, then CSI driver
    # These are the kinds that not every cluster has. A kind that is absent could not be read.
    custom_objects: Mapping[GroupKind, Mapping[str, Any]] = field(default_factory=dict)
    # These objects could not be read whole, by kind and key, each with the cause. A pod or a node among
    # them is still listed, with what could be read of it.
    unreadable: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    history: History = field(default_factory=History)
    # The API server's time or, for saved files, the latest time in them.
    now: int | None = None
    # This is the API server's release or, for saved files, that of the newest kubelet.
    release: Release | None = None
    # In a forecast, a queue has evicted these holders, so their pods take no room.
    forecast_victims: Sequence[Ref] = ()
    # A waiting pod with a claim brings these steps. A capture records them, so its replay stops where it did.
    steps_per_claimant: int = 4000

    @property
    def is_saved(self) -> bool:
        """Saved files cannot tell a kind with no objects from one that was left out."""
        return self.history.recent_from is None

    @property
    def least_release(self) -> Release:
        """A release that is not known counts as an old one."""
        return self.release or (0, 0)

    @property
    def is_newer_than_known(self) -> bool:
        return self.release is not None and self.release > NEWEST_KNOWN

    def with_new(self, pods: Sequence[Pod], **changed: Any) -> "Cluster":
        cluster = replace(self, pods={**self.pods, **{pod.key: pod for pod in pods}}, **changed)
        cluster.inherit(self)
        return cluster

    def inherit(self, earlier: "Cluster") -> None:
        """Takes over what is known of an earlier instant, and works out only what has changed since."""
        known, nodes = vars(self), self.nodes
        gone, new = _not_in(self.pods, earlier.pods), _not_in(earlier.pods, self.pods)
        changed = {node.name for node in _not_in(earlier.nodes, nodes)}
        come_or_gone = nodes.keys() ^ earlier.nodes.keys()
        if not (changed or come_or_gone):
            known["of_nodes"] = earlier.of_nodes
        changed.update(pod.node for pod in (*gone, *new))

        def staying(pods: Iterable[Pod]) -> list[Pod]:
            return [pod for pod in pods if self.pods.get(pod.key) is pod]

        before = earlier.pods_by_node
        by_node = _by_node(staying(pod for name in changed for pod in before.get(name, ())) + new)
        by_node.update((name, pods) for name, pods in before.items() if name not in changed)
        known["pods_by_node"] = dict(sorted(by_node.items()))
        known["free"] = {
            name: self._free_on(name) if name in changed else earlier.free[name] for name in nodes
        }
        if not any(pod.spec.has_rules_between_pods for pod in (*gone, *new)):
            known["selector_keys"] = earlier.selector_keys
        if self.selector_keys == earlier.selector_keys and come_or_gone.isdisjoint(before):
            known["selector_keys"], specs = earlier.selector_keys, {pod.spec for pod in (*gone, *new)}
            classes = earlier.equivalence_classes
            touched = staying(pod for sample, pods in classes if sample.spec in specs for pod in pods)
            rest = (alike for alike in classes if alike.sample.spec not in specs)
            known["equivalence_classes"] = sorted(
                [*rest, *self._classes(touched + new)], key=attrgetter("sample.key")
            )

    def differs_only_in_time(self, earlier: "Cluster") -> bool:
        """Whether it has the same objects, and each answer of `is_past` at that instant still holds."""
        names = (part.name for part in fields(self) if part.name not in ("now", "history"))
        return (
            (earlier.now or 0) <= (self.now or 0) < min(earlier.awaited_times, default=inf)
            and all(getattr(self, name) == getattr(earlier, name) for name in names)
            and self.history.has_only_aged(earlier.history)
        )

    def inherit_all(self, earlier: "Cluster") -> None:
        """Takes over the objects of an instant that differs only in time, and all that is known of them."""
        vars(self).update(vars(earlier), now=self.now, history=self.history)

    def is_past(self, time: float) -> bool:
        """What is said of waiting work learns the time only here and from `read_clock`, so it can be kept."""
        if time > (self.now or 0):
            self.awaited_times.add(time)
        return time <= (self.now or 0)

    def read_clock(self) -> int:
        """What rests on this holds for a second."""
        self.awaited_times.add((self.now or 0) + 1)
        return self.now or 0

    @cached_property
    def awaited_times(self) -> set[float]:
        return set()

    @cached_property
    def of_nodes(self) -> dict[type, Any]:
        """Other layers keep here, by its type, what they have worked out from the nodes alone."""
        return {}

    def is_unreadable(self, kind: str | GroupKind, key: str) -> bool:
        return key in self.unreadable.get(str(kind), ())

    def has_all(self, kind: GroupKind) -> bool:
        """Whether every object of that optional kind could be read."""
        return kind in self.custom_objects and str(kind) not in self.unreadable

    @property
    def device_classes(self) -> Mapping[str, DeviceClass] | None:
        return self.custom_objects.get(kinds.DEVICE_CLASS)

    @cached_property
    def resource_claims(self) -> Mapping[str, ResourceClaim] | None:
        """Saved files with no claims are believed, unless a pod shows that claims were left out."""
        claims = self.custom_objects.get(kinds.RESOURCE_CLAIM)
        if claims is not None or not (self.is_saved and self.device_classes):
            return claims
        users = (pod for pod in self.pods.values() if pod.spec.device_claims or pod.status.has_extended_claim)
        return None if any(users) else {}

    @cached_property
    def class_resources(self) -> Mapping[str, str]:
        """The device class that serves each resource name. Of several, the newest does."""
        classes = sorted((self.device_classes or {}).items(), key=lambda pair: (-pair[1].created, pair[0]))
        named = {
            newest.extended_resource: name for name, newest in reversed(classes) if newest.extended_resource
        }
        return named | {CLASS_RESOURCE + name: name for name, _ in classes}

    def is_served_by_claims(self, resource: str, node: Node) -> bool:
        """Up to 1.34, a node that lists the resource keeps it from the device classes even with none left."""
        is_withdrawn = resource in node.withdrawn and self.least_release < (1, 35)
        return resource in self.class_resources and resource not in node.allocatable and not is_withdrawn

    def could_take(self, node: Node, pod: Pod, free: Mapping[str, int]) -> bool:
        """Whether the waiting pod passes the rules that concern only it and the node."""
        has_room = all(
            amount <= free.get(resource, 0) or self.is_served_by_claims(resource, node)
            for resource, amount in pod.spec.requests.items()
        )
        is_allowed = not (pod.spec.gates or pod.spec.untolerated(node.taints))
        return has_room and is_allowed and pod.spec.selects(node.name, node.labels)

    def needs_devices(self, pod: Pod) -> bool:
        resources = self.class_resources
        return bool(pod.spec.device_claims or (resources and resources.keys() & pod.spec.requests.keys()))

    @cached_property
    def selector_keys(self) -> frozenset[str]:
        """The keys of the pod labels that any pod's rules read. No other label sets two pods apart."""
        specs = {id(pod.spec): pod.spec for pod in self.pods.values()}
        return share(frozenset(key for spec in specs.values() for key in spec.selector_keys))

    @cached_property
    def last_binds(self) -> Mapping[str, int]:
        """When each scheduler last bound a pod that still exists."""
        times: dict[str, int] = {}
        for sample, pods in self.equivalence_classes:
            latest = max(pod.bound or 0 for pod in pods)
            times[sample.spec.scheduler] = max(latest, times.get(sample.spec.scheduler, 0))
        return times

    def has_bound_lately(self, scheduler: str) -> bool:
        return self.now is not None and not self.is_past(self.last_binds.get(scheduler, 0) + _LATELY_SECONDS)

    @cached_property
    def pods_by_node(self) -> Mapping[str, list[Pod]]:
        """The pods that use room on each node, whether or not that node exists."""
        return dict(sorted(_by_node(self.pods.values()).items()))

    @cached_property
    def pods_by_group(self) -> Mapping[str, list[Pod]]:
        """The pods that name each gang, in any state."""
        by_group = defaultdict(list)
        for pod in self.pods.values():
            if pod.spec.group:
                by_group[pod.namespace, pod.spec.group].append(pod)
        return {pods[0].group_key: pods for pods in by_group.values()}

    @cached_property
    def pods_by_own_group(self) -> Mapping[str, list[Pod]]:
        by_group = defaultdict(list)
        for pod in self.pods.values():
            if pod.spec.own_group:
                by_group[pod.own_group_key].append(pod)
        return dict(by_group)

    @cached_property
    def terminating(self) -> list[Pod]:
        """The pods that are being deleted, and still use room on a node that exists."""
        pods = (pod for pod in self.pods.values() if pod.status.terminating)
        return [pod for pod in pods if pod.uses_room and pod.node in self.nodes]

    @cached_property
    def free(self) -> Mapping[str, Mapping[str, int]]:
        """What is left on each node. An amount is negative where the node is overcommitted."""
        return {name: self._free_on(name) for name in self.nodes}

    def _free_on(self, node: str) -> Mapping[str, int]:
        used = total(pod.spec.requests for pod in self.pods_by_node.get(node, ()))
        return minus(self.nodes[node].allocatable, used)

    @cached_property
    def equivalence_classes(self) -> list[EquivalenceClass]:
        """The pods that use room on nodes that exist, in classes."""
        return self._classes(self.pods.values())

    def _classes(self, pods: Iterable[Pod]) -> list[EquivalenceClass]:
        alike, keys = defaultdict(list), self.selector_keys
        for pod in sorted(pods, key=_KEY):
            if pod.node in self.nodes and not pod.status.finished:
                alike[pod.namespace, pod.labels.only(keys), pod.spec].append(pod)
        return [EquivalenceClass(pods[0], (*pods,)) for pods in alike.values()]

    @cached_property
    def pending(self) -> list[Pod]:
        """Unbound pods, gated ones too, in the order in which a scheduler takes them."""
        pods = (pod for pod in self.pods.values() if not pod.node and pod.is_pending)
        return sorted(pods, key=_queue_order)

    @cached_property
    def namespace_names(self) -> frozenset[str]:
        """Namespaces may not be readable, so those of all objects that we hold count too."""
        keys = (key for objects in (self.claims or {}, *self.custom_objects.values()) for key in objects)
        named = {key.partition("/")[0] for key in keys if "/" in key}
        return frozenset(named.union({pod.namespace for pod in self.pods.values()}, self.namespaces or ()))

    @cached_property
    def nodes_in_mid_heal(self) -> frozenset[str]:
        """The stand-ins, and the nodes whose fence is not undone yet."""
        return frozenset(
            name
            for name, node in self.nodes.items()
            if FENCE in node.labels or STAND_IN_LABEL in node.labels or FENCE_TAINT in node.taints
        )

    @cached_property
    def component_pods(self) -> list[Pod]:
        return sorted((pod for pod in self.pods.values() if pod.component), key=lambda pod: pod.key)


def _not_in(other: Mapping[str, V], objects: Mapping[str, V]) -> list[V]:
    """An object that has not changed is the very same one. A loop in C would hold up scrapes."""
    return [value for key, value in objects.items() if other.get(key) is not value]


def _by_node(pods: Iterable[Pod]) -> dict[str, list[Pod]]:
    by_node = defaultdict(list)
    for pod in sorted(pods, key=_KEY):
        if pod.uses_room:
            by_node[pod.node].append(pod)
    return by_node


def _queue_order(pod: Pod) -> tuple[int, int, str]:
    return -pod.spec.priority, pod.created or 0, pod.key
