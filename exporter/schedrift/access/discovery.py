"""Finds a scheduler's pods, its leader and its relay.

Anyone who can create a pod can give it a label, so only pods in trusted namespaces count.
"""

import os
import socket
from collections.abc import Collection, Iterable, Sequence

import msgspec

from schedrift.access.settings import InstanceSettings
from schedrift.cluster.api import Api
from schedrift.cluster.decode.wire import Wire
from schedrift.model.launch import RELAY_LABEL, Command
from schedrift.model.pod import Pod
from schedrift.model.problem import Problem
from schedrift.model.selectors import Selector
from schedrift.schedulers.system import System


class _LeaseSpec(Wire):
    holder_identity: str | None = None


class _Lease(Wire):
    spec: _LeaseSpec = msgspec.field(default_factory=_LeaseSpec)


def command_of(pod: Pod) -> Command:
    return pod.launch.main if pod.launch and pod.launch.main else Command()


def is_running(pod: Pod) -> bool:
    return bool(pod.launch and pod.launch.running) and not command_of(pod).stopped


def claimants(pods: Iterable[Pod], system: System) -> list[Pod]:
    key, value = system.label
    return [pod for pod in pods if pod.labels.get(key) == value and not pod.status.finished]


def replicas(pods: Iterable[Pod], settings: InstanceSettings, trusted: Collection[str]) -> list[Pod]:
    selector, namespaces = Selector.parse(settings.pod_selector), _namespaces(settings, trusted)
    return [
        pod
        for pod in claimants(pods, settings.of)
        if pod.namespace in namespaces and selector.matches(pod.labels)
    ]


async def leader(api: Api | None, pods: Sequence[Pod], system: System) -> Pod:
    running = [pod for pod in pods if is_running(pod)]
    staying = [pod for pod in running if not pod.status.terminating]
    if not running:
        raise Problem(f"no pod of {system.name} is running")
    leases = {system.lease(command_of(pod), pod.namespace) for pod in running}
    if api and len(leases) == 1 and (lease := leases.pop()):
        raw = await api.find(f"/apis/coordination.k8s.io/v1/namespaces/{lease.namespace}/leases/{lease.name}")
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


def own_pod(pods: Sequence[Pod]) -> Pod | None:
    """The one whose process we can see: we are its sidecar, or we share its node."""
    running = [pod for pod in pods if is_running(pod)]
    host, node = socket.gethostname(), os.environ.get("NODE_NAME")
    found = [pod for pod in running if pod.name == host] or [
        pod for pod in running if node in (None, pod.node)
    ]
    return found[0] if len(found) == 1 else None


def relay_of(
    chief: Pod, pods: Iterable[Pod], settings: InstanceSettings, trusted: Collection[str]
) -> Pod | None:
    if chief.launch and chief.launch.relay:
        return chief
    for pod in pods:
        relay = pod.launch and pod.launch.running and pod.launch.relay
        if (
            relay
            and pod.namespace in trusted
            and pod.labels.get(RELAY_LABEL) == settings.system
            and not pod.status.terminating
        ):
            way, _, target = relay.last(settings.system).partition(":")
            beside = way == "process" and pod.node == chief.node
            if beside or (way == "exec" and target in ("", chief.key)):
                return pod
    return None


def _namespaces(settings: InstanceSettings, trusted: Collection[str]) -> Collection[str]:
    return [settings.namespace] if settings.namespace else trusted


def _is_host(node: str, host: str) -> bool:
    return (
        node.lower() == host.lower()
        or host.lower().partition(".")[0] == node
        or node.partition(".")[0] == host
    )
