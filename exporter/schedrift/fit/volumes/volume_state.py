"""The volumes of a snapshot: who uses each claim, and what an assumed pod takes."""

from collections import defaultdict
from functools import cached_property

from schedrift.fit.node_index import NodeIndex
from schedrift.fit.volumes.attachments import Attachments
from schedrift.fit.volumes.unbound_claims import Unbound, UnboundClaims
from schedrift.model import Cluster, Pod


class VolumeState:
    def __init__(self, cluster: Cluster, nodes: NodeIndex) -> None:
        self._cluster, self._nodes = cluster, nodes
        self.unbound = UnboundClaims(cluster, nodes)
        # The users of each claim are known by identity, since those of a job that has no pods share a key.
        self.users: dict[str, dict[int, Pod]] = defaultdict(dict)
        for pod in (pod for sample, pods in cluster.equivalence_classes if sample.claims for pod in pods):
            for key in pod.claim_keys:
                self.users[key][id(pod)] = pod

    @cached_property
    def attachments(self) -> Attachments:
        pods = {identity: pod for users in self.users.values() for identity, pod in users.items()}
        return Attachments(self._cluster, self._nodes, pods.values())

    def waiting_claims(self, pod: Pod) -> list[Unbound]:
        """The pod's claims that get a volume only once it has a node."""
        claims, classes = self._cluster.claims or {}, self._cluster.storage_classes or {}
        return [
            Unbound(key, claim.storage_class, claim.request)
            for key in pod.claim_keys
            if (claim := claims.get(key)) and claim.request and claim.storage_class in classes
            if classes[claim.storage_class].waits_for_pod
        ]

    def selected_node(self, key: str) -> str:
        claim = (self._cluster.claims or {}).get(key)
        return (claim and claim.selected_node) or self.unbound.assumed.get(key, ("", ""))[0]

    def add(self, pod: Pod) -> None:
        self.attachments.change(pod, 1)
        for key in pod.claim_keys:
            self.users[key][id(pod)] = pod
        if self._cluster.pods.get(pod.key) is not pod:
            bit = self._nodes.named([pod.node])
            claims = [claim for claim in self.waiting_claims(pod) if not self.selected_node(claim.key)]
            for key, volumes in self.unbound.matches(claims).items():
                volume = next((name for name, nodes in volumes.items() if nodes & bit), "")
                self.unbound.assumed[key] = pod.node, volume

    def remove(self, pod: Pod) -> None:
        self.attachments.change(pod, -1)
        for key in pod.claim_keys:
            self.users[key].pop(id(pod), None)
            if not self.users[key]:
                self.unbound.assumed.pop(key, None)
