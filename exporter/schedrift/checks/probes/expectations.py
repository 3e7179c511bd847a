"""What a sound cache would answer to a probe.

One probe expects all of its nodes to accept it, or none to, so two faults can never cancel out.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from schedrift.checks.cache.comparison import has_unsure_requests
from schedrift.model import CORDON, Cluster, Fact, Node, Question, Requirement, Subject, Taint, Toleration
from schedrift.model.resources import minus, total

_EVERY_TAINT = (Toleration(operator="Exists"),)
# Admission adds these two tolerations to a pod that lacks them. Each taint has a NoSchedule twin.
_ADDED_BY_ADMISSION = tuple(
    Toleration(f"node.kubernetes.io/{name}", "Exists", effect="NoExecute")
    for name in ("not-ready", "unreachable")
)
_CPU_AND_MEMORY = ("cpu", "memory")
_MEMORY_ROUNDING = 4096
_MOST_ABSENT_LABELS = 10


class Topic(Enum):
    COUNT = auto()  # The scheduler holds as many nodes as we can account for.
    CACHED = auto()  # The node is cached if it exists, and not if it is gone.
    LABELS = auto()  # The cached node has these labels as the live one has or lacks them.
    HAS_TAINT = auto()
    NO_OTHER_TAINT = auto()
    HAS_ROOM = auto()  # The cached node has as much of these resources free as the live one.
    NO_MORE_ROOM = auto()

    @property
    def is_about_room(self) -> bool:
        return self in (Topic.HAS_ROOM, Topic.NO_MORE_ROOM)


class Expectation(NamedTuple):
    """This holds no live value, so it can be asked again of a later instant."""

    topic: Topic
    node: str = ""
    # These are label keys, resources or one taint. No label keys means all of them.
    details: tuple[str, ...] = ()


class Shape(NamedTuple):
    """Expectations of one shape can share a probe."""

    topic: Topic
    is_accepted: bool
    tolerations: tuple[Toleration, ...] = _EVERY_TAINT
    requests: tuple[tuple[str, int], ...] = ()


class Expectations:
    """The expectations at one instant of the cluster."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._free: dict[str, dict[str, int] | None] = {}

    def about_node(self, name: str) -> Iterator[Expectation]:
        if node := self.cluster.nodes.get(name):
            yield Expectation(Topic.NO_OTHER_TAINT, name)
            yield from (Expectation(Topic.HAS_TAINT, name, (str(taint),)) for taint in _repelling(node))
            yield Expectation(Topic.LABELS, name)

    def about_room(self, name: str, *, in_full: bool = True) -> Iterator[Expectation]:
        """Many nodes have equal CPU free, and so share a probe. Few have equal memory too."""
        if node := self.cluster.nodes.get(name):
            devices = (name for name in node.allocatable if "/" in name and "kubernetes.io/" not in name)
            yield from (Expectation(Topic.HAS_ROOM, name, (device,)) for device in devices)
            needs_memory = in_full or name in self._with_moves_of_no_cpu
            yield Expectation(Topic.HAS_ROOM, name, _CPU_AND_MEMORY if needs_memory else ("cpu",))
            # A profile may ignore a device, but never CPU.
            yield Expectation(Topic.NO_MORE_ROOM, name, ("cpu",))

    def shape(self, expectation: Expectation) -> Shape | None:
        """None means that the expectation does not apply now."""
        topic, name, details = expectation
        node = self.cluster.nodes.get(name)
        if self.cluster.is_unreadable("Node", name):
            return None
        if topic in (Topic.COUNT, Topic.CACHED):
            return Shape(topic, is_accepted=node is not None)
        if node is None:
            return None
        if topic is Topic.LABELS:
            return Shape(topic, is_accepted=True) if self.label_keys(expectation) else None
        if topic.is_about_room:
            return self._room_shape(expectation)
        taints = _repelling(node)
        tolerated = [taint for taint in taints if str(taint) not in details]
        if details and len(tolerated) == len(taints):
            return None
        tolerations = (Toleration(taint.key, "Equal", taint.value, taint.effect) for taint in tolerated)
        return Shape(topic, topic is Topic.NO_OTHER_TAINT, (*_ADDED_BY_ADMISSION, *tolerations))

    def question(self, shape: Shape, expectations: Sequence[Expectation]) -> Question:
        nodes = {
            expectation.node: tuple(self._requirements(expectation))
            for expectation in expectations
            if expectation.node
        }
        names_are_gone = shape.topic in (Topic.COUNT, Topic.CACHED) and not shape.is_accepted
        return Question(nodes, shape.tolerations, dict(shape.requests), names_are_gone)

    def label_keys(self, expectation: Expectation) -> tuple[str, ...]:
        if expectation.topic is not Topic.LABELS or expectation.details:
            return expectation.details if expectation.topic is Topic.LABELS else ()
        labels = self.cluster.nodes[expectation.node].labels
        # A label that the node has lost can only be asked for by name.
        removed = reversed(list(self.cluster.history.relabels.get(expectation.node, ())))
        absent = [key for key in dict.fromkeys((*removed, *self._likely_keys)) if key not in labels]
        return (*labels, *absent[:_MOST_ABSENT_LABELS])

    def facts(self, expectation: Expectation) -> tuple[Fact, ...]:
        topic, name, details = expectation
        if topic is Topic.COUNT:
            return (Fact(Subject.COUNT, "nodes"),)
        if topic.is_about_room:
            return (*_parts(name, "identity", "allocatable"), Fact(Subject.PODS_ON_NODE, name))
        if topic is Topic.LABELS:
            return (
                _parts(name, "identity", *(f"label {key}" for key in details))
                if details
                else _parts(name, "")
            )
        return _parts(name, "identity") if topic is Topic.CACHED else _parts(name, "identity", "taints")

    def free(self, name: str) -> dict[str, int] | None:
        """None means that a sound scheduler may reckon the node's room otherwise than we do."""
        if name not in self._free:
            pods = self.cluster.pods_by_node.get(name, ())
            is_unsure = name in self._nominated or any(
                has_unsure_requests(pod) or pod.spec.older_requests or pod.spec.resizing for pod in pods
            )
            free = minus(self.cluster.nodes[name].allocatable, total(pod.spec.requests for pod in pods))
            self._free[name] = None if is_unsure or free.get("pods", 0) < 1 else free
        return self._free[name]

    def _room_shape(self, expectation: Expectation) -> Shape | None:
        if (free := self.free(expectation.node)) is None:
            return None
        if expectation.topic is Topic.NO_MORE_ROOM:
            return Shape(expectation.topic, False, requests=(("cpu", max(free.get("cpu", 0), 0) + 1),))
        amounts = {
            detail: free.get(detail, 0) - _MEMORY_ROUNDING * (detail == "memory")
            for detail in expectation.details
        }
        requests = tuple(item for item in amounts.items() if item[1] > 0)
        return Shape(expectation.topic, True, requests=requests) if requests else None

    def _requirements(self, expectation: Expectation) -> Iterator[Requirement]:
        for key in self.label_keys(expectation):
            value = self.cluster.nodes[expectation.node].labels.get(key)
            yield Requirement(key, "DoesNotExist") if value is None else Requirement(key, "In", (value,))

    @cached_property
    def _with_moves_of_no_cpu(self) -> set[str]:
        return {move.node for move in self.cluster.history.room_changes if "cpu" not in move.requests}

    @cached_property
    def _nominated(self) -> set[str]:
        return {pod.status.nominated for pod in self.cluster.pods.values()}

    @cached_property
    def _likely_keys(self) -> list[str]:
        """The keys that most nodes have. They come from nodes, since any tenant can make up a selector."""
        uses = Counter(key for node in self.cluster.nodes.values() for key in node.labels)
        return [key for key, nodes in uses.most_common(200) if nodes < len(self.cluster.nodes)]


def _repelling(node: Node) -> list[Taint]:
    cordon = [CORDON] if node.cordoned else []
    taints = {str(taint): taint for taint in (*node.taints, *cordon) if taint.repels}
    return [
        taint for taint in taints.values() if not any(one.tolerates(taint) for one in _ADDED_BY_ADMISSION)
    ]


def _parts(node: str, *parts: str) -> tuple[Fact, ...]:
    return tuple(Fact(Subject.NODE, node, part) for part in parts)
