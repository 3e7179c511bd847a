"""What Volcano writes in the PodScheduled condition of a pod that it does not bind."""

import re

from schedrift.model import Pod
from schedrift.scheduling.refusal_messages import DEFAULT_PLUGINS, NODE_COUNTS, KnownRefusals

KNOWN_REFUSALS = KnownRefusals(
    cause=f"{DEFAULT_PLUGINS.cause}|pod number exceeded|resource fit failed",
    message=f"{DEFAULT_PLUGINS.message}|pod group is|can possibly be assigned|already predicated failed",
)
_ROOM_FOUND = re.compile(r"can possibly be assigned to ([^\s,]+)")
_UNKNOWN_MEMBERS = re.compile(r"pod group is not ready, [^;]*\d Unknown")


def given_node(pod: Pod) -> str | None:
    """The node on which Volcano tried the pod, once its queue had let it through."""
    found = _ROOM_FOUND.search(pod.refusal_message)
    return found[1] if found else None


def room_found_on(pod: Pod) -> str | None:
    """The node that Volcano would give the pod, if the rest of its gang had room too."""
    refusal = pod.status.refusal
    return given_node(pod) if refusal and refusal.reason == "Schedulable" else None


def room_awaited_on(pod: Pod) -> str | None:
    """The node that Volcano will give the pod once the terminating pods there are gone."""
    return given_node(pod) if "once resource is released" in pod.refusal_message else None


def was_tried_on_nodes(pod: Pod) -> bool:
    """Whether Volcano ran its filters for this pod, or for the member that stopped its gang."""
    return NODE_COUNTS.search(pod.refusal_message) is not None and not is_beyond_minimum(pod)


def is_beyond_minimum(pod: Pod) -> bool:
    """Whether the pod's group has its minimum without it, and Volcano offered it no node."""
    return pod.refusal_message.startswith("pod group is ready")


def has_unknown_members(pod: Pod) -> bool:
    """Volcano does not count members in the phase Unknown."""
    return _UNKNOWN_MEMBERS.match(pod.refusal_message) is not None
