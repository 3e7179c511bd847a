"""Finds a scheduler's pods, its leader and its relay.

Anyone who can create a pod can give it a label, so only pods in trusted namespaces count.
"""

import os
import socket
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

import msgspec

from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import LEASES
from schedrift.cluster.decode.wire import Wire, seconds
from schedrift.framework import Integration, Lease, SchedulerIntegration
from schedrift.model import RELAY_LABEL, Cluster, Pod, Problem, Selector
from schedrift.sources.config import InstanceConfig
from schedrift.text.nesting import decode_json

_STARTING_SECONDS = 120


class _LeaseSpec(Wire):
    holder_identity: str | None = None
    acquire_time: datetime | None = None


class _Lease(Wire):
    spec: _LeaseSpec = msgspec.field(default_factory=_LeaseSpec)


def is_running(pod: Pod) -> bool:
    return bool(pod.component and pod.component.running) and not pod.command.stopped


def labelled_pods(pods: Iterable[Pod], system: Integration) -> list[Pod]:
    return [pod for pod in pods if system.conventions.is_component(pod.labels) and not pod.status.finished]


def replicas(pods: Iterable[Pod], config: InstanceConfig, trusted: Collection[str]) -> list[Pod]:
    """Of several shards, an instance follows the first."""
    return next(iter(shards(pods, config, trusted).values()), [])


def shards(
    pods: Iterable[Pod], config: InstanceConfig, trusted: Collection[str]
) -> dict[Selector, list[Pod]]:
    """The instance's pods, by the partition of the nodes that they hold."""
    selector, namespaces = Selector.parse(config.pod_selector), _namespaces(config, trusted)
    by_partition = defaultdict(list)
    for pod in labelled_pods(pods, config.integration):
        if pod.namespace in namespaces and selector.matches(pod.labels):
            by_partition[config.integration.scope(pod.command)[0].partition].append(pod)
    return {partition: by_partition[partition] for partition in sorted(by_partition)}


async def leader(api: Api | None, pods: Sequence[Pod], system: SchedulerIntegration) -> Pod:
    running = [pod for pod in pods if is_running(pod)]
    staying = [pod for pod in running if not pod.status.terminating]
    if not running:
        raise Problem(f"no pod of {system.name} is running")
    leases = {system.lease(pod.command, pod.namespace) for pod in running}
    if api and len(leases) == 1 and (lease := leases.pop()):
        raw = await api.find(LEASES.path(f"{lease.namespace}/{lease.name}"))
        holder = raw and msgspec.json.decode(raw, type=_Lease).spec.holder_identity
        if holder:
            host = holder.rpartition("_")[0] or holder
            # On the host's network, a pod has its node's host name.
            held = [pod for pod in running if pod.name == host] or [
                pod for pod in running if _is_host(pod.node, host)
            ]
            if len(held) != 1:
                raise Problem(
                    f"the Lease {lease.namespace}/{lease.name} is held by {host}, which is not a running pod"
                )
            return held[0]
    if len(staying) != 1:
        raise Problem(f"{len(staying)} pods of {system.name} run with no one leader: name each in --config")
    return staying[0]


async def acquired(api: Api, lease: Lease) -> float:
    """When the Lease's holder took the lead, or 0 if there is none."""
    raw = await api.find(LEASES.path(f"{lease.namespace}/{lease.name}"))
    return (seconds(decode_json(raw, _Lease).spec.acquire_time) or 0) if raw else 0


def own_pod(pods: Sequence[Pod]) -> Pod | None:
    """The pod whose process we can see: we are its sidecar, or we share its node."""
    running = [pod for pod in pods if is_running(pod)]
    host, node = socket.gethostname(), os.environ.get("NODE_NAME")
    found = [pod for pod in running if pod.name == host] or [
        pod for pod in running if node in (None, pod.node)
    ]
    return found[0] if len(found) == 1 else None


def relay_of(
    leader_pod: Pod, pods: Iterable[Pod], config: InstanceConfig, trusted: Collection[str]
) -> Pod | None:
    if leader_pod.component and leader_pod.component.relay:
        return leader_pod
    for pod in pods:
        relay = pod.component and pod.component.running and pod.component.relay
        if (
            relay
            and pod.namespace in trusted
            and pod.labels.get(RELAY_LABEL) == config.system
            and not pod.status.terminating
        ):
            way, _, target = relay.last(config.system).partition(":")
            beside = way == "process" and pod.node == leader_pod.node
            # Relays of one system differ in the shard that they follow.
            stated = relay.last(f"{config.system}.pod-selector")
            follows = stated == config.pod_selector or bool(stated and _selects(stated, leader_pod))
            has_target = target in ("", leader_pod.key)
            is_its_own = has_target and (way == "exec" or (way == "portforward" and follows))
            if beside or is_its_own:
                return pod
    return None


def starting_relay(
    cluster: Cluster, config: InstanceConfig, schedulers: Sequence[Pod], trusted: Collection[str]
) -> Pod | None:
    """A relay of the system that does not run yet, or may not be listening yet."""
    for pod in cluster.component_pods:
        relay = pod.component.relay if pod.component and pod.namespace in trusted else None
        is_its_own = pod.labels.get(RELAY_LABEL) == config.system or pod in schedulers
        if relay and is_its_own and not (pod.status.terminating or pod.status.finished):
            since = relay.started if relay.started and not relay.restarts else pod.created
            if since and cluster.now and not cluster.is_saved and cluster.now - since < _STARTING_SECONDS:
                return pod
    return None


def _selects(selector: str, pod: Pod) -> bool:
    try:
        return Selector.parse(selector).matches(pod.labels)
    except Problem:
        return False


def _namespaces(config: InstanceConfig, trusted: Collection[str]) -> Collection[str]:
    return [config.namespace] if config.namespace else trusted


def _is_host(node: str, host: str) -> bool:
    return (
        node.lower() == host.lower()
        or host.lower().partition(".")[0] == node
        or node.partition(".")[0] == host
    )
