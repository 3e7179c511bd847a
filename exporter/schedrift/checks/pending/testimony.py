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
    r"pod group is|can possibly be assigned|already predicated failed|persistentvolume|no nodes available",
    re.IGNORECASE,
)
_ROOM_FOUND = re.compile(r"can possibly be assigned to ([^\s,]+)")
_LOST_MEMBERS = re.compile(r"pod group is not ready, [^;]*\d Unknown")


def given_node(pod: Pod) -> str | None:
    """Where Volcano put the pod on trial, once its queue had let it through."""
    found = _ROOM_FOUND.search(_message(pod))
    return found[1] if found else None


def room_found_on(pod: Pod) -> str | None:
    """The node that Volcano would give the pod, if the rest of its gang had room too."""
    refusal = pod.status.refusal
    return given_node(pod) if refusal and refusal.reason == "Schedulable" else None


def room_awaited_on(pod: Pod) -> str | None:
    """The node that Volcano will give the pod once the terminating pods there are gone."""
    return given_node(pod) if "once resource is released" in _message(pod) else None


def was_tried_on_nodes(pod: Pod) -> bool:
    """It, or the member that stopped its gang."""
    return _TALLY.search(_message(pod)) is not None and not is_spare(pod)


def is_spare(pod: Pod) -> bool:
    """Its group has its minimum, and Volcano offered this pod no node."""
    return _message(pod).startswith("pod group is ready")


def has_lost_members(pod: Pod) -> bool:
    """Volcano does not count members in the phase Unknown."""
    return _LOST_MEMBERS.match(_message(pod)) is not None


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


def _message(pod: Pod) -> str:
    return pod.status.refusal.message if pod.status.refusal else ""
