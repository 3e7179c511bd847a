"""A node must also hold a pod beside the nominees that it is promised to, unless the pod outranks them."""

from collections.abc import Iterator

from schedrift.fit.node_index import NodeSet
from schedrift.fit.rejection import FailedFilter, Rejection, Unknown
from schedrift.fit.rules import RULES
from schedrift.fit.snapshot import Snapshot
from schedrift.fit.work_budget import TOO_COSTLY
from schedrift.model import Node, Pod, Reason
from schedrift.model.words import some

# Profiles of one scheduler share their nominees, and we cannot tell which names are profiles.
_OTHER_SCHEDULER = "room kept for a pod of another scheduler or profile"
_STEPS_PER_NOMINEE = 100


def beside_nominees(pod: Pod, snapshot: Snapshot, candidates: NodeSet) -> Iterator[FailedFilter | Unknown]:
    nominations, index = snapshot.nominations, snapshot.nodes
    if not (promised := candidates & nominations.nodes):
        return
    own_node = promised & index.named([nominations.node_of.get(pod.key, "")])
    short, short_beside_any = (
        nominations.short_for(pod, snapshot.served_by_claims, own_only=own_only) for own_only in (True, False)
    )
    if short is None or short_beside_any is None:
        yield Unknown(promised, TOO_COSTLY)
        return
    if short := short & promised & ~own_node:
        yield FailedFilter(
            Reason.RESOURCES,
            Rejection(
                short,
                lambda node: _lack_of_room(pod, node, snapshot).problem(node),
                lambda node: _lack_of_room(pod, node, snapshot).change(node),
            ),
        )
    yield Unknown(short_beside_any & promised & ~own_node, _OTHER_SCHEDULER)

    rules = _rules_between_pods(pod, snapshot)
    for node in index.members(promised & ~short if rules else own_node):
        ahead, bit = nominations.ahead_of(pod, node.name), index.named([node.name])
        if not snapshot.budget.spend(pod.namespace, _STEPS_PER_NOMINEE * len(ahead)):
            yield Unknown(promised, TOO_COSTLY)
            return
        own, here = _of_its_scheduler(pod, ahead), [Reason.RESOURCES, *rules] if bit & own_node else rules
        yield from _failed_beside(own, node, pod, snapshot, here)
        if len(own) < len(ahead) and _failed_beside(ahead, node, pod, snapshot, here):
            yield Unknown(bit, _OTHER_SCHEDULER)


def _lack_of_room(pod: Pod, node: Node, snapshot: Snapshot) -> Rejection:
    own = _of_its_scheduler(pod, snapshot.nominations.ahead_of(pod, node.name))
    return _failed_beside(own, node, pod, snapshot, [Reason.RESOURCES])[0].rejection


def _of_its_scheduler(pod: Pod, nominees: list[Pod]) -> list[Pod]:
    return [nominee for nominee in nominees if nominee.spec.scheduler == pod.spec.scheduler]


def _failed_beside(
    nominees: list[Pod], node: Node, pod: Pod, snapshot: Snapshot, rules: list[Reason]
) -> list[FailedFilter]:
    bit, names = snapshot.nodes.named([node.name]), some([nominee.key for nominee in nominees])
    failed = []
    with snapshot.with_nominees(nominees, node.name):
        for reason in rules if nominees else ():
            for result in RULES[reason](pod, snapshot):
                if isinstance(result, Rejection) and result.nodes & bit:
                    problem = f"{result.problem(node)}, with room kept there for {names}"
                    # A nominee is not on the snapshot for long enough to be taken off it.
                    change = result.change(node)._replace(gone=())
                    failed.append(FailedFilter(reason, Rejection.alike(bit, problem, change)))
    return failed


def _rules_between_pods(pod: Pod, snapshot: Snapshot) -> list[Reason]:
    """A nominee's volumes never count. Its anti-affinity does only if that rule already concerns the pod."""
    spec = pod.spec
    is_repelled = any(result.nodes for result in RULES[Reason.POD_ANTI_AFFINITY](pod, snapshot))
    concerns = {
        Reason.HOST_PORT: spec.host_ports,
        Reason.TOPOLOGY_SPREAD: spec.spread,
        Reason.POD_AFFINITY: spec.affinity,
        Reason.POD_ANTI_AFFINITY: spec.affinity or spec.anti_affinity or is_repelled,
    }
    return [reason for reason, applies in concerns.items() if applies]
