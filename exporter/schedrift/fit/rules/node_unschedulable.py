from collections.abc import Iterator

from schedrift.fit.rejection import Change, Rejection
from schedrift.fit.rules.taint_toleration import is_counted_by_taints, tolerating
from schedrift.fit.snapshot import Snapshot
from schedrift.model import CORDON, Node, Pod


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    def change(node: Node) -> Change:
        way = f"tolerate {CORDON}" if is_counted_by_taints(pod.spec) else f"uncordon {node.name}"
        return Change((way,), tolerating(pod.spec, [CORDON]))

    if snapshot.nodes.cordoned and pod.spec.untolerated([CORDON]):
        yield Rejection(snapshot.nodes.cordoned, lambda _: "is cordoned", change)
