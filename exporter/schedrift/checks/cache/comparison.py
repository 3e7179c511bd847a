from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from schedrift.checks.cache.rules import PodWatch
from schedrift.model import (
    CachedPod,
    CacheReport,
    Cluster,
    ConfirmationRule,
    Fact,
    Finding,
    Kind,
    Pod,
    Subject,
    Unmodelled,
)
from schedrift.model.resources import in_base_units, minus
from schedrift.scheduling import Scheduler

# Above this a float rounds, and a count in thousandths overflows 64 bits.
_LARGEST_EXACT = 2**53


@dataclass(frozen=True)
class Comparison:
    """A report and the live cluster, and what every part of the cache check needs of them."""

    cluster: Cluster
    report: CacheReport
    scheduler: Scheduler

    def live(self, cached: CachedPod) -> Pod | None:
        """The live pod with the cached pod's name and UID. A later pod of that name does not count."""
        pod = self.cluster.pods.get(cached.key)
        return pod if pod and cached.uid in ("", pod.uid) else None

    def can_list(self, pod: Pod) -> bool:
        """A report that lists pods by name holds only those that request something, by any accounting."""
        spec = pod.spec
        if self.report.by_name and has_unsure_requests(pod):
            return False
        return not self.report.by_name or all(
            len(requests) > 1 for requests in (spec.requests, *spec.older_requests)
        )

    @cached_property
    def assumed(self) -> frozenset[str]:
        """The UIDs of the pods that the cache counts on a node, and that are not bound yet."""
        waiting = {pod.uid for pod in self.cluster.pending}
        uids = (pod.uid for node in self.report.nodes.values() for pod in node.pods if pod.uid in waiting)
        return frozenset(uids)

    def excess(self, cached: Mapping[str, int], live: Mapping[str, int]) -> dict[str, int]:
        """Cached minus live, where that is more than a matter of spelling or of floating point."""
        if cached == live:
            return {}
        spelling = {_as_metric_label(name): name for name in live}
        respelled = {name if name in live else spelling.get(name, name): cached[name] for name in cached}
        return {
            name: amount
            for name, amount in minus(respelled, live).items()
            if abs(amount) > live.get(name, 0) * 1e-12
            and abs(live.get(name, 0)) < _LARGEST_EXACT
            and not any(fnmatchcase(name, f"{start}*") for start in self.report.unreliable_resources)
        }

    def about_node(
        self, kind: Kind, name: str, message: str, parts: Iterable[str] = (), **fields: Any
    ) -> Finding:
        """`parts` names what differs, since other changes to the node must not put off the finding."""
        scope = self.scheduler.scope
        keys = {*dict(scope.node_labels), *(requirement.key for requirement in scope.partition.requirements)}
        selector = sorted(f"label {key}" for key in keys)
        facts = tuple(Fact(Subject.NODE, name, part) for part in ("identity", *selector, *parts))
        fields = {"remedy": self.scheduler.heal_or_restart, "basis": ConfirmationRule(facts), **fields}
        return Finding.of_node(kind, self.scheduler.name, name, message=message, **fields)

    def about_pod(self, kind: Kind, pod: Pod | CachedPod, message: str, **fields: Any) -> Finding:
        fields = {"remedy": self.scheduler.heal_or_restart, **fields}
        basis = ConfirmationRule(unchanged_throughout=(Fact(Subject.POD, pod.key),))
        return Finding.of_pod(kind, self.scheduler.name, pod, message=message, basis=basis, **fields)

    def queue_of(self, group: str | None) -> str | None:
        return group and self.scheduler.role(PodWatch).queue_of_group(group, self.cluster)

    def what_became_of(self, cached: CachedPod) -> str:
        """The end of a sentence about a pod that the cache still holds."""
        if (pod := self.live(cached)) is None:
            is_replaced = cached.key in self.cluster.pods
            return "was replaced by a pod of the same name" if is_replaced else "no longer exists"
        if pod.status.finished:
            return "has finished"
        return f"is bound to {pod.node}" if pod.node else "is not bound"

    def live_placement(self, cached: CachedPod) -> dict[str, Any] | None:
        if (pod := self.live(cached)) is None:
            return None
        return {"finished": True} if pod.status.finished else {"node": pod.node or None}


def has_unsure_requests(pod: Pod) -> bool:
    unsure = (Unmodelled.OVERFLOWING_AMOUNT, Unmodelled.UNREAD_SPEC)
    return any(cause in pod.spec.unmodelled for cause in unsure)


def shown(amounts: Mapping[str, int]) -> dict[str, float]:
    return {name: in_base_units(name, amount) for name, amount in sorted(amounts.items())}


def negated(amounts: Mapping[str, int]) -> dict[str, int]:
    return {name: -amount for name, amount in amounts.items()}


def _as_metric_label(resource: str) -> str:
    return resource.lower().replace("-", "_")
