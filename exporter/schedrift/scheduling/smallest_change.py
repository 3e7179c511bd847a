"""Changes that together make a pod fit one node. One change can break another rule, so each is tried."""

from contextlib import ExitStack
from math import ceil

from msgspec.structs import replace

from schedrift.fit import Change, Snapshot
from schedrift.model import HOSTNAME, Node, NodeTerm, Pod, Selector
from schedrift.model.resources import describe_all, without_pod_slots
from schedrift.scheduling.schedulers import SchedulersByName

_MOST_CHANGES = 40


def smallest_change(pod: Pod, node: Node, snapshot: Snapshot, schedulers: SchedulersByName) -> list[str]:
    """All of the changes are needed. The list is empty if there would be too many."""
    changes = _changes(pod, node, snapshot, schedulers)
    wants_node = (change.suggests_new_node for change in changes)
    if any(wants_node) and (new_node := _new_node(pod, snapshot, schedulers)):
        # What is wrong with a claim is wrong on every node.
        untried = [
            change for change in changes if not (change.spec or change.gone or change.suggests_new_node)
        ]
        other_ways = changes[0].ways[1:] if len(changes) == 1 else ()
        changes = [Change((new_node, *other_ways)), *untried]
    return [*dict.fromkeys(", or ".join(change.ways) for change in changes)]


def _changes(pod: Pod, node: Node, snapshot: Snapshot, schedulers: SchedulersByName) -> list[Change]:
    changes: list[Change] = []
    untried: set[Change] = set()
    with ExitStack() as tried:
        while len(changes) <= _MOST_CHANGES:
            verdict = schedulers.verdict(pod, snapshot, snapshot.nodes.named([node.name]), thorough=True)
            needed = (rejection.change(node) for _, rejection in verdict.failed)
            left = [change for change in needed if change.spec or change.gone or change not in untried]
            # Pods that must leave in any case also free room, so they go first.
            if (change := min(left, key=lambda change: not change.gone, default=None)) is None:
                return changes
            changes.append(change)
            if not (change.spec or change.gone):
                untried.add(change)
            pod = replace(pod, spec=change.spec or pod.spec)
            tried.enter_context(snapshot.without(change.gone))
    return []


def _new_node(pod: Pod, snapshot: Snapshot, schedulers: SchedulersByName) -> str | None:
    """None means that the pod's rules tie it to the nodes or pods that there are."""
    spec = pod.spec
    term = next(iter(spec.node_terms or ()), NodeTerm())
    wanted = [*spec.node_selector.requirements, *term.labels.requirements]
    keys = [requirement.key for requirement in wanted]
    avoided = (*spec.anti_affinity, *(term for term, *_ in snapshot.pods.repelling(pod)))
    names_its_node = spec.per_node or term.fields.requirements or HOSTNAME in keys
    needs_more_than_room = spec.node_features or spec.device_claims or pod.claims[1:] or (pod.claims and keys)
    heeds_other_nodes = spec.affinity or spec.spread or any(one.topology_key != HOSTNAME for one in avoided)
    may_match_none = Selector((*wanted,)).repeats_a_key or (spec.node_terms is not None and term.is_empty)
    if names_its_node or needs_more_than_room or heeds_other_nodes or may_match_none:
        return None
    scopes = (scheduler.scope.node_labels for scheduler in schedulers.serving(spec.scheduler))
    labels = [*map(str, wanted), *next((["=".join(scope[0])] for scope in scopes if scope), [])]
    amounts = describe_all(without_pod_slots(spec.requests), ceil)
    parts = amounts and f"with {amounts}", labels and f"that matches {', '.join(labels)}"
    reach = f"that can reach the claim {pod.claims[0]}" if pod.claims else ""
    return " ".join(part for part in ("add a node", *parts, reach) if part)
