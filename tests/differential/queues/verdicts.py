"""Holds schedrift's answers on one recorded scene against what the real system then did."""

from collections import Counter

from tests.offline.kit.cli import run


def answers(cluster):
    """By the job's name."""
    return {
        each["job"].partition("/")[2]: each
        for each in run("explain", "--job", "-o=json", cluster=cluster).json
    }


def ending(answer):
    return sorted(each.partition("/")[2] for each in answer["starts_if_ended"] or ())


def judge(recording):
    """Returns counts, and a sentence for each answer that was refuted."""
    jobs, trial = answers(recording["cluster"]), recording["trial"]
    counts = Counter(
        waiting=len(jobs),
        **{
            "waiting with no set": sum(
                each["can_ever_start"] is not False and not ending(each) for each in jobs.values()
            )
        },
    )
    counts.update(f"reason {each['reason']}" for each in jobs.values())
    wrong = [f"{name} is called starved" for name, each in jobs.items() if each["reason"] == "starved"]
    if trial:
        counts["sets tried"] += 1
        if ending(jobs[trial["job"]]) != trial["ended"]:
            wrong.append(f"the set of {trial['job']} is no longer the one that was tried")
        elif not trial["started"]:
            wrong.append(f"{trial['job']} did not start when {trial['ended']} were ended")
    for name, has_started in recording["alone"].items():
        counts["hopeless jobs tried"] += 1
        if has_started and jobs[name]["can_ever_start"] is False:
            wrong.append(f"{name} started, though it was said never to")
    return counts, wrong
