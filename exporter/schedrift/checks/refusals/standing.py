"""What the pods that wait show of a cache by themselves, with no counting."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from schedrift.checks.refusals.counts import may_be_held_back
from schedrift.fit import Snapshot
from schedrift.fit.verdict import Verdict, run_filters
from schedrift.model import Pod, Refusal, Tally, WrittenRefusal
from schedrift.model.fairness import in_turns

_MOST_PODS = 200
# Times are in whole seconds, and two creations can overtake each other on their way.
_SECONDS_APART = 5


def names_its_nodes(pod: Pod) -> bool:
    return any(term.fields.requirements for term in pod.spec.node_terms or ())


def uncached_nodes(
    pods: Sequence[Pod], tally: Callable[[Refusal], Tally | None], snapshot: Snapshot
) -> dict[str, set[str]]:
    """A DaemonSet's pod names its node. Each node is given with the namespaces that show it to be unknown."""
    found = defaultdict[str, set[str]](set)
    for pod in _some([pod for pod in pods if pod.status.refusal and names_its_nodes(pod)]):
        counted = tally(pod.status.refusal) if pod.status.refusal else None
        # A scheduler need not try a pod again for a new node that does not suit it.
        if counted and counted.has_tried_none and (fits := _alone(pod, snapshot).fits).bit_count() == 1:
            found[snapshot.nodes.first(fits).name].add(pod.namespace)
    return found


def overtaken(
    pods: Sequence[Pod], refusals: Sequence[WrittenRefusal], snapshot: Snapshot
) -> Iterator[tuple[Pod, set[str]]]:
    """Each pod that was never tried, with the namespaces in which a pod that is behind it was tried."""
    tried = {(pod.namespace, pod.spec.priority, pod.created or 0) for pod, _ in refusals}
    for pod in _some([pod for pod in pods if not (pod.status.refusal or pod.spec.gates)] if tried else []):
        after = (pod.created or 0) + _SECONDS_APART
        behind = {
            name for name, priority, created in tried if priority <= pod.spec.priority and created > after
        }
        # A pod that fits may be on its way to a node.
        if behind and not may_be_held_back(pod) and _alone(pod, snapshot).reason:
            yield pod, behind


def _alone(pod: Pod, snapshot: Snapshot) -> Verdict:
    return run_filters(pod, snapshot, snapshot.nodes.all, lambda *_: (), heeds_nominees=False)


def _some(pods: Sequence[Pod]) -> list[Pod]:
    return in_turns(pods, lambda pod: pod.namespace)[:_MOST_PODS]
