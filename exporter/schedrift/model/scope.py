from collections.abc import Mapping

from schedrift.model.selectors import Selector
from schedrift.model.values import Value


class Scope(Value, frozen=True):
    """Which pods and nodes are one scheduler's business."""

    scheduler_names: tuple[str, ...] = ()
    # A node needs any one of these labels. With none, every node is selected.
    node_labels: tuple[tuple[str, str], ...] = ()
    # The scheduler holds an unknown share of the selected nodes and pods.
    shares_by_hash: bool = False
    # The scheduler places pods on only some of the nodes that it holds.
    sharded: bool = False
    # The scheduler's unschedulable gauge counts pods that do not exist.
    has_virtual_pods: bool = False
    # The scheduler holds only the nodes that match. Other instances of the same name hold the rest.
    partition: Selector = Selector()
    # An integration derives these from the scheduler's flags, for its own policies.
    marks: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        """Whether a node with these labels should be in the scheduler's cache."""
        return self.selects(labels) and self.partition.matches(labels)

    def selects(self, labels: Mapping[str, str]) -> bool:
        return not self.node_labels or any(labels.get(key) == value for key, value in self.node_labels)

    @property
    def selector(self) -> str:
        return " or ".join(f"{key}:{value}" for key, value in self.node_labels)
