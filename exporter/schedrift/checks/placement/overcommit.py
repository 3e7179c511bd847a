"""Each node against the sum of what its pods request."""

from collections.abc import Iterator

from schedrift.model import Cluster, ConfirmationRule, Fact, Finding, Kind, Subject
from schedrift.model.resources import in_base_units, number, total
from schedrift.model.words import kubectl


def check(cluster: Cluster, shared_devices: tuple[str, ...]) -> Iterator[Finding]:
    """Resources whose names begin as `shared_devices` are not counted against a node's allocatable amount."""
    listed = {
        resource for node in cluster.nodes.values() for resource in (*node.allocatable, *node.withdrawn)
    }
    for name, free in cluster.free.items():
        if min(free.values(), default=0) >= 0:
            continue
        allocatable, elastic = cluster.nodes[name].allocatable, cluster.nodes[name].oversubscribed
        # A resize that the kubelet has deferred is counted by the scheduler, but uses nothing yet.
        pods_by_node = cluster.pods_by_node.get(name, ())
        pods = [pod for pod in pods_by_node if not (pod.spec.resizing or pod.status.terminating)]
        requested = total(pod.spec.requests for pod in pods)
        counted = (each for each in requested.keys() - elastic if not each.startswith(shared_devices))
        short = (each for each in counted if requested[each] > allocatable.get(each, 0))
        over = sorted(each for each in short if _comes_from_nodes(each, listed))
        if not over:
            continue
        users = (pod for pod in pods if any(resource in pod.spec.requests for resource in over))
        newest = max(users, key=lambda pod: (pod.bound or pod.created or 0, pod.key))
        amounts = {resource: (requested[resource], allocatable.get(resource, 0)) for resource in over}
        words = (
            f"{each} {number(each, used)} of {number(each, has)}" for each, (used, has) in amounts.items()
        )
        yield Finding.of_node(
            Kind.NODE_OVERCOMMITTED,
            newest.spec.scheduler,
            name,
            message=f"The pods on {name} request more than it offers: {'; '.join(words)}.",
            live={
                each: {"requested": in_base_units(each, used), "allocatable": in_base_units(each, has)}
                for each, (used, has) in amounts.items()
            },
            remedy=f"See whether the node lost devices ({kubectl('describe', 'node', name)}), "
            f"or move {newest.key}.",
            basis=ConfirmationRule(verified=(Fact(Subject.NODE, name), Fact(Subject.PODS_ON_NODE, name))),
        )


def _comes_from_nodes(resource: str, listed: set[str]) -> bool:
    """An extended resource that no node lists, such as a share of GPU memory, is an extender's to count."""
    return resource in listed or "/" not in resource or resource.endswith("/gpu")
