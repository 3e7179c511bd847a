"""The PodGroups that Volcano holds though they are gone. Its queue keeps their room."""

from collections.abc import Iterator, Mapping

from schedrift.checks.cache.comparison import shown
from schedrift.integrations.volcano.resources import POD_GROUPS
from schedrift.model import CacheReport, Cluster, ConfirmationRule, Finding, Kind
from schedrift.model.resources import NOTHING, describe_all
from schedrift.scheduling import Scheduler


def check(cluster: Cluster, report: CacheReport, scheduler: Scheduler) -> Iterator[Finding]:
    groups = POD_GROUPS.objects(cluster) or {}
    ghosts = [
        job for job in report.jobs if not (job.key in groups or POD_GROUPS.is_unknown(cluster, job.key))
    ]
    offered = (
        {name for node in cluster.nodes.values() for name in node.allocatable} - {"pods"} if ghosts else ()
    )
    for job in ghosts:
        room = {
            name: amount for name, amount in (job.reserved or NOTHING).items() if name in offered and amount
        }
        kept = f", and queue {job.queue} keeps {describe_all(room)} for it" if room else ""
        yield Finding(
            kind=Kind.JOB_GHOST,
            scheduler=scheduler.name,
            object_kind=POD_GROUPS.kind,
            object=job.key,
            cached=shown(room),
            message=f"The PodGroup {job.key} no longer exists but is still cached{kept}.",
            remedy=scheduler.heal_or_restart,
            queue=job.queue,
            blocks_if_starved=unadmitted_for(room, cluster),
            basis=ConfirmationRule(unchanged_throughout=(POD_GROUPS.fact(job.key),)),
        )


def unadmitted_for(room: Mapping[str, int], cluster: Cluster) -> frozenset[str]:
    """The groups that wait to be admitted for some of that room."""
    groups = (POD_GROUPS.objects(cluster) or {}).items() if room else ()
    return frozenset(
        key
        for key, group in groups
        if not (group.admitted or room.keys().isdisjoint(group.min_resources or ()))
    )
