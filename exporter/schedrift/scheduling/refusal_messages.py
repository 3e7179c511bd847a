"""Reads a pod's PodScheduled message, which is the only trace that an extender or a plugin leaves."""

import re
from typing import NamedTuple

from schedrift.model import Pod
from schedrift.model.words import quoted

NODE_COUNTS = re.compile(
    r"\d+/\d+ nodes are (?:un)?available: (.*?)\.?"
    r"(?: no new claims to deallocate| still not schedulable|,? preemption: |$)"
)


class KnownRefusals(NamedTuple):
    """The messages that our fit rules account for, as regular expressions."""

    # This matches a cause in a message that counts nodes by cause.
    cause: str
    # This matches a whole message that counts no nodes.
    message: str

    def unmodelled(self, pod: Pod) -> str | None:
        """The part of the pod's last refusal that no rule of ours could have made."""
        refusal = pod.status.refusal
        if refusal is None or refusal.reason != "Unschedulable" or not refusal.message:
            return None
        if counts := NODE_COUNTS.search(refusal.message):
            stated = filter(None, re.split(r"(?:^|, )\d+ ", counts[1]))
            causes = [cause for cause in stated if not re.search(self.cause, cause, re.IGNORECASE)]
        else:
            causes = [] if re.search(self.message, refusal.message, re.IGNORECASE) else [refusal.message]
        return f"a plugin or extender that says {quoted(min(causes), 200)}" if causes else None


DEFAULT_PLUGINS = KnownRefusals(
    cause=r"insufficient |too many pods|taint|unschedulable"
    r"|didn't match (?:pod's node affinity|node selector|pod affinity|pod anti-affinity|pod topology spread)"
    r"|existing pods anti-affinity|free ports|volume node affinity conflict|persistentvolume|volume zone"
    r"|plugin\(s\) \[nodeaffinity\]|filtered out by the prefilter"
    r"|available persistent volumes to bind|enough free storage|max volume count|csi driver is not installed"
    r"|cannot allocate all claims|resourceclaim not available|required features|declared features check",
    message="persistentvolume|no nodes available",
)
