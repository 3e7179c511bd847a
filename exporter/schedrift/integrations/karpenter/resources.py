"""Karpenter's NodeClaims and NodePools."""

import msgspec

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.node import WireTaint
from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.decode.wire import (
    Condition,
    Expression,
    LabelSelector,
    Metadata,
    Quantities,
    Wire,
    condition,
)
from schedrift.model import FrozenMap, Selector, Taint, Value
from schedrift.model.resources import Resources, in_scheduler_units, rounded_up

NODE_POOL = "karpenter.sh/nodepool"


class NodeTemplate(Value, frozen=True):
    """What is known of a node before it exists."""

    # A label that none of these names may be absent, or set by the cloud provider.
    labels: Selector
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()


class NodeClaim(Value, frozen=True):
    provider_id: str = ""
    deleting: bool = False
    # Only a claim whose node has not joined yet has these. `room` is what its node will offer at least.
    template: NodeTemplate | None = None
    room: Resources | None = None


class NodePool(Value, frozen=True):
    template: NodeTemplate
    # These are in the scheduler's units, and may count `nodes`.
    limits: FrozenMap[int]
    used: FrozenMap[int]
    is_ready: bool = True
    # The pool keeps a set number of nodes, or is being deleted.
    ignores_pods: bool = False


class _Resources(Wire):
    requests: Quantities | None = None


class _ClaimSpec(Wire):
    requirements: list[Expression] | None = None
    taints: list[WireTaint] | None = None
    startup_taints: list[WireTaint] | None = None
    resources: _Resources = msgspec.field(default_factory=_Resources)

    def template(self, labels: dict[str, str] | None) -> NodeTemplate:
        taints, at_startup = (
            tuple(Taint(taint.key, taint.value, taint.effect) for taint in listed or ())
            for listed in (self.taints, self.startup_taints)
        )
        return NodeTemplate(LabelSelector(labels, self.requirements).value(), taints, at_startup)


class _Status(Wire):
    provider_id: str = msgspec.field(default="", name="providerID")
    node_name: str = ""
    allocatable: Quantities | None = None
    resources: Quantities | None = None
    conditions: list[Condition] | None = None


class NodeClaimObject(Wire):
    metadata: Metadata
    spec: _ClaimSpec = msgspec.field(default_factory=_ClaimSpec)
    status: _Status = msgspec.field(default_factory=_Status)

    def value(self) -> NodeClaim:
        status, claim = self.status, NodeClaim(self.status.provider_id, self.metadata.deleting)
        if status.node_name or claim.deleting:
            return claim
        room = in_scheduler_units(exact(status.allocatable or self.spec.resources.requests))
        return msgspec.structs.replace(claim, template=self.spec.template(self.metadata.labels), room=room)


class _Labelled(Wire):
    labels: dict[str, str] | None = None


class _Template(Wire):
    metadata: _Labelled = msgspec.field(default_factory=_Labelled)
    spec: _ClaimSpec = msgspec.field(default_factory=_ClaimSpec)


class _PoolSpec(Wire):
    template: _Template = msgspec.field(default_factory=_Template)
    limits: Quantities | None = None
    replicas: int | None = None


class NodePoolObject(Wire):
    metadata: Metadata
    spec: _PoolSpec = msgspec.field(default_factory=_PoolSpec)
    status: _Status = msgspec.field(default_factory=_Status)

    def value(self) -> NodePool:
        template, ready = self.spec.template, condition(self.status.conditions, "Ready")
        limits, used = _amounts(self.spec.limits), _amounts(self.status.resources)
        return NodePool(
            template.spec.template((template.metadata.labels or {}) | {NODE_POOL: self.metadata.name}),
            limits,
            FrozenMap({name: used.get(name, 0) for name in limits}),
            is_ready=ready is None or ready.status == "True",
            ignores_pods=self.spec.replicas is not None or self.metadata.deleting,
        )


def _amounts(quantities: Quantities | None) -> FrozenMap[int]:
    return FrozenMap(sorted(rounded_up(exact(quantities)).items()))


_GROUP, _VERSIONS = "karpenter.sh", ("v1", "v1beta1")
NODE_CLAIMS = CustomResource(
    _GROUP, "NodeClaim", "nodeclaims", _VERSIONS, wire=NodeClaimObject, stored_at="node_claims"
)
NODE_POOLS = CustomResource(_GROUP, "NodePool", "nodepools", _VERSIONS, wire=NodePoolObject)
