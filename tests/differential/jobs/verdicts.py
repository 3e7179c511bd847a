"""Holds schedrift's answers on one recorded scene against the trials that were made on it."""

from collections import Counter

from tests.differential.jobs.stage import short_name
from tests.offline.kit.cli import audit

# This stands for every other job and lone pod.
ALL = "all"
# It leaves out the plugin for queues, which is then read from the metrics or inferred.
_NO_EVICTIONS = "actions: enqueue, allocate, backfill\ntiers: [{plugins: [{name: drf}, {name: overcommit}]}]"


def answers(recording):
    """The audit, as a user would run it on the saved cluster."""
    files = {"volcano.metrics": recording["metrics"], "volcano.config-file": _NO_EVICTIONS}
    return audit(recording["cluster"], **files).json


def ending(job):
    return sorted(map(short_name, job["starts_if_ended"] or ()))


def judge(recording):
    """Returns what was counted, and a sentence for each answer that the real Volcano refuted."""
    result, counts, wrong = answers(recording), Counter(), []
    wrong += (each["message"] for each in result["findings"] if each["check"] == "pending")
    jobs = {short_name(each["job"]): each for each in result["waiting_jobs"] if not each["has_minimum"]}
    if sorted(jobs) != sorted(recording["trials"]):
        return counts, [*wrong, f"{sorted(recording['trials'])} wait, and not {sorted(jobs)}"]
    for name, job in jobs.items():
        trials = recording["trials"][name]
        started = [each["ended"] for each in trials if each["started"]]
        counts.update(["waiting", f"can ever start: {job['can_ever_start']}"])
        counts["unknown"] += job["reason"] == "unknown"
        if ended := ending(job):
            smaller = [
                each["ended"] for each in trials if each["ended"] != ALL and len(each["ended"]) < len(ended)
            ]
            counts.update(
                {"with a set": 1, "with smaller sets tried": bool(smaller), "smaller sets": len(smaller)}
            )
            if ended not in started:
                wrong.append(f"{name} was not seen to start after the end of {ended}")
            # These are counted apart, since a smaller set may work only if Volcano picks the right nodes.
            counts["smaller sets that started it"] += sum(each in started for each in smaller)
        elif (
            job["can_ever_start"] is not None
            and {"ended": ALL, "started": job["can_ever_start"]} not in trials
        ):
            wrong.append(
                f"{name} has can_ever_start {job['can_ever_start']}, which an emptied cluster did not show"
            )
    return counts, wrong
