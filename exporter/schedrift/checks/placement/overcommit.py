"""Each node against the sum of what its pods request."""

from collections.abc import Iterator

from schedrift.model import Cluster, ConfirmationRule, Fact, Finding, Kind, Pod, Subject
from schedrift.model.resources import in_base_units, number, total
from schedrift.model.words import kubectl


def check(cluster: Cluster, shared_devices: tuple[str, ...]) -> Iterator[Finding]:
    """Resources whose names begin as `shared_devices` are not counted against a node's allocatable amount."""
    listed = {
        resource for node in cluster.nodes.values() for resource in (*node.allocatable, *node.withdrawn)
    }
    for name, free in cluster.free.items():
        short = (resource for resource, amount in free.items() if amount < 0)
        if all(cluster.is_served_by_claims(resource, cluster.nodes[name]) for resource in short):
            continue
        allocatable, elastic = cluster.nodes[name].allocatable, cluster.nodes[name].oversubscribed
        # A resize that the kubelet has deferred is counted by the scheduler, but uses nothing yet.
        pods_by_node = cluster.pods_by_node.get(name, ())
        pods = [pod for pod in pods_by_node if not (pod.spec.resizing or pod.status.terminating)]
        requested = total(pod.spec.admitted_requests or pod.spec.requests for pod in pods)
        counted = (
            resource for resource in requested.keys() - elastic if not resource.startswith(shared_devices)
        )
        short = (resource for resource in counted if requested[resource] > allocatable.get(resource, 0))
        own = (resource for resource in short if not _is_from_claims(resource, name, pods, cluster))
        over = sorted(resource for resource in own if _comes_from_nodes(resource, listed))
        if not over:
            continue
        users = (pod for pod in pods if any(resource in pod.spec.requests for resource in over))
        newest = max(users, key=lambda pod: (pod.bound or pod.created or 0, pod.key))
        amounts = {resource: (requested[resource], allocatable.get(resource, 0)) for resource in over}
        words = (
            f"{resource} {number(resource, used)} of {number(resource, has)}"
            for resource, (used, has) in amounts.items()
        )
        yield Finding.of_node(
            Kind.NODE_OVERCOMMITTED,
            newest.spec.scheduler,
            name,
            message=f"The pods on {name} request more than it offers: {'; '.join(words)}.",
            live={
                resource: {
                    "requested": in_base_units(resource, used),
                    "allocatable": in_base_units(resource, has),
                }
                for resource, (used, has) in amounts.items()
            },
            remedy=f"See whether the node lost devices ({kubectl('describe', 'node', name)}), "
            f"or move {newest.key}.",
            basis=ConfirmationRule(verified=(Fact(Subject.NODE, name), Fact(Subject.PODS_ON_NODE, name))),
        )


def _is_from_claims(resource: str, node: str, pods: list[Pod], cluster: Cluster) -> bool:
    """A pod's status tells even where the device classes cannot be read."""
    return cluster.is_served_by_claims(resource, cluster.nodes[node]) or (
        "/" in resource
        and any(pod.status.has_extended_claim and resource in pod.spec.requests for pod in pods)
    )


def _comes_from_nodes(resource: str, listed: set[str]) -> bool:
    """An extended resource that no node lists, such as a share of GPU memory, is an extender's to count."""
    return resource in listed or "/" not in resource or resource.endswith("/gpu")
