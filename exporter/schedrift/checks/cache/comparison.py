from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from schedrift.model.cluster import Cluster
from schedrift.model.finding import Basis, Fact, Finding, Kind, Subject
from schedrift.model.pod import Pod
from schedrift.model.report import CachedPod, CacheReport
from schedrift.model.resources import in_base_units, minus
from schedrift.model.scheduler import Scheduler


@dataclass(frozen=True)
class Comparison:
    """The two sides, and what every part of the cache check needs of them."""

    cluster: Cluster
    report: CacheReport
    scheduler: Scheduler

    def live(self, cached: CachedPod) -> Pod | None:
        """The same pod, not a later one of the same name."""
        pod = self.cluster.pods.get(cached.key)
        return pod if pod and cached.uid in ("", pod.uid) else None

    def can_list(self, pod: Pod) -> bool:
        """A list by name holds only pods that request something, by whichever rules it adds that up."""
        spec = pod.spec
        return not self.report.by_name or all(len(each) > 1 for each in (spec.requests, *spec.older_requests))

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
            and not name.startswith(self.report.unreliable_resources)
        }

    @cached_property
    def restart(self) -> str:
        return f"Restart {self.scheduler.name}: {self.scheduler.habits.restart}."

    def about_node(
        self, kind: Kind, name: str, message: str, parts: Iterable[str] = (), **fields: Any
    ) -> Finding:
        """`parts` are those that differ. Other changes to the node must not put off the finding."""
        selector = sorted({f"label {key}" for key, _ in self.scheduler.scope.node_labels})
        steady = tuple(Fact(Subject.NODE, name, part) for part in ("identity", *selector, *parts))
        fields = {"remedy": self.restart, "basis": Basis(steady=steady), **fields}
        return Finding(
            kind=kind,
            scheduler=self.scheduler.name,
            object_kind="Node",
            object=name,
            node=name,
            message=message,
            **fields,
        )

    def about_pod(self, kind: Kind, pod: Pod | CachedPod, message: str, **fields: Any) -> Finding:
        fields = {"remedy": self.restart, "basis": Basis(steady=(Fact(Subject.POD, pod.key),)), **fields}
        return Finding(
            kind=kind,
            scheduler=self.scheduler.name,
            object_kind="Pod",
            object=pod.key,
            uid=pod.uid,
            message=message,
            **fields,
        )

    def fate(self, cached: CachedPod) -> str:
        """What became of a pod that the cache still holds."""
        if (pod := self.live(cached)) is None:
            return (
                "was replaced by a pod of the same name"
                if cached.key in self.cluster.pods
                else "no longer exists"
            )
        if pod.status.finished:
            return "has finished"
        return f"is bound to {pod.node}" if pod.node else "is not bound"

    def whereabouts(self, cached: CachedPod) -> dict[str, Any] | None:
        if (pod := self.live(cached)) is None:
            return None
        return {"finished": True} if pod.status.finished else {"node": pod.node or None}


def shown(amounts: Mapping[str, int]) -> dict[str, float]:
    return {name: in_base_units(name, amount) for name, amount in sorted(amounts.items())}


def negated(amounts: Mapping[str, int]) -> dict[str, int]:
    return {name: -amount for name, amount in amounts.items()}


def _as_metric_label(resource: str) -> str:
    return resource.lower().replace("-", "_")
