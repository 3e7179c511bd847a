"""Resource claims that stay allocated for pods that are gone."""

from collections.abc import Hashable, Iterator
from itertools import islice

from schedrift.fit import Snapshot
from schedrift.fit.devices.claims import is_gone
from schedrift.model import DEFAULT_SCHEDULER, Cluster, ConfirmationRule, Fact, Finding, Kind, Subject, kinds
from schedrift.model.devices import Allocation, ResourceClaim
from schedrift.model.words import count, kubectl, some
from schedrift.scheduling import SchedulersByName

_MOST_PODS_TRIED = 200
_RELEASE = '{"status":{"allocation":null,"devices":null,"reservedFor":null}}'


def check(snapshot: Snapshot, schedulers: SchedulersByName) -> Iterator[Finding]:
    cluster = snapshot.cluster
    orphans = {
        key: (claim, claim.allocation)
        for key, claim in (cluster.resource_claims or {}).items()
        if claim.allocation and claim.reserved_for and _is_orphaned(key, claim, cluster)
    }
    consumers: set[Hashable] = {uid for claim, _ in orphans.values() for _, uid in claim.reserved_for}
    blocked = _blocked(consumers, snapshot, schedulers) if orphans else {}
    for key, (claim, allocation) in orphans.items():
        nodes = snapshot.nodes.named([allocation.node]) if allocation.node else -1
        pods = (pod for pod, fits in blocked.items() if fits & nodes and allocation.devices)
        yield _finding(key, claim, allocation, tuple(sorted(pods)))


def _is_orphaned(key: str, claim: ResourceClaim, cluster: Cluster) -> bool:
    return all(is_gone(consumer, key.partition("/")[0], cluster) for consumer in claim.reserved_for)


def _blocked(consumers: set[Hashable], snapshot: Snapshot, schedulers: SchedulersByName) -> dict[str, int]:
    """The pods that fit nowhere, with the nodes that they would fit without those consumers."""
    cluster = snapshot.cluster
    with_devices = (pod for pod in cluster.pending if cluster.needs_devices(pod) and not pod.spec.gates)
    pods = islice(with_devices, _MOST_PODS_TRIED)
    refused = [pod for pod in pods if schedulers.verdict(pod, snapshot).reason]
    with snapshot.devices.ledger.without(consumers):
        return {pod.key: schedulers.verdict(pod, snapshot).fits for pod in refused}


def _finding(key: str, claim: ResourceClaim, allocation: Allocation, blocks: tuple[str, ...]) -> Finding:
    namespace, name = key.split("/")
    pods = [f"{namespace}/{pod}" for pod, _ in claim.reserved_for]
    where = f" on {allocation.node}" if allocation.node else ""
    release = kubectl(
        "patch",
        "resourceclaim",
        "-n",
        namespace,
        name,
        "--subresource=status",
        "--type=merge",
        "-p",
        _RELEASE,
    )
    return Finding(
        kind=Kind.CLAIM_ORPHAN,
        scheduler=DEFAULT_SCHEDULER,
        object_kind="ResourceClaim",
        object=key,
        node=allocation.node,
        live={"devices": ["/".join(device) for device in allocation.devices], "reserved_for": pods},
        message=f"The resource claim {key} holds {count(len(allocation.devices), 'device')}{where} "
        f"for {some(pods)}, which no longer {'runs' if len(pods) == 1 else 'run'}.",
        remedy="kube-controller-manager should have released it, so see whether that runs. "
        f"To release it now: {release}.",
        blocks=blocks,
        basis=ConfirmationRule(
            unchanged_throughout=(
                Fact(Subject.OBJECT, f"{kinds.RESOURCE_CLAIM} {key}"),
                *(Fact(Subject.POD, pod) for pod in pods),
            ),
        ),
    )
