"""KAI's snapshot, read an object at a time. It holds the data of every ConfigMap, which is passed over."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from schedrift.cluster.api_resources import NODES, PODS, ApiResource
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decoder import Decoder
from schedrift.integrations.kai.resources import BIND_REQUESTS
from schedrift.integrations.kai.settings import HIERARCHY, NAME, POOL_KEY, POOL_LABEL, POOL_VALUE, RESTRICTS
from schedrift.model import Aspect, CachedNode, CachedPod, CacheReport, Command, Node, Problem, Via
from schedrift.model.words import bounded
from schedrift.text.json_cursor import InvalidJson, JsonCursor
from schedrift.text.sniff import WrongFormat
from schedrift.text.stream import Text, check_count

SIGNATURE = r'^\{\s*"(?:config":\s*\{\s*"actions|schedulerParams|rawObjects)"'
_ASPECTS = frozenset(
    {Aspect.NODES, Aspect.LABELS, Aspect.TAINTS, Aspect.ALLOCATABLE, Aspect.PODS, Aspect.QUEUE}
)
_LISTS: dict[str, ApiResource] = {"pods": PODS, "nodes": NODES, "bindRequests": BIND_REQUESTS}
# With no conventions, no annotation is read.
_DECODER = Decoder([BIND_REQUESTS], Conventions())


class _Partition(msgspec.Struct):
    key: str = msgspec.field(default=POOL_LABEL, name="NodePoolLabelKey")
    value: str = msgspec.field(default="", name="NodePoolLabelValue")


class _Parameters(msgspec.Struct, rename="camel"):
    scheduler_name: str = NAME
    partition_params: _Partition | None = None
    # KAI leaves out a switch that is off.
    restrict_scheduling_nodes: bool = False
    full_hierarchy_fairness: bool = False

    def command(self) -> Command:
        partition = self.partition_params or _Partition()
        flags = {"scheduler-name": self.scheduler_name, POOL_KEY: partition.key, POOL_VALUE: partition.value}
        flags |= {
            RESTRICTS: str(self.restrict_scheduling_nodes),
            HIERARCHY: str(self.full_hierarchy_fairness),
        }
        return Command(settings=tuple((name, bounded(value)) for name, value in flags.items()))


def parse(text: Text) -> CacheReport:
    if not text.head.startswith("{"):
        raise WrongFormat("is not KAI's snapshot")
    try:
        return _Reader(JsonCursor(text)).report()
    except InvalidJson:
        raise Problem("is not valid JSON") from None  # The place of the fault could be in a ConfigMap.
    except (ValueError, RecursionError) as error:
        raise Problem(f"is not a valid snapshot of KAI: {bounded(str(error))}") from None


class _Reader:
    def __init__(self, cursor: JsonCursor) -> None:
        self._cursor, self._seen = cursor, set[str]()
        self._parameters = _Parameters(full_hierarchy_fairness=True)
        self._pods: dict[str, list[CachedPod]] = defaultdict(list)
        self._nodes: list[Node] = []
        self._unreadable: set[str] = set()
        self._requested_nodes: dict[str, str] = {}
        self._own: set[str] = set()

    def report(self) -> CacheReport:
        cursor = self._cursor
        for name in cursor.members():
            self._seen.add(name)
            if name == "schedulerParams":
                self._parameters = msgspec.convert(cursor.value(), _Parameters)
            elif name == "rawObjects" and cursor.peek() == "{":
                self._read_objects()
            else:
                cursor.skip()
        if not {"pods", "nodes"} <= self._seen:
            raise WrongFormat("is not KAI's snapshot")
        names, queue = {node.name for node in self._nodes}, []
        for pod in self._pods.pop("", ()):
            if (node := self._requested_nodes.get(pod.key)) in names:
                self._pods[node].append(msgspec.structs.replace(pod, binding=True))
            elif pod.key in self._own:
                queue.append(pod)
        return CacheReport(
            Via.JSON,
            _ASPECTS,
            {node.name: self._cached(node) for node in self._nodes if node.name not in self._unreadable},
            tuple(queue),
            # The snapshot has the pods of every shard, but only the nodes of its own.
            hides_placeholders=True,
            unsure_nodes=frozenset(self._unreadable),
            command=self._parameters.command(),
        )

    def _read_objects(self) -> None:
        for name in self._cursor.members():
            self._seen.add(name)
            if name not in _LISTS or self._cursor.peek() != "[":
                self._cursor.skip()
                continue
            for key, value, problem in self._objects(_LISTS[name]):
                if name == "pods":
                    self._add_pod(value)
                elif name == "nodes":
                    self._nodes.append(value)
                    self._unreadable.update([key] if problem else [])
                elif value and not value.has_failed_for_good:
                    self._requested_nodes[key] = value.node

    def _add_pod(self, pod: Any) -> None:
        if pod.status.finished or pod.status.probe:
            return
        self._pods[pod.node].append(CachedPod(pod.key, pod.uid, pod.spec.requests))
        # Before its parameters are read, any scheduler's pod may be its own.
        if not pod.node and (
            pod.spec.scheduler == self._parameters.scheduler_name or "schedulerParams" not in self._seen
        ):
            self._own.add(pod.key)

    def _objects(self, resource: ApiResource) -> Iterator[tuple[str, Any, str]]:
        for number, _ in enumerate(self._cursor.elements()):
            check_count(number)
            key, _, value, problem = _DECODER.decode(resource, msgspec.json.encode(self._cursor.value()))
            yield key, value, problem

    def _cached(self, node: Node) -> CachedNode:
        pods = tuple(self._pods.pop(node.name, ()))
        return CachedNode(
            node.name,
            labels=node.labels,
            taints=node.taints,
            cordoned=node.cordoned,
            allocatable=node.allocatable,
            pods=pods,
        )
