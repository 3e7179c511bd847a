"""Each node against the sum of what its pods request."""

from collections.abc import Iterator

from schedrift.model.cluster import Cluster
from schedrift.model.finding import Basis, Fact, Finding, Kind, Subject
from schedrift.model.resources import in_base_units, minus, number, total
from schedrift.model.words import kubectl

# Volcano's shared devices are counted by its own plugins, not against the node's allocatable amount.
_SHARED_DEVICES = "volcano.sh/"


def check(cluster: Cluster) -> Iterator[Finding]:
    listed = {
        resource for node in cluster.nodes.values() for resource in (*node.allocatable, *node.withdrawn)
    }
    for name, free in cluster.free.items():
        if min(free.values(), default=0) >= 0:
            continue
        allocatable, elastic = cluster.nodes[name].allocatable, cluster.nodes[name].oversubscribed
        # A resize that the kubelet has deferred is counted by the scheduler, but uses nothing yet.
        residents = cluster.residents.get(name, ())
        pods = [pod for pod in residents if not (pod.spec.resizing or pod.status.terminating)]
        requested = total(pod.spec.requests for pod in pods)
        over = [
            resource
            for resource, excess in minus(requested, allocatable).items()
            if excess > 0 and resource in requested.keys() - elastic and _comes_from_nodes(resource, listed)
        ]
        if not over:
            continue
        users = (pod for pod in pods if any(resource in pod.spec.requests for resource in over))
        newest = max(users, key=lambda pod: (pod.bound or pod.created or 0, pod.key))
        amounts = {resource: (requested[resource], allocatable.get(resource, 0)) for resource in over}
        words = (
            f"{each} {number(each, used)} of {number(each, has)}" for each, (used, has) in amounts.items()
        )
        yield Finding(
            kind=Kind.NODE_OVERCOMMITTED,
            scheduler=newest.spec.scheduler,
            object_kind="Node",
            object=name,
            node=name,
            message=f"The pods on {name} request more than it offers: {'; '.join(words)}.",
            live={
                resource: {
                    "requested": in_base_units(resource, used),
                    "allocatable": in_base_units(resource, has),
                }
                for resource, (used, has) in amounts.items()
            },
            remedy=f"See whether it lost devices ({kubectl('describe', 'node', name)}), "
            f"or move {newest.key}.",
            basis=Basis(verified=(Fact(Subject.NODE, name), Fact(Subject.RESIDENTS, name))),
        )


def _comes_from_nodes(resource: str, listed: set[str]) -> bool:
    """An extended resource that no node lists, such as a share of GPU memory, is an extender's to count."""
    if resource.startswith(_SHARED_DEVICES):
        return False
    return resource in listed or "/" not in resource or resource.endswith("/gpu")
