"""Karpenter's NodeClaims."""

import msgspec

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.model import Value


class NodeClaim(Value, frozen=True):
    provider_id: str = ""
    deleting: bool = False


class _Launched(Wire):
    provider_id: str = msgspec.field(default="", name="providerID")


class NodeClaimObject(Wire):
    metadata: Metadata
    status: _Launched = msgspec.field(default_factory=_Launched)

    def value(self) -> NodeClaim:
        return NodeClaim(self.status.provider_id, self.metadata.deleting)


NODE_CLAIMS = CustomResource(
    "karpenter.sh",
    "NodeClaim",
    "nodeclaims",
    ("v1", "v1beta1"),
    wire=NodeClaimObject,
    stored_at="node_claims",
)
