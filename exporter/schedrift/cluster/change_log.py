"""When each fact last changed, and in which order binds and relabellings came."""

from collections.abc import Iterator
from typing import Any

from schedrift.clock import Clock
from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.informer import Change
from schedrift.model import ANY_EVENT, DEFAULT_SCHEDULER, Fact, History, Node, Pod, Subject


def compared(item: Node | Pod | None) -> object:
    """The part of an object that a cache can have wrong."""
    if isinstance(item, Pod):
        return item.uid, item.node, item.spec.requests, item.status.finished
    return item and (item.created, item.labels, item.taints, item.cordoned, item.allocatable, item.ready)


class ChangeLog:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._changed: dict[Fact, float] = {}
        self._binds: dict[str, int] = {}
        self._relabels: dict[str, dict[str, int]] = {}

    def changed_since(self, fact: Fact, when: float) -> bool:
        return self._changed.get(fact, float("-inf")) > when

    def history(self) -> History:
        return History(dict(self._binds), dict(self._relabels))

    def forget_before(self, when: float) -> None:
        self._changed = {fact: changed for fact, changed in self._changed.items() if changed >= when}

    def note_node(self, change: Change) -> None:
        name, old, new = change.key, change.old, change.new
        self._touch(Fact(Subject.NODE, name, ANY_EVENT))
        if compared(old) != compared(new):
            self._touch(*(Fact(Subject.NODE, name, part) for part in ("", *changed_parts(old, new))))
        if old is None or new is None:
            self._touch(Fact(Subject.COUNT, "nodes"))
            self._relabels.pop(name, None)
        elif keys := _relabelled(old, new):
            # Labels that come and go under ever new keys must not grow this map without end.
            recent = dict(list(self._relabels.get(name, {}).items())[-100:])
            self._relabels[name] = recent | dict.fromkeys(keys, change.version)

    def note_pod(self, change: Change) -> None:
        key, old, new = change.key, change.old, change.new
        if compared(old) == compared(new):
            self._touch(Fact(Subject.POD, key, ANY_EVENT))
            return
        self._touch(Fact(Subject.POD, key), *_totals_that_count(old), *_totals_that_count(new))
        if not (old and new and old.uid == new.uid):
            self._binds.pop(key, None)
        elif new.node and not (old.node or change.inferred) and new.spec.scheduler != DEFAULT_SCHEDULER:
            self._binds[key] = change.version

    def note_custom_object(self, resource: CustomResource[Any], key: str) -> None:
        self._touch(Fact(Subject.KIND, str(resource.group_kind)), resource.fact(key))

    def _touch(self, *facts: Fact) -> None:
        self._changed.update(dict.fromkeys(facts, self._clock.monotonic()))


def changed_parts(old: Node | None, new: Node | None) -> Iterator[str]:
    if old is None or new is None or (old.created, old.ready) != (new.created, new.ready):
        yield "identity"
        return
    if (old.taints, old.cordoned) != (new.taints, new.cordoned):
        yield "taints"
    if old.allocatable != new.allocatable:
        yield "allocatable"
    yield from (f"label {key}" for key in _relabelled(old, new))


def _relabelled(old: Node, new: Node) -> set[str]:
    return {key for key, _ in old.labels.items() ^ new.labels.items()}


def _totals_that_count(pod: Pod | None) -> Iterator[Fact]:
    if pod and pod.node:
        yield Fact(Subject.PODS_ON_NODE, pod.node)
    if pod:
        yield Fact(Subject.COUNT, "pods" if pod.node else "waiting_pods")
