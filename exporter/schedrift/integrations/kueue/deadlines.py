"""For how long a Workload can hold its quota. Kueue frees that once its owner has failed at its deadline."""

from msgspec import field

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.integrations.kueue.workloads import GROUP, Workload
from schedrift.model import BatchJob, Cluster, GroupKind


class _Spec(Wire):
    active_deadline_seconds: int | None = None
    run_policy: "_Spec | None" = None


class _OwnerObject(Wire):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)

    def value(self) -> str | BatchJob:
        uid, deadline = self.metadata.uid, (self.spec.run_policy or self.spec).active_deadline_seconds
        return uid if deadline is None else BatchJob(uid, deadline=deadline)


# An MPIJob is left out: its deadline counts only from the start of its launcher.
OWNERS = tuple(
    CustomResource(group, kind, f"{kind.lower()}s", (version,), wire=_OwnerObject).only_beside(GROUP)
    for group, version, kind in (
        ("kubeflow.org", "v1", "PyTorchJob"),
        ("trainer.kubeflow.org", "v1alpha1", "TrainJob"),
        ("ray.io", "v1", "RayJob"),
    )
)


def longest_run(workload: Workload, namespace: str, cluster: Cluster) -> int | None:
    """In seconds from its admission, with the grace period of its pods."""
    limits = [workload.deadline]
    for owner in workload.owners[:1] if not workload.owners[1:] else ():
        kind, key = GroupKind(owner.group, owner.kind), f"{namespace}/{owner.name}"
        found = cluster.custom_objects.get(kind, {}).get(key)
        if isinstance(found, BatchJob) and found.uid == owner.uid:
            limits.append(found.deadline)
    stated = [limit for limit in limits if limit is not None]
    return min(stated) + max((one.spec.grace for one in workload.pod_sets), default=0) if stated else None
