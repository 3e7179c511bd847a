"""Whether Cluster Autoscaler adds a node for a pod. Only its Events tell whether a group's nodes suit."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property

from schedrift.cluster.api_resources import Events
from schedrift.integrations.cluster_autoscaler.status import NodeGroup, Status
from schedrift.model import Cluster, Event, Pod, kinds
from schedrift.model.words import duration, quoted, some
from schedrift.scheduling import Provisioning, Scheduler

TRIGGERED, NOT_TRIGGERED = Events.of("TriggeredScaleUp"), Events.of("NotTriggerScaleUp")

_NAME = "Cluster Autoscaler"
# It writes its status every 10 seconds, and repeats an Event every 5 minutes.
_STALE_STATUS_SECONDS, _STALE_EVENT_SECONDS = 600, 900
_LEAST_PRIORITY = -10
_GROWN = re.compile(r"\{(\S+) \d+->\d+")
# Each item counts the groups that were refused for one reason.
_ITEM = re.compile(r"(?:: |, )(\d{1,6}) (.+?)(?=, \d+ |$)")
_NOT_TRIED = re.compile("max node group size|in backoff|not ready for scale-up")
_LIMITED = re.compile("max total nodes|exceeded quota|max cluster")


class Provisioner:
    def __init__(self, cluster: Cluster, autoscaler: Scheduler) -> None:
        self._cluster, self._is_unread = cluster, bool(autoscaler.config_problem)
        self._status = autoscaler.config if isinstance(autoscaler.config, Status) else None

    def __call__(self, pod: Pod) -> Provisioning | None:
        if pod.spec.per_node:
            return None
        if self._status:
            return next(self._prospects(pod, self._status))
        if event := self._latest(pod):
            return Provisioning(f"{_NAME}, whose status could not be read, said: {quoted(event.message)}")
        # The audit has a note on this, which each pod need not repeat.
        return Provisioning("") if self._is_unread else None

    def _prospects(self, pod: Pod, status: Status) -> Iterator[Provisioning]:
        """The first counts."""
        event = self._latest(pod)
        growing = [group for group in status.groups if group.scale_up == "InProgress"]
        with_room = [group for group in status.groups if group.target < group.max_size]
        if status.written and self._cluster.is_past(status.written + _STALE_STATUS_SECONDS + 1):
            age = self._cluster.read_clock() - status.written
            yield Provisioning(f"{_NAME} has written no status for {duration(age)}, so it may be down")
        if not status.groups:
            yield Provisioning(f"{_NAME} lists no node group yet")
        if coming := [group for group in growing if event and group.name in _GROWN.findall(event.message)]:
            yield Provisioning(
                f"{_NAME} is adding a node for it to {_named(coming)}",
                f"wait for the new node of {_named(coming)}",
            )
        if not (with_room or growing):
            yield Provisioning(
                f"{_NAME} adds no node, since each node group is at its maximum: {_sizes(status.groups)}",
                "raise the maximum of a node group whose nodes suit it",
                is_possible=False,
            )
        if not status.is_healthy:
            yield Provisioning(f"{_NAME} adds no node for as long as too many nodes are not ready")
        if _shape(pod) not in self._refused:
            unseen = f"{_NAME} could grow {_named(with_room or growing)}, but cannot see it"
            yield Provisioning(f"{unseen}: it has no pod that a scheduler has refused", needs_pods=True)
        if pod.spec.priority < _LEAST_PRIORITY:
            yield Provisioning(f"by default, {_NAME} adds no node for a priority below {_LEAST_PRIORITY}")
        yield from self._refusals(event.message, with_room, status) if event and not growing else ()
        if growing:
            yield Provisioning(f"{_NAME} is adding nodes to {_named(growing)}, which may suit it")
        resting = [group for group in with_room if group.scale_up == "Backoff" or not group.is_healthy]
        if resting:
            errors = some({group.error for group in resting if group.error}, 1)
            pause = f"{_NAME} has stopped growing {_named(resting)} for now, since that has failed"
            yield Provisioning(pause + f": {quoted(errors)}" * bool(errors))
        yield Provisioning(f"{_NAME} could grow {_named(with_room)}, if such a node suits it")

    def _refusals(self, message: str, with_room: list[NodeGroup], status: Status) -> Iterator[Provisioning]:
        """The Event counts groups and names none, so it must count all that have room to prove anything."""
        if _LIMITED.search(message):
            yield Provisioning(f"{_NAME} has reached a limit of the cluster, and said: {quoted(message)}")
        misfits = {
            reason: int(number) for number, reason in _ITEM.findall(message) if not _NOT_TRIED.search(reason)
        }
        if sum(misfits.values()) < len(with_room):
            return
        reasons = some(misfits)[:300]
        words = f"{_NAME} adds no node, since those of {_named(with_room)} would not suit it: {reasons}"
        ways = ["add a node group whose nodes suit it"]
        if full := [group for group in status.groups if group not in with_room]:
            words += f"; the other groups are at their maximum: {_sizes(full)}"
            ways.insert(0, f"raise the maximum of {_named(full)} if its nodes suit it")
        if empty := [group for group in with_room if not group.target]:
            # With no node to go by, it uses a template that it keeps from its start.
            wrong = f"if a node of {_named(empty)} would suit it, the autoscaler's template is wrong"
            ways.append(f"{wrong}: restart the autoscaler, or start one such node yourself")
        yield Provisioning(words, ", or ".join(ways), is_possible=False)

    def _latest(self, pod: Pod) -> Event | None:
        return self._events.get(_shape(pod))

    @cached_property
    def _refused(self) -> set[Hashable]:
        pods = (pod for pod in self._cluster.pending if pod.status.refusal)
        return {
            _shape(pod) for pod in pods if pod.status.refusal and pod.status.refusal.reason == "Unschedulable"
        }

    @cached_property
    def _events(self) -> Mapping[Hashable, Event]:
        """The latest Event on any waiting pod of each shape."""
        cluster, latest = self._cluster, {}
        events = (
            event for source in (NOT_TRIGGERED, TRIGGERED) for event in source.about(kinds.POD, cluster)
        )
        for event in sorted(events, key=lambda event: event.at):
            pod, is_fresh = cluster.pods.get(event.key), not cluster.is_past(event.at + _STALE_EVENT_SECONDS)
            if pod and pod.is_pending and pod.uid == event.uid and is_fresh:
                latest[_shape(pod)] = event
        return latest


def _shape(pod: Pod) -> Hashable:
    """A sample has no name, so it is matched with the pods of its namespace that ask the same of a node."""
    spec = pod.spec
    rules = (
        spec.node_selector,
        spec.node_terms,
        spec.tolerations,
        spec.affinity,
        spec.anti_affinity,
        spec.spread,
    )
    return pod.namespace, spec.requests, spec.claims, rules


def _named(groups: Iterable[NodeGroup]) -> str:
    names = [group.name for group in groups]
    return f"the node group{'s' * (len(names) > 1)} {some(names)}"


def _sizes(groups: Iterable[NodeGroup]) -> str:
    return some([f"{group.name} has {group.target} of {group.max_size}" for group in groups])
