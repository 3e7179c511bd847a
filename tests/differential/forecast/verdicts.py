"""Holds the forecast of a recorded manifest against what happened once it was submitted."""

import copy
import json
from collections import Counter
from functools import reduce

from tests.differential.preemption.stage import job_of
from tests.offline.kit.cli import run


def forecast(manifest, cluster):
    (record,) = run("explain", "-o=json", cluster=cluster, filename=json.dumps(manifest)).json
    return record


def edited(manifest, change):
    manifest = copy.deepcopy(manifest)
    for edit in change["edits"] if change else ():
        *parents, name = edit["path"]
        parent = reduce(
            lambda at, step: at[step] if isinstance(step, int) else at.setdefault(step, {}), parents, manifest
        )
        parent[name] = edit["value"]
        if edit["value"] is None:
            del parent[name]
    return manifest


def judge(recording):
    """Returns counts, and a sentence if the forecast was refuted."""
    name, change, victims = recording["job"], recording["change"], recording["victims"]
    record = forecast(edited(recording["manifest"], change), recording["cluster"])
    outcome, named = record["outcome"], (record["preemption"] or {}).get("victims")
    counts = Counter(["manifests", f"forecast as {outcome}", *["changes followed"] * bool(change)])
    happened = "waits" if not recording["has_started"] else "preempts" if victims else "starts"
    evicts = (record["preemption"] or {}).get("possible")
    if change and change["outcome"] != outcome:
        return counts, [f"{name} was promised {change}, and has {outcome}"]
    if outcome not in (happened, "unknown") and (outcome, happened) != ("never", "waits"):
        return counts, [f"{name} was forecast as {outcome}, and {happened}: {victims}"]
    if outcome != "unknown" and evicts is not None and evicts != bool(victims):
        return counts, [f"{name} had the preemption {record['preemption']}, and evicted {victims}"]
    if evicts and named is not None:
        counts["with victims named"] += 1
        # A waiter can slip into the freed room, and is then the victim of a second preemption.
        held = [victim for victim in victims if victim in _running(recording["cluster"])]
        if sorted({*map(job_of, named)}) != held:
            return counts, [f"{name} was to evict {named}, and evicted {victims}"]
    return counts, []


def _running(cluster):
    holders = (
        one for one in cluster if one.get("spec", {}).get("nodeName") or "admission" in one.get("status", ())
    )
    return {job_of(one["metadata"]["name"]) for one in holders}
