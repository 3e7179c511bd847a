"""Whether Karpenter adds a node for a pod. Its instance types are not known to us."""

import re
from collections.abc import Iterator
from functools import cached_property

from schedrift.integrations.karpenter.resources import (
    NODE_CLAIMS,
    NODE_POOL,
    NODE_POOLS,
    NodePool,
    NodeTemplate,
)
from schedrift.model import HOSTNAME, Cluster, Node, NodeTerm, Pod, PodSpec, Requirement, Selector, Taint
from schedrift.model.resources import Resources, beyond, describe, number, without_pod_slots
from schedrift.model.words import count
from schedrift.scheduling import Provisioning, Scheduler

# Karpenter and its cloud providers set these labels by the instance type.
_WELL_KNOWN = re.compile(r"(?:^|\.)(?:kubernetes\.io|k8s\.\w+|karpenter\.\w+(?:\.\w+)*|amazonaws\.com)/")
# Every instance has some of these, whatever the pod asks for.
_ALWAYS_TAKEN = ("cpu", "memory", "nodes")
_MOST_CANDIDATES = 50


class Provisioner:
    def __init__(self, cluster: Cluster, _: Scheduler) -> None:
        self._cluster = cluster
        pools = sorted((NODE_POOLS.objects(cluster) or {}).items())
        self._pools = {name: pool for name, pool in pools if not pool.ignores_pods}

    def __call__(self, pod: Pod) -> Provisioning | None:
        return None if pod.spec.per_node else next(self._prospects(pod.spec), None)

    def _prospects(self, spec: PodSpec) -> Iterator[Provisioning]:
        """The nearest to a node comes first."""
        for node, taints in self._starting:
            in_the_way = spec.untolerated(node.taints)
            is_selected = spec.selects(node.name, node.labels)
            suits = is_selected and not beyond(spec.requests, self._cluster.free[node.name])
            if suits and (named := [str(taint) for taint in in_the_way if taint in taints]):
                starting = f"Karpenter's new node {node.name} still has the startup taint {', '.join(named)}"
                yield Provisioning(starting)
        for name, template, room in self._launching:
            if _suits(template, spec) and not beyond(without_pod_slots(spec.requests), room):
                message = f"Karpenter is launching a node that is large enough, for the NodeClaim {name}"
                yield Provisioning(message, f"wait for the NodeClaim {name}")
        pools = {name: pool for name, pool in self._pools.items() if _suits(pool.template, spec)}
        limits = {name: _limit_in_the_way(pool, spec) for name, pool in pools.items() if pool.is_ready}
        for name in (name for name, limit in limits.items() if not limit):
            offer = f"Karpenter could add a node from NodePool {name}, if an instance type suits the pod"
            yield Provisioning(offer)
        for name, limit in limits.items():
            used, most = number(limit, pools[name].used[limit]), pools[name].limits[limit]
            whole = count(most, "node") if limit == "nodes" else describe(limit, most)
            yield Provisioning(
                f"Karpenter adds no node, since NodePool {name} has used {used} of its limit of {whole}",
                f"raise the limits of NodePool {name} by one node that is large enough",
                is_possible=False,
            )
        for name in pools:
            refusal = f"Karpenter adds no node, since NodePool {name} is not ready"
            yield Provisioning(refusal, is_possible=False)

    @cached_property
    def _starting(self) -> list[tuple[Node, list[Taint]]]:
        """The nodes that still have startup taints of their pool, with those taints."""
        found = []
        for node in self._cluster.nodes.values() if self._pools else ():
            if node.taints and (pool := self._pools.get(node.labels.get(NODE_POOL, ""))):
                startup = {(taint.key, taint.effect) for taint in pool.template.startup_taints}
                found.append((node, [taint for taint in node.taints if (taint.key, taint.effect) in startup]))
        return sorted((pair for pair in found if pair[1]), key=lambda pair: pair[0].name)[:_MOST_CANDIDATES]

    @cached_property
    def _launching(self) -> list[tuple[str, NodeTemplate, Resources]]:
        claims = sorted((NODE_CLAIMS.objects(self._cluster) or {}).items())
        joined = {node.provider_id for node in self._cluster.nodes.values() if claims} - {""}
        return [
            (name, claim.template, claim.room)
            for name, claim in claims
            if claim.template and claim.room and claim.provider_id not in joined
        ][:_MOST_CANDIDATES]


def _limit_in_the_way(pool: NodePool, spec: PodSpec) -> str:
    least = dict.fromkeys(_ALWAYS_TAKEN, 1) | spec.requests
    exceeded = (name for name, most in pool.limits.items() if pool.used[name] + least.get(name, 0) > most)
    return next(exceeded, "")


def _suits(template: NodeTemplate, spec: PodSpec) -> bool:
    terms = (NodeTerm(),) if spec.node_terms is None else spec.node_terms
    return not spec.untolerated(template.taints) and any(
        _can_meet(template.labels, (*spec.node_selector.requirements, *term.labels.requirements))
        for term in terms
        if not term.fields.requirements
    )


def _can_meet(offered: Selector, wanted: tuple[Requirement, ...]) -> bool:
    for key in {requirement.key for requirement in wanted}:
        stated = [requirement for requirement in offered.requirements if requirement.key == key]
        every = [*stated, *(requirement for requirement in wanted if requirement.key == key)]
        values: list[str | None] = [
            value for requirement in every if requirement.operator == "In" for value in requirement.values
        ]
        if not (stated or (key != HOSTNAME and _WELL_KNOWN.search(key))):
            values = [None]
        if values and not any(all(requirement.accepts(value) for requirement in every) for value in values):
            return False
    return True
