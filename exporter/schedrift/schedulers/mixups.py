"""Names what a file is when it is not what was asked for."""

import re

_SIGNS = {
    r'^\{\s*"[^"]*":\s*\{\s*"Name"': "Volcano's JSON dump",
    r'^\{\s*"(?:apiVersion|kind|items)"|^(?:---\s*)?(?:apiVersion|kind|items):': "a saved cluster",
    r"Dump of nodes info": "Volcano's log",
    r"Dump of cached NodeInfo": "kube-scheduler's log",
    r"(?m)^(?:# HELP )?karpenter_": "Karpenter's metrics",
    r"(?m)^(?:# HELP )?(?:scheduler|kube_pod_resource)_": "kube-scheduler's metrics",
    r"(?m)^# (?:HELP|TYPE) ": "the metrics of another program",
}


def resemblance(head: str, but: str = "") -> str:
    """A clause to end a message with, or nothing."""
    name = next((name for sign, name in _SIGNS.items() if re.search(sign, head)), but)
    return "" if name == but else f": it looks like {name}"
