"""Audits for the states that saved files cannot reach, or reach only slowly."""

import time

from schedrift.audit.result import Audit, SourceStatus
from schedrift.model.finding import Finding, Kind, Level
from schedrift.model.report import Via
from schedrift.model.waiting import Reason, Waiting


def volcano(**fields):
    read = {"via": Via.JSON, "checked": frozenset({Kind.NODE_LABELS}), "last_success": time.time() - 7500}
    return SourceStatus("volcano", "volcano", **read | fields)


def audit(*findings, schedulers=None, **fields):
    now = time.time()
    cluster = SourceStatus("cluster", "kubernetes", last_success=now)
    sources = (cluster, *([volcano()] if schedulers is None else schedulers))
    usual = {"finished_at": now, "observed_at": now, "nodes": ("n1", "n10", "n2"), "pod_count": 7}
    return Audit(sources, findings=tuple(sorted(findings, key=lambda each: each.order)), **usual | fields)


def stale(node, **fields):
    usual = {
        "kind": Kind.NODE_LABELS,
        "scheduler": "volcano",
        "cached": {"rack": "r1"},
        "live": {"rack": "r2"},
        "message": f"The cached copy of {node} is stale.",
        "remedy": "Restart volcano.",
        "since": time.time() - 36600,
    }
    return Finding(object_kind="Node", object=node, node=node, **usual | fields)


def ghost(node, **fields):
    usual = {"cached": {"cpu": 4, "memory": 2**33}, "live": None, "message": f"{node} no longer exists."}
    return stale(node, kind=Kind.NODE_GHOST, level=Level.ERROR, **usual | fields)


def waits(pod, message="needs 64 CPUs", reason=Reason.RESOURCES, scheduler="volcano"):
    return Waiting(pod, scheduler, reason, message, int(time.time()) - 18600)


def names(number):
    return tuple(f"node-{serial:04}" for serial in range(number))


def flood():
    """Every one of 5,000 nodes drifts, and 5,000 pods wait."""
    nodes = names(5000)
    rare = stale("node-4000", kind=Kind.NODE_TAINTS, cached=[], live=["gpu:NoSchedule"])
    waiting = tuple(waits(f"ml/job-{serial:04}") for serial in range(5000))
    return audit(*map(stale, nodes), rare, nodes=nodes, waiting=waiting, pod_count=150_000)
