"""What a scheduler's own refusal tells us: the only trace that an extender or a plugin leaves."""

import re

from schedrift.model.pod import Pod

_TALLY = re.compile(
    r"\d+/\d+ nodes are (?:un)?available: (.*?)\.?(?: no new claims to deallocate|,? preemption: |$)"
)
_MODELLED = re.compile(
    r"insufficient |too many pods|pod number exceeded|resource fit failed|taint|unschedulable"
    r"|didn't match (?:pod's node affinity|node selector|pod affinity|pod anti-affinity|pod topology spread)"
    r"|existing pods anti-affinity|free ports|volume node affinity conflict|persistentvolume|volume zone"
    r"|plugin\(s\) \[nodeaffinity\]|filtered out by the prefilter",
    re.IGNORECASE,
)
# Volcano's words for a group, and kube-scheduler's for a claim or a cluster without nodes.
_NO_TALLY = re.compile(
    r"pod group is|can possibly be assigned|persistentvolume|no nodes available", re.IGNORECASE
)
_ROOM_FOUND = re.compile(r"can possibly be assigned to ([^\s,]+)")


def room_found_on(pod: Pod) -> str | None:
    """The node that Volcano would give the pod, if the rest of its gang had room too."""
    refusal = pod.status.refusal
    found = _ROOM_FOUND.search(refusal.message) if refusal and refusal.reason == "Schedulable" else None
    return found[1] if found else None


def was_tried_on_nodes(pod: Pod) -> bool:
    return pod.status.refusal is not None and _TALLY.search(pod.status.refusal.message) is not None


def unmodelled_refusal(pod: Pod) -> str | None:
    """The part of its last refusal that no rule of ours could have made."""
    refusal = pod.status.refusal
    if refusal is None or refusal.reason != "Unschedulable" or not refusal.message:
        return None
    if tally := _TALLY.search(refusal.message):
        causes = [
            cause for cause in re.split(r"(?:^|, )\d+ ", tally[1]) if cause and not _MODELLED.search(cause)
        ]
    else:
        causes = [] if _NO_TALLY.search(refusal.message) else [refusal.message]
    return f'a plugin or extender that says "{min(causes)[:200]}"' if causes else None
