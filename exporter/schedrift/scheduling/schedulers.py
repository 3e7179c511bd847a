"""The instances of each system, the roles that they play, and which of them serves each `schedulerName`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from schedrift.fit import NodeSet, OwnFilters, Snapshot, Verdict, run_filters, union
from schedrift.model import Cluster, FairShares, Pod, Scope
from schedrift.model.remedies import heal_or_restart
from schedrift.model.words import kubectl

Role = TypeVar("Role")


class Provisioning(NamedTuple):
    """What an autoscaler does, or could do, for a pod that fits no node."""

    # This is empty if we know only that there may be an autoscaler.
    message: str
    # This takes the place of the pod's smallest change.
    change: str = ""
    # A node could come without anybody's help.
    is_possible: bool = True
    # The autoscaler would act only once the job has pods.
    needs_pods: bool = False


class Autoscaler(NamedTuple):
    """The role of a system that adds nodes."""

    # For one cluster, this makes the function that says whether a node could be added for a pod.
    provisioner: Callable[[Cluster, "Scheduler"], Callable[[Pod], Provisioning | None]] | None = None


class Filters(NamedTuple):
    """The role of a scheduler that refuses nodes by rules beyond Kubernetes' own."""

    own: OwnFilters = lambda *_: ()


class Restart(NamedTuple):
    """How a system is restarted."""

    # This ends the sentence "Restart NAME: ...".
    how: str = "delete the leader's pod"
    # Deleting its pod does not restart a static pod.
    by_deleting_its_pod: bool = True


class Roles:
    """Each part of schedrift declares a small role, whose defaults suit a system that does not list it."""

    def __init__(self, *roles: object) -> None:
        self._by_type: dict[type, Any] = {type(role): role for role in roles}

    def __call__(self, kind: type[Role]) -> Role:
        role: Role = self._by_type[kind] if kind in self._by_type else kind()
        return role


@dataclass(frozen=True)
class Scheduler:
    """One instance of a system."""

    system: str
    name: str
    scope: Scope
    role: Roles
    # These are the values of the flags that only this system has.
    options: Mapping[str, str] = field(default_factory=dict)
    # This is the pod that leads, if we know it.
    leader: Pod | None = None
    # The scheduler last started, or took the lead, no earlier than this time of the API server's clock.
    started: float = 0
    shares: FairShares | None = None
    # This is what the system's `Configuration` read, or else why it could not.
    config: object = None
    config_problem: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        """What its waiting work is listed under. A system that binds no pod has no `schedulerName`."""
        return self.scope.scheduler_names or (self.name,)

    @property
    def restart(self) -> str:
        (how, by_deleting_its_pod), leader = self.role(Restart), self.leader
        if leader and by_deleting_its_pod:
            how += f", with {kubectl('delete', 'pod', '-n', leader.namespace, leader.name)}"
        elif leader:
            how += f" (the leader is {leader.key}, on {leader.node})"
        return f"Restart {self.name}: {how}."

    @property
    def heal_or_restart(self) -> str:
        return heal_or_restart(self.restart)


class SchedulersByName:
    def __init__(self, schedulers: Iterable[Scheduler], snapshot: Snapshot) -> None:
        self.all = sorted(schedulers, key=lambda scheduler: scheduler.name)
        self._nodes, self._cluster = snapshot.nodes, snapshot.cluster
        self._serving: dict[str, list[Scheduler]] = defaultdict(list)
        for scheduler in self.all:
            for name in scheduler.scope.scheduler_names:
                self._serving[name].append(scheduler)
        self._filters = {name: serving[0].role(Filters).own for name, serving in self._serving.items()}

    @cached_property
    def _provisioners(self) -> list[Callable[[Pod], Provisioning | None]]:
        makers = {scheduler.role(Autoscaler).provisioner: scheduler for scheduler in self.all}
        return [make(self._cluster, scheduler) for make, scheduler in makers.items() if make]

    def serving(self, name: str) -> list[Scheduler]:
        """There are several where replicas share the work, and none for a name that we do not know."""
        return self._serving.get(name, [])

    def restart(self, name: str) -> str:
        restarts = (scheduler.restart for scheduler in self.all if name in scheduler.names)
        return " ".join(restarts) or f"Restart {name}."

    def verdict(self, pod: Pod, snapshot: Snapshot, within: NodeSet = -1, **options: bool) -> Verdict:
        """Puts the pod through its scheduler's rules. The options are those of `run_filters`."""
        name = pod.spec.scheduler
        own = self._filters.get(name) or Filters().own
        return run_filters(pod, snapshot, self.offered(name) & within, own, **options)

    def provisioning(self, pod: Pod) -> Provisioning | None:
        """A cluster may have two autoscalers, and one that could add a node is enough."""
        told = (offer for offer in self._offers(pod) if offer.message)
        return max(told, key=lambda offer: offer.is_possible, default=None)

    def may_get_a_node(self, pod: Pod) -> bool:
        return any(offer.is_possible for offer in self._offers(pod))

    def _offers(self, pod: Pod) -> Iterator[Provisioning]:
        return filter(None, (provisioner(pod) for provisioner in self._provisioners))

    def offered(self, name: str) -> NodeSet:
        """The nodes on which the scheduler of that name may place pods."""
        selectors = [scheduler.scope.node_labels for scheduler in self.serving(name)]
        if not (selectors and all(selectors)):
            return self._nodes.all
        return union(self._nodes.by_label(key).get(value, 0) for labels in selectors for key, value in labels)
