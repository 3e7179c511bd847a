"""Reads the JSON of /api/v1/audit back into an audit. Older exporters lack the fields with defaults."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from schedrift.audit.result import Audit, Cleared, Leftover, Omitted, SchedulerScope, SourceStatus, Unreadable
from schedrift.cluster.decode.wire import seconds
from schedrift.cluster.view import ApiStats
from schedrift.model import (
    Acceptance,
    Candidates,
    FailedCheck,
    Finding,
    Kind,
    Level,
    QueueUsage,
    Via,
    Waiting,
    WaitingJob,
)
from schedrift.outputs.records import read, read_amounts
from schedrift.text.nesting import decode_json


class _Source(Struct):
    name: str
    system: str
    via: Via | None
    up: bool | None
    error: str | None
    last_success: datetime | None
    checked: frozenset[Kind]
    notes: tuple[str, ...]
    required: bool = False

    def value(self) -> SourceStatus:
        return SourceStatus(
            self.name,
            self.system,
            self.via,
            self.error,
            self.checked,
            # A saved file is read at no time.
            (seconds(self.last_success) or 0) if self.up else seconds(self.last_success),
            self.notes,
            is_required=self.required or self.via is None,
            is_read=self.up is not None,
        )


class _Accepted(Struct):
    reason: str
    until: datetime | None

    def value(self) -> Acceptance:
        return Acceptance(self.reason, seconds(self.until))


class _Finding(Struct):
    kind: Kind
    scheduler: str
    level: Level
    id: str
    since: datetime | None
    confirmed: bool
    object_kind: str
    object: str
    node: str | None
    uid: str | None
    cached: Any
    live: Any
    message: str
    remedy: str
    blocks: tuple[str, ...]
    blocks_omitted: int
    candidates: Candidates | None = None
    from_one_namespace: bool = False
    accepted: _Accepted | None = None
    ended: datetime | None = None

    def value(self) -> Finding:
        same = "kind scheduler level object_kind object cached live message remedy blocks candidates"
        return Finding(
            node=self.node or "",
            uid=self.uid or "",
            since=seconds(self.since),
            is_from_one_namespace=self.from_one_namespace,
            accepted=self.accepted.value() if self.accepted else None,
            **{name: getattr(self, name) for name in same.split()},
        )


class _Doubt(Struct):
    scheduler: str
    kind: Kind


class _Object(Struct):
    """An entry of `flapping`, `unreadable` or `leftovers`."""

    object: str
    kind: str = ""
    cause: str = ""
    resource: str = ""
    updates: int = 0


class _OldestNode(Struct):
    name: str
    created: datetime


class _Counts(Struct):
    nodes: int = 0
    pods: int = 0
    findings: int = 0
    unschedulable: int = 0


class _Audit(Struct):
    observed_at: datetime | None
    counts: _Counts
    notes: tuple[str, ...]
    sources: list[_Source]
    in_doubt: list[_Doubt]
    findings: list[_Finding]
    unschedulable: list[dict[str, Any]]
    flapping: list[_Object]
    omitted: _Counts
    unreadable: list[_Object] = []
    cleared: list[_Finding] = []
    schedulers: tuple[SchedulerScope, ...] = ()
    leftovers: list[_Object] = []
    interval: float | None = None
    oldest_node: _OldestNode | None = None
    waiting_jobs: list[dict[str, Any]] = []
    waiting_jobs_omitted: int = 0
    queues: list[dict[str, Any]] = []
    stranded: dict[str, float] = {}
    failed_checks: tuple[FailedCheck, ...] = ()


def read_audit(content: bytes) -> Audit:
    """Raises a `ValueError` if the content is no audit."""
    found = decode_json(content, _Audit)
    activity, oldest = ApiStats(), found.oldest_node
    activity.flapping.update({(one.resource, one.object): one.updates for one in found.flapping})
    blocks = {finding.id: finding.blocks_omitted for finding in found.findings}
    return Audit(
        sources=tuple(source.value() for source in found.sources),
        observed_at=seconds(found.observed_at),
        is_saved=any(
            source.via is None and source.up and not source.last_success for source in found.sources
        ),
        findings=tuple(finding.value() for finding in found.findings),
        unconfirmed=frozenset(finding.id for finding in found.findings if not finding.confirmed),
        waiting=tuple(read(record, Waiting) for record in found.unschedulable),
        waiting_jobs=tuple(read(record, WaitingJob) for record in found.waiting_jobs),
        queues=tuple(read(record, QueueUsage) for record in found.queues),
        stranded=read_amounts(found.stranded),
        in_doubt=frozenset((doubt.scheduler, doubt.kind) for doubt in found.in_doubt),
        failed_checks=found.failed_checks,
        pod_count=found.counts.pods,
        notes=found.notes,
        activity=activity,
        unreadable=tuple(Unreadable(one.kind, one.object, one.cause) for one in found.unreadable),
        cleared=tuple(Cleared(finding.value(), seconds(finding.ended) or 0) for finding in found.cleared),
        schedulers=found.schedulers,
        leftovers=tuple(Leftover(leftover.kind, leftover.object) for leftover in found.leftovers),
        oldest_node=(oldest.name, int(oldest.created.timestamp())) if oldest else None,
        interval=found.interval,
        omitted=Omitted(
            found.counts.nodes,
            found.omitted.findings,
            found.omitted.unschedulable,
            blocks,
            found.waiting_jobs_omitted,
        ),
    )
