"""What KAI writes on a pod that it does not place."""

import re

from schedrift.model import Pod
from schedrift.model.words import quoted

# The other pods of a gang repeat the refusal of the one that did not fit.
_LEAD = re.compile(r"^(?:Node-Pool '[^']*': )?\s*(?:PodSchedulingErrors: Resources were .*? due to: )?")
_NODE_COUNTS = "no nodes with enough resources were found"
_MODELLED_CAUSE = re.compile(
    r"didn't have enough resources|MigStrategy='mixed'|MIG job cannot be scheduled on non-MIG|whole gpu jobs|"
    r"pod number exceeded|node affinity|node selector|taint"
    r"|node is unschedulable|NotReady condition|free ports|pod affinity|anti-affinity",
    re.IGNORECASE,
)
LACKS_ROOM = "didn't have enough resources"
OVER_A_BOUND = re.compile("OverLimit|NonPreemptibleOverQuota")
_MODELLED = re.compile(r"^(?:OverLimit|NonPreemptibleOverQuota|QueueDoesNotExist)|MaxNodePoolResources")


def unmodelled(pod: Pod) -> str | None:
    """The part of the pod's last refusal that no rule of ours could have made."""
    message = _LEAD.sub("", pod.refusal_message)
    # With --detailed-fit-errors, a line for each node comes first.
    if (message := message.lstrip()).startswith((_NODE_COUNTS, "<")):
        causes = re.split(r"\.? ?\n", message.replace(_NODE_COUNTS, "").strip(":. "))
        odd = [cause for cause in causes if cause.strip() and not _MODELLED_CAUSE.search(cause)]
    else:
        odd = [message] if message and not _MODELLED.search(message) else []
    return f"what KAI means by {quoted(' '.join(odd[0].split()), 200)}" if odd else None
