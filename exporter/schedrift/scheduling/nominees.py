"""Pods that wait for others to leave the node for which they are nominated."""

from collections.abc import Sequence

from schedrift.model import Cluster, Pod, Reason
from schedrift.model.words import duration, kubectl, some
from schedrift.scheduling.blocker import Blocker, names

# A healthy kubelet removes a pod within seconds of the end of its grace period.
STUCK_AFTER_SECONDS = 300
_MOST_COMMANDS = 20


def nominated_wait(pod: Pod, cluster: Cluster) -> Blocker | None:
    """Why a pod that fits no node waits, if it has preempted others."""
    node = pod.status.nominated
    others = cluster.pods_by_node.get(node, ()) if node in cluster.nodes else ()
    if not any(other.status.terminating or other.spec.priority < pod.spec.priority for other in others):
        return None
    return awaiting(
        f"waits for pods to leave {node}", [one for one in others if one.status.terminating], cluster
    )


def awaiting(words: str, victims: Sequence[Pod], cluster: Cluster) -> Blocker:
    """The blocker of work whose victims are terminating."""
    now, refs = cluster.read_clock(), tuple(victim.ref for victim in victims)
    overdue = {victim: now - (victim.status.grace_end or now) for victim in victims}
    if not (stuck := [victim for victim in victims if overdue[victim] > STUCK_AFTER_SECONDS]):
        return Blocker(Reason.PREEMPTING, words, victims=refs)
    late = f" has been terminating for {duration(max(overdue.values()))} past its grace period"
    commands = (
        kubectl("delete", "pod", "-n", one.namespace, one.name, "--force", "--grace-period=0")
        for one in stuck[:_MOST_COMMANDS]
    )
    nodes, stuck_refs = some({victim.node for victim in stuck}), tuple(victim.ref for victim in stuck)
    return Blocker(
        Reason.PREEMPTING,
        (f"{words}, where ", names(*stuck_refs), late, "; meanwhile it preempts no other pod"),
        change=f"mend the container runtime of {nodes}, or force the deletion with {' and '.join(commands)}",
        victims=refs,
        stuck=stuck_refs,
    )
