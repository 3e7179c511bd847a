"""The JSON of `audit`, `explain` and /api/v1/audit. Fields may be added, but never renamed or removed."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from schedrift.audit.result import Audit, SourceStatus
from schedrift.explain.holdings import QueueReport
from schedrift.explain.questions import Reply
from schedrift.model import Finding, PodAnswer, PreemptedBy
from schedrift.model.fairness import fair_sample, in_turns
from schedrift.model.forecast import Forecast
from schedrift.outputs.records import timestamp, written

SCHEMA = 1
_MOST_FLAPPING = 100


def dumps(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"


def audit_document(audit: Audit, most: int | None = None) -> dict[str, Any]:
    """`most` bounds each list, and `omitted` says by how much."""
    findings, waiting = fair_sample(audit.findings, most), audit.waiting[:most]
    flapping = sorted(audit.activity.flapping.items(), key=lambda item: (-item[1], item[0]))[:_MOST_FLAPPING]
    oldest = audit.oldest_node
    jobs = sorted(in_turns(audit.waiting_jobs, lambda job: job.namespace)[:most], key=lambda job: job.job)
    return {
        "schema": SCHEMA,
        "observed_at": timestamp(audit.observed_at),
        "counts": {"nodes": audit.node_count, "pods": audit.pod_count},
        "notes": audit.notes,
        "sources": [_source(source, audit) for source in audit.sources],
        "in_doubt": [{"scheduler": name, "kind": kind} for name, kind in sorted(audit.in_doubt)],
        "failed_checks": [{"name": check.name, "error": check.error} for check in audit.failed_checks],
        "findings": [_finding(finding, audit, most and most // 20) for finding in findings],
        "unschedulable": [*map(written, waiting)],
        "waiting_jobs": [*map(written, jobs)],
        "waiting_jobs_omitted": len(audit.waiting_jobs) - len(jobs) + audit.omitted.jobs,
        "queues": [*map(written, audit.queues[:most])],
        "stranded": written(audit.stranded),
        "flapping": [
            {"object": key, "resource": resource, "updates": number} for (resource, key), number in flapping
        ],
        "unreadable": [unreadable._asdict() for unreadable in audit.unreadable[:most]],
        "cleared": [
            _finding(finding, audit, None) | {"ended": timestamp(ended)} for finding, ended in audit.cleared
        ],
        "schedulers": audit.schedulers,
        "leftovers": [leftover._asdict() for leftover in audit.leftovers],
        "interval": audit.interval,
        "oldest_node": oldest and {"name": oldest[0], "created": timestamp(oldest[1])},
        "omitted": {
            "findings": len(audit.findings) - len(findings) + audit.omitted.findings,
            "unschedulable": len(audit.waiting) - len(waiting) + audit.omitted.waiting,
        },
    }


def _source(source: SourceStatus, audit: Audit) -> dict[str, Any]:
    return {
        "name": source.name,
        "system": source.system,
        "via": source.via,
        "up": source.up,
        "error": source.error,
        "last_success": None if audit.is_saved else timestamp(source.last_success),
        "checked": sorted(source.checked),
        "notes": source.notes,
        "required": source.is_required,
    }


def _finding(finding: Finding, audit: Audit, most_blocks: int | None) -> dict[str, Any]:
    blocks, accepted = finding.blocks[:most_blocks], finding.accepted
    return {
        "check": finding.kind.check,
        "kind": finding.kind,
        "scheduler": finding.scheduler,
        "level": finding.level,
        "id": finding.id,
        "since": None if audit.is_saved else timestamp(finding.since),
        "confirmed": finding.id not in audit.unconfirmed,
        "object_kind": finding.object_kind,
        "object": finding.object,
        "node": finding.node or None,
        "pod": finding.pod or None,
        "uid": finding.uid or None,
        "cached": finding.cached,
        "live": finding.live,
        "message": finding.message,
        "remedy": finding.remedy,
        "blocks": blocks,
        "blocks_omitted": len(finding.blocks) - len(blocks) + audit.omitted.blocks.get(finding.id, 0),
        "candidates": finding.candidates and msgspec.structs.asdict(finding.candidates),
        "from_one_namespace": finding.is_from_one_namespace,
        "accepted": accepted and {"reason": accepted.reason, "until": timestamp(accepted.until)},
    }


def reply_json(reply: Reply) -> Iterator[str]:
    """The JSON list in pieces, since the record of each pod names every node."""
    separator = "["
    jobs, pods = map(written, reply.jobs), map(_pod_document, reply.answers(with_every_node=True))
    for record in jobs if reply.is_about_jobs else chain(pods, map(_preempted_document, reply.preempted)):
        entry = dumps(record).decode().rstrip()
        yield separator + f"\n{entry}".replace("\n", "\n  ")
        separator = ","
    yield "[]\n" if separator == "[" else "\n]\n"


def _preempted_document(preempted_by: PreemptedBy) -> dict[str, Any]:
    return {"pod": preempted_by.victim, "verdict": "preempted", "preempted_by": written(preempted_by)}


def _pod_document(answer: PodAnswer) -> dict[str, Any]:
    waiting = answer.waiting or answer.gate_blocker
    return {
        "pod": answer.pod,
        "scheduler": answer.scheduler,
        "verdict": answer.verdict,
        "reason": waiting.reason if waiting else answer.reason,
        "message": waiting.message if waiting else None,
        "gates": answer.gates,
        "fits": answer.fits,
        "unsure": answer.unsure,
        "unknown": answer.unknowns,
        "smallest_change": answer.smallest_change,
        "provisioning": answer.provisioning,
        "job": written(answer.job),
        "starts_if_ended": [holder.job for holder in answer.ending] or None,
        "ending": written(answer.ending) or None,
        "preemption": written(answer.waiting and answer.waiting.preemption),
        "preempted_by": written(answer.waiting and answer.waiting.preempted_by),
        "scheduler_said": answer.scheduler_said,
        "refused": {
            node: [{"reason": reason, "message": message} for reason, message in failed]
            for node, failed in answer.refused.items()
        },
    }


def forecast_document(forecast: Forecast) -> dict[str, Any]:
    own: dict[str, Any] = written(forecast)
    return {**own.pop("record"), **own}


def queue_document(report: QueueReport) -> dict[str, Any]:
    return {
        **written(report.usage),
        "holders": written(tuple(report.holders)),
        "waiting_jobs": written(tuple(report.waiting)),
        "omitted": dict(zip(("holders", "waiting_jobs"), report.omitted, strict=True)),
    }
