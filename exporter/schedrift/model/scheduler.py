from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass

from schedrift.model.cluster import Cluster
from schedrift.model.values import Value


class Scope(Value, frozen=True):
    """Which pods and nodes are one scheduler's business."""

    scheduler_names: tuple[str, ...] = ()
    # A node needs any one of these labels. With none, every node is selected.
    node_labels: tuple[tuple[str, str], ...] = ()
    # It holds an unknown share of the selected nodes and pods.
    shares_by_hash: bool = False
    # It places pods on only some of the nodes that it holds.
    sharded: bool = False
    # Its unschedulable gauge counts pods that do not exist.
    has_virtual_pods: bool = False

    def selects(self, labels: Mapping[str, str]) -> bool:
        return not self.node_labels or any(labels.get(key) == value for key, value in self.node_labels)

    @property
    def selector(self) -> str:
        return " or ".join(f"{key}:{value}" for key, value in self.node_labels)


@dataclass(frozen=True)
class Habits:
    """What the checks must know of one kind of scheduler so as not to call its design a fault."""

    restart: str
    has_node_selector: bool = False
    schedules_gangs: bool = False
    skipped_nodes: Callable[[Cluster], Set[str]] = lambda _: frozenset()
    most_unschedulable: Callable[[Cluster], int] = lambda cluster: len(cluster.pending)


@dataclass(frozen=True)
class Scheduler:
    name: str
    scope: Scope
    habits: Habits
