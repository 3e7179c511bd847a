"""Workloads that hold quota though what they were made for is gone."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from schedrift.cluster.api_resources import PODS, CustomResource
from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.cluster.inert_pod import inert_pod
from schedrift.integrations.kueue.workloads import GROUP, WORKLOADS, OwnerReference, Workload
from schedrift.model import Cluster, Fact, Subject
from schedrift.model.marks import STAND_IN_SCHEDULER

_NAMED_FOR_OWNER = re.compile(r"(.+)/(job|pod)-(.+)-[0-9a-f]{5}")


class JobObject(Wire):
    metadata: Metadata

    def value(self) -> str:
        """Nothing but its UID is kept of a Job."""
        return self.metadata.uid


JOBS = CustomResource(
    "batch",
    "Job",
    "jobs",
    wire=JobObject,
    is_metadata_only=True,
    stand_in_spec={
        "suspend": True,
        "parallelism": 0,
        "template": {"spec": inert_pod({}, STAND_IN_SCHEDULER)["spec"]},
    },
).only_beside(GROUP)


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
        states = [_is_gone(each, namespace, cluster) for each in workload.owners]
        if all(states) and (workload.follows_its_owners or workload.is_deleting):
            yield Orphan(key, workload, tuple(_fact(each, namespace) for each in workload.owners))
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
        return (JOBS.objects(cluster) or {}).get(key) != owner.uid
    return None


def _fact(owner: OwnerReference, namespace: str) -> Fact:
    key = f"{namespace}/{owner.name}"
    return Fact(Subject.POD, key) if owner.kind == PODS.kind else JOBS.fact(key)
