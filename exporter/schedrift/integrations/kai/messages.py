"""What KAI writes on a pod that it does not place."""

import re

from schedrift.model import Pod

# The other pods of a gang repeat the refusal of the one that did not fit.
_LEAD = re.compile(r"^(?:Node-Pool '[^']*': )?\s*(?:PodSchedulingErrors: Resources were .*? due to: )?")
_NODE_COUNTS = "no nodes with enough resources were found"
_MODELLED_CAUSE = re.compile(
    r"didn't have enough resources|pod number exceeded|node affinity|node selector|taint"
    r"|node is unschedulable|NotReady condition|free ports|pod affinity|anti-affinity|topology spread",
    re.IGNORECASE,
)
OVER_A_BOUND = re.compile("OverLimit|NonPreemptibleOverQuota")
_MODELLED = re.compile(r"^(?:OverLimit|NonPreemptibleOverQuota|QueueDoesNotExist)|MaxNodePoolResources")


def unmodelled(pod: Pod) -> str | None:
    """The part of the pod's last refusal that no rule of ours could have made."""
    message = _LEAD.sub("", pod.refusal_message)
    if message.startswith(_NODE_COUNTS):
        causes = re.split(r"\.? ?\n", message.removeprefix(_NODE_COUNTS).strip(":. "))
        odd = [each for each in causes if each.strip() and not _MODELLED_CAUSE.search(each)]
    else:
        odd = [message] if message and not _MODELLED.search(message) else []
    return f'what KAI means by "{" ".join(odd[0].split())[:200]}"' if odd else None
