from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from schedrift.fit.node_index import NodeIndex, NodeSet
from schedrift.fit.rejection import Change, Effort, Rejection
from schedrift.fit.snapshot import Snapshot
from schedrift.model import CORDON, Node, Pod, PodSpec, Taint, Toleration


def repelled(spec: PodSpec, index: NodeIndex) -> NodeSet:
    return index.taints.repelling(spec.tolerations)


def tolerating(spec: PodSpec, taints: Iterable[Taint]) -> PodSpec:
    added = (Toleration(taint.key, "Equal", taint.value, taint.effect) for taint in taints)
    return replace(spec, tolerations=(*spec.tolerations, *added))


def is_counted_by_taints(spec: PodSpec) -> bool:
    """To such a pod's spread, it matters whether a taint is removed from one node or tolerated on all."""
    return any(spread.honors_taints for spread in spec.spread)


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection]:
    def taints(node: Node) -> str:
        return ", ".join(map(str, pod.spec.untolerated(node.taints)))

    def change(node: Node) -> Change:
        ways = f"tolerate {taints(node)}", f"remove it from {node.name}"
        spec = tolerating(pod.spec, pod.spec.untolerated(node.taints))
        return Change(ways[:1] if is_counted_by_taints(pod.spec) else ways, spec)

    def other_efforts() -> Iterator[tuple[Effort, NodeSet]]:
        index = snapshot.nodes
        # The cordon's taint goes with the cordon.
        yield Effort.WAIT, index.cordoned & ~repelled(tolerating(pod.spec, [CORDON]), index)
        yield Effort.OTHER_NODE, index.not_ready

    yield Rejection(
        repelled(pod.spec, snapshot.nodes),
        lambda node: f"has the taint {taints(node)}",
        change,
        other_efforts=other_efforts,
    )
