"""Reads the counts in kube-scheduler's refusal of a user's pod."""

import re
from collections import Counter

from schedrift.model import Reason, Refusal, Release, Tally
from schedrift.model.probe import NODES

_COUNTS = re.compile(r"0/(\d{1,7}) nodes are available:(.*?)(?:\. |\.?$| preemption: | no new claims)")
_SEPARATOR = re.compile(r"(?:^ |, )(\d{1,7}) ")
_CAUSE = re.compile(
    r"(?P<cordoned>node\(s\) were unschedulable)"
    r"|(?P<taint>node\(s\) had (?:untolerated taint|taint ).*)"
    r"|(?P<node_affinity>node\(s\) didn't match (?:Pod's node affinity(?:/selector)?|node selector))"
    r"|Insufficient (?P<resource>\S+)"
    r"|(?P<excluded>node\(s\) didn't satisfy plugin\(s\) \[NodeAffinity]"
    r"|node is filtered out by the prefilter result)"
    # These filters come last, so they change none of the counts above.
    r"|(?P<later>Too many pods|cannot allocate all claims"
    r"|node\(s\) didn't (?:match pod|satisfy existing pods) .*)"
)
# Before this release the filters ran in another order, with the cordon first.
_ORDER_KNOWN_FROM = (1, 21)


def tally(refusal: Refusal, release: Release) -> Tally | None:
    if "nodeinfo not found for node name" in refusal.message:
        return Tally({}, has_tried_none=True)
    if not (found := _COUNTS.match(refusal.message)):
        return None
    lead, *entries = _SEPARATOR.split(found[2])
    counts = Counter[str]()
    for number, words in zip(entries[::2], entries[1::2], strict=True):
        if not (cause := _CAUSE.fullmatch(words)):
            return None
        counts[cause["resource"] or cause.lastgroup or ""] += int(number)
    if lead.strip():
        return None
    has_tried_none = counts.keys() <= {"excluded"}
    del counts["excluded"], counts["later"]
    known = {Reason.CORDONED: counts[Reason.CORDONED], NODES: int(found[1])}
    if release >= _ORDER_KNOWN_FROM:
        known = {Reason.TAINT: 0, Reason.NODE_AFFINITY: 0, **counts, **known}
    return Tally(known, has_tried_none)
