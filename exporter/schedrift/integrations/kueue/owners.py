"""The Jobs that own Workloads, and the Workloads that hold quota though their owner is gone."""

import dataclasses
import re
from collections.abc import Iterator
from typing import NamedTuple

from schedrift.cluster import api_resources
from schedrift.cluster.api_resources import PODS
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.job import JobObject
from schedrift.cluster.decode.limits import NAMESPACED_BYTES, within_limits
from schedrift.cluster.decode.pod_template import PodTemplate
from schedrift.cluster.decode.wire import seconds
from schedrift.cluster.inert_pod import inert_pod
from schedrift.integrations.kueue.workloads import QUEUE_LABEL, WORKLOADS, OwnerReference, Workload
from schedrift.model import BatchJob, Cluster, Fact, Subject, share
from schedrift.model.marks import STAND_IN_SCHEDULER
from schedrift.model.resources import NOTHING, times, without_pod_slots

_NAMED_FOR_OWNER = re.compile(r"(.+)/(job|pod)-(.+)-[0-9a-f]{5}")


class _QueuedJob(JobObject):
    def value(self) -> str | BatchJob:
        """A suspended Job that names a LocalQueue should have a Workload of its own."""
        metadata, queue = self.metadata, (self.metadata.labels or {}).get(QUEUE_LABEL)
        if not (self.spec.suspend and queue and self.stands_alone):
            return super().value()
        try:
            spec = PodTemplate.decode(self.spec.template).pod_spec(metadata.namespace, "", Conventions())
            asked = times(spec.requests, self.spec.parallelism)
            requests = within_limits(without_pod_slots(asked), NAMESPACED_BYTES)
        except (ValueError, OverflowError, RecursionError):
            requests = NOTHING
        created = seconds(metadata.creation_timestamp)
        return BatchJob(metadata.uid, share(queue), created, requests, self.spec.active_deadline_seconds)


JOBS = dataclasses.replace(
    api_resources.JOBS,
    wire=_QueuedJob,
    stand_in_spec={
        "suspend": True,
        "parallelism": 0,
        "template": {"spec": inert_pod({}, STAND_IN_SCHEDULER)["spec"]},
    },
)


class Orphan(NamedTuple):
    key: str
    workload: Workload
    # A direct read must agree on these, which show that the owners are gone. With none, we only infer that.
    facts: tuple[Fact, ...]

    @property
    def is_kueues_fault(self) -> bool:
        """A tenant can make a Workload that Kueue has no reason to end, and that must page nobody."""
        workload = self.workload
        return bool(self.facts) and workload.follows_its_owners and workload.has_finalizer


def orphans(cluster: Cluster) -> Iterator[Orphan]:
    leaving = {pod.namespace for pod in cluster.terminating}
    for key, workload in (WORKLOADS.objects(cluster) or {}).items():
        if not (workload.reservation and workload.is_active and workload.owners):
            continue
        namespace = key.partition("/")[0]
        states = [_is_gone(owner, namespace, cluster) for owner in workload.owners]
        if all(states) and (workload.follows_its_owners or workload.is_deleting):
            yield Orphan(key, workload, tuple(_fact(owner, namespace) for owner in workload.owners))
        # The garbage collector deletes a Workload whose owner is gone. One that a person deleted stays
        # until the pods of its job have left.
        elif False not in states and workload.is_deleting and namespace not in leaving:
            yield Orphan(key, workload, ())


def owner_by_name(workload: str) -> tuple[str, str] | None:
    """The kind and the key of the Job or the pod that Kueue named a Workload for."""
    named = _NAMED_FOR_OWNER.fullmatch(workload)
    return (named[2].capitalize(), f"{named[1]}/{named[3]}") if named else None


def _is_gone(owner: OwnerReference, namespace: str, cluster: Cluster) -> bool | None:
    key, kind = f"{namespace}/{owner.name}", (owner.group, owner.kind)
    if kind == PODS.group_kind:
        return key not in cluster.pods or cluster.pods[key].uid != owner.uid
    if kind == JOBS.group_kind and not JOBS.is_unknown(cluster, key):
        job = (JOBS.objects(cluster) or {}).get(key)
        return (job.uid if isinstance(job, BatchJob) else job) != owner.uid
    return None


def _fact(owner: OwnerReference, namespace: str) -> Fact:
    key = f"{namespace}/{owner.name}"
    return Fact(Subject.POD, key) if owner.kind == PODS.kind else JOBS.fact(key)
