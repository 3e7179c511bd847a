"""A pod that kube-scheduler must refuse, and the tally in that refusal.

A node is counted under the first filter that refuses it. Topology spread and pod affinity come after
cordons, taints, node affinity and resources, so the nodes that they refuse have passed all of those.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from schedrift.framework import Probes
from schedrift.model import SCHEDULER_ERROR, Answer, Question, Refusal, Requirement

_NEVER = "schedrift/never"
# Nothing can match both of these, whatever labels a tenant gives a pod.
_CONTRADICTION = {
    "matchExpressions": [{"key": _NEVER, "operator": operator} for operator in ("Exists", "DoesNotExist")]
}
# Each of these refuses every node by itself, so a profile that lacks one filter still binds no probe.
_UNMEETABLE_SPREAD = {
    "topologyKey": _NEVER,
    "maxSkew": 1,
    "whenUnsatisfiable": "DoNotSchedule",
    "labelSelector": _CONTRADICTION,
}
_UNMEETABLE_AFFINITY = {"topologyKey": "kubernetes.io/hostname", "labelSelector": _CONTRADICTION}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

_TALLY = re.compile(r"0/(\d+) nodes are available:(.*?)(?:\. |\.?$| preemption: | no new claims)")
_ENTRY = re.compile(
    r"(\d+) (?:"
    r"(?P<accepting>node\(s\) didn't match pod "
    r"(?:topology spread constraints \(missing required label\)|affinity rules))"
    r"|(?P<full>Too many pods)"
    r"|(?P<refused>Insufficient \S+|node is filtered out by the prefilter result"
    r"|node\(s\) (?:were unschedulable|had untolerated taint.*|didn't match Pod's node affinity/selector"
    r"|didn't satisfy plugin\(s\) \[NodeAffinity\])))"
)


def _spec(question: Question) -> dict[str, Any]:
    terms = [_term(name, labels) for name, labels in question.nodes.items()]
    if question.names_are_gone:
        # Beside a term that names no node, 1.29 does not fail on the names that it lacks.
        any_node = {"key": "metadata.name", "operator": "NotIn", "values": ["none"]}
        terms.append(_CONTRADICTION | {"matchFields": [any_node]})
    return {
        "affinity": {
            "nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}},
            "podAffinity": {_REQUIRED: [_UNMEETABLE_AFFINITY]},
        },
        "topologySpreadConstraints": [_UNMEETABLE_SPREAD],
    }


def _term(name: str, labels: Iterable[Requirement]) -> dict[str, Any]:
    expressions = [
        {"key": label.key, "operator": label.operator}
        | ({"values": list(label.values)} if label.values else {})
        for label in labels
    ]
    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
    return by_name | ({"matchExpressions": expressions} if expressions else {})


def _answer(refusal: Refusal) -> Answer | None:
    if refusal.reason == SCHEDULER_ERROR and "nodeinfo not found for node name" in refusal.message:
        return Answer(0, is_cut_short=True)
    if refusal.message.startswith("no nodes available to schedule pods"):
        return Answer(0, cached_nodes=0)
    if not (tally := _TALLY.match(refusal.message)):
        return None
    nodes: Counter[str | None] = Counter()
    for words in filter(None, tally[2].strip().split(", ")):
        if not (entry := _ENTRY.fullmatch(words)):
            return None
        nodes[entry.lastgroup] += int(entry[1])
    return Answer(nodes["accepting"], nodes["full"], int(tally[1]))


PROBES = Probes(_spec, _answer)
