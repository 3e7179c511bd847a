from collections.abc import Iterator

from schedrift.fit.rejection import Message, Rejection
from schedrift.fit.snapshot import Snapshot
from schedrift.model import CORDON, Pod


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    if snapshot.nodes.cordoned and pod.spec.untolerated([CORDON]):
        yield Rejection(snapshot.nodes.cordoned, lambda node: Message("is cordoned", f"uncordon {node.name}"))
