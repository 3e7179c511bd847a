from collections.abc import Iterator

from msgspec.structs import replace

from schedrift.fit.rejection import Change, Effort, Rejection
from schedrift.fit.snapshot import Snapshot
from schedrift.model import Pod


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    for feature in pod.spec.node_features:
        by_features = snapshot.nodes.by_declared_features
        # Before 1.36 the rule is off by default, and the API server then stores no node's features.
        if snapshot.cluster.least_release >= (1, 36) or any(by_features):
            lacking = sum(nodes for features, nodes in by_features.items() if feature not in features)
            others = tuple(other for other in pod.spec.node_features if other != feature)
            remedy = f"turn on {feature} in the node's kubelet"
            change = Change((remedy,), replace(pod.spec, node_features=others))
            yield Rejection.alike(lacking, f"does not declare the feature {feature}", change, Effort.LARGE)
