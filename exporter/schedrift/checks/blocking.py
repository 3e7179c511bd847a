"""Works out which drift keeps which starved pod off the nodes that it fits."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from schedrift.fit import NodeSet, Snapshot
from schedrift.model import CORDON, Finding, Kind, Level, Pod
from schedrift.scheduling import SchedulersByName

# One pod blames at most this many nodes. Naming them all could cost nodes times pods.
_NODES_BLAMED = 20
_CONFLICT_WITH_POD = re.compile("free ports|anti-affinity")


class Starved(NamedTuple):
    """A pod that would start, with the nodes that it fits and the names of a few."""

    pod: Pod
    fits: NodeSet
    examples: tuple[str, ...]


def with_blocks(
    drift: Sequence[Finding],
    starved: Iterable[Starved],
    starving: Set[str],
    snapshot: Snapshot,
    schedulers: SchedulersByName,
) -> list[Finding]:
    """`starving` has the keys of the starved pods and jobs, and of those jobs' pods."""
    by_node: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    unqueued: dict[str, list[Finding]] = defaultdict(list)
    drifted: dict[str, NodeSet] = defaultdict(int)
    for finding in (finding for finding in drift if not finding.is_from_one_namespace):
        if finding.kind is Kind.QUEUE_MISSING:
            unqueued[finding.object].append(finding)
        for name in {finding.node, *(name for name, _ in finding.excess_by_node)}:
            by_node[finding.scheduler, name].append(finding)
            drifted[finding.scheduler] |= snapshot.nodes.named([name])

    blocked: dict[str, set[str]] = defaultdict(set)
    for pod, fits, _ in starved:
        causes = list(unqueued.get(pod.key, ()))
        for scheduler in schedulers.serving(pod.spec.scheduler):
            if fits & ~drifted[scheduler.name]:
                continue
            on_nodes: list[Finding] = []
            for node in islice(snapshot.nodes.members(fits), _NODES_BLAMED):
                on_node = by_node.get((scheduler.name, node.name), [])
                if not (here := _keeping_off(pod, node.name, on_node, snapshot)):
                    break  # The scheduler sees a node that fits, so drift is not what stops it.
                on_nodes += here
            else:
                causes += on_nodes
        for finding in causes:
            blocked[finding.id].add(pod.key)

    return [
        _blocking(finding, blocked[finding.id] | finding.blocks_if_starved & starving) for finding in drift
    ]


def _blocking(finding: Finding, pods: set[str]) -> Finding:
    if not pods:
        return finding
    return replace(finding, level=Level.ERROR, blocks=tuple(sorted({*pods, *finding.blocks})))


def _keeping_off(pod: Pod, node: str, drift: list[Finding], snapshot: Snapshot) -> list[Finding]:
    withheld = {
        finding.id: room for finding in drift for name, room in finding.excess_by_node if name == node
    }
    net: Counter[str] = Counter()
    for room in withheld.values():
        net.update(room)
    free = snapshot.cluster.free[node]
    short = [name for name, needed in pod.spec.requests.items() if needed > free.get(name, 0) - net[name]]
    refusal = pod.refusal_message

    def keeps_off(finding: Finding) -> bool:
        cached = finding.stale_node
        if finding.blocks_refused_with:
            return any(words in refusal for words in finding.blocks_refused_with)
        if finding.kind is Kind.NODE_LABELS and cached:
            labels = {**snapshot.cluster.nodes[node].labels, **finding.cached}
            cached_labels = {key: value for key, value in labels.items() if value is not None}
            return not pod.spec.selects(node, cached_labels)
        if finding.kind is Kind.NODE_TAINTS and cached:
            cordon = [CORDON] if cached.cordoned else []
            return bool(pod.spec.untolerated([*(cached.taints or ()), *cordon]))
        if finding.kind is Kind.NOMINATION_GHOST:
            # No dump gives the nominee's size, so we take the scheduler's word that room is what it lacks.
            return "Insufficient" in refusal
        if finding.kind is Kind.POD_GHOST and not short and _CONFLICT_WITH_POD.search(refusal):
            return True  # No dump gives a ghost's ports or labels either.
        return finding.kind is Kind.NODE_MISSING or any(
            withheld.get(finding.id, {}).get(name, 0) > 0 for name in short
        )

    return [finding for finding in drift if keeps_off(finding)]
