"""Holds schedrift's answers on a recorded scene against what the real scheduler did."""

from collections import Counter

from tests.differential.preemption.stage import job_of
from tests.offline.kit.cli import run


def answers(cluster):
    """By name, the record of each job that lacks its minimum or, where there are no jobs, of each pod."""
    has_jobs = any(obj["kind"] in ("Workload", "PodGroup") for obj in cluster)
    records = run("explain", *["--job"] * has_jobs, "-o=json", cluster=cluster).json
    return {
        job_of(record.get("pod") or record["job"]): record
        for record in records
        if not record.get("has_minimum")
    }


def ending(record):
    return sorted(map(job_of, record["starts_if_ended"] or ()))


def changes(record):
    return sorted(cause["change"] for cause in record["preemption"]["causes"] if cause["change"])


def judge(recording):
    """Returns counts, and a sentence for each answer that was refuted."""
    counts = Counter()
    wrong = [sentence for arrival in recording["arrivals"] for sentence in _of_arrival(arrival, counts)]
    if recording["settled"]:
        told = answers(recording["settled"])
        wrong += _of_settled(recording["settled"], told, counts)
        wrong += _of_trial(recording["trial"], told, counts) if recording["trial"] else ()
    return counts, [f"seed {recording['seed']}: {sentence}" for sentence in wrong]


def _of_arrival(arrival, counts):
    name, told = arrival["job"], answers(arrival["cluster"])
    if not (record := told.get(name)):
        return
    # A pod that waited can slip into the freed room, and is then the victim of a second preemption.
    victims = [victim for victim in arrival["victims"] if "pod" not in told.get(victim, ())]
    preemption = record["preemption"]
    counts.update(["arrivals", f"arrivals with possible {preemption['possible']}"])
    if preemption["possible"] is not None and preemption["possible"] != bool(victims):
        yield f"{name} has {preemption}, and evicted {victims}"
    elif preemption["possible"] and preemption["victims"] is not None:
        counts["arrivals with victims named"] += 1
        if sorted(map(job_of, preemption["victims"])) != victims:
            yield f"{name} was to evict {preemption['victims']}, and evicted {victims}"


def _of_settled(cluster, told, counts):
    findings = run("audit", "-o=json", cluster=cluster).json["findings"]
    yield from (finding["message"] for finding in findings if finding["check"] == "pending")
    for name, record in told.items():
        preemption, may_start = record["preemption"], record.get("can_ever_start", True) is not False
        counts.update(["waiting", f"waiting with possible {preemption['possible']}"])
        counts.update({"waiting that could start": may_start, "waiting with a set": bool(ending(record))})
        counts.update(f"cause {cause}" for cause in {cause["cause"] for cause in preemption["causes"]})
        if preemption["possible"]:
            yield f"{name} has {preemption}, and still waits"


def _of_trial(trial, told, counts):
    name = trial["job"]
    if "ended" in trial:
        counts["sets tried"] += 1
        if ending(told[name]) != trial["ended"]:
            yield f"the set of {name} is no longer the one that was tried"
        elif not trial["runs"]:
            yield f"{name} does not run after the end of {trial['ended']}"
        return
    counts["changes followed"] += len(trial["changes"])
    counts["changes that started their job"] += trial["runs"]
    if changes(told[name]) != trial["changes"]:
        yield f"the changes for {name} are no longer those that were followed"
        return
    after = None if trial["runs"] or trial["has_evicted"] else answers(trial["after"]).get(name)
    if after and (after["preemption"]["possible"] or set(changes(after)) & set(trial["changes"])):
        yield f"{name} has {after['preemption']} after {trial['changes']}"
