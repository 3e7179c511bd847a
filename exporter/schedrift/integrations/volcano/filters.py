"""Volcano's reasons to refuse a node, beyond Kubernetes' own."""

from collections.abc import Iterator

from schedrift.fit import FailedFilter, Snapshot
from schedrift.fit.rules.node_resources_fit import lack_of, overcommitted
from schedrift.integrations.volcano import shared_gpus
from schedrift.model import Pod, Reason


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[FailedFilter]:
    requests = pod.spec.requests
    # Volcano refuses an overcommitted node even to a pod that asks for none of what it lacks.
    for resource in ("cpu", "memory") if len(requests) > 1 else ():
        if resource not in requests and f"Insufficient {resource}" not in pod.refusal_message:
            yield FailedFilter(Reason.RESOURCES, overcommitted(resource, snapshot))
    # Volcano wants an extended resource among the node's own, though a device class could serve it.
    for resource in snapshot.cluster.class_resources.keys() & requests.keys():
        yield FailedFilter(Reason.RESOURCES, lack_of(resource, requests[resource], pod, snapshot))
    if pod.spec.marks:
        rejections = shared_gpus.rejections(pod, snapshot)
        yield from (FailedFilter(Reason.DEVICES, rejection) for rejection in rejections)
