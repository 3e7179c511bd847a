"""The schedulers as the checks see them, and which of them answers to each `schedulerName`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from schedrift.checks.remedies import heal_or_restart
from schedrift.checks.wait_policy import Hold, WaitPolicy
from schedrift.fit import NodeSet, OwnFilters, Snapshot, Verdict, run_filters, union
from schedrift.model import CacheReport, Cluster, FairShares, Finding, Pod, Scope
from schedrift.model.words import kubectl

if TYPE_CHECKING:
    from schedrift.checks.jobs.policy import MakeJobPolicy


class Provisioning(NamedTuple):
    """What an autoscaler does, or could do, for a pod that fits no node."""

    message: str
    # This takes the place of the pod's smallest change.
    change: str = ""
    # A node could come without anybody's help.
    is_possible: bool = True


Provisioner = Callable[[Pod], Provisioning | None]


class Distrust(NamedTuple):
    """Tenants can have written parts of a report."""

    # This returns the report without those parts.
    genuine_part: Callable[[Scope], CacheReport] | None = None
    note: str = ""


@dataclass(frozen=True)
class SchedulerTraits:
    """What the checks must know of a system, so that they do not call its design a fault."""

    # This ends the sentence "Restart NAME: ...".
    restart: str
    # Deleting the leader's pod restarts the system, as it does not for a static pod.
    restarts_with_its_pod: bool = False
    # The system's watch leaves finished pods out, so no event of such a pod reaches it.
    ignores_finished_pods: bool = False
    # The system exits if an update moves a cached pod to another node.
    exits_if_a_pod_moves: bool = False
    has_node_selector: bool = False
    filters: OwnFilters = lambda *_: ()
    wait_policy: type[WaitPolicy] = WaitPolicy
    # A scheduler that we do not know is likely a build of this system, and is given its wait policy.
    has_other_builds: bool = False
    # The system may keep such a pod assumed on a node until the rest of its gang has nodes too.
    awaits_gang: Callable[[Pod], bool] = lambda _: False
    # The system has sent this unbound pod to a node, and rightly books it there.
    is_being_bound: Callable[[Pod, Cluster], bool] = lambda *_: False
    # This says why the system keeps its gate on a pod that belongs to none of its jobs.
    explain_gate: Callable[[Pod, Cluster], Hold | None] = lambda *_: None
    job_policy: "MakeJobPolicy | None" = None
    # An autoscaler has this.
    provisioner: Callable[[Cluster], Provisioner] | None = None
    # The system leaves these nodes out of its cache on purpose.
    skipped_nodes: Callable[[Cluster], Set[str]] = lambda _: frozenset()
    # This says whether the report should list a waiting pod of the system's own.
    should_queue: Callable[[Pod, Cluster, CacheReport], bool] = lambda *_: True
    # Given the key of a gang, this names the queue that is charged for its pods, if that is known.
    queue_of_group: Callable[[str, Cluster], str | None] = lambda *_: None
    distrust: Callable[[Cluster, CacheReport], Distrust] = lambda *_: Distrust()
    # The system's own comparisons run beside the common cache check.
    check_report: Callable[[Cluster, CacheReport, "Scheduler"], Iterable[Finding]] = lambda *_: ()


@dataclass(frozen=True)
class Scheduler:
    """One instance of a system."""

    system: str
    name: str
    scope: Scope
    traits: SchedulerTraits
    # These are the values of the flags that only this system has.
    options: Mapping[str, str] = field(default_factory=dict)
    # This is the pod that leads, if we know it.
    leader: Pod | None = None
    # The scheduler last started, or took the lead, no earlier than this time of the API server's clock.
    started: float = 0
    shares: FairShares | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """What its waiting work is listed under. A system that binds no pod has no `schedulerName`."""
        return self.scope.scheduler_names or (self.name,)

    @property
    def restart(self) -> str:
        how, leader = self.traits.restart, self.leader
        if leader and self.traits.restarts_with_its_pod:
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

    @cached_property
    def _provisioners(self) -> list[Provisioner]:
        makers = dict.fromkeys(each.traits.provisioner for each in self.all)
        return [make(self._cluster) for make in makers if make]

    def serving(self, name: str) -> list[Scheduler]:
        """There are several where replicas share the work, and none for a name that we do not know."""
        return self._serving.get(name, [])

    def restart(self, name: str) -> str:
        return " ".join(each.restart for each in self.all if name in each.names) or f"Restart {name}."

    def wait_policy(self, name: str) -> type[WaitPolicy]:
        likely = self.serving(name) or (each for each in self.all if each.traits.has_other_builds)
        return next((each.traits.wait_policy for each in likely), WaitPolicy)

    def verdict(self, pod: Pod, snapshot: Snapshot, within: NodeSet = -1, **options: bool) -> Verdict:
        """Puts the pod through its scheduler's rules. The options are those of `run_filters`."""
        name = pod.spec.scheduler
        own = next((each.traits.filters for each in self.serving(name)), SchedulerTraits.filters)
        return run_filters(pod, snapshot, self.offered(name) & within, own, **options)

    def provisioning(self, pod: Pod) -> Provisioning | None:
        return next(filter(None, (each(pod) for each in self._provisioners)), None)

    def may_add_a_node(self, pod: Pod) -> bool:
        return bool((provisioning := self.provisioning(pod)) and provisioning.is_possible)

    def offered(self, name: str) -> NodeSet:
        """The nodes on which the scheduler of that name may place pods."""
        selectors = [scheduler.scope.node_labels for scheduler in self.serving(name)]
        if not (selectors and all(selectors)):
            return self._nodes.all
        return union(self._nodes.by_label(key).get(value, 0) for labels in selectors for key, value in labels)
