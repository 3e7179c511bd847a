"""An audit as a tenant sees it. It is built anew, so that a field which is added later is left out."""

from collections.abc import Iterable, Iterator

from schedrift.audit.result import Audit, Cleared, SourceStatus
from schedrift.explain.sight import EVERYTHING, OTHERS, Sight, TenantSight
from schedrift.model import Cluster, Finding
from schedrift.model.words import some

_REMEDY = "Only your cluster's operator can mend this. Send them the address of this page."


def sight_of(namespaces: frozenset[str] | None, audit: Audit, *clusters: Cluster) -> Sight:
    if namespaces is None:
        return EVERYTHING
    known = audit.namespaces.union(*(cluster.namespace_names for cluster in clusters))
    return TenantSight(namespaces, known, audit.queues, audit.queue_users, audit.resources)


def as_seen(audit: Audit, sight: Sight) -> Audit:
    if sight.namespaces is None:
        return audit
    findings = tuple(_findings(audit.findings, sight))
    return Audit(
        sources=tuple(map(_source, audit.sources)),
        finished_at=audit.finished_at,
        observed_at=audit.observed_at,
        is_saved=audit.is_saved,
        interval=audit.interval,
        notes=(
            f"You see the work in {some(sight.namespaces, 10)}. Other teams' work is shown only as amounts.",
        ),
        nodes=audit.nodes,
        pod_count=audit.pod_count,
        findings=findings,
        unconfirmed=audit.unconfirmed & {finding.id for finding in findings},
        cleared=tuple(
            Cleared(seen, ended) for one, ended in audit.cleared for seen in _findings([one], sight)
        ),
        waiting=tuple(sight(pod) for pod in audit.waiting if sight.shows(pod.pod)),
        waiting_jobs=tuple(sight(job) for job in audit.waiting_jobs if sight.shows(job.job)),
        queues=tuple(sight(queue) for queue in audit.queues if sight.shows_queue(queue.name)),
        stranded=audit.stranded,
    )


def _source(source: SourceStatus) -> SourceStatus:
    error = source.error and "it cannot be read"
    return SourceStatus(
        source.name,
        source.system,
        source.via,
        error,
        source.checked,
        source.last_success,
        is_read=source.is_read,
    )


def _findings(findings: Iterable[Finding], sight: Sight) -> Iterator[Finding]:
    """Those about the tenant's own objects, and those that block them."""
    for finding in findings:
        is_own, blocks = (
            "/" in finding.object and sight.shows(finding.object),
            tuple(filter(sight.shows, finding.blocks)),
        )
        if is_own or blocks:
            yield Finding(
                kind=finding.kind,
                scheduler=finding.scheduler,
                level=finding.level,
                object_kind=finding.object_kind,
                object=finding.object if is_own else finding.node or OTHERS,
                node=finding.node,
                message=sight(finding.message) if is_own else "The scheduler's copy of the cluster is wrong.",
                remedy=_REMEDY,
                blocks=blocks,
                since=finding.since,
            )
